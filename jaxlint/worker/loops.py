"""Cut a Python loop short once it has shown all that it has to show."""

from __future__ import annotations

import ast
import collections
import contextlib
import itertools
import math
import operator
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, MappingView, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ..record import Differentiation, Equation, Frame, LoopCut, Wait
from . import internals, later_turns
from .project import position
from .recorder import Recorder
from .syntax import syntax_of
from .values import Values

# Work is counted in eager operations, not in seconds, so that every run cuts at the same place.
WORK_OF_A_STEP = 100
# A loop with no gradient or jit in it may be building the model, so it runs whole if it can.
BUDGET_FOR_BUILDING = 20_000
BUDGET_FOR_OTHERS = 1_000
# A loop whose shapes keep changing never stops adding programs.
BUDGET_WHILE_CHANGING = 30_000
BUDGET_FOR_COUNTING = 40_000
MOST_ITEMS_PADDED = 1024
LONGEST_LIST_RUN_WHOLE = 16
# Turns without a compilation after which a call that was being compiled again has settled.
TURNS_TO_SETTLE = 6
# A loop skips ahead to a turn that is unlike the latest, and again for as long as those compile.
MOST_VISITS = 8
# That turn, the first to see what it has set, and an ordinary one to stand for those that follow.
TURNS_OF_A_VISIT = 3


class Loops:
    def __init__(
        self, recorder: Recorder, values: Values, gradients_to_count: int, reads_to_count: int
    ) -> None:
        self.recorder, self.values = recorder, values
        self.gradients_to_count, self.reads_to_count = gradients_to_count, reads_to_count
        self.work = 0
        self.steps = 0
        self.cuts = 0
        self.eager_calls: list[tuple[Differentiation, int]] = []
        self.enabled = True
        self.compilations = 0
        # By the syntax of a trait, so that an inner loop does not start afresh on each run.
        self.visits = collections.Counter[ast.AST]()
        # How many compilations have called for more turns, and whether the latest one did.
        self.recompilations, self.awaits_recompilation = 0, False
        # Given the loop's frame, its place and its first event.
        self.before_cut: Callable[[FrameType, Frame, int], None] = lambda *_: None
        self._uncut = 0
        self._while_loops: dict[tuple[int, int], _Loop] = {}

    def notice(self, event: Equation) -> None:
        self.work += 1
        if event.primitive == "jit" and not self.recorder.bodies[event.bodies[0]].defined_by_jax:
            self.notice_step()

    def notice_step(self) -> None:
        self.steps += 1
        self.work += WORK_OF_A_STEP

    def notice_recompilation(self, wants_more: bool) -> None:
        self.recompilations += wants_more
        self.awaits_recompilation = wants_more

    def count_eager(self, call: Differentiation, times: int = 1) -> None:
        call.count += times
        self.eager_calls.append((call, times))
        self.steps += 1

    @contextlib.contextmanager
    def uncut(self) -> Iterator[None]:
        self._uncut += 1
        try:
            yield
        finally:
            self._uncut -= 1

    def may_cut(self) -> bool:
        # Another thread may be waiting for every item that this one's loop produces.
        is_main = threading.current_thread() is threading.main_thread()
        return self.enabled and is_main and not self._uncut and not internals.is_tracing()

    # Instrumented code calls the three methods below.

    def over(self, items: Iterable[Any], *facts: Any) -> Iterable[Any]:
        if not self.may_cut():
            return items
        return self._cut_short(items, iter(items), _Loop(self, sys._getframe(1), *facts))

    def enter_while(self, line: int, *facts: Any) -> None:
        frame = sys._getframe(1)
        self._while_loops[id(frame), line] = _Loop(self, frame, *facts)

    def keep_going(self, line: int) -> bool:
        loop = self._while_loops[id(sys._getframe(1)), line]
        if self.may_cut() and loop.has_shown_enough(None):
            loop.cut(None, sys._getframe(1))
            return False
        return True

    def _cut_short(self, items: Any, iterator: Iterator[Any], loop: _Loop) -> Iterator[Any]:
        loop.has_shown_enough(None)
        for item in iterator:
            yield item
            remaining = _remaining(iterator)
            is_short_list = remaining is not None and remaining < _shortest_cut(items)
            if not loop.has_shown_enough(remaining) or is_short_list:
                continue
            if (skipped := loop.plan_visit(item, iterator, sys._getframe(1))) is not None:
                loop.cut(skipped, sys._getframe(1), resumes=True)
                collections.deque(itertools.islice(iterator, skipped), maxlen=0)
                continue
            # The last turn often does something new, such as an evaluation.
            is_indexed = remaining is not None and isinstance(items, range | list | tuple)
            has_last = is_indexed and loop.may_jump_to_end
            loop.cut(remaining - 1 if remaining and has_last else remaining, sys._getframe(1))
            if has_last:
                yield items[-1]
            break
        if loop.was_cut:
            loop.mark_values_stale()


