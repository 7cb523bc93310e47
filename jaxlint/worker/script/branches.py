"""Decide the tests that rest on unknown values, so that the code on both sides runs.

In a loop, successive iterations take the two sides. What is left over is the runner's to ask for,
in another run.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import itertools
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from ...shared.places import JAXLINT_FOLDER
from ...shared.record import Frame, Stop, choices
from ..arrays.guesses import COUNTING_BUDGET, STEERING_BUDGET
from ..arrays.shape_only import ShapeOnlyArray, await_buffer
from ..arrays.unknowns import Origin, Unknown, marked, plain
from ..project import position
from ..standins.stubs import Stub, is_missing
from . import variables
from .conditions import Arm, Branch, Condition, conditions_of
from .syntax import syntax_of

if TYPE_CHECKING:
    from ..arrays.guesses import Guesses
    from ..recording.recorder import Recorder
    from .loops import Loops

# How often a `while` loop goes round on a made-up value, where it will be cut and where not.
MOST_ROUNDS, MOST_ROUNDS_UNCUT = 1000, 2
# A failure this many new programs after a decision is not put down to it.
MOST_PROGRAMS_BLAMED = 10
CAUSES = {
    "made-up-value": "this code runs only if a value that the dry run made up goes the other way",
    "skipped-iteration": "this code runs only on an iteration that the dry run could not reach",
}


class _Thread(threading.local):
    def __init__(self) -> None:
        self.operands: list[Any] = []
        # Branches that an unknown value has decided, and that have not yet run to their end.
        self.open: dict[Branch, Origin] = {}


class Branches:
    def __init__(
        self, recorder: Recorder, guesses: Guesses, loops: Loops, chosen: tuple[str, ...]
    ) -> None:
        self._recorder, self._guesses, self._loops, self.choices = recorder, guesses, loops, chosen
        # Instrumented code names these by position.
        self.conditions: list[Condition] = []
        self.branches: list[Branch] = []
        self._thread = _Thread()
        # The lines at which a library has asked for the truth of an unknown value.
        self.asked_at: set[tuple[str, int]] = set()
        self._uninstrumented: dict[Frame, Condition | None] = {}
        self._wanted: dict[Arm, Stop] = {}
        self._unsure: dict[Branch, Condition] = {}
        self._rounds = collections.Counter[Condition]()
        self._work_at: dict[Condition, int] = {}
        # The other side of the latest decision, and how many programs had run by then.
        self._latest: tuple[Frame, int] | None = None

    # Instrumented code calls the methods from here to `after`.

    def begin(self) -> tuple[int, int, int]:
        return len(self._thread.operands), self._guesses.made_up, self._loops.samples

    def operand(self, value: Any) -> Any:
        self._thread.operands.append(value)
        return value

    def tested(self, number: int, begun: tuple[int, int, int], value: Any) -> Any:
        """`value`, or a truth to take in its place."""
        stack, condition = self._thread.operands, self.conditions[number]
        operands = stack[begun[0] :]
        del stack[begun[0] :]
        kind, branch = type(value), condition.branch
        if kind is bool and not self._loops.is_sampling and self._guesses.made_up == begun[1]:
            return value
        if kind is Stub and branch and is_missing(repr(value)):
            value = self._guesses.unknown(True)
            kind = type(value)
        is_array = kind is ShapeOnlyArray and value.size == 1
        is_unknown = issubclass(kind, Unknown) and np.size(plain(value)) == 1
        was_told = self._guesses.made_up != begun[1] and kind in (bool, np.bool_)
        if not (is_array or is_unknown or was_told or self._loops.is_sampling):
            return value
        frame, origin = sys._getframe(1), None
        if branch is None:
            is_known = not (is_array or is_unknown or was_told)
            return self._loops.sample(condition, frame, operands, value) if is_known else value
        if is_array:
            await_buffer(value, fetches=True)
            known = self._guesses.true_value(value, STEERING_BUDGET)
            origin = self._guesses.origin_here() if known is None else None
            value = value if known is None else bool(known)
        elif is_unknown or was_told:
            origin = value.origin if is_unknown else self._guesses.latest
        elif value is not None and not isinstance(value, int | float | np.bool_ | np.number):
            return value
        branch.look_up(frame)
        if origin:
            truth = self._decide(condition, origin, value)
        elif len(condition.settles) == 2 or condition.is_given(frame, self.asked_at):
            truth = self._chosen_truth(condition, bool(value))
        else:  # It may guard the rest of the test, as in `x is not None and x > 1`.
            truth = bool(value)
        # What a project function decides, its own tests account for.
        if self._loops.is_sampling and (origin or self._loops.samples == begun[2]):
            is_open = bool(origin) or is_array
            truth = self._loops.sample(condition, frame, None if is_open else operands, truth)
        self._take(condition, truth, origin, value)
        return truth

    def derived(self, begun: tuple[int, int, int], value: Any) -> Any:
        """The result of `not`, `and` or `or`, which is unknown if a truth on the way was."""
        is_known = self._guesses.made_up == begun[1]
        return value if is_known else marked(value, self._guesses.latest)

    def asserted(self, begun: tuple[int, int, int], value: Any) -> Any:
        """An assertion passes if it may have failed only because this is a dry run."""
        if value:
            return True
        guesses = self._guesses
        return guesses.made_up != begun[1] or self._loops.cuts > 0 or guesses.sizes.is_used

    def chosen(self, numbers: tuple[int, ...], value: Any) -> Any:
        """What a conditional expression gives, or a branch returns."""
        if not self._thread.open:
            return value
        origins = [self._thread.open.pop(self.branches[number], None) for number in numbers]
        return marked(value, next(filter(None, origins), None))

    def after(self, number: int) -> None:
        """What either side assigns is unknown if the test was."""
        branch = self.branches[number]
        if self._thread.open and (origin := self._thread.open.get(branch)):
            # One that might have returned decides what its function does return.
            if not any(arm.jump is ast.Return for arm in branch.arms.values()):
                del self._thread.open[branch]
            for path in branch.assigned:
                place = variables.place_of(sys._getframe(1), path)
                if place and type(value := place.get()) in (bool, int, float, tuple):
                    place.set(marked(value, origin))

    def truth_of(self, value: Any, frame: FrameType) -> bool:
        """Python asks for the truth of an unknown value or an array, in no test of ours."""
        condition = self._condition_at(frame)
        if isinstance(value, ShapeOnlyArray):
            known = self._guesses.true_value(
                value, STEERING_BUDGET if condition else COUNTING_BUDGET
            )
            if known is not None:
                return bool(known)
        origin = value.origin or self._guesses.origin_here()
        if condition:
            truth = self._decide(condition, origin, value)
            self._take(condition, truth, origin, value)
            self._thread.open.clear()
            return truth
        self._guesses.hand_out(origin)
        owns = self._recorder.project.owns
        if not (
            owns(frame.f_code.co_filename) or frame.f_code.co_filename.startswith(JAXLINT_FOLDER)
        ):
            callers = self._recorder.project.frames(frame)
            self.asked_at.update((f.f_code.co_filename, f.f_lineno) for f in callers)
        if value.truth is not None or not isinstance(value, ShapeOnlyArray):
            return bool(plain(value) if value.truth is None else value.truth)
        if frame.f_code.co_filename.startswith(JAXLINT_FOLDER):
            return False
        # A library is checking its arguments. If the answer makes it fail, the other is tried.
        asker = Frame(frame.f_code.co_filename, frame.f_lineno, 0, frame.f_lineno, 0)
        self._latest = (asker, len(self._recorder.programs))
        return choices.enter(asker) in self.choices

    def want(self, test: Frame, arm: Arm, kind: str) -> None:
        """A real run may take this arm, so it is passed over unless the dry run takes it too."""
        if arm.computes:
            self._wanted.setdefault(arm, Stop(CAUSES[kind], test, kind=kind, left=arm.at))

    def passed_over(self) -> Iterator[Stop]:
        for branch in self._thread.open:
            body, orelse = branch.arms[True], branch.arms[False]
            if not (body.jump or orelse.is_taken):  # The run ended inside it.
                orelse.computes = True
                self.want(self._unsure[branch].at, orelse, "made-up-value")
        yield from (stop for arm, stop in self._wanted.items() if not arm.is_taken)

    def start_afresh(self) -> None:
        self._wanted.clear()
        self._thread.open.clear()

    @contextlib.contextmanager
    def disregarded(self) -> Iterator[None]:
        wanted, is_open = dict(self._wanted), dict(self._thread.open)
        try:
            yield
        finally:
            self._wanted, self._thread.open = wanted, is_open

    def ways_taken(self) -> tuple[Frame, ...]:
        branches = (branch for branch in self.branches if branch in self._unsure or self.choices)
        return tuple(arm.at for b in branches for arm in b.arms.values() if arm.is_taken)

    def suspect(self) -> str | None:
        """The other side of a decision that the end of the run may be the result of."""
        if self._latest is None:
            return None
        other, programs = self._latest
        is_recent = len(self._recorder.programs) - programs < MOST_PROGRAMS_BLAMED
        return choices.enter(other) if is_recent else None

    def _decide(self, condition: Condition, origin: Origin, value: Any) -> bool:
        branch = condition.branch
        assert branch is not None
        self._guesses.hand_out(origin)
        self._unsure[branch] = condition
        if branch.filters:
            self._guesses.sets_a_size(origin, may_not=True)
        for arm in branch.arms.values():
            self.want(condition.at, arm, "made-up-value")
        truth: bool | None = getattr(value, "truth", None)
        if origin.is_drawn:
            truth = bool(plain(value))
        elif truth is None or isinstance(branch.node, ast.While):
            truth = self._enters_body(condition, branch) == condition.enters
        return self._chosen_truth(condition, truth)

    def _enters_body(self, condition: Condition, branch: Branch) -> bool:
        body, orelse = branch.arms[True], branch.arms[False]
        is_idle = self._work_at.get(condition) == self._loops.work
        self._work_at[condition] = self._loops.work
        is_cut = self._loops.may_cut() and not (branch.is_never_cut or is_idle)
        self._rounds[condition] += 1
        is_overdue = self._rounds[condition] > (MOST_ROUNDS if is_cut else MOST_ROUNDS_UNCUT)
        ends_a_while = isinstance(branch.loop, ast.While) and body.jump in (ast.Break, ast.Return)
        if isinstance(branch.node, ast.While) or ends_a_while:
            if is_overdue:
                del self._rounds[condition]
            return not is_overdue if isinstance(branch.node, ast.While) else is_overdue
        if body.jump is ast.Raise or orelse.jump is ast.Raise:
            return orelse.jump is ast.Raise
        if bool(body.jump) != bool(orelse.jump):
            going_on, jumping = (orelse, body) if body.jump else (body, orelse)
            is_due = going_on.is_taken and jumping.may_be_tried_in_place and not jumping.is_taken
            return (jumping if is_due else going_on) is body
        return not body.is_taken

    def _chosen_truth(self, condition: Condition, truth: bool) -> bool:
        other = condition.arm_after(not truth)
        is_chosen = other and not other.is_taken and choices.enter(other.at) in self.choices
        return truth != bool(is_chosen)

    def _take(self, condition: Condition, truth: bool, origin: Origin | None, value: Any) -> None:
        arm, other = condition.arm_after(truth), condition.arm_after(not truth)
        assert condition.branch and arm and other
        arm.is_taken |= truth in condition.settles
        if (
            not origin
            and truth in condition.settles
            and condition is self._unsure.get(condition.branch)
        ):
            self._thread.open.pop(condition.branch, None)
        if origin:
            self._latest = (other.at, len(self._recorder.programs))
            if not (origin.is_drawn or condition.branch.filters):
                self._thread.open[condition.branch] = origin
            if hasattr(value, "truth"):
                value.truth = truth

    def _condition_at(self, frame: FrameType) -> Condition | None:
        """The test of an `if` or a `while` that was compiled without us, as under the API."""
        if not self._recorder.project.owns(frame.f_code.co_filename):
            return None
        at = position(frame)
        if at not in self._uninstrumented:
            self._uninstrumented[at] = _condition_from_source(at, frame)
        return self._uninstrumented[at]


def _condition_from_source(at: Frame, frame: FrameType) -> Condition | None:
    syntax = syntax_of(at.path)
    node = syntax.node_at(at)
    enclosing = list(syntax.enclosing(node)) if node else []
    # Some Pythons give a truth test the position of its whole statement.
    for child, parent in itertools.pairwise([getattr(node, "test", None), *enclosing]):
        if isinstance(parent, ast.If | ast.While | ast.IfExp) and child is parent.test:
            loop = next((n for n in enclosing if isinstance(n, ast.For | ast.While)), None)
            block = loop or next((n for n in enclosing if isinstance(n, ast.FunctionDef)), None)
            arms = [
                part if isinstance(part, list) else [part] for part in (parent.body, parent.orelse)
            ]
            branch = Branch(parent, at.path, arms[0], arms[1], loop, block, is_never_cut=True)
            branch.look_up(frame)
            parts = list(conditions_of(parent.test))
            test, enters, settles = next(
                (p for p in parts if node in set(ast.walk(p[0]))), parts[0]
            )
            return Condition(test, at.path, branch, enters, settles)
        if isinstance(parent, ast.stmt):
            break
    return None
