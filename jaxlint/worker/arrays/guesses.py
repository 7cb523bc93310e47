"""Answer Python's requests for values, and keep account of the answers that were made up."""

from __future__ import annotations

import dis
import enum
import functools
import sys
import weakref
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np

from ...shared.places import JAXLINT_FOLDER
from ...shared.record import Frame, Guess, choices
from .. import internals
from ..internals import scalars
from ..project import live_frames, outside_caller, position
from . import shape_only_numpy, unknowns
from .guessed_sizes import GuessedSizes
from .unknowns import Origin

if TYPE_CHECKING:
    from ..recording.recorder import Recorder
    from .shape_only import ShapeOnlyArray
    from .values import Values

# Equations worth compiling for one value: a few at any time, many if it decides what runs next.
IDLE_BUDGET = 4
COUNTING_BUDGET = 32
STEERING_BUDGET = 2000
# A script may keep a thousand fetched arrays, so only those below this size are filled in.
SMALLEST_LEFT_SHAPE_ONLY = 1 << 20


class Reading(enum.Enum):
    # Through `__index__`, as for a size.
    INDEX = enum.auto()
    NUMBER = enum.auto()
    ARRAY = enum.auto()


class Guesses:
    def __init__(self, recorder: Recorder, values: Values, chosen: tuple[str, ...]) -> None:
        self._recorder, self._values, self._chosen = recorder, values, chosen
        self.sizes = GuessedSizes(recorder, chosen, lambda: self.origin_here().at)
        self._noted: set[tuple[int, Frame, bool]] = set()
        self._unknown_lengths: dict[int, tuple[type, int]] = {}
        # Ordinary NumPy arrays that a made-up value has been stored in, by id.
        self._written: dict[int, tuple[Origin, Any]] = {}
        # How many unknown values have been handed out, and where the latest came from.
        self.made_up = 0
        self.has_unknowns = False
        self.latest: Origin | None = None

    def read(self, array: ShapeOnlyArray, reading: Reading) -> Any:
        caller = outside_caller()
        if _is_jax(caller):
            is_size = self._jax_wants_a_size(array, reading, caller)
        else:
            is_size = reading is Reading.INDEX and not _is_formatting(caller)
        origin = array.origin or self.origin_here()
        budget = COUNTING_BUDGET if array.dtype.kind in "biu" else IDLE_BUDGET
        if is_size or (origin.at and choices.compute(origin.at) in self._chosen):
            budget = STEERING_BUDGET
        value = self._values.compute(array, budget)
        if value is not None:
            return value
        if self._values.can_compute(array, STEERING_BUDGET):
            origin = Origin(origin.at, is_computable=True)
        self.hand_out(origin)
        if is_size:
            self.sets_a_size(origin)
        if array.made_up_value is not None:
            value = np.asarray(array.made_up_value, array.dtype)
        elif array.dtype == bool and array.size == 1:
            value = np.full(array.shape, bool(array.truth))
        else:
            value = shape_only_numpy.made_up(array.shape, array.dtype)
            if array.nbytes >= SMALLEST_LEFT_SHAPE_ONLY:
                return value
            if jnp.issubdtype(array.dtype, np.floating):
                # Like a loss, they fall, and no two tie.
                ranks = self.made_up + np.arange(array.size).reshape(array.shape)
                value = np.asarray(0.25 + 0.75 * 16 / (16 + ranks), array.dtype)
        return unknowns.marked(np.array(value), origin)

    def true_value(self, array: ShapeOnlyArray, budget: int) -> Any | None:
        return self._values.compute(array, budget)

    def origin_here(self, is_drawn: bool = False) -> Origin:
        owns = self._recorder.project.owns
        frame = next((f for f in live_frames(sys._getframe(1)) if owns(f.f_code.co_filename)), None)
        return Origin(position(frame) if frame else None, is_drawn)

    def hand_out(self, origin: Origin) -> Origin:
        self.has_unknowns = True
        if not origin.is_drawn:
            self.made_up += 1
            self.latest = origin
        return origin

    def unknown(self, value: Any) -> Any:
        """Mark a value that a real run would not have here."""
        return unknowns.marked(value, self.hand_out(self.origin_here()))

    def as_array(self, value: Any) -> ShapeOnlyArray:
        """A made-up number or NumPy array, in the form that JAX computes nothing from."""
        from .shape_only import array_of_type

        array = array_of_type(internals.typeof(unknowns.plain(value)))
        array.origin, array.made_up_value = value.origin, unknowns.plain(value)
        return array

    def note_written(self, array: Any, origin: Origin) -> None:
        owner = array if not isinstance(array.base, np.ndarray) else array.base
        key = id(owner)
        self._written[key] = (origin, weakref.ref(owner, lambda _: self._written.pop(key, None)))

    def as_written(self, value: Any) -> Any:
        """An ordinary NumPy array, marked if a made-up value has been stored in it."""
        if self._written and type(value) is np.ndarray:
            entry = self._written.get(id(value)) or self._written.get(id(value.base))
            return unknowns.marked(value, entry[0]) if entry else value
        return value

    def sets_a_size(self, origin: Origin | None, may_not: bool = False) -> None:
        """Any later shape may follow from this one, by way of Python's integers.

        With `may_not`, it only sets how many items a Python container has.
        """
        if origin and origin.at and not origin.is_drawn:
            recorder, is_sure = self._recorder, not (may_not or origin.is_a_length)
            if (key := (len(recorder.entries), origin.at, is_sure)) not in self._noted:
                self._noted.add(key)
                guess = Guess(len(recorder.events), origin.at, origin.is_computable, is_sure)
                recorder.guesses.append(guess)

    def note_unknown_length(self, container: Any) -> None:
        # Only the id, since to hold it would keep its arrays alive.
        self._unknown_lengths[id(container)] = (type(container), len(container))

    def length(self, container: Any) -> Any:
        length = len(container)
        kind, least = self._unknown_lengths.get(id(container), (None, 0))
        if kind is not type(container) or length < least:
            return length
        origin = Origin(self.origin_here().at, is_a_length=True)
        return unknowns.marked(length, self.hand_out(origin))

    def distrust_what_follows(self) -> None:
        self.sets_a_size(self.origin_here())

    def _jax_wants_a_size(self, array: ShapeOnlyArray, reading: Reading, caller: FrameType) -> bool:
        for frame in live_frames(caller):
            if internals.only_inspects_values(frame.f_code):
                return False
            if not (_is_jax(frame) or frame.f_code.co_filename.startswith(JAXLINT_FOLDER)):
                break
        # `jnp.unique`, `jnp.arange` and boolean masks take their result's size from values.
        is_mask = reading is Reading.ARRAY and array.dtype == bool and array.ndim > 0
        return (
            reading in (Reading.INDEX, Reading.NUMBER)
            or is_mask
            or scalars.sizes_with_numpy(caller.f_code)
        )


def _is_formatting(frame: FrameType) -> bool:
    """`"%d" % step` asks for an index too."""
    instruction = _instructions(frame.f_code).get(frame.f_lasti)
    return bool(instruction and (instruction.argrepr == "%" or "MODULO" in instruction.opname))


@functools.cache
def _instructions(code: CodeType) -> dict[int, dis.Instruction]:
    return {instruction.offset: instruction for instruction in dis.get_instructions(code)}


def _is_jax(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(internals.JAX_FOLDER)
