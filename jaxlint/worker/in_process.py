"""Record in the caller's own process, for the Python API and the pytest plugin."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from ..shared.record import Entry, Job, Record, Stop
from . import internals, patches, run_state, scope
from .arrays import host_numpy
from .arrays.guesses import Reading
from .arrays.shape_only import array_of_type
from .project import Project, outside_caller, position
from .recording.real_run import RealRun
from .recording.recorder import Recorder
from .script import frameworks, stops, tracing
from .script.handlers import watching_handlers
from .script.results import Results

_runs = itertools.count(1)


@functools.cache
def self_test_failure() -> str | None:
    """Why nothing can be recorded with this JAX. It starts no backend."""
    with scope.running(scope.NO_JOB), internals.cache_key()(next(_runs)):
        return scope.self_test_failure()


def record_call(function: Callable[..., Any], args: Any, kwargs: Any, project: Project) -> Record:
    """Dry-run one call. Exceptions pass through, and JAX is left as it was found."""

    def shape_of(leaf: Any) -> Any:
        is_array = isinstance(leaf, jax.Array | np.ndarray)
        return jax.eval_shape(lambda x: x, leaf) if is_array else leaf

    def shape_only(leaf: Any) -> Any:
        is_shape = isinstance(leaf, jax.ShapeDtypeStruct)
        return array_of_type(internals.typeof(leaf)) if is_shape else leaf

    def call_to_the_end(args: Any, kwargs: Any) -> list[Any]:
        return Results(project, arguments).complete(function(*args, **kwargs))

    def within_the_call(stop: Stop) -> Stop:
        """Its callers are no part of it, and tracing it again is not getting further."""
        stack = tuple(frame for frame in stop.stack if frame not in callers)
        event = len(recorder.events) if stop.event == eager_events else stop.event
        return replace(stop, stack=stack, event=event)

    arguments = jax.tree.map(shape_of, (args, kwargs))
    callers = set(map(position, project.frames(sys._getframe())))
    with _recording(project) as recorder:
        recorder.entries.append(Entry("declared", getattr(function, "__name__", "the call"), 0))
        project.ignore_frames_beyond(record_call)
        patches.wrap(run_state.current.guesses, "read", _distrusting_numbers)
        dry_args, dry_kwargs = jax.tree.map(shape_only, arguments)
        results = Results(project, arguments)
        with watching_handlers(project, recorder.passed_over):
            results.complete(function(*dry_args, **dry_kwargs))
        eager_events = len(recorder.events)
        # Its real callers may compile it. If it cannot be traced, they do not.
        with contextlib.suppress(Exception):
            recorder.add_target(tracing.trace(call_to_the_end, arguments))
        recorder.passed_over = list(map(within_the_call, recorder.passed_over + results.stops))
        return recorder.finish()


def _distrusting_numbers(read: patches.Function) -> patches.Function:
    """Code that is not instrumented gets plain numbers from `int` and `float`, with no mark."""
    guesses, recorder = run_state.current.guesses, run_state.current.recorder

    def watched(array: Any, reading: Reading) -> Any:
        before, caller = guesses.made_up, outside_caller()
        value = read(array, reading)
        is_projects = recorder.project.owns(caller.f_code.co_filename)
        if reading is Reading.NUMBER and guesses.made_up > before and is_projects:
            guesses.distrust_what_follows()
            stop = stops.here("what follows may depend on this value", "made-up-value", caller)
            if all(stop.at != earlier.at for earlier in recorder.passed_over):
                recorder.passed_over.append(replace(stop, while_tracing=False))
        return value

    return watched


@contextlib.contextmanager
def record_real_run(project: Project) -> Iterator[RealRun]:
    """Note what JAX compiles and what it runs eagerly, while everything runs for real."""
    with _recording(project, computes=True) as recorder:
        run = RealRun(recorder)
        with run.watching():
            yield run


def watch_what_was_imported(project: Project) -> None:
    """Set the hooks in modules that were imported before the run began, or since."""
    frameworks.watch(frameworks.INITIALISERS)
    # The project's modules may hold the originals under names of their own.
    views = host_numpy.views()
    replacements = patches.replacements() | {id(sys.modules[name]): views[name] for name in views}
    for module in list(sys.modules.values()):
        if project.owns(getattr(module, "__dict__", {}).get("__file__") or ""):
            for name, value in list(vars(module).items()):
                if replacements.get(id(value), value) is not value:
                    patches.assign(module, name, replacements[id(value)])


@contextlib.contextmanager
def _recording(project: Project, computes: bool = False) -> Iterator[Recorder]:
    with scope.running(Job("", project.root, as_script=False), project) as state:
        state.computes = computes
        scope.patch_jax(computes)
        watch_what_was_imported(project)
        # What JAX traced before has none of this run's tags, and must not be reused.
        with internals.cache_key()(next(_runs)):
            yield state.recorder
