"""Cut a Python loop short once it has shown all that it has to show.

A loop jumps over the iterations that are like its latest, to the next at which a test goes another
way. `visits` chooses that one. Counters and lists are brought up to date at each jump.
"""

from __future__ import annotations

import collections
import contextlib
import math
import sys
import threading
import traceback
from collections.abc import Hashable, Iterable, Iterator, MappingView
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from ...shared.record import Differentiation, Equation, choices
from .. import internals, run_state
from ..observers.paths import Path
from . import iterators, variables
from .conditions import Arm, Branch, Condition
from .forecast import Sample, Use, kept
from .loop import Facts, Jump, Loop
from .visits import Coverage

if TYPE_CHECKING:
    from ..arrays.values import Values
    from ..compiling.piles import Piles
    from ..recording.recorder import Recorder

# Work is counted in eager operations, not in seconds, so that every run cuts at the same place.
WORK_OF_A_STEP = 100
LONGEST_LIST_RUN_WHOLE = 16
# A shorter loop with no JAX work is run whole.
SHORTEST_HOST_LOOP = 100_000
_OF_MISSING_STATE = (
    *(ArithmeticError, AssertionError, LookupError, NameError),
    *(RuntimeError, StopIteration, TypeError, ValueError),
)


class Loops:
    def __init__(
        self,
        recorder: Recorder,
        values: Values,
        gradients_to_count: int,
        reads_to_count: int,
        chosen: tuple[str, ...],
    ) -> None:
        self.recorder, self.values, self.chosen = recorder, values, chosen
        self.gradients_to_count, self.reads_to_count = gradients_to_count, reads_to_count
        self.work = 0
        self.steps = 0
        self.cuts = 0
        self.eager_calls: list[tuple[Differentiation, int]] = []
        self.enabled = True
        self.compilations = 0
        # How many compilations have called for more iterations, and whether the latest one did.
        self.recompilations, self.awaits_recompilation = 0, False
        # The main thread's loops, outermost first.
        self.active: list[Loop] = []
        # A run that measures memory may hold a loop back from being cut.
        self.watcher: Piles | None = None
        self.is_sampling, self.samples = False, 0
        # These outlast a loop, so that an inner one does not start afresh on each run.
        self.coverage = collections.defaultdict[Use, Coverage](Coverage)
        self.outcomes_seen = 0
        self.due: dict[Use, tuple[Hashable, Any]] = {}
        # By the choice that would avoid each.
        self.jumps: dict[str, Jump] = {}
        # Whether some loop that was cut is short enough to run whole, and whether that may matter.
        self.could_run_whole = self.has_doubt = False
        # The code after the loop of each generator, by the generator's file and name.
        self.tails: dict[tuple[str, str], Branch] = {}
        self._items: list[int] = []
        self._uncut = 0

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
        return self.enabled and _is_main() and not self._uncut and not internals.is_tracing()

    def sample(
        self, condition: Condition, frame: FrameType, operands: list[Any] | None, value: Any
    ) -> Any:
        """Note how a test went. Returns its value, or the one that a visit has come for."""
        is_number = condition.is_quotient or condition.cases is not None
        is_plain = isinstance(value, (int, np.integer) if is_number else (bool, np.bool_))
        if not (is_plain and _is_main() and not self._uncut) or internals.is_staging():
            return value
        callers = self.recorder.project.frames(frame.f_back)
        places = tuple((caller.f_code.co_filename, caller.f_lineno) for caller in callers[::-1])
        use = Use(condition, places, tuple(self._items))
        if operands is not None:
            is_given = condition.is_given(frame, run_state.current.branches.asked_at)
            operands = None if is_given else list(map(kept, operands))
        try:
            outcome = condition.outcome(*operands or ()) if is_number else bool(value)
        except (TypeError, ArithmeticError):
            return value
        if (due := self.due.pop(use, None)) and due[0] != outcome:
            outcome, value = due
            for loop in self.active:
                loop.note_roughness()
        seen = self.coverage[use].outcomes
        self.outcomes_seen += not is_number and len(seen) == 1 and outcome not in seen
        seen.add(outcome)
        self.samples += 1
        may_change = all(type(x) in (bool, int, float, str) for x in operands or ())
        may_change &= condition.reads_the_item(self.active[-1].has_hidden_items)
        self.active[-1].add(use, Sample(0, operands, outcome, may_change=may_change))
        return value

    def suspect(self, error: BaseException | None) -> str | None:
        """The choice that would avoid a jump which may have caused an error."""
        if error is None or isinstance(error, OSError | ImportError | SystemExit):
            return None
        stack = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        is_from_jax = stack[-1][0].startswith(internals.JAX_FOLDER)
        for choice, (loop, end_line, is_rough) in reversed(self.jumps.items()):
            is_within = any(path == loop.path and loop.line <= n <= end_line for path, n in stack)
            if is_within and (is_rough or not is_from_jax) and choice not in self.chosen:
                return choice
        may_help = self.could_run_whole and choices.RUN_WHOLE not in self.chosen
        return choices.RUN_WHOLE if may_help and isinstance(error, _OF_MISSING_STATE) else None

    def note_caught(self, error: BaseException) -> None:
        """The script goes on from an error, which may be there only because a loop was cut."""
        self.has_doubt |= not self.active and self.suspect(error) == choices.RUN_WHOLE

    def filling(self, container: Any) -> None:
        if _is_main() and not internals.is_tracing():
            for loop in self.active:
                loop.add_container(container)

    def tail_of(self, iterator: Any) -> Arm | None:
        """Code with JAX work that a generator has yet to run, after its own loop."""
        frame = getattr(iterators.generator_in(iterator), "gi_frame", None)
        branch = frame and self.tails.get((frame.f_code.co_filename, frame.f_code.co_name))
        if not (frame and branch):
            return None
        branch.look_up(frame)
        return tail if (tail := branch.arms[True]).computes and not tail.is_taken else None

    # Instrumented code calls the methods below.

    def over(self, items: Iterable[Any], *facts: Any) -> Iterable[Any]:
        if not self.may_cut():
            return items
        is_listed = isinstance(items, list | tuple | dict | set | MappingView)
        if is_listed and len(items) <= LONGEST_LIST_RUN_WHOLE:  # type: ignore[arg-type]
            # Its items may be unlike each other, as callbacks and the settings of a sweep are.
            return self._numbered(items) if self.is_sampling else items
        iterator, frame = iter(items), sys._getframe(1)
        if SHORTEST_HOST_LOOP <= (iterators.remaining(iterator) or 0) < math.inf:
            from . import host_loops

            if shortened := host_loops.shortened(iterator, frame):
                return shortened
        return Loop(self, frame, Facts(*facts)).over(items, iterator)

    def enter_while(self, *facts: Any) -> None:
        if self.may_cut():
            Loop(self, sys._getframe(1), Facts(*facts)).start()

    def keep_going(self, end_line: int) -> bool:
        loop = self._while_loop(end_line)
        return loop is None or loop.goes_round()

    def leave_while(self, end_line: int) -> None:
        if loop := self._while_loop(end_line):
            loop.finish()

    def reached(self, tail: tuple[str, str]) -> None:
        branch = self.tails[tail]
        branch.look_up(sys._getframe(1))
        branch.arms[True].is_taken = True

    def counting(self, path: Path) -> None:
        """A statement is about to add to this."""
        if self.is_sampling and _is_main() and not internals.is_tracing():
            place = variables.place_of(sys._getframe(1), path)
            if place and type(place.get()) in (int, float):
                for loop in self.active:
                    loop.state.add_counter(place)

    def _while_loop(self, end_line: int) -> Loop | None:
        frame = sys._getframe(2)
        for loop in reversed(self.active):
            if loop.state.frame is frame and loop.facts.end_line == end_line and loop.is_while:
                return loop
        return None

    def _numbered(self, items: Iterable[Any]) -> Iterator[Any]:
        depth = len(self._items)
        try:
            for number, item in enumerate(items):
                self._items[depth:] = [number]
                yield item
        finally:
            del self._items[depth:]


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()
