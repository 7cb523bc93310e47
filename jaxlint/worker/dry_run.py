"""Run one job's script and targets, try what they did not reach, and return what all of it did."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib.util
import json
import signal
import sys
import time
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

import jax

from ..shared import libraries
from ..shared.record import Entry, Evidence, Job, Outcome, Record, choices
from . import accelerator, internals, run_state, sources
from .arrays.shape_only import new_array
from .compiling import variations
from .observers import rejections, tracer_errors
from .patches import assign
from .script import instrument, removed_names, stops, tracing, waiting
from .script.guessed_calls import as_target, guessed_calls
from .script.imports import ProjectImports
from .script.modules import ProjectFile
from .script.setbacks import Setbacks
from .script.targets import Annotated, Declared, TargetError
from .script.tracebacks import Traceback

# Guesswork gets a small share of the time: this much for one function, and for one file's.
SECONDS_PER_GUESS = 3.0
SECONDS_FOR_GUESSES = 15.0
_FOR_WANT_OF_DATA = ("missing-data", "missing-package", "refused", "stubbed-data")


class _GuessTooSlow(BaseException):
    pass


class DryRun:
    def __init__(
        self, job: Job, error_log: str, finish: Callable[[Outcome], NoReturn], dry: bool
    ) -> None:
        """Without `dry`, JAX is as it came, and only targets are traced, by `make_jaxpr`."""
        self._job, self._error_log, self._finish, self._dry = job, error_log, finish, dry
        self._recorder = run_state.current.recorder
        self._outcome, self._setbacks = Outcome(), Setbacks(self._recorder.project)
        run_state.current.loops.enabled = dry

    def run(self, compiler: tuple[int, int] | None) -> Outcome:
        job, recorder = self._job, self._recorder
        if job.devices:  # No backend has started yet.
            internals.use_cpu_devices(job.devices)
        if self._dry or job.declared or job.annotated:
            removed_names.install()
            imports = ProjectImports(
                recorder.project, self._restart, self._dry, self._setbacks.hooks()
            )
            imports.install()
            if self._dry:
                run_state.current.sources = sources.for_job(job, self._setbacks)
            instrument.install_runtime(self._setbacks)
            self._setbacks.install()
            _ignore_device_settings()
            self._file = ProjectFile(job, job.as_script and self._dry)
            with (
                accelerator.simulated(job.accelerator),
                variations.applied(job, compiler),
                sources.looking_closely() if job.records else contextlib.nullcontext(),
            ):
                self._run_file_and_targets()
            lacking = imports.broken if job.records else ()
            recorder.missing_packages = (*imports.missing, *sorted(lacking))
        if run_state.current.loops.has_doubt:
            self._outcome.retry_with = self._outcome.retry_with or choices.RUN_WHOLE
        if job.records and (recorded := run_state.current.sources):
            self._outcome.recordings = (json.dumps(recorded.recording()),)
        comparison = self._conclude_guesses()
        self._outcome.retry_with = self._fallback() or self._outcome.retry_with or comparison
        self._outcome.record = recorder.finish()
        return self._outcome

    def try_the_rest(self) -> Record:
        """Trace at guessed shapes what `run` did not reach. These have a record of their own."""
        job, recorder = self._job, self._recorder
        reached = recorder.lines_seen(job.path)
        is_complete = not any(entry.stop for entry in recorder.entries[:1])
        recorder.start_afresh()
        deadline = time.monotonic() + SECONDS_FOR_GUESSES
        signal.signal(signal.SIGALRM, _abandon_guess)
        for name, first_line, last_line, is_used in job.untraced:
            # What a finished script mentions but never ran belongs to another configuration.
            wanted = not (job.as_script and is_complete and is_used)
            unreached = reached.isdisjoint(range(first_line, last_line + 1))
            if wanted and unreached and time.monotonic() < deadline:
                with contextlib.suppress(TargetError, ValueError, TypeError):
                    self._try(name)
        return recorder.finish()

    def interrupt(self, cause: str, kind: str, frame: FrameType | None) -> NoReturn:
        recorder = self._recorder
        if self._job.variation and kind != "time-limit":  # Half a measurement is of no use.
            self._finish(Outcome(failure=cause, failure_kind=kind))
        stop = stops.here(cause, kind, frame)
        if self._job.verbose:
            traceback.print_stack(frame, file=sys.__stderr__)
        if recorder.entries and not recorder.entries[-1].stop:
            recorder.entries[-1].stop = stop
            recorder.passed_over += self._setbacks.take(stop)
        self._conclude_guesses()
        self._finish(Outcome(recorder.finish(), out_of_time=kind == "time-limit"))

    def _conclude_guesses(self) -> str | None:
        stops = (entry.stop for entry in self._recorder.entries[:1])
        return run_state.current.guesses.sizes.conclude(next(stops, None))

    def _fallback(self) -> str | None:
        """Another source of data, if this run may have fallen short for want of one."""
        recorder = self._recorder
        ended = [entry.stop for entry in recorder.entries[:1] if entry.stop]
        for stop in (
            stop for stop in (*ended, *recorder.passed_over) if stop.kind == "stubbed-data"
        ):
            package = libraries.package_of(stop.subject or "")
            if package in libraries.PLOTTING and importlib.util.find_spec(package):
                return choices.use_real(package)
        is_short = any(stop.kind not in ("shape-error", "tracer-misuse") for stop in ended)
        is_short |= bool(recorder.passed_over) and not recorder.calls
        lacks_data = any(stop.kind in _FOR_WANT_OF_DATA for stop in recorder.passed_over)
        lacks_data |= run_state.current.guesses.sizes.is_used
        wanted = (c for c in run_state.current.fallbacks if lacks_data and c == choices.REPLAY)
        return next(iter(run_state.current.fallbacks if is_short else wanted), None)

    def _run_file_and_targets(self) -> None:
        job, recorder = self._job, self._recorder
        label = "the script" if job.as_script else "the import"
        if self._enter("observed", label, self._execute).stop and self._dry:
            passed_over = list(recorder.passed_over)
            with recorder.discarding():
                self._file.define_the_rest()
            self._setbacks.take(None)
            recorder.passed_over = passed_over
        for text in job.declared:
            self._enter("declared", text, functools.partial(self._call_declared, text))
        for name in job.annotated:
            if (
                name in vars(self._file.module)
                and (job.path, name) not in recorder.functions_seen()
            ):
                self._enter("annotated", name, functools.partial(self._call_annotated, name))

    def _execute(self, entry: Entry) -> None:
        try:
            self._file.execute()
        except SystemExit as error:
            if not error.code:
                self._wait_for_threads()
            raise
        self._wait_for_threads()

    def _wait_for_threads(self) -> None:
        for frame in waiting.for_threads():
            stop = stops.here("a thread had not finished", "unfinished-thread", frame)
            if stop.at:
                self._setbacks.note(stop)

    def _restart(self, settings: dict[str, str]) -> NoReturn:
        self._finish(Outcome(needs_environment=settings))

    def _enter(self, evidence: Evidence, label: str, action: Callable[[Entry], None]) -> Entry:
        entry = Entry(evidence, label, len(self._recorder.events))
        self._recorder.entries.append(entry)
        try:
            action(entry)
        except BaseException as error:
            self._explain(entry, error)
        setbacks = self._setbacks.take(entry.stop)
        if self._job.as_script or evidence == "declared":
            self._recorder.passed_over += setbacks
        return entry

    def _explain(self, entry: Entry, error: BaseException) -> None:
        recorder = self._recorder
        raised = Traceback(error, recorder.project)
        entry.stop = stops.explain(raised, self._error_log)
        if entry.stop is None:
            self._setbacks.exited(raised)
            return
        if self._job.verbose:
            raised.show(sys.__stderr__)
        tracers = run_state.current.observers.tracer_errors
        if misuse := tracers.explain(error):
            recorder.observations.append(misuse)
        elif entry.stop.kind == "tracer-misuse" and tracers.has_traced_a_target:
            cause = f"{entry.stop.cause}, perhaps only because jaxlint traced a target"
            entry.stop = dataclasses.replace(entry.stop, cause=cause, kind="made-up-value")
        elif entry.stop.kind == "shape-error":
            rejected = next(
                link
                for link in raised.chain()
                if link.stack == entry.stop.stack and rejections.is_rejection(link)
            )
            recorder.observations.append(rejections.describe(rejected, recorder))
        if not self._outcome.retry_with:
            current = run_state.current
            self._outcome.retry_with = current.loops.suspect(error) or current.branches.suspect()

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
        if target.guessed_sizes:
            entry.evidence, entry.unknown_sizes = "inferred", tuple(target.guessed_sizes)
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
        signal.setitimer(signal.ITIMER_REAL, SECONDS_PER_GUESS)
        entries, events = len(recorder.entries), len(recorder.events)
        try:
            subject = vars(self._file.module).get(name)
            for function, arguments in guessed_calls(subject):
                with contextlib.suppress(Exception, SystemExit):
                    with recorder.discarding():
                        jaxpr = tracing.trace(function, arguments)
                    recorder.add_target(jaxpr)
                    call = "" if isinstance(subject, type) else as_target(name, arguments[0])
                    start = len(recorder.events) - 1
                    recorder.entries.append(Entry("inferred", name, start, call=call))
        except _GuessTooSlow:
            # A finding has to hold at every shape, and some were not tried.
            del recorder.entries[entries:], recorder.events[events:]
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def _as_passed_eagerly(leaf: Any) -> Any:
    if not isinstance(leaf, jax.ShapeDtypeStruct):
        return leaf
    return 0.5 if leaf.weak_type else new_array(leaf.shape, leaf.dtype)


def _abandon_guess(_number: int, _frame: FrameType | None) -> NoReturn:
    raise _GuessTooSlow


def _ignore_device_settings() -> None:
    """The dry run stays on this machine's CPU, with no compilation cache and no profiler."""
    update: Callable[[str, Any], None] = jax.config.update
    ignored = ("jax_platforms", "jax_platform_name", "jax_compilation_cache_dir")
    assign(jax.config, "update", lambda name, val: None if name in ignored else update(name, val))
    assign(jax.distributed, "initialize", lambda *args, **kwargs: None)
    # The profiler writes from native code, and listens on a port.
    for (
        name
    ) in "save_device_memory_profile start_server start_trace stop_server stop_trace".split():
        assign(jax.profiler, name, lambda *args, **kwargs: None)
    assign(jax.profiler, "trace", contextlib.contextmanager(lambda *args, **kwargs: (yield)))
