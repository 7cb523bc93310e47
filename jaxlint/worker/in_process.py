"""Record in the caller's own process, for the Python API and the pytest plugin."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from ..record import Entry, Job, Record
from . import (
    execution,
    frameworks,
    host_numpy,
    internals,
    patches,
    run_state,
    tracing,
    transformations,
)
from .arrays import array_of_type
from .assembly import start_run
from .project import Project
from .recorder import Recorder

_runs = itertools.count(1)


def record_call(function: Callable[..., Any], args: Any, kwargs: Any, project: Project) -> Record:
    """Dry-run one call. Exceptions pass through, and JAX is left as it was found."""

    def shape_of(leaf: Any) -> Any:
        is_array = isinstance(leaf, jax.Array | np.ndarray)
        return jax.eval_shape(lambda x: x, leaf) if is_array else leaf

    def shape_only(leaf: Any) -> Any:
        is_shape = isinstance(leaf, jax.ShapeDtypeStruct)
        return array_of_type(internals.typeof(leaf)) if is_shape else leaf

    arguments = jax.tree.map(shape_of, (args, kwargs))
    with _recording(project, execution.install) as recorder:
        recorder.entries.append(Entry("declared", getattr(function, "__name__", "the call"), 0))
        project.ignore_frames_beyond(record_call)
        dry_args, dry_kwargs = jax.tree.map(shape_only, arguments)
        function(*dry_args, **dry_kwargs)
        # Its real callers may compile it. If it cannot be traced, they do not.
        with contextlib.suppress(Exception):
            recorder.add_target(tracing.trace(lambda a, k: function(*a, **k), arguments))
        return recorder.finish()


@contextlib.contextmanager
def record_compilations(project: Project) -> Iterator[Recorder]:
    """Note each program that JAX compiles, while everything runs for real."""
    with _recording(project, lambda: internals.wrap_compilation(_note_program)) as recorder:
        recorder.entries.append(Entry("observed", "the tests", 0))
        run_state.current.computes = True
        yield recorder


def _note_program(name: str, jaxpr: Any) -> None:
    inputs: Sequence[Any] = [jax.ShapeDtypeStruct((), bool)] * len(jaxpr.in_avals)
    run_state.current.recorder.add_event("jit", inputs, jaxpr.out_avals, [jaxpr], {"name": name})


@contextlib.contextmanager
def _recording(project: Project, install: Callable[[], None]) -> Iterator[Recorder]:
    outer = getattr(run_state, "current", None)
    with patches.undone_afterwards():
        recorder = start_run(Job("", project.root, as_script=False), project)
        try:
            install()
            transformations.install()
            frameworks.watch(frameworks.INITIALISERS)
            _rebind_imported_names(project)
            # What JAX traced before has none of this run's tags, and must not be reused.
            with _cache_key()(next(_runs)):
                yield recorder
        finally:
            if outer is not None:
                run_state.current = outer


@functools.cache
def _cache_key() -> Any:
    return jax.make_user_context(0)


def _rebind_imported_names(project: Project) -> None:
    """The project's modules were imported before the hooks were set, and hold the originals."""
    views = host_numpy.views()
    replacements = patches.replacements() | {id(sys.modules[name]): views[name] for name in views}
    for module in list(sys.modules.values()):
        if project.owns(getattr(module, "__dict__", {}).get("__file__") or ""):
            for name, value in list(vars(module).items()):
                if id(value) in replacements:
                    patches.assign(module, name, replacements[id(value)])
