"""The scope of one run: inside it JAX is patched and watched, and after it all is as it was."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

import jax

from ..shared.phrases import error_line
from ..shared.record import Job
from . import internals, patches, run_state
from .arrays import execution
from .arrays.guesses import Guesses
from .arrays.values import Values
from .observers import Observers
from .process import selftest
from .project import Project
from .recording import transformations
from .recording.recorder import Recorder
from .run_state import RunState
from .script.branches import Branches
from .script.loops import Loops
from .script.returns import Returns

NO_JOB = Job("", os.devnull, as_script=False)


@contextlib.contextmanager
def running(job: Job, project: Project | None = None) -> Iterator[RunState]:
    """Scopes nest. What is patched inside one is put back at its end."""
    # An array or a function may outlive the outermost run, and then reports to an empty one.
    outer = getattr(run_state, "current", None) or _new_state(NO_JOB, None)
    run_state.current = _new_state(job, project)
    try:
        with patches.undone_afterwards():
            yield run_state.current
    finally:
        run_state.current = outer


def patch_jax(computes: bool = False) -> None:
    """Watch its transformations and, unless it `computes`, make it work out only types."""
    for install in (
        [transformations.install] if computes else [execution.install, transformations.install]
    ):
        if patches.is_first(install):
            install()


def self_test_failure() -> str | None:
    """Patch JAX, and say why nothing can be recorded with it, if so. It starts no backend."""
    try:
        with internals.backend_forbidden(), internals.usual_checkpoints(), jax.disable_jit(False):
            patch_jax()
            selftest.exercise()
            selftest.check(run_state.current.recorder.finish())
    except Exception as error:
        return f"JAX {jax.__version__}: {error_line(error)}"
    return None


def _new_state(job: Job, project: Project | None) -> RunState:
    recorder, values = Recorder(project or Project(job.root)), Values()
    guesses = Guesses(recorder, values, job.choices)
    loops = Loops(recorder, values, job.gradients_to_count, job.reads_to_count, job.choices)
    recorder.branches = branches = Branches(recorder, guesses, loops, job.choices)
    returns = Returns(job.returns, job.sizes, recorder.project)
    # A repeated run may be measuring how long arrays live.
    observers = Observers(recorder, loops, may_hold_arrays=job.variation is None)
    return RunState(
        job, recorder, values, guesses, loops, branches, returns, observers, [observers.dispatched]
    )
