"""Run one job's script and targets, try what they did not reach, and return what all of it did."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

import jax

from ..record import Entry, Evidence, Job, Outcome, Record, Stop
from . import (
    execution,
    instrument,
    internals,
    run_state,
    selftest,
    stops,
    tracing,
    transformations,
    variations,
)
from .arrays import new_array
from .assembly import start_run
from .imports import ProjectImports
from .modules import ProjectFile
from .observers import tracer_errors
from .patches import assign
from .project import locate, position
from .targets import Annotated, Declared, TargetError
from .trials import trials

# Guesswork gets a small share of the time: this much for one function, and for one file's.
SECONDS_PER_TRIAL = 3.0
SECONDS_FOR_TRIALS = 15.0


class _TrialTooSlow(BaseException):
    pass


def prepare() -> str | None:
    """Turn this process's JAX into one that computes nothing. Returns why not, on failure."""
    try:
        recorder = start_run(Job("", os.devnull, as_script=False))
        with internals.backend_forbidden(), internals.usual_checkpoints():
            execution.install()
            transformations.install()
            internals.pretend_every_platform_is_cpu()
            selftest.exercise()
        selftest.check(recorder.finish())
    except Exception as error:
        return f"JAX {jax.__version__}: {type(error).__name__}: {error}".partition("\n")[0]
    return None


