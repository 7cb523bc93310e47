"""Recognise the errors that JAX raises when Python needs a tracer's value."""

from __future__ import annotations

import re
import sys
import traceback
from dataclasses import dataclass
from typing import Any

from ...shared.record import MisuseKind, TracerError
from ..internals import staging
from ..project import live_frames
from ..recording.array_types import array_type
from ..recording.recorder import Recorder
from ..script import tracing
from ..script.tracebacks import steps_of

_KINDS: dict[str, MisuseKind] = {
    "ConcretizationTypeError": "conversion",
    "NonConcreteBooleanIndexError": "mask",
    "TracerArrayConversionError": "numpy",
    "TracerBoolConversionError": "branch",
    "TracerIntegerConversionError": "conversion",
    "UnexpectedTracerError": "leak",
}
# Flax raises these in order to prevent a leak.
_OF_FLAX: dict[str, MisuseKind] = {"JaxTransformError": "closure", "TraceContextError": "closure"}
# These come as ordinary exceptions, whose messages name a tracer.
_PHRASES: dict[str, MisuseKind] = {
    "Shapes must be 1D sequences of concrete values": "size",
    "slice indices must have static": "size",
    "Slice entries must be static": "size",
    "parameter shape was not hashable": "size",
    "Non-hashable static arguments": "conversion",
    "unhashable type": "conversion",
    "unsupported format string": "conversion",
}
_NAMES_A_TRACER = re.compile(r"Tracer\b|Traced<")


@dataclass(frozen=True)
class _Tracer:
    type: str
    made_at: int
    traced_for: str | None
    has_escaped: bool
    # It belongs to a transformation that some library defines.
    is_a_librarys: bool


class TracerErrors:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # From then on, a tracer that has escaped may be from a trace that only jaxlint made.
        self.has_traced_a_target = False

    def made(self, error: BaseException, tracer: Any) -> None:
        """By the time the error ends an entry, JAX has taken its own frames off the traceback."""
        # An error about a mask is given only its type.
        is_tracer = staging.is_tracer(tracer)
        stack = staging.stack_that_made(tracer)
        vars(error)["_jaxlint_tracer"] = _Tracer(
            str(array_type(tracer)),
            self._recorder.site_of(stack),
            staging.traced_for(tracer),
            is_tracer and staging.has_escaped(tracer, live_frames(sys._getframe())),
            not type(tracer).__module__.startswith("jax."),
        )

    def explain(self, error: BaseException) -> TracerError | None:
        """`error` has ended an entry."""
        root = _root(error)
        steps = steps_of(error) + (steps_of(root) if root is not error else [])
        stack = [(step.code, step.offset) for step in steps]
        kind = _kind(root)
        if kind is None or any(code.co_filename == tracing.__file__ for code, _ in stack):
            return None
        tracer: _Tracer | None = vars(root).get("_jaxlint_tracer")
        kind = "leak" if tracer and tracer.has_escaped else kind
        may_be_ours = kind in ("leak", "closure") and self.has_traced_a_target
        if may_be_ours or (tracer and tracer.is_a_librarys):
            return None
        recorder = self._recorder
        place = (len(recorder.events), recorder.site_of(stack[::-1]), len(recorder.entries) - 1)
        details = (tracer.type, tracer.made_at, tracer.traced_for) if tracer else ()
        return TracerError(*place, kind, type(error).__name__, *details)


def is_about_a_tracer(error: BaseException) -> bool:
    return _kind(_root(error)) is not None


def _root(error: BaseException) -> BaseException:
    """NumPy and Haiku reword some of these errors."""
    cause = error.__cause__
    return cause if cause and _kind(cause) else error


def _kind(error: BaseException) -> MisuseKind | None:
    if type(error).__module__ == "jax.errors":
        return _KINDS.get(type(error).__name__)
    if type(error).__module__ == "flax.errors":
        return _OF_FLAX.get(type(error).__name__)
    message = "".join(traceback.format_exception_only(error))
    if isinstance(error, TypeError | IndexError | ValueError) and _NAMES_A_TRACER.search(message):
        return next((kind for phrase, kind in _PHRASES.items() if phrase in message), None)
    return None
