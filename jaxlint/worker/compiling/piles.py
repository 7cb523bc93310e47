"""Count the arrays that the skipped iterations of a loop would have left in memory.

Two iterations cannot tell a list from a window of fifty, or show what every tenth one keeps. So a
run that measures lets each loop go on, watches the bytes rise, and continues that over a cut.
"""

from __future__ import annotations

import contextlib
import time
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...shared.record import CutLists, Frame, Lifetimes, LoopCut, Understated
from .. import run_state
from ..recording.recorder import Recorder
from ..run_state import Dispatch
from .bounded_queues import room_to_grow
from .growth import Growth, Trend
from .live_arrays import LiveArray, LiveArrays, Maker, nbytes_of

# Work is counted in the arrays that are read and made. A loop in the source gets this much more.
WORK_OF_AN_EVENT = 10
WORK_OF_NEW_SHAPES = 100
WORK_OF_A_NEW_PROGRAM = 5_000
WORK_FOR_ANY_LOOP = 3_000
WORK_WHILE_GROWING = 30_000
# However much work they are.
ITERATIONS_WHILE_GROWING = 128
ITERATIONS_TO_SETTLE = 16
SHARE_OF_TIME_LIMIT = 0.25
# A smaller pile is counted, and is not worth more iterations.
SMALLEST_PILE = 16 << 20
# No Python loop that calls JAX gets this far, so a list of scalars is not called boundless.
MOST_ITERATIONS = 10**8
# Attention grows with the square of a length.
STEEPEST_GROWTH = 2
# The newest arrays are the loop's state. They stand only for themselves.
NEWEST = 4


@contextlib.contextmanager
def counted(time_limit: float) -> Iterator[None]:
    state = run_state.current
    piles = Piles(state.recorder, time_limit * SHARE_OF_TIME_LIMIT)

    state.listeners.append(piles.notice)
    state.loops.watcher = piles
    yield
    state.loops.watcher = None
    state.listeners.remove(piles.notice)


@dataclass(eq=False)
class _Run:
    """One run of a loop."""

    place: Frame
    first_event: int
    # Where the latest iteration began and ended, and the work that was not yet charged by then.
    previous_event: int
    event: int
    work: int
    # The iterations that are over, with and without those that were skipped.
    iteration: int = 0
    ran: int = 0
    # How many had run when an operation last had sizes that were new.
    changed_at: int = 0
    growths: dict[Maker, Growth] = field(default_factory=dict)
    # Whether any that matters is still growing, and how many iterations to run before asking again.
    is_growing: bool = False
    judged_until: int = 0