class DryRun:
    def __init__(
        self, job: Job, error_log: str, finish: Callable[[Outcome], NoReturn], dry: bool
    ) -> None:
        """Without `dry`, JAX is as it came, and only targets are traced, by `make_jaxpr`."""
        self._job, self._error_log, self._finish, self._dry = job, error_log, finish, dry
        self._recorder = start_run(job)
        self._outcome = Outcome()
        run_state.current.loops.enabled = dry

    def run(self) -> Outcome:
        job, recorder = self._job, self._recorder
        if self._dry or job.declared or job.annotated:
            imports = ProjectImports(recorder.project, self._restart, self._dry)
            imports.install()
            instrument.install_runtime()
            _ignore_device_settings()
            self._file = ProjectFile(job, job.as_script and self._dry)
            with variations.applied(job):
                self._run_file_and_targets()
            recorder.missing_packages = tuple(imports.missing)
        self._outcome.record = recorder.finish()
        return self._outcome

    def try_the_rest(self) -> Record:
        """Trace at guessed shapes what `run` did not reach. These have a record of their own."""
        job, recorder = self._job, self._recorder
        reached = recorder.lines_seen(job.path)
        is_complete = not any(entry.stop for entry in recorder.entries[:1])
        recorder.start_afresh()
        deadline = time.monotonic() + SECONDS_FOR_TRIALS
        signal.signal(signal.SIGALRM, _abandon_trial)
        for name, first_line, last_line, is_used in job.untraced:
            # What a finished script mentions but never ran belongs to another configuration.
            wanted = not (job.as_script and is_complete and is_used)
            unreached = reached.isdisjoint(range(first_line, last_line + 1))
            if wanted and unreached and time.monotonic() < deadline:
                with contextlib.suppress(TargetError, ValueError, TypeError):
                    self._try(name)
        return recorder.finish()

    def interrupt(self, cause: str, frame: FrameType | None, timed_out: bool = False) -> NoReturn:
        recorder = self._recorder
        frames = recorder.project.frames(frame)
        if recorder.entries:
            recorder.entries[-1].stop = Stop(cause, position(frames[0]) if frames else None)
        self._finish(Outcome(recorder.finish(), out_of_time=timed_out))

    def _run_file_and_targets(self) -> None:
        job, recorder = self._job, self._recorder
        label = "the script" if job.as_script else "the import"
        if self._enter("observed", label, self._execute).stop and self._dry:
            with recorder.discarding():
                self._file.define_the_rest()
        for text in job.declared:
            self._enter("declared", text, functools.partial(self._call_declared, text))
        for name in job.annotated:
            if (
                name in vars(self._file.module)
                and (job.path, name) not in recorder.functions_seen()
            ):
                self._enter("annotated", name, functools.partial(self._call_annotated, name))

    def _execute(self, entry: Entry) -> None:
        self._file.execute()
        seen = self._recorder.functions_seen()
        for code, package in run_state.current.handed_over.items():
            is_ours = self._recorder.project.owns(code.co_filename) and code.co_name.isidentifier()
            if self._job.as_script and is_ours and (code.co_filename, code.co_name) not in seen:
                cause = f"`{code.co_name}` is left for `{package}` to call, which is not installed"
                entry.stop = Stop(cause, locate(code, 0), "install")

    def _restart(self, settings: dict[str, str]) -> NoReturn:
        self._finish(Outcome(needs_environment=settings))

    def _enter(self, evidence: Evidence, label: str, action: Callable[[Entry], None]) -> Entry:
        entry = Entry(evidence, label, len(self._recorder.events))
        self._recorder.entries.append(entry)
        try:
            action(entry)
        except BaseException as error:
            entry.stop = stops.explain(error, self._recorder.project, self._error_log)
            if misuse := run_state.current.observers.tracer_errors.explain(error):
                self._recorder.observations.append(misuse)
            if entry.stop and not self._outcome.suspect_branch:
                self._outcome.suspect_branch = run_state.current.guesses.suspect_branch()
        return entry

    def _call_declared(self, text: str, _entry: Entry) -> None:
        target = Declared(text, vars(self._file.module), self._job.sizes)
        if self._dry:
            target.evaluate(new_array)
        # Its real callers may compile it. If it cannot be traced, they do not.
        with contextlib.suppress(*[Exception] if self._dry else []):
            self._recorder.add_target(tracing.trace(target.with_arrays, target.array_types()))

    def _call_annotated(self, name: str, entry: Entry) -> None:
        function = getattr(self._file.module, name)
        target = Annotated(function, self._job.sizes)
        try:
            bound = target.arguments()
        except TargetError:
            self._recorder.entries.pop()  # It will be tried like one with no annotations.
            return
        if target.trial_sizes:
            entry.evidence, entry.unknown_sizes = "inferred", tuple(target.trial_sizes)
        arguments = (bound.args, bound.kwargs)
        try:
            self._recorder.add_target(tracing.trace(lambda a, k: function(*a, **k), arguments))
        except Exception as error:
            # Its real callers may not compile it. A tracer of its own making fails either way.
            if self._dry and tracer_errors.is_about_a_tracer(error):
                with self._recorder.discarding():
                    args, kwargs = jax.tree.map(_as_passed_eagerly, arguments)
                    function(*args, **kwargs)
            raise

    def _try(self, name: str) -> None:
        recorder = self._recorder
        signal.setitimer(signal.ITIMER_REAL, SECONDS_PER_TRIAL)
        entries, events = len(recorder.entries), len(recorder.events)
        try:
            for function, arguments in trials(vars(self._file.module).get(name)):
                with contextlib.suppress(Exception, SystemExit):
                    with recorder.discarding():
                        jaxpr = tracing.trace(function, arguments)
                    recorder.add_target(jaxpr)
                    recorder.entries.append(Entry("inferred", name, len(recorder.events) - 1))
        except _TrialTooSlow:
            # A finding has to hold at every shape, and some were not tried.
            del recorder.entries[entries:], recorder.events[events:]
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def _as_passed_eagerly(leaf: Any) -> Any:
    if not isinstance(leaf, jax.ShapeDtypeStruct):
        return leaf
    return 0.5 if leaf.weak_type else new_array(leaf.shape, leaf.dtype)


def _abandon_trial(_number: int, _frame: FrameType | None) -> NoReturn:
    raise _TrialTooSlow


def _ignore_device_settings() -> None:
    """The dry run stays on this machine's CPU, and leaves the compilation cache alone."""
    update: Callable[[str, Any], None] = jax.config.update
    ignored = ("jax_platforms", "jax_platform_name", "jax_compilation_cache_dir")
    assign(jax.config, "update", lambda name, val: None if name in ignored else update(name, val))
    assign(jax.distributed, "initialize", lambda *args, **kwargs: None)
