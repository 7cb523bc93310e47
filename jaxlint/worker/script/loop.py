"""One run of one loop: when it has shown enough, and where it jumps to."""

from __future__ import annotations

import ast
import collections
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from ...shared.record import Differentiation, Frame, LoopCut, Wait, choices
from .. import run_state
from ..project import position
from . import iterators
from .conditions import Arm, Condition
from .forecast import Sample, Use
from .loop_state import LoopState
from .syntax import syntax_of
from .visits import MOST_VISITS, Coverage, Visit, Visits

if TYPE_CHECKING:
    from .loops import Loops

# A loop with no gradient or jit in it may be building the model, so it runs whole if it can.
BUDGET_FOR_BUILDING = 20_000
BUDGET_FOR_OTHERS = 1_000
# A loop whose shapes keep changing never stops adding programs.
BUDGET_WHILE_CHANGING = 30_000
BUDGET_FOR_COUNTING = 40_000
# An iteration this near is reached by running, which leaves nothing out.
BUDGET_FOR_APPROACHING = 1_600
# The events that a loop may record in order to reach one that a jump could not.
EVENTS_FOR_RUNNING_ON = 10_000
# Iterations without a compilation after which a call that was being compiled again has settled.
ITERATIONS_TO_SETTLE = 6
# Iterations without JAX work after which a loop is taken for plain Python, and is not sampled.
ITERATIONS_TO_IDLE = 16
# The one jumped to, the first to see what it has set, and an ordinary one to stand for the rest.
ITERATIONS_OF_A_VISIT = 3
MOST_JUMPS = 48
# Items that are taken from a generator, to see whether it has as many as a jump would skip.
MOST_ITEMS_DRAINED = 256
# The same, to reach the code that follows its own loop.
MOST_ITEMS_FOR_A_TAIL, EVENTS_FOR_DRAINING = 4096, 4096


class Facts(NamedTuple):
    """What the source says of a loop."""

    end_line: int = 0
    exits_early: bool = False
    # Whether it fills a container, and those that it appends to.
    stores: bool = False
    lists: tuple[str, ...] = ()


class Jump(NamedTuple):
    loop: Frame
    end_line: int
    # Whether it left state that no real run has, such as a list that is too short.
    is_rough: bool


@dataclass(frozen=True)
class _Mark:
    """The state of the run between two iterations of a loop."""

    programs: int
    work: int
    steps: int
    eager_calls: int
    events: int
    observations: int
    recompilations: int
    outcomes: int