@dataclass(frozen=True)
class _Mark:
    """The state of the run between two turns of a loop."""

    programs: int
    work: int
    steps: int
    eager_calls: int
    list_lengths: list[int]
    events: int
    observations: int
    recompilations: int


@dataclass(frozen=True)
class _Visit:
    """A few turns that run after a cut, because these traits change there."""

    traits: list[ast.AST]
    # How many the run had seen before it.
    compilations: int
    ends_at: int


class _Loop:
    def __init__(
        self,
        loops: Loops,
        frame: FrameType,
        exits_early: bool,
        stores: bool,
        lists: Sequence[str],
        keeps_state: bool = False,
    ) -> None:
        """`lists` are the expressions that the body appends to."""
        self._loops = loops
        self._exits_early, self._builds = exits_early, stores or bool(lists)
        self._keeps_state, self.was_cut = keeps_state, False
        # Its last turn may never come, or may need what a skipped turn sets.
        self.may_jump_to_end = not (exits_early or keeps_state)
        self._lists = list(_evaluate_lists(lists, frame)) if loops.may_cut() else []
        self._place = position(frame)
        self._conditional: dict[int, bool] = {}
        self._values_before = loops.values.position
        self._turns = -1
        self._settles_at = 0
        self._traits: dict[ast.AST, later_turns.Trait] | None = None
        self._visit = _Visit([], loops.compilations, ends_at=0)
        self._first = self._previous = self._latest = self._mark()

    def has_shown_enough(self, remaining: int | None) -> bool:
        """Call this between turns, and once before the first."""
        self._turns += 1
        if self._loops.work == self._latest.work and self._loops.work == self._first.work:
            return False  # So far it is plain Python, which only the time limit ends.
        self._previous, self._latest = self._latest, self._mark()
        spent = self._latest.work - self._first.work
        per_turn = self._latest.work - self._previous.work
        if self._latest.recompilations > self._previous.recompilations:
            self._settles_at = self._turns + TURNS_TO_SETTLE
        if self._turns < max(2, self._visit.ends_at) or per_turn == 0:
            return False
        if self._turns < self._settles_at and self._loops.awaits_recompilation:
            return False
        if self._latest.programs > self._previous.programs:
            return spent > BUDGET_WHILE_CHANGING
        if self._is_counting_gradients(remaining, spent):
            return False
        takes_steps = self._latest.steps > self._previous.steps
        if takes_steps and remaining is None and self._is_counting_reads():
            return False
        if takes_steps and (remaining is None or not self._builds):
            return True
        budget = BUDGET_FOR_BUILDING if self._builds and not takes_steps else BUDGET_FOR_OTHERS
        return spent + per_turn * (remaining or 0) > budget

    def plan_visit(self, item: Any, iterator: Any, frame: FrameType) -> int | None:
        """How many turns to skip, if a later one may compile what these have not."""
        loops = self._loops
        is_cheap = self._latest.work - self._previous.work <= BUDGET_FOR_OTHERS
        if self._exits_early or not is_cheap or later_turns.upcoming(iterator) is None:
            return None
        if self._traits is None:
            self._traits = later_turns.slow_traits(
                self._place, frame, item, iterator, self._keeps_state
            )
        if loops.compilations == self._visit.compilations:
            loops.visits.update(dict.fromkeys(self._visit.traits, MOST_VISITS))
        changes = {
            node: turns
            for node, trait in self._traits.items()
            if loops.visits[node] < MOST_VISITS
            and (turns := later_turns.turns_alike(trait, item, iterator)) is not None
        }
        if not changes:
            return None
        skipped = min(changes.values())
        due = [node for node, turns in changes.items() if turns == skipped]
        loops.visits.update(due)
        self._visit = _Visit(due, loops.compilations, self._turns + TURNS_OF_A_VISIT)
        return skipped

    def mark_values_stale(self) -> None:
        self._loops.values.mark_stale(self._values_before)

    def cut(self, skipped: int | None, frame: FrameType, resumes: bool = False) -> None:
        """Account for the turns that will not run, taking each to be like the latest."""
        loops = self._loops
        loops.before_cut(frame, self._place, self._first.events)
        recorder, turn = loops.recorder, self._previous
        latest_turn = (len(recorder.events), self._place, turn.events, turn.observations)
        recorder.observations.append(LoopCut(*latest_turn, skipped, resumes))
        loops.cuts += 1
        self.was_cut = True
        self.mark_values_stale()
        for call, times in loops.eager_calls[self._previous.eager_calls :]:
            if skipped is not None and self._runs_on_every_turn(call):
                loops.count_eager(call, times * skipped)
        for call, _ in loops.eager_calls[self._first.eager_calls :]:
            call.open_ended |= skipped is None or not self._runs_on_every_turn(call)
        for items, length in zip(self._lists, self._previous.list_lengths, strict=True):
            latest = items[length:]
            if skipped and len(latest) * skipped <= MOST_ITEMS_PADDED:
                items.extend(latest * skipped)
        recorder.note_cut(self._lists)

    def _is_counting_gradients(self, remaining: int | None, spent: int) -> bool:
        """Where the calls in skipped turns cannot be worked out, go on and count them."""
        counts = collections.Counter[int]()
        for call, times in self._loops.eager_calls[self._first.eager_calls :]:
            is_regular = self._runs_on_every_turn(call)
            if remaining is None if is_regular else spent < BUDGET_FOR_COUNTING:
                counts[call.site] += times
        is_idle = self._latest.eager_calls == self._previous.eager_calls
        if is_idle and spent >= BUDGET_FOR_COUNTING:
            return False
        return min(counts.values(), default=math.inf) < self._loops.gradients_to_count

    def _is_counting_reads(self) -> bool:
        latest = self._loops.recorder.observations[self._previous.observations :]
        reads = (seen for seen in latest if isinstance(seen, Wait) and seen.fetches)
        return self._turns < self._loops.reads_to_count and any(reads)

    def _runs_on_every_turn(self, call: Differentiation) -> bool:
        if call.site not in self._conditional:
            self._conditional[call.site] = any(self._conditions(call))
        return not (self._exits_early or self._conditional[call.site])

    def _conditions(self, call: Differentiation) -> Iterator[int]:
        """The lines of the branches between this loop and a call."""
        loop = self._place
        for frame in self._loops.recorder.frames_at(call.site):
            lines = syntax_of(frame.path).conditions_around(frame)
            if (frame.path, frame.function) == (loop.path, loop.function):
                yield from (line for line in lines if line > loop.line)
                return
            yield from lines

    def _mark(self) -> _Mark:
        loops = self._loops
        lengths = [len(items) for items in self._lists]
        recorder = loops.recorder
        return _Mark(
            len(recorder.programs),
            loops.work,
            loops.steps,
            len(loops.eager_calls),
            lengths,
            len(recorder.events),
            len(recorder.observations),
            loops.recompilations,
        )


def _shortest_cut(items: Any) -> int:
    """The items of a short list may be unlike each other, as configurations in a sweep are."""
    is_listed = isinstance(items, list | tuple | dict | set | MappingView)
    return LONGEST_LIST_RUN_WHOLE if is_listed and len(items) <= LONGEST_LIST_RUN_WHOLE else 1


def _evaluate_lists(expressions: Sequence[str], frame: FrameType) -> Iterator[list[Any]]:
    for expression in expressions:
        # A name that the loop itself binds does not exist yet.
        with contextlib.suppress(NameError, AttributeError, LookupError, TypeError):
            value = eval(expression, frame.f_globals, frame.f_locals)
            if type(value) is list:
                yield value


def _remaining(iterator: Any) -> int | None:
    if type(iterator) is enumerate:
        return _remaining(iterator.__reduce__()[1][0])
    if type(iterator) is zip:
        known = [n for n in map(_remaining, iterator.__reduce__()[1]) if n is not None]
        return min(known, default=None)
    hint = operator.length_hint(iterator, -1)
    return None if hint < 0 else hint
