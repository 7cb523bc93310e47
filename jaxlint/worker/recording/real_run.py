"""Record what JAX does while it computes for real, as it does for a project's tests."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any

import jax

from ...shared.record import Entry, Record, Stop
from .. import internals, run_state
from .recorder import Recorder

# After this many operations in a row that are like earlier ones, a loop has shown all it has.
MOST_REPEATS = 500


class RealRun:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        recorder.entries.append(Entry("observed", "the tests", 0))
        self.next_test()

    @property
    def events(self) -> int:
        return len(self._recorder.events)

    def watching(self) -> AbstractContextManager[None]:
        internals.wrap_compilation(functools.partial(self._without_failing, self._note_program))
        note = functools.partial(self._without_failing, self._note_operation)
        return internals.watching_execution(note)

    def next_test(self) -> None:
        """Tests stand alone: two of them may well use one key."""
        # By the id of each array, for as long as it lives.
        self._variables: dict[int, tuple[weakref.ref[Any], int]] = {}
        self._seen: set[Hashable] = set()
        self._repeats = 0

    def take_record(self) -> Record:
        """All since the last time."""
        record = self._recorder.finish()
        self._recorder.start_afresh()
        self._recorder.entries += record.entries
        return record

    def _without_failing(self, note: Callable[..., None], *details: Any) -> None:
        """A fault of jaxlint's must not change what a test does."""
        recorder = self._recorder
        try:
            if run_state.current.recorder is recorder:  # Otherwise a test has called the API.
                note(*details)
        except Exception as error:
            at = next(iter(recorder.frames_at(recorder.here())), None)
            cause = f"an operation could not be recorded ({type(error).__name__})"
            if (stop := Stop(cause, at, kind="internal-error")) not in recorder.passed_over:
                recorder.passed_over.append(stop)

    def _note_program(self, name: str, jaxpr: Any) -> None:
        inputs = [jax.ShapeDtypeStruct((), bool)] * len(jaxpr.in_avals)
        params = {"name": name, "jaxpr": jaxpr}
        self._recorder.add_event("jit", inputs, jaxpr.out_avals, [jaxpr], params)

    def _note_operation(
        self, primitive: Any, args: Sequence[Any], params: dict[str, Any], results: list[Any]
    ) -> None:
        recorder, types = self._recorder, [internals.typeof(result) for result in results]
        key = (primitive, recorder.here(), *map(internals.typeof, args), *types)
        self._repeats = self._repeats + 1 if key in self._seen else 0
        self._seen.add(key)
        if self._repeats <= MOST_REPEATS:
            jaxprs = internals.sub_jaxprs(primitive, params)
            operands = list(map(self._operand, args))
            event = recorder.add_event(primitive.name, operands, types, jaxprs, params)
            for result, variable in zip(results, event.outputs, strict=True):
                self._remember(result, variable)

    def _operand(self, value: Any) -> Any:
        """A real array cannot carry its variable, as a shape-only one does."""
        if not isinstance(value, jax.Array):
            return value
        if id(value) not in self._variables:
            self._remember(value, self._recorder.new_variable(internals.typeof(value)))
        return SimpleNamespace(jaxlint_variable=self._variables[id(value)][1])

    def _remember(self, array: Any, variable: int) -> None:
        if isinstance(array, jax.Array):
            self._recorder.note_placement(variable, array.sharding if array.committed else None)
            variables, key = self._variables, id(array)
            variables[key] = (weakref.ref(array, lambda _: variables.pop(key, None)), variable)