class Loop:
    def __init__(self, loops: Loops, frame: FrameType, facts: Facts) -> None:
        self._loops, self.facts, self.place = loops, facts, position(frame)
        self.state = LoopState(frame, facts.lists)
        self.is_while, self.has_hidden_items = True, False
        self._visits = Visits(loops.coverage, self.place)
        self._runs_whole = not {choices.run_on(self.place), choices.RUN_WHOLE}.isdisjoint(
            loops.chosen
        )
        self._values_before = loops.values.position
        # The iteration under way, as a real run would number it, and how many have run.
        self._iteration, self._ran = -1, 0
        self._worked_at = self._settles_at = self._runs_until = self._jumps = 0
        self._due: Visit | None = None
        self._is_length_known = True
        self._was_cut = False
        # The latest visit's tests, and how many compilations there had been before it.
        self._visited: tuple[list[Coverage], int] = ([], 0)
        self._first = self._previous = self._latest = self._mark()

    def over(self, items: Any, iterator: Any) -> Iterator[Any]:
        self.is_while = False
        self.has_hidden_items = not iterators.is_in_sight(iterator)
        is_indexed = isinstance(items, range | list | tuple)
        self.start()
        try:
            left = iterators.remaining(iterator)
            self._has_shown_enough(left)
            while left != 0 or not self._was_cut:
                work = self._loops.work
                if (item := next(iterator, self)) is self:
                    break
                is_cheap = self._loops.work == work
                yield item
                if self._stays_idle():
                    continue
                left = left - 1 if left and self._was_cut else iterators.remaining(iterator)
                if not self._has_shown_enough(left) or left == 0:
                    continue
                runs_last = is_indexed and not (self.facts.exits_early or self._runs_whole)
                count = self._plan(left, iterators.items_alike(item, iterator), runs_last)
                if count is None and (tail := self._loops.tail_of(iterator)):
                    self._cut(self._run_up_to(tail, iterator))
                    break
                if count is None:
                    yield from self._end(left, items if runs_last else ())
                    break
                may_drain = left is None and is_cheap and self._is_length_known
                wanted = min(count, MOST_ITEMS_DRAINED) if may_drain else 0
                if (drained := self._drain(iterator, wanted)) < wanted:
                    self._cut(drained)
                    break
                self._is_length_known &= left is not None or drained == count
                self._jump(count)
                iterator = iterators.skipped(iterator, count - drained) if count else iterator
                left = left and left - count
        finally:
            self.finish()

    def goes_round(self) -> bool:
        if self._stays_idle() or not self._has_shown_enough(None):
            return True
        count = self._plan(math.inf, None, runs_last=False)
        if count is None:
            self._cut(None)
            return False
        self._is_length_known &= not self._visits.may_end_at_any_time
        self._jump(count)
        return True

    def start(self) -> None:
        self._loops.active.append(self)
        self._loops.is_sampling = True

    def finish(self) -> None:
        loops = self._loops
        if self in loops.active:
            del loops.active[loops.active.index(self) :]
        loops.is_sampling = bool(loops.active) and not loops.active[-1].is_idle
        if self._was_cut:
            loops.values.mark_stale(self._values_before)
        if loops.is_sampling:
            for use, sample in self._visits.handed_up(max(1, self._iteration)):
                loops.active[-1].add(use, sample)
        self.state.release()

    @property
    def is_idle(self) -> bool:
        return self._ran - self._worked_at > ITERATIONS_TO_IDLE

    def add(self, use: Use, sample: Sample) -> None:
        sample.iteration = self._iteration
        self._visits.add(use, sample)

    def add_container(self, container: Any) -> None:
        self.state.add_container(container, self._iteration)

    def keep_visiting(self) -> None:
        """The latest visit showed something, though it compiled nothing."""
        self._visited = ([], 0)

    def note_roughness(self) -> None:
        if self._due:
            self._note_jump(self._due.use.condition.at, is_rough=True)

    def _stays_idle(self) -> bool:
        """Plain Python may go round millions of times, and must not be slowed."""
        loops = self._loops
        if loops.is_sampling or loops.work != self._latest.work or self._was_cut or loops.watcher:
            return False
        self._iteration += 1
        self._ran += 1
        return True

    def _has_shown_enough(self, remaining: float | None) -> bool:
        """Call this between iterations, and once before the first."""
        is_enough, watcher = self._is_enough(remaining), self._loops.watcher
        return watcher.between_iterations(self, is_enough, remaining) if watcher else is_enough

    def _is_enough(self, remaining: float | None) -> bool:
        loops = self._loops
        self._iteration += 1
        self._ran += 1
        has_worked = loops.work != self._latest.work
        if has_worked:
            self._worked_at = self._ran
        loops.is_sampling = not self.is_idle
        if loops.is_sampling:
            self._start_iteration()
        if loops.work == self._first.work:
            return False  # So far it is plain Python, which only the time limit ends.
        self._previous, self._latest = self._latest, self._mark()
        spent = self._latest.work - self._first.work
        per_iteration = self._latest.work - self._previous.work
        if self._latest.recompilations > self._previous.recompilations:
            self._settles_at = self._ran + ITERATIONS_TO_SETTLE
        if self._iteration < max(2, self._runs_until) or not has_worked:
            return False
        if self._ran < self._settles_at and loops.awaits_recompilation:
            return False
        if self._latest.programs > self._previous.programs:
            return spent > BUDGET_WHILE_CHANGING
        if self._latest.outcomes > self._previous.outcomes and spent < BUDGET_WHILE_CHANGING:
            return False
        if self._runs_whole and self._can_afford(remaining or 0):
            return False
        is_known = run_state.current.guesses.sizes.is_settled((self.place.line, remaining))
        remaining = remaining if is_known and remaining != math.inf else None
        if self._is_counting_gradients(remaining, spent):
            return False
        takes_steps = self._latest.steps > self._previous.steps
        if takes_steps and remaining is None and self._is_counting_reads():
            return False
        builds = self.facts.stores or bool(self.facts.lists)
        if takes_steps and (remaining is None or not builds):
            return True
        budget = BUDGET_FOR_BUILDING if builds and not takes_steps else BUDGET_FOR_OTHERS
        return spent + per_iteration * (remaining or 0) > budget

    def _start_iteration(self) -> None:
        self._visits.start_iteration()
        self.state.note_iteration()
        if self._due and self._due.iteration == self._iteration:
            self._loops.due.update(self._due.values)
        elif self._due and self._due.iteration < self._iteration:
            for use in self._due.values:
                self._loops.due.pop(use, None)
            self._due = None

    def _plan(self, left: float | None, items_alike: int | None, runs_last: bool) -> int | None:
        """How many iterations to skip before the next that runs. None if only the last need."""
        loops, now = self._loops, self._iteration
        visited, compilations = self._visited
        has_shown_more = loops.compilations > compilations or self.state.is_rate_unknown
        for coverage in () if has_shown_more else visited:
            coverage.visits = MOST_VISITS
        per_iteration = self._latest.work - self._previous.work
        is_cheap = per_iteration <= BUDGET_FOR_OTHERS
        upcoming = self._visits.upcoming(now, now + (math.inf if left is None else left))
        visit = next((v for v in upcoming if (v.is_needed or is_cheap) and self._accepts(v)), None)
        count, cause = (visit.iteration - now, visit.use.condition.at) if visit else (None, None)
        at_once = (v for v in upcoming if visit and v.iteration == visit.iteration and v.is_sure)
        visited = [loops.coverage[other.use] for other in at_once]
        for_items = loops.coverage[Use(_ITEMS, ((self.place.path, self.place.line),), ())]
        has_items = items_alike and is_cheap and for_items.visits < MOST_VISITS
        if items_alike and has_items and (count is None or items_alike < count):
            count, cause, visit, visited = items_alike, self.place, None, [for_items]
        goal = count if count is not None else int(left or 1) - 1 if runs_last else 0
        if self._jumps < MOST_JUMPS and (sooner := self._visits.refresher(now, now + goal)):
            self._visited, self._runs_until = ([], 0), sooner + 2
            self._note_jump(cause or self.place, is_rough=False)
            return sooner - now
        if count is None or cause is None:
            return None
        for coverage in visited:
            coverage.visits += 1
        self._visited, self._due = (visited, loops.compilations), visit
        self._runs_until = now + count + ITERATIONS_OF_A_VISIT
        if visit:
            self._visits.note_attempt(visit)
            if not count and visit.use not in visit.values:
                self._runs_until = now + 1  # It only needs another sample.
            if choices.run_on(cause) in loops.chosen:
                visit.values.clear()
                self._runs_until += 0 if visit.is_sure else self._affordable_iterations() // 8
                return 0
            if visit.is_needed and count * per_iteration <= BUDGET_FOR_APPROACHING:
                return 0
        self._note_jump(cause, is_rough=False)
        return count

    def _accepts(self, visit: Visit) -> bool:
        condition, loops = visit.use.condition, self._loops
        arm = condition.arm_after(True not in loops.coverage[visit.use].outcomes)
        is_forced = visit.use in visit.values and not visit.is_sure
        kind = None
        if is_forced and arm and not arm.may_be_tried_in_place:
            kind = "made-up-value"  # Another run takes it.
        elif choices.run_on(condition.at) in loops.chosen:
            is_near = self._can_afford(visit.iteration - self._iteration)
            if is_near and self._visits.may_attempt(visit):
                return True
            kind = "skipped-iteration"
        elif self._jumps >= MOST_JUMPS:
            kind = "skipped-iteration"
        elif self._visits.may_attempt(visit):
            return True
        self._visits.give_up(visit.use)
        if kind and visit.is_needed:
            run_state.current.branches.want(condition.at, arm or self._as_arm(), kind)
        return False

    def _as_arm(self) -> Arm:
        """A flag may decide on any part of the loop."""
        return Arm(Frame(self.place.path, self.place.line, 0, self.facts.end_line + 1, 0), ())

    def _affordable_iterations(self) -> int:
        spare = EVENTS_FOR_RUNNING_ON - (self._latest.events - self._first.events)
        return spare // max(1, self._latest.events - self._previous.events)

    def _can_afford(self, iterations: float) -> bool:
        return iterations < self._affordable_iterations()

    def _note_jump(self, cause: Frame, is_rough: bool) -> None:
        jumps, choice = self._loops.jumps, choices.run_on(cause)
        is_rough |= self.facts.stores or bool(self.facts.lists)
        is_rough |= choice in jumps and jumps.pop(choice).is_rough
        jumps[choice] = Jump(self.place, self.facts.end_line, is_rough)

    def _run_up_to(self, tail: Arm, iterator: Iterator[Any]) -> int | None:
        """Take a generator's items until it has run the code after its own loop.

        Returns how many there were, if they ran out.
        """
        loops, taken = self._loops, 0
        events, loops.is_sampling = len(loops.recorder.events), False
        for taken, _ in enumerate(iterator, 1):
            is_dear = len(loops.recorder.events) - events > EVENTS_FOR_DRAINING
            if tail.is_taken or is_dear or taken > MOST_ITEMS_FOR_A_TAIL:
                run_state.current.branches.want(self.place, tail, "skipped-iteration")
                return None
        return taken

    def _drain(self, iterator: Iterator[Any], count: int) -> int:
        """Take up to `count` items, and say how many there were."""
        self._loops.is_sampling = False
        taken = sum(1 for _ in itertools.islice(iterator, count))
        self._loops.is_sampling = True
        return taken

    def _jump(self, count: int) -> None:
        if count:
            self._jumps += 1
            self._cut(count, resumes=True)
        if self._due and self._due.iteration == self._iteration:
            self._loops.due.update(self._due.values)

    def _end(self, left: float | None, items: Any) -> Iterator[Any]:
        """The last iteration leaves the variables that the code after the loop expects."""
        count = None if left is None or left == math.inf else int(left)
        if not (count and items):
            self._cut(count)
            return
        self._note_jump(self.place, is_rough=False)
        self._cut(count - 1)
        yield items[-1]
        self._iteration += 1

    def _cut(self, count: int | None, resumes: bool = False) -> None:
        """Account for the iterations that will not run, taking each to be like the latest."""
        loops, latest = self._loops, self._previous
        is_known = run_state.current.guesses.sizes.is_settled((self.place.line, count))
        skipped = count if self._is_length_known and is_known else None
        assert self.state.frame is not None
        side_effects = run_state.current.observers.side_effects
        side_effects.anticipate(self.state.frame, self.place, self._first.events)
        recorder = loops.recorder
        span = (len(recorder.events), self.place, latest.events, latest.observations)
        seen = len(recorder.observations)
        recorder.observations.append(LoopCut(*span, skipped, resumes))
        loops.cuts += 1
        self._was_cut = True
        loops.values.mark_stale(self._values_before)
        loops.could_run_whole |= self._can_afford(count or 0)
        for call, times in loops.eager_calls[latest.eager_calls :]:
            if skipped is not None and self._runs_throughout(call, skipped):
                loops.count_eager(call, times * skipped)
        for call, _ in loops.eager_calls[self._first.eager_calls :]:
            call.open_ended |= skipped is None or not self._runs_throughout(call, skipped)
        self.state.advance(self._iteration, count)
        if self.facts.stores or self.state.containers:
            # What it stores in is as good as a list of one item for each iteration that ran.
            recorder.note_cut([*self.state.containers, list(range(self._ran))])
        self._iteration += count or 0
        self._latest = self._mark()
        if loops.watcher:
            loops.watcher.count_skipped(self, recorder.observations[seen:])

    def _is_counting_gradients(self, remaining: float | None, spent: int) -> bool:
        """Where the calls in skipped iterations cannot be worked out, go on and count them."""
        counts = collections.Counter[int]()
        for call, times in self._loops.eager_calls[self._first.eager_calls :]:
            counts[call.site] += times
        calls = {call.site: call for call, _ in self._loops.eager_calls[self._first.eager_calls :]}
        if self._latest.eager_calls == self._previous.eager_calls and spent >= BUDGET_FOR_COUNTING:
            return False
        return any(
            remaining is None
            if self._runs_throughout(calls[site], remaining or math.inf)
            else spent < BUDGET_FOR_COUNTING
            for site, count in counts.items()
            if count < self._loops.gradients_to_count
        )

    def _is_counting_reads(self) -> bool:
        latest = self._loops.recorder.observations[self._previous.observations :]
        reads = (seen for seen in latest if isinstance(seen, Wait) and seen.fetches)
        return self._ran <= self._loops.reads_to_count and any(reads)

    def _runs_throughout(self, call: Differentiation, iterations: float) -> bool:
        """Whether a call is made on each of the next iterations, if it was on the latest."""
        ahead = (self._iteration, self._iteration + iterations)
        return not self.facts.exits_early and all(
            self._visits.is_steady(*branch, *ahead) for branch in self._branches_around(call)
        )

    def _branches_around(self, call: Differentiation) -> Iterator[tuple[str, int]]:
        loop = self.place
        for frame in self._loops.recorder.frames_at(call.site):
            lines = syntax_of(frame.path).conditions_around(frame)
            is_last = (frame.path, frame.function) == (loop.path, loop.function)
            yield from ((frame.path, line) for line in lines if line > loop.line or not is_last)
            if is_last:
                return

    def _mark(self) -> _Mark:
        loops, recorder = self._loops, self._loops.recorder
        return _Mark(
            len(recorder.programs),
            loops.work,
            loops.steps,
            len(loops.eager_calls),
            len(recorder.events),
            len(recorder.observations),
            loops.recompilations,
            loops.outcomes_seen,
        )


# Stands for the items of a loop, which are visited where their shapes change.
_ITEMS = Condition(ast.Constant(None), "")
