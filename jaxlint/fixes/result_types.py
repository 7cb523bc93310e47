"""Compare the types that two runs compute, though one may compile what the other runs eagerly.

So equations are matched by where they are written, and not by their order or their program.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from jaxlint.analyses.certainty import entry_of
from jaxlint.fixes.lines import ADDED, Numbering
from jaxlint.graph import Graph, Op, Value
from jaxlint.shared.record import Differentiation

_Types = tuple[str, ...]


class Types:
    def __init__(self, graph: Graph, numbering: Numbering, shapes_only: bool) -> None:
        self._numbering, self._shapes_only = numbering, shapes_only
        # What each expression computes.
        self.computed: defaultdict[tuple[Hashable, tuple[int, ...], str], set[_Types]] = (
            defaultdict(set)
        )
        # What each compiled program returns, by its caller and its name.
        self.returned: defaultdict[tuple[Hashable, str], set[_Types]] = defaultdict(set)
        # The same, without the arrays that may only be passing through.
        self.made: defaultdict[tuple[Hashable, str], set[str]] = defaultdict(set)
        # All that is read or made outside jit while a line runs.
        self.eager: defaultdict[Hashable, set[str]] = defaultdict(set)
        for op in graph.ops:
            # Which calls and layouts an expression needs depends on whether it runs under jit.
            is_plumbing = op.scopes or op.traits.layout or op.traits.call
            if op.frames and not (is_plumbing or op.backward):
                self._note_expression(op)
        for event in graph.events:
            self._note_event(event, entry_of(graph.record, event).label)

    def _note_expression(self, op: Op) -> None:
        frame = op.frames[0]
        place = self._numbering.place(frame)
        if place[1] != ADDED and op.has_own_frame:
            columns = () if self._numbering.is_changed(place) else (frame.column, frame.end_column)
            self.computed[place, columns, op.primitive].add(self._of(op.outputs))

    def _note_event(self, event: Op, entry: str) -> None:
        place = self._numbering.place
        types = self._of([*event.inputs, *event.outputs])
        for frame in event.frames:
            for line in range(frame.line, frame.end_line + 1):
                self.eager[place(frame, line)].update(types)
        # Under an eager gradient, a program returns its residuals too.
        is_program = event.primitive in ("jit", "target") and event.scopes
        if is_program and not (
            event.scopes[0].body.defined_by_jax or event.calls_of(Differentiation)
        ):
            callers = (place(frame) for frame in event.frames)
            caller = next((at for at in callers if at[1] != ADDED), entry)
            key = caller, event.params.get("name", "")
            # A framework's jit returns the state of its arguments too, or a scalar to wait on.
            if not event.libraries:
                self.returned[key].add(self._of(event.outputs))
            made = (v for v in event.outputs if v.type.shape or "equinox" not in event.libraries)
            self.made[key].update(set(self._of(made)) - set(self._of(event.inputs)))

    def _of(self, values: Iterable[Value]) -> _Types:
        return tuple(str(list(v.type.shape) if self._shapes_only else v.type) for v in values)


def differences(before: Types, after: Types, changes_steps: bool) -> Iterator[str]:
    for key, made in after.made.items():
        if key in before.returned and key in after.returned:
            yield from _compared(before.returned[key], after.returned[key])
        elif (eager := before.eager.get(key[0])) and (novel := made - eager):
            yield f"a result is then {min(novel)}, which it was not before"
    for expression, types in after.computed.items():
        _, columns, _ = expression
        if columns or not changes_steps:
            yield from _compared(before.computed.get(expression, set()), types)


def _compared(old: set[_Types], new: set[_Types]) -> Iterator[str]:
    # Loops are cut at different iterations, so either run may see cases that the other does not.
    if old - new and new - old:
        pairs = zip(min(old - new), min(new - old), strict=False)
        changed = next((f"{a} becomes {b}" for a, b in pairs if a != b), "other arrays")
        yield f"a result changes its type ({changed})"
