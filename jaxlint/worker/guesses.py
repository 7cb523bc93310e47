"""Answer Python's requests for values, and keep account of the answers that were made up."""

from __future__ import annotations

from types import FrameType
from typing import Any

import numpy as np

from ..record import Frame, Guess
from . import internals
from .arrays import ShapeOnlyArray
from .hollow import made_up
from .influence import Influence, Reading, influence_of
from .project import live_frames, outside_caller, position
from .recorder import Recorder
from .values import Values

# Equations worth compiling for one value: a few at any time, many if it decides what runs next.
IDLE_BUDGET = 4
CHECKING_BUDGET = 32
STEERING_BUDGET = 2000
# A script may keep a thousand fetched arrays, so only those below this size are filled in.
SMALLEST_LEFT_HOLLOW = 1 << 20


class Guesses:
    def __init__(self, recorder: Recorder, values: Values, flipped: tuple[str, ...]) -> None:
        self._recorder, self._values, self._flipped = recorder, values, flipped
        self._influences: dict[tuple[Reading, tuple[Frame, ...]], Influence] = {}
        self._noted: set[tuple[int, Frame, Frame | None]] = set()
        self.unsure_assertions: set[tuple[str, int]] = set()
        self.made_up = 0
        # The latest branch taken on a made-up value, and how many programs had run by then.
        self._last_branch: tuple[str, int] | None = None

    def read(self, array: ShapeOnlyArray, reading: Reading) -> Any:
        caller = outside_caller()
        influence = self._influence(array, reading, caller)
        if array.dtype == bool and array.size == 1:
            reading = Reading.TRUTH  # However it is fetched, it is there to be branched on.
        checks_validity = reading is Reading.TRUTH and not influence.assertions
        budget = CHECKING_BUDGET if checks_validity else IDLE_BUDGET
        if influence.steers:
            budget = STEERING_BUDGET
        value = self._values.compute(array, budget)
        if value is not None:
            return value
        self._note(influence, caller)
        if reading is not Reading.TRUTH:
            value = made_up(array.shape, array.dtype)
            return value if array.nbytes >= SMALLEST_LEFT_HOLLOW else np.array(value)
        asker = next(f for f in live_frames(caller) if not _is_jax(f))
        branch = f"{asker.f_code.co_filename}:{asker.f_lineno}"
        self._last_branch = (branch, len(self._recorder.programs))
        return np.full(array.shape, influence.quiet_truth != (branch in self._flipped))

    def peek(self, array: ShapeOnlyArray) -> Any | None:
        """The true value, if it costs next to nothing."""
        return self._values.compute(array, IDLE_BUDGET)

    def account_for(self, reading: Reading) -> None:
        """Python is being given a number from a hollow array."""
        caller = outside_caller()
        self._note(self._followed(reading, caller), caller)

    def distrust_what_follows(self) -> None:
        self._note(Influence(everywhere=True), outside_caller())

    def _note(self, influence: Influence, caller: FrameType) -> None:
        self.unsure_assertions.update(influence.assertions)
        recorder = self._recorder
        for frame in recorder.project.frames(caller)[:1]:
            for region in [None] if influence.everywhere else influence.regions:
                key = (len(recorder.entries), position(frame), region)
                if key not in self._noted:
                    self._noted.add(key)
                    recorder.guesses.append(Guess(len(recorder.events), position(frame), region))

    def suspect_branch(self) -> str | None:
        """A made-up branch that an exception followed closely enough to be its result."""
        if self._last_branch is None:
            return None
        branch, programs = self._last_branch
        is_recent = len(self._recorder.programs) - programs < 10
        return branch if is_recent and branch not in self._flipped else None

    def _influence(self, array: ShapeOnlyArray, reading: Reading, caller: FrameType) -> Influence:
        project = self._recorder.project
        if _is_jax(caller):
            return Influence(everywhere=self._jax_wants_a_size(array, reading, caller))
        if reading is Reading.TRUTH and not project.owns(caller.f_code.co_filename):
            return Influence()
        return self._followed(reading, caller)

    def _followed(self, reading: Reading, caller: FrameType) -> Influence:
        key = (reading, tuple(map(position, self._recorder.project.frames(caller))))
        if key not in self._influences:
            self._influences[key] = influence_of(*key)
        return self._influences[key]

    def _jax_wants_a_size(self, array: ShapeOnlyArray, reading: Reading, caller: FrameType) -> bool:
        for frame in live_frames(caller):
            if internals.only_inspects_values(frame.f_code):
                return False
            if not _is_jax(frame):
                break
        # `jnp.unique`, `jnp.arange` and boolean masks take their result's size from values.
        is_mask = reading is Reading.ARRAY and array.dtype == bool
        return reading in (Reading.INTEGER, Reading.NUMBER) or is_mask


def _is_jax(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(internals.JAX_FOLDER)
