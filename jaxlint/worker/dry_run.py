"""Run one job's script and targets, and return what they did."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

import jax
import jax.numpy as jnp

from ..record import Entry, Evidence, Job, Outcome, Stop
from . import (
    execution,
    host_numpy,
    instrument,
    internals,
    modules,
    selftest,
    session,
    stops,
    transformations,
)
from .arrays import new_array
from .guesses import Guesses
from .imports import ProjectImports
from .loops import Loops
from .project import Project, position
from .recorder import Recorder
from .targets import Annotated, Declared
from .values import Values


def prepare() -> str | None:
    """Turn this process's JAX into one that computes nothing. Returns why not, on failure."""
    try:
        recorder = _start_session(Job("", os.devnull, as_script=False))
        with internals.backend_forbidden():
            execution.install()
            host_numpy.register()
            transformations.install()
            selftest.exercise()
        selftest.check(recorder.finish())
    except Exception as error:
        return f"JAX {jax.__version__}: {type(error).__name__}: {error}".partition("\n")[0]
    return None


def _start_session(job: Job) -> Recorder:
    recorder, values = Recorder(Project(job.root)), Values()
    guesses = Guesses(recorder, values, job.flipped)
    loops = Loops(recorder, values, job.gradients_to_count)
    session.current = session.Session(recorder, values, guesses, loops)
    return recorder


class DryRun:
    def __init__(
        self, job: Job, error_log: str, finish: Callable[[Outcome], NoReturn], dry: bool
    ) -> None:
        """Without `dry`, JAX is as it came, and only targets are traced, by `make_jaxpr`."""
        self._job, self._error_log, self._finish, self._dry = job, error_log, finish, dry
        self._recorder = _start_session(job)
        self._suspect_branch: str | None = None
        session.current.loops.enabled = dry

    def run(self) -> Outcome:
        job, recorder = self._job, self._recorder
        if not (self._dry or job.declared or job.annotated):
            return Outcome(recorder.finish())
        imports = ProjectImports(recorder.project, self._restart, self._dry)
        imports.install()
        instrument.install_runtime()
        _ignore_device_settings()
        self._module = modules.prepare_module(job.path, job.root, job.as_script and self._dry)
        self._enter("observed", "the script" if job.as_script else "the import", self._execute)
        for text in job.declared:
            self._enter("declared", text, functools.partial(self._call_declared, text))
        for name in job.annotated:
            if name in vars(self._module) and (job.path, name) not in recorder.functions_seen():
                self._enter("annotated", name, functools.partial(self._call_annotated, name))
        recorder.missing_packages = tuple(imports.missing)
        return Outcome(recorder.finish(), suspect_branch=self._suspect_branch)

    def interrupt(self, cause: str, frame: FrameType | None) -> NoReturn:
        recorder = self._recorder
        frames = recorder.project.frames(frame)
        if recorder.entries:
            recorder.entries[-1].stop = Stop(cause, position(frames[0]) if frames else None)
        self._finish(Outcome(recorder.finish()))

    def _restart(self, settings: dict[str, str]) -> NoReturn:
        self._finish(Outcome(needs_environment=settings))

    def _enter(self, evidence: Evidence, label: str, action: Callable[[Entry], None]) -> None:
        entry = Entry(evidence, label, len(self._recorder.events))
        self._recorder.entries.append(entry)
        try:
            action(entry)
        except BaseException as error:
            entry.stop = stops.explain(error, self._recorder.project, self._error_log)
            if entry.stop and not self._suspect_branch:
                self._suspect_branch = session.current.guesses.suspect_branch()

    def _execute(self, _entry: Entry) -> None:
        self._module = modules.execute(self._module)

    def _call_declared(self, text: str, _entry: Entry) -> None:
        target = Declared(text, vars(self._module), self._job.sizes)
        if self._dry:
            target.evaluate(new_array)
        else:
            self._trace(lambda: target.evaluate(jnp.zeros), ())

    def _call_annotated(self, name: str, entry: Entry) -> None:
        function = getattr(self._module, name)
        target = Annotated(function, self._job.sizes)
        bound = target.arguments()
        if target.trial_sizes:
            entry.evidence, entry.unknown_sizes = "inferred", tuple(target.trial_sizes)
        leaves, structure = jax.tree.flatten((bound.args, bound.kwargs))

        def call(*arrays: Any) -> Any:
            supply = iter(arrays)
            filled = [next(supply) if _is_array(leaf) else leaf for leaf in leaves]
            args, kwargs = jax.tree.unflatten(structure, filled)
            return function(*args, **kwargs)

        self._trace(call, [leaf for leaf in leaves if _is_array(leaf)])

    def _trace(self, function: Callable[..., Any], arguments: Any) -> None:
        """Record a function that its unknown callers may or may not compile."""

        def array_results(*args: Any) -> list[Any]:
            return [x for x in jax.tree.leaves(function(*args)) if isinstance(x, jax.Array)]

        self._recorder.add_target(jax.make_jaxpr(array_results)(*arguments))


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.ShapeDtypeStruct)


def _ignore_device_settings() -> None:
    """The dry run stays on this machine's CPU, and leaves the compilation cache alone."""
    update: Callable[[str, Any], None] = jax.config.update
    ignored = ("jax_platforms", "jax_platform_name", "jax_compilation_cache_dir")
    replacements = [
        (jax.config, "update", lambda name, val: None if name in ignored else update(name, val)),
        (jax.distributed, "initialize", lambda *args, **kwargs: None),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