class Piles:
    def __init__(self, recorder: Recorder, seconds: float) -> None:
        lifetimes = next(seen for seen in recorder.observations if isinstance(seen, Lifetimes))
        self._recorder, self._live = recorder, LiveArrays(lifetimes)
        lifetimes.extras = self._live.extras
        self._runs = weakref.WeakKeyDictionary[Any, _Run]()
        # An inner loop is watched at length once, and that speaks for its later runs.
        self._longest: dict[Frame, _Run] = {}
        self._work, self._spent = 0, Counter[Frame]()
        self._seconds_left, self._held, self._clock = seconds, weakref.WeakSet[Any](), 0.0
        self._sizes: defaultdict[Any, set[tuple[int, ...]]] = defaultdict(set)
        # The latest event at each site whose sizes keep changing.
        self._changing: dict[Any, int] = {}
        self._last_change = -1

    def notice(self, dispatch: Dispatch) -> None:
        event = len(self._recorder.events) - 1
        self._live.forget_freed()
        made = self._live.add(dispatch, event)
        self._work += WORK_OF_AN_EVENT + len(dispatch.args) + len(dispatch.results)
        self._notice_sizes(dispatch, event)
        read = filter(None, map(self._live.get, set(dispatch.event.inputs)))
        if short := [array for array in read if array.missing]:
            self._notice_reader(dispatch, event, short, made)

    def _notice_sizes(self, dispatch: Dispatch, event: int) -> None:
        site = (dispatch.event.site, dispatch.primitive)
        sizes, seen = tuple(map(nbytes_of, (*dispatch.args, *dispatch.results))), self._sizes[site]
        if sizes not in seen:
            seen.add(sizes)
            if len(seen) > 2:  # A last batch that is smaller makes two.
                self._changing[site] = self._last_change = event
                is_program = self._is_program(dispatch)
                self._work += WORK_OF_A_NEW_PROGRAM if is_program else WORK_OF_NEW_SHAPES

    def _is_program(self, dispatch: Dispatch) -> bool:
        return not all(self._recorder.bodies[body].defined_by_jax for body in dispatch.event.bodies)

    def _notice_reader(
        self, dispatch: Dispatch, event: int, short: list[LiveArray], made: list[LiveArray]
    ) -> None:
        """A real run would give it more, as when a list that a loop filled is stacked."""
        read, missing = sum(a.nbytes for a in short), sum(a.missing for a in short)
        written = sum(array.nbytes for array in made)
        if 2 * written >= read and written <= 2 * read + sum(map(nbytes_of, dispatch.args)):
            for array in made:
                share = missing * array.nbytes // max(read, written)
                self._live.enlarge(array, event, share, is_missing=True)
        if written > 2 * read or self._is_program(dispatch):
            at = self._recorder.frames_at(dispatch.event.site)[:1]
            reason = "this is given arrays that grow over iterations that were skipped"
            factor = (1 + missing / read) ** STEEPEST_GROWTH
            self._recorder.observations += [Understated(event, f, reason, 0, factor) for f in at]

    def between_iterations(
        self, loop: Any, has_shown_enough: bool, remaining: float | None
    ) -> bool:
        """Whether the loop may be cut here."""
        events = len(self._recorder.events)
        if self._held:
            self._seconds_left -= time.monotonic() - self._clock
        self._clock = time.monotonic()
        if (run := self._runs.get(loop)) is None:
            self._runs[loop] = _Run(loop.place, events, events, events, self._work)
            return has_shown_enough
        self._end_iteration(run, events)
        if loop in self._held:  # No loop around this one is charged for the same work.
            self._spent[run.place] += self._work - run.work
            self._work = run.work
        run.work = self._work
        ahead = MOST_ITERATIONS if remaining is None else int(min(remaining, MOST_ITERATIONS))
        if has_shown_enough and self._seconds_left > 0 and self._has_more_to_show(run, ahead):
            self._held.add(loop)
            return False
        self._held.discard(loop)
        if has_shown_enough and run.iteration > run.ran and self._may_pile_up(run, ahead):
            # A loop goes back to a periodic test only for as long as that shows something new.
            loop.keep_visiting()
        return has_shown_enough

    def _end_iteration(self, run: _Run, events: int) -> None:
        run.iteration, run.ran = run.iteration + 1, run.ran + 1
        if events == run.event:
            return
        run.previous_event, run.event = run.event, events
        if self._last_change >= run.previous_event:
            run.changed_at = run.ran
        self._live.forget_freed()
        for maker in self._live.makers_since(run.previous_event):
            if growth := run.growths.get(maker):
                growth.note(run.iteration, maker.nbytes)
            else:
                run.growths[maker] = Growth(maker.nbytes)
        if run.ran > self._longest.setdefault(run.place, run).ran:
            self._longest[run.place] = run

    def _has_more_to_show(self, run: _Run, ahead: int) -> bool:
        spent, is_longest = self._spent[run.place], self._longest.get(run.place) is run
        if spent < WORK_FOR_ANY_LOOP:
            return True
        if is_longest and run.ran < 2 * min(run.changed_at, ITERATIONS_TO_SETTLE):
            return True
        if spent >= WORK_WHILE_GROWING and not (is_longest and run.ran < ITERATIONS_WHILE_GROWING):
            return False
        if run.ran >= run.judged_until or not run.is_growing:
            run.is_growing = self._may_pile_up(run, ahead)
            run.judged_until = run.ran + run.ran // 4
        return run.is_growing

    def _may_pile_up(self, run: _Run, ahead: int) -> bool:
        nbytes = 0.0
        for maker, growth in run.growths.items():
            trend = growth.trend() or _from_one_rise(maker, growth)
            if trend and not growth.is_overdue(run.iteration, trend):
                nbytes += trend.step * ahead / trend.period
        return nbytes >= SMALLEST_PILE

    def count_skipped(self, loop: Any, noted: list[Any]) -> None:
        run, cut = self._runs[loop], next(seen for seen in noted if isinstance(seen, LoopCut))
        # A list that was padded to its true length gives its readers their true sizes.
        is_padded = any(isinstance(seen, CutLists) and seen.repeated for seen in noted)
        skipped = MOST_ITERATIONS if cut.skipped is None else cut.skipped
        self._live.forget_freed()
        growing = list(self._growing(run, skipped))
        is_large = sum(pile.nbytes for pile in growing) >= SMALLEST_PILE
        room = room_to_grow() if is_large else {}
        unsure = 0
        for pile in growing:
            nbytes = _within_queues(pile, room)
            if pile.is_sure and cut.skipped is not None:
                self._add(run, pile, nbytes, is_missing=not is_padded)
            else:
                unsure += nbytes
        if unsure:
            reason = "the iterations of this loop that were skipped may keep more arrays"
            if cut.skipped is None:
                reason = "arrays pile up in this loop, whose length is not known"
            self._recorder.observations.append(
                Understated(cut.event - 1, run.place, reason, unsure)
            )
        self._note_changing_sizes(run, skipped)
        run.iteration += skipped

    def _growing(self, run: _Run, skipped: int) -> Iterator[_Pile]:
        longest = self._longest.get(run.place, run)
        for maker, growth in run.growths.items():
            teacher = longest if maker in longest.growths else run
            model = teacher.growths[maker]
            trend, limit = model.trend() or _from_one_rise(maker, model), None
            if trend and model.is_overdue(teacher.iteration, trend):
                trend, limit = growth.trend(), max(0, model.peak - maker.nbytes)
                if trend and growth.is_overdue(run.iteration, trend):
                    continue
            if not trend or not maker.arrays:
                continue
            periods = growth.periods_until(run.iteration + skipped, trend, run.iteration)
            nbytes = int(periods * trend.step)
            is_sure = len(model.rises) > 2 and teacher.ran >= ITERATIONS_TO_SETTLE
            # One array whose size varies is left to `_note_changing_sizes`, unless it grows evenly.
            if periods and (len(maker.arrays) > 1 or trend.is_even):
                nbytes = nbytes if limit is None else min(nbytes, limit)
                yield _Pile(maker, growth, int(periods * trend.period), nbytes, is_sure)

    def _add(self, run: _Run, pile: _Pile, nbytes: int, is_missing: bool) -> None:
        """They count from the latest iteration on, which stands for the last that is skipped."""
        arrays, replaced = list(pile.maker.arrays.values()), pile.maker.last_freed
        if len(arrays) == 1:
            is_missing = True
            if replaced and replaced.nbytes < arrays[0].nbytes:  # It grows by concatenation.
                self._live.enlarge(replaced, run.previous_event, nbytes, is_missing)
        else:
            own = [array for array in arrays if array.event >= run.first_event]
            arrays = own if len(own) > 1 else arrays
            arrays = arrays[: max(len(arrays) // 2, len(arrays) - NEWEST)]
        for array in arrays:
            self._live.enlarge(array, run.previous_event, nbytes // len(arrays), is_missing)
        pile.growth.advance(pile.iterations, nbytes)

    def _note_changing_sizes(self, run: _Run, skipped: int) -> None:
        if skipped and 2 * run.changed_at > run.ran:
            reason = "sizes were still changing in this loop, and some iterations were skipped"
            factor = (1 + skipped / run.iteration) ** STEEPEST_GROWTH
            self._recorder.observations += [
                Understated(event, run.place, reason, 0, factor)
                for event in self._changing.values()
                if event >= run.first_event
            ]


@dataclass(frozen=True)
class _Pile:
    """What skipped iterations would add to one maker's bytes."""

    maker: Maker
    growth: Growth
    iterations: int
    nbytes: int
    is_sure: bool


def _from_one_rise(maker: Maker, growth: Growth) -> Trend | None:
    """A second array was kept. It may be the first of many, or the best so far."""
    if len(growth.rises) != 1 or len(maker.arrays) < 2:
        return None
    iteration, _ = growth.rises[0]
    return Trend(maker.nbytes / len(maker.arrays), iteration, iteration // 2 + 1, is_even=False)


def _within_queues(pile: _Pile, room: dict[int, float]) -> int:
    arrays = list(pile.maker.arrays.values())
    queued = [array for array in arrays if array.variable in room]
    if not queued or len(arrays) - len(queued) > NEWEST:
        return pile.nbytes
    when_full = sum(array.nbytes * room[array.variable] for array in queued)
    when_full *= len(arrays) / len(queued)
    return min(pile.nbytes, max(0, int(when_full) - pile.maker.nbytes))
