"""The text of a compiled module. This is the one place that parses it."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...shared.record import Shape

_COMPUTATION = re.compile(r"(ENTRY )?%?([\w.-]+) \(.*\{$")
_INSTRUCTION = re.compile(r"\s+(ROOT )?%?([\w.-]+) = (.*?) ([a-z][\w-]*)\((.*?)\)(, .*)?$")
_ARRAY = re.compile(r"\b([a-z]\w*)\[([\d,]*)\]")
# The names that `tagged` gives to equations.
_TAG = re.compile(r"\b(eqn|call)(\d+\.\d+)")
_CALLED = re.compile(r"\b(?:body|calls|to_apply|\w+_computations?)=(\{.*?\}|[%\w.-]+)")
_BRACED = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_MOST_HOPS = 32
COLLECTIVES = (
    "all-gather",
    "all-reduce",
    "all-to-all",
    "collective-permute",
    "ragged-all-to-all",
    "reduce-scatter",
)


@dataclass(eq=False)
class Instruction:
    name: str
    type: str
    opcode: str
    # The text between its brackets, and after them.
    inside: str
    attributes: str
    computation: str

    @cached_property
    def operands(self) -> list[str]:
        return re.findall(r"%([\w.-]+)", self.inside)

    def attribute(self, pattern: str) -> str | None:
        found = re.search(pattern, self.attributes)
        return found[1] if found else None

    @property
    def shardings(self) -> list[str]:
        """One for each array in its type, without the braces. Empty if it has none."""
        text = self.attribute(rf"(?<![\w.])sharding=\{{((?:[^{{}}]|{_BRACED})*)\}}") or ""
        parts = re.findall(_BRACED, text) if text.startswith("{") else [f"{{{text}}}"]
        return [part[1:-1] for part in parts] if text else []

    @cached_property
    def tags(self) -> list[tuple[str, str]]:
        """Outermost first. XLA joins the names of instructions that it merges with `;`."""
        return _TAG.findall(self.attribute(r'op_name="([^";]*)') or "")


class Module:
    def __init__(self, text: str) -> None:
        self.instructions: dict[str, Instruction] = {}
        self.computations: defaultdict[str, list[Instruction]] = defaultdict(list)
        self.roots: dict[str, Instruction] = {}
        self.entry = computation = ""
        for line in text.splitlines():
            if found := _INSTRUCTION.match(line):
                is_root, name, kind, opcode, inside, attributes = found.groups("")
                instruction = Instruction(name, kind, opcode, inside, attributes, computation)
                self.instructions[name] = instruction
                self.computations[computation].append(instruction)
                if is_root:
                    self.roots[computation] = instruction
            elif found := _COMPUTATION.match(line):
                computation = found[2]
                self.entry = computation if found[1] else self.entry

    @property
    def is_rematerialised(self) -> bool:
        """Whether XLA chose to compute something twice, because the card would be too full."""
        return any(".remat" in name for name in self.instructions)

    def executions(
        self, computation: str | None = None, times: tuple[int, bool] = (1, True)
    ) -> Iterator[tuple[Instruction, tuple[int, bool]]]:
        """Each instruction, with how often it runs in one call, and whether that is exact."""
        for instruction in self.computations[computation or self.entry]:
            yield instruction, times
            trips = instruction.attribute(r'"known_trip_count":\{"n":"(\d+)"')
            is_open = instruction.opcode in ("while", "conditional") and not trips
            inner = times[0] * int(trips or 1), times[1] and not is_open
            for called in _CALLED.findall(instruction.attributes):
                for name in re.findall(r"[\w.-]+", called):
                    yield from self.executions(name, inner)

    def fused(self, instruction: Instruction) -> list[Instruction]:
        """What a fusion consists of. Any other instruction consists of itself."""
        if instruction.opcode != "fusion":
            return [instruction]
        return self.computations[instruction.attribute(r"calls=%?([\w.-]+)") or ""]

    def equation_of(self, name: str, element: int | None = None) -> str:
        """The equation that an instruction, or an element of its tuple, stems from, or "".

        It is given as "BODY.POSITION", after those of the calls around it. What JAX or XLA adds,
        such as a copy or the stacking of a scan's output, stems from where its data does.
        """
        at, nearest = self.instructions.get(name), list[tuple[str, str]]()
        fusions: list[Instruction] = []
        for _ in range(_MOST_HOPS):
            if at is None:
                break
            is_own = bool(at.tags) and at.tags[-1][0] == "eqn"
            if is_own and not (at.opcode == "fusion" and element is not None):
                return "/".join(tag for _, tag in at.tags)
            nearest = nearest or at.tags
            if at.opcode == "fusion":
                fusions.append(at)
                at = self.roots.get(at.attribute(r"calls=%?([\w.-]+)") or "")
                continue
            position = 1 if at.opcode == "dynamic-update-slice" else 0
            if at.opcode == "parameter" and fusions:
                position, at = int(at.inside), fusions.pop()
            elif at.opcode == "tuple":
                position, element = element or 0, None
            elif at.opcode == "get-tuple-element":
                element = int(at.attribute(r"index=(\d+)") or 0)
            elif at.opcode == "while" and element is not None:
                at = self.roots.get(at.attribute(r"body=%?([\w.-]+)") or "")
                continue
            at = self.instructions.get(at.operands[position]) if at.operands[position:] else None
        return "/".join(tag for _, tag in nearest)


def nbytes_of(text: str) -> int:
    """Of all the arrays in a type. A dtype's name has its bits first."""
    arrays = ((re.search(r"\d+", dtype), shape) for dtype, shape in arrays_in(text))
    return sum(math.prod(shape) * int(bits[0] if bits else 8) // 8 for bits, shape in arrays)


def arrays_in(text: str) -> list[tuple[str, Shape]]:
    """The dtype, as JAX abbreviates it, and the shape of each array in a type."""
    return [
        (
            "bool" if dtype == "pred" else re.sub(r"^s(?=\d)", "i", dtype),
            tuple(int(size) for size in sizes.split(",") if size),
        )
        for dtype, sizes in _ARRAY.findall(text)
    ]
