"""Which buffer is in memory at each instruction, from XLA's dump of its buffer assignment."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...shared.record import CompiledBuffer
from .hlo import Instruction, Module, arrays_in

_ALLOCATION = re.compile(r"^allocation \d+: (.*)\n((?: value: .*\n)*)", re.MULTILINE)
_VALUE = re.compile(r"<(\d+) ([\w.-]+)(\{[\d,]*\})?.*?> \(size=(\d+),offset=(\d+)\): (.*)")
_USED_VALUE = re.compile(
    r"^<(\d+) .*\n positions:\n((?:  .*\n)*) uses:\n((?:  .*\n)*)", re.MULTILINE
)
_STEP = re.compile(r"^    (\d+):([\w.-]+)$", re.MULTILINE)
_LIVE_RANGE = re.compile(r"^    ([\w.-]+\{[\d,]*\}):(\d+)-(\d+)$", re.MULTILINE)
_ON_HOST = "S(5)"
# Counters and the tables of tuples would only lengthen the record.
SMALLEST_TEMPORARY = 1 << 10


@dataclass
class _Value:
    number: str
    instruction: str
    # Its place in the instruction's tuple, as in "{0}".
    index: str
    nbytes: int
    offset: int
    type: str
    first: int
    last: int


@dataclass(eq=False)
class Temporary:
    """Values that are one array to the user, as it goes into a loop, round it and out."""

    first: int
    last: int
    values: list[_Value] = field(default_factory=list)

    @property
    def nbytes(self) -> int:
        return self.values[0].nbytes


class Assignment:
    def __init__(self, module: Module, dump: Path) -> None:
        self._module = module
        files = [*dump.glob("*buffer-assignment*.txt"), *dump.glob("*live-range.txt")]
        self._text = text = "\n".join(file.read_text("utf-8", "replace") for file in files)
        self._sequence = {name: int(step) for step, name in _STEP.findall(text)}
        self._end = max(0, len(self._sequence) - 1)
        self._ranges = {name: (int(a), int(b)) for name, a, b in _LIVE_RANGE.findall(text)}
        self._used = {number: rest for number, *rest in _USED_VALUE.findall(text)}
        self.temporaries: list[Temporary] = []
        self._fixed = list(self._read_allocations())

    def steps(self) -> list[str]:
        return list(map(self._module.equation_of, self._sequence))

    def buffers(self) -> list[CompiledBuffer]:
        kept = (chain for chain in self.temporaries if chain.last >= chain.first)
        return self._fixed + [self._buffer(self._maker(c), c.first, c.last) for c in kept]

    def maker(self, temporary: Temporary) -> Instruction | None:
        return self._module.instructions.get(self._maker(temporary).instruction)

    def readers(self, temporary: Temporary) -> list[Instruction]:
        uses = "".join(self._used.get(value.number, ("", ""))[1] for value in temporary.values)
        names = dict.fromkeys(re.findall(r"([\w.-]+), operand", uses))
        found = filter(None, map(self._module.instructions.get, names))
        return [reader for reader in found if reader.opcode != "bitcast"]

    def names(self, temporary: Temporary) -> set[str]:
        """Of the instructions whose result it is."""
        places = (self._used.get(value.number, ("", ""))[0] for value in temporary.values)
        return set("".join(places).split())

    def step_of(self, instruction: Instruction) -> int:
        return self._sequence.get(instruction.name, self._end)

    def _maker(self, chain: Temporary) -> _Value:
        made = [value for value in chain.values if not self._is_handed_on(value)]
        return (made or chain.values)[-1]

    def _read_allocations(self) -> Iterator[CompiledBuffer]:
        """Arguments and results are given their memory for the whole of the program."""
        outputs = self._outputs()
        for header, lines in _ALLOCATION.findall(self._text):
            values = list(self._values(lines))
            if not values or "thread-local" in header or _ON_HOST in values[0].type:
                continue
            parameter = re.search(r"parameter (\d+)", header)
            result = next((value for value in values if value.number in outputs), None)
            if parameter or result:
                value = result or max(values, key=lambda value: value.nbytes)
                argument = int(parameter[1]) if parameter else None
                yield self._buffer(value, 0, self._end, argument, outputs.get(value.number))
            elif "constant" not in header and "maybe-live-out" not in header:
                self.temporaries += self._chains(values)

    def _values(self, lines: str) -> Iterator[_Value]:
        for number, name, index, nbytes, offset, kind in _VALUE.findall(lines):
            first, last = self._ranges.get(name + (index or "{}"), (0, self._end))
            if not kind.startswith(("(", "token")):
                span = min(first, self._end), min(last, self._end)
                yield _Value(number, name, index, int(nbytes), int(offset), kind, *span)

    def _outputs(self) -> dict[str, int]:
        """By the number of the value."""
        root = self._module.roots[self._module.entry].name
        position = re.compile(rf"^  {re.escape(root)}(?: \{{(\d+)\}})?$", re.MULTILINE)
        return {
            number: int(found[1] or 0)
            for number, (positions, _) in self._used.items()
            if root in positions and (found := position.search(positions))
        }

    def _chains(self, values: list[_Value]) -> list[Temporary]:
        places: defaultdict[tuple[int, int], list[Temporary]] = defaultdict(list)
        for value in sorted(values, key=lambda value: (value.first, value.last)):
            if value.nbytes < SMALLEST_TEMPORARY:
                continue
            chains = places[value.offset, value.nbytes]
            if not (chains and self._continues(chains[-1], value)):
                if chains:  # An operation may write over its operand.
                    chains[-1].last = min(chains[-1].last, value.first - 1)
                chains.append(Temporary(value.first, value.last))
            chains[-1].values.append(value)
            chains[-1].last = max(chains[-1].last, value.last)
        return [chain for chains in places.values() for chain in chains]

    def _continues(self, chain: Temporary, value: _Value) -> bool:
        if self._is_handed_on(value):
            return True
        before = chain.values[-1]
        is_in_place = value.first <= chain.last and value.type == before.type
        return value.first < chain.last or (is_in_place and self._opcode(before) == "parameter")

    def _is_handed_on(self, value: _Value) -> bool:
        return self._opcode(value) in ("parameter", "while", "conditional")

    def _opcode(self, value: _Value) -> str:
        instruction = self._module.instructions.get(value.instruction)
        return instruction.opcode if instruction else ""

    def _buffer(
        self,
        value: _Value,
        first: int,
        last: int,
        argument: int | None = None,
        output: int | None = None,
    ) -> CompiledBuffer:
        dtype, shape = arrays_in(value.type)[0]
        element = int(value.index[1:-1].split(",")[0]) if value.index[1:-1] else None
        maker = self._module.equation_of(value.instruction, element)
        return CompiledBuffer(value.nbytes, dtype, shape, maker, first, last, argument, output)
