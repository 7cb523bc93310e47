"""How often the things in a record happen in a real run, where no loop is cut short."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from jaxlint.analyses.certainty import Moment
from jaxlint.record import Equation, LoopCut, Record, Sighting
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources

# A loop of unknown length counts as this long.
ASSUMED_TURNS = 1000
_COMPILED = ("jit", "scan", "while", "cond")


class Runs:
    def __init__(self, record: Record) -> None:
        self.record = record
        self._cuts = [(i, c) for i, c in enumerate(record.observations) if isinstance(c, LoopCut)]

    @cached_property
    def of_events(self) -> Mapping[int, int]:
        return repeats(cut for _, cut in self._cuts)

    @cached_property
    def producers(self) -> dict[int, int]:
        """The event that made each eager variable."""
        events = enumerate(self.record.events.equations)
        return {variable: position for position, event in events for variable in event.outputs}

    def cuts_within(self, events: range) -> list[LoopCut]:
        cuts = (cut for _, cut in self._cuts)
        return [cut for cut in cuts if events.start < cut.first_event and cut.event <= events.stop]

    def cuts_around_event(self, event: int) -> list[LoopCut]:
        return [cut for _, cut in self._cuts if cut.first_event <= event < cut.event]

    def cuts_around_observation(self, position: int) -> list[LoopCut]:
        return [cut for end, cut in self._cuts if cut.first_observation <= position < end]

    def is_program(self, event: Equation) -> bool:
        """Whether an event is a call of compiled code that is not just one of JAX's functions."""
        bodies = (self.record.bodies[body] for body in event.bodies)
        return event.primitive in _COMPILED and not all(body.defined_by_jax for body in bodies)


def repeats(cuts: Iterable[LoopCut]) -> Mapping[int, int]:
    """How many events each one stands for, given the turns that these loops skipped."""
    counts = defaultdict[int, int](lambda: 1)
    for cut in cuts:
        for event in range(cut.first_event, cut.event):
            counts[event] *= ASSUMED_TURNS if cut.skipped is None else cut.skipped + 1
    return counts


def moment_of(record: Record, sighting: Sighting) -> Moment:
    return Moment(sighting.event, record.sites[sighting.site].frames, sighting.entry)


def may_be_compiled(record: Record, entry: int) -> bool:
    """Whether an entry is a target that can be traced, so that its real callers may jit it."""
    start = record.entries[entry].start
    end = next((later.start for later in record.entries[entry + 1 :]), None)
    return any(event.primitive == "target" for event in record.events.equations[start:end])


def loop_of(sources: Sources, cut: LoopCut) -> ast.For | ast.While | None:
    """None for a loop that is not in the project's source, such as that of `timeit`."""
    loops: list[ast.For | ast.While] = sources[cut.loop.path].nodes(ast.For, ast.While)
    around = (loop for loop in loops if loop.lineno <= cut.loop.line <= loop.body[0].lineno)
    return min(around, key=lambda loop: cut.loop.line - loop.lineno, default=None)


def names_left_stale(record: Record, sources: Sources, event: int) -> set[str]:
    """What a skipped turn of a loop, before this event, may have assigned under a condition."""
    names: set[str] = set()
    for cut in (cut for cut in record.observed(LoopCut) if cut.event <= event):
        source, loop = sources[cut.loop.path], loop_of(sources, cut)
        for branch in source.nodes_in(loop, ast.If) if loop else ():
            places = (p for p in ast.walk(branch) if _is_assigned(p))
            names.update(ast.unparse(p) for p in places if not _aliases_the_best(source, p))
    return names


def _is_assigned(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)


def _aliases_the_best(source: SourceFile, place: ast.AST) -> bool:
    """As in `if loss < least: least, best = loss, params`, where no turn makes a lasting array."""
    statement = next(node for node in source.enclosing(place) if isinstance(node, ast.stmt))
    branch = source.parents[statement]
    if not isinstance(branch, ast.If) or not isinstance(statement, ast.Assign):
        return False
    compared = {ast.unparse(node) for node in ast.walk(branch.test)}
    keeps_a_record = any(_is_assigned(n) and ast.unparse(n) in compared for n in ast.walk(branch))
    leaves = any(isinstance(node, ast.Break | ast.Return) for node in branch.body)
    is_alias = not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return keeps_a_record and is_alias and statement in branch.body and not leaves
