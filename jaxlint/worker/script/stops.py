"""Explain, in the user's terms, an exception that stopped a dry run, and say of what kind it is."""

from __future__ import annotations

import ast
import errno
import linecache
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import CodeType, FrameType, ModuleType
from typing import Any

from ...shared import libraries, privacy
from ...shared.places import is_installed
from ...shared.record import Stop
from ...shared.shapes_file import BadRecording
from .. import run_state, standins
from ..observers import rejections, tracer_errors
from ..process.confinement.refusals import Refused
from ..project import Project, locate
from ..standins.stubs import Stub, StubUsedAsData, is_missing
from .command_lines import unset_options
from .targets import TargetError
from .tracebacks import Step, Traceback, is_tracing, steps_to

# Those of kinds that a real run would meet in the same way.
OF_THE_CODE = ("error", "exit", "shape-error", "tracer-misuse")
_ENTRY_POINTS = ("<module>", "main")
_PARSERS = libraries.LAUNCHERS | {"argparse", "docopt", "optparse", "simple_parsing", "typer"}
_STAND_IN_FOLDER = os.path.dirname(standins.__file__)
_NEEDS_A_BUFFER = re.compile(r"(bytes-like|buffer).*ShapeOnlyArray|ShapeOnlyArray.*buffer")
_WRONG_KEYWORD = re.compile(r"(unexpected keyword|required keyword-only) argument")
_NEEDS_DEVICES = re.compile(r"\b(devices|device_count|local_device_count)\b")


def explain(traceback: Traceback, error_log: str | None = None) -> Stop | None:
    """None if the exception is an ordinary end."""
    links = list(traceback.chain())
    for link in reversed(links):
        if stop := _for_want_of_something(link):
            return _placed(stop, link)
    error = traceback.error
    if not isinstance(error, SystemExit):
        return _placed(_of_error(traceback), traceback)
    if not error.code:
        return None
    # A handler that only reports an error and exits.
    cause = next((link for link in links[1:] if link.own), None)
    if cause and not _parser(traceback):
        return _placed(_of_error(cause), cause)
    return _placed(_of_exit(traceback, error.code, error_log), traceback)


def here(cause: str, kind: str, frame: FrameType | None) -> Stop:
    """A stop at a frame that is still running."""
    recorder, steps = run_state.current.recorder, steps_to(frame)
    own = [step for step in steps if recorder.project.owns(step.code.co_filename)]
    stack = tuple(locate(step.code, step.offset) for step in reversed(own))
    return Stop(
        cause,
        stack[0] if stack else None,
        kind,
        _loader(own, ()),
        stack=stack,
        while_tracing=is_tracing(steps, recorder.project),
        event=len(recorder.events),
    )


def shown_path(path: object, project: Project, public: set[str]) -> str:
    name = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else str(path)
    return privacy.without_variables(name.removeprefix(project.root + os.sep), public)


def _placed(stop: Stop, traceback: Traceback) -> Stop:
    wants_loader = stop.kind in ("missing-data", "refused", "stand-in-gap") and not stop.subject
    if wants_loader:
        loader = _loader(traceback.own, traceback.in_libraries) or _called_function(traceback)
        stop = replace(stop, subject=loader)
    return replace(
        stop,
        at=traceback.at,
        stack=traceback.stack,
        while_tracing=is_tracing(traceback.steps, traceback.project),
        event=len(run_state.current.recorder.events),
    )


def _for_want_of_something(traceback: Traceback) -> Stop | None:
    error, packages = traceback.error, {step.package for step in traceback.beyond}
    if isinstance(error, StubUsedAsData):
        return _of_stub(error.source)
    if isinstance(error, Refused):
        return Stop(str(error), kind="refused")
    if isinstance(error, TargetError):
        return Stop(str(error), kind="bad-target")
    if isinstance(error, BadRecording):
        return Stop(str(error), kind="bad-recording")
    if isinstance(error, PermissionError) and "multiprocessing" in packages:
        return Stop("it uses multiprocessing, which a dry run does not allow", kind="refused")
    if isinstance(error, PermissionError) and error.errno == errno.EPERM:
        return Stop("it tried something that a dry run does not allow", kind="refused")
    if isinstance(error, EOFError) and not traceback.beyond and "reading a line" in str(error):
        return Stop("it asks for input, and a dry run has no terminal", kind="missing-data")
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        if package != error.name and is_installed(_file_of(sys.modules.get(package))):
            return Stop(f"the installed `{package}` has no `{error.name}`", kind="other-version")
        return Stop(f"`{error.name}` is not installed for {sys.executable}", kind="missing-package")
    if isinstance(error, FileNotFoundError):
        if error.filename is None:
            return Stop(f"it lacks a file ({traceback.worded(str(error))})", kind="missing-data")
        path = shown_path(error.filename, traceback.project, traceback.public_words)
        modes = (step.frame.f_locals.get("mode") for step in traceback.beyond)
        if isinstance(error.filename, str) and os.path.exists(error.filename):
            cause = f"a library went past the dry run's mirror of the files, for {path}"
            return Stop(cause, kind="stand-in-gap")
        if any(isinstance(mode, str) and mode.startswith(("w", "a", "x")) for mode in modes):
            return Stop(f"it writes {path}, in a folder that does not exist", kind="error")
        return Stop(f"it reads {path}, which does not exist", kind="missing-data")
    return None


def _of_error(traceback: Traceback) -> Stop:
    error = traceback.error
    name, message = type(error).__name__, str(error)
    worded = traceback.worded(message)
    cause = f"{name}: {worded}" if worded else name
    last = traceback.in_libraries[-1:]
    if isinstance(error, KeyError) and last and last[0].package == "os":
        return Stop(f"it reads the variable {worded}, which is not set", kind="missing-variable")
    if isinstance(error, AssertionError | AttributeError | NameError) and _is_ours(traceback):
        return Stop(f"jaxlint failed while running it ({name})", kind="internal-error")
    if isinstance(error, MemoryError):
        return Stop(cause, kind="memory-limit")
    if traceback.in_libraries and re.search("Permission denied|not permitted|Read-only", message):
        return Stop(f"a dry run lets no native code write or connect ({cause})", kind="refused")
    if tracer_errors.is_about_a_tracer(error):
        return Stop(cause, kind="tracer-misuse")
    stubs = list(_stubs_involved(traceback))
    if result := next((stub for stub in stubs if stub._is_result), None):
        return _of_stub(result._stub_name)
    if missing := next((stub for stub in stubs if is_missing(stub._stub_name)), None):
        return _of_stub(missing._stub_name)
    if stubs or _is_gap(traceback, message):
        detail = re.sub(r"<class '_jaxlint[\w.]+'>|'(Stub|Tensor)'", "the stand-in", message)
        detail = traceback.worded(detail.partition("\n")[0])
        cause = f"it needs more of a library than a dry run's stand-in has ({detail or name})"
        return Stop(cause, kind="stand-in-gap")
    if _lacks_a_name(error):
        return Stop(re.sub(r" \(\S*/\S*\)$", "", cause), kind="other-version")
    if "None" in message and (options := _unset_options_in(traceback)):
        cause += f", perhaps only because it was not given {', '.join(options)}"
        return Stop(cause, kind="missing-arguments", subject=_options_in(" ".join(options)))
    is_unset = "None" in message or isinstance(error, KeyError)
    if is_unset and len(sys.argv) == 1 and "omegaconf" in sys.modules:
        cause += ", perhaps only because its configuration was given no overrides"
        return Stop(cause, kind="missing-arguments")
    code = ast.unparse(traceback.expression) if traceback.expression else ""
    is_about_sizes = isinstance(error, AssertionError | IndexError | RuntimeError | ValueError)
    if is_about_sizes and any(
        step.code.co_filename.endswith("pmap.py") for step in traceback.in_libraries
    ):
        cause = f"`pmap` may need more devices than a dry run's one ({cause})"
        return Stop(cause, kind="too-few-devices")
    if is_about_sizes and _NEEDS_DEVICES.search(f"{message} {code}"):
        return Stop(cause, kind="too-few-devices")
    if _parser(traceback) or (isinstance(error, IndexError) and "argv" in code):
        return Stop(cause, kind="missing-arguments")
    kind = "shape-error" if rejections.is_rejection(traceback) else "error"
    is_of_a_call = isinstance(error, TypeError) and bool(_WRONG_KEYWORD.search(message))
    is_of_a_name = type(error) in (AttributeError, ImportError, SyntaxError)
    return Stop(cause, kind=kind, is_about_names=is_of_a_call or is_of_a_name)


def _is_ours(traceback: Traceback) -> bool:
    """Whether the code that steers loops and branches raised it."""
    module = traceback.steps[-1].frame.f_globals.get("__name__", "")
    steering = ("branches", "conditions", "forecast", "loop", "loop_state", "loops", "visits")
    return module in {f"{__package__}.{name}" for name in steering}


def _of_stub(source: str) -> Stop:
    if is_missing(source) and "." not in source:
        return Stop(f"it needs `{source}`, which is not installed", kind="missing-package")
    if is_missing(source):
        cause = f"it needs data from `{source}`, and that package is not installed"
        return Stop(cause, kind="missing-package", subject=source)
    if "." not in source:  # No one call of the library is at fault.
        return Stop(
            f"it needs more of `{source}` than a dry run's stand-in has", kind="stand-in-gap"
        )
    return Stop(str(StubUsedAsData(source)), kind="stubbed-data", subject=source)


def _of_exit(traceback: Traceback, code: object, error_log: str | None) -> Stop:
    """What the script printed stays out of it, but for the names of the options that it lacks."""
    said = traceback.worded(code) if isinstance(code, str) else ""
    if not (parser := _parser(traceback)):
        status = code if isinstance(code, int) else 1
        options = _options_in(said)
        cause = f"it exited: {said}" if said else f"it exited with status {status}"
        return Stop(cause, kind="exit", subject=options)
    complaints = (s.frame.f_locals.get("message") for s in traceback.beyond if s.package == parser)
    complaint = next((text for text in complaints if isinstance(text, str)), None)
    if parser == "argparse" and complaint:
        said = privacy.without_data(complaint, traceback.public_words)
        return Stop(f"it exited: {said}", kind="missing-arguments", subject=_options_in(said))
    options = _options_in(_complaint_in(error_log)) if error_log else ""
    named = f" ({options.replace(' ...', ',').rstrip(',')})" if options else ""
    cause = f"`{parser}` did not accept its command line{named}"
    return Stop(cause, kind="missing-arguments", subject=options)


def _unset_options_in(traceback: Traceback) -> list[str]:
    """The options with no value that a line of the stack reads."""
    lines = (
        linecache.getline(frame.path, number)
        for frame in traceback.stack
        for number in range(frame.line, frame.end_line + 1)
    )
    read = dict.fromkeys(re.findall(r"\w+", "".join(lines)))
    return [unset_options[name] for name in read if name in unset_options]


def _options_in(text: str) -> str:
    return " ".join(f"{name} ..." for name in dict.fromkeys(re.findall(r"--[\w.-]*\w", text)))


def _complaint_in(error_log: str) -> str:
    """The last line in which a parser says what is wrong."""
    sys.stderr.flush()
    with open(error_log, encoding="utf-8", errors="replace") as file:
        lines = [line for line in file if "--" in line and "--help" not in line]
    telling = (line for line in reversed(lines) if re.search("error|must|missing", line, re.I))
    return privacy.without_variables(next(telling, "".join(lines[-1:])))


def _parser(traceback: Traceback) -> str | None:
    """The library that rejected the command line or the configuration, if one did."""
    packages = [step.package for step in traceback.in_libraries]
    is_exit = isinstance(traceback.error, SystemExit)
    is_mandatory = "Mandatory" in type(traceback.error).__name__
    return next(
        (p for p in reversed(packages) if p in _PARSERS and (is_exit or is_mandatory)), None
    )


def _is_gap(traceback: Traceback, message: str) -> bool:
    """Whether a stand-in raised the error, or lacks what was asked of it."""
    error = traceback.error
    if any(step.code.co_filename.startswith(_STAND_IN_FOLDER) for step in traceback.beyond):
        return True
    if isinstance(error, AttributeError) and _is_stand_in(getattr(error, "obj", None)):
        return True
    if "_jaxlint." in message.replace("_jaxlint.worker.arrays", "") or "StubBase" in message:
        return True
    # Python names a class in quotes, and a function before its brackets.
    named = set(re.findall(r"'(\w+)' object|type '?(\w+)|not '?(\w+)|^(\w+)[\w.<>]*\(\)", message))
    names = {name for groups in named for name in groups if name}
    modules = (m for key, m in list(sys.modules.items()) if key.startswith(standins.__name__))
    offered = (vars(module).get(name) for module in modules for name in names)
    is_named = any(standins.__name__ in getattr(item, "__module__", "") for item in offered)
    return (isinstance(error, TypeError) and is_named) or bool(_NEEDS_A_BUFFER.search(message))


def _is_stand_in(value: object) -> bool:
    classes = (value if isinstance(value, type) else type(value)).__mro__
    return any(str(cls.__module__).startswith(standins.__name__) for cls in classes)


def _stubs_involved(traceback: Traceback) -> Iterator[Stub]:
    """Those that the failing expression names, or that it gave to a library."""
    nodes = ast.walk(traceback.expression) if traceback.expression else ()
    values = [traceback.value_of(node) for node in nodes]
    values += [v for step in traceback.in_libraries[:1] for v in traceback.arguments(step)]
    return _stubs_in(values, depth=4)


def _stubs_in(value: Any, depth: int) -> Iterator[Stub]:
    if issubclass(type(value), Stub):
        yield value
    elif depth and issubclass(type(value), dict | list | tuple):
        items = dict.values(value) if issubclass(type(value), dict) else value
        for _, item in zip(range(100), items, strict=False):
            yield from _stubs_in(item, depth - 1)


def _lacks_a_name(error: BaseException) -> bool:
    """Whether an installed package does not have what was imported from it, or looked up in it."""
    if isinstance(error, ImportError):
        return is_installed(error.path or "")
    if not isinstance(error, AttributeError):
        return False
    owner, named = getattr(error, "obj", None), re.match(r"(?:module )?[`']?(\w+)[.']", str(error))
    module = owner if isinstance(owner, ModuleType) else named and sys.modules.get(named[1])
    is_of_module = isinstance(owner, ModuleType) or "' object" not in str(error)
    return is_of_module and is_installed(_file_of(module))


def _file_of(module: object) -> str:
    return str(getattr(module, "__file__", None) or "")


def _loader(own: Sequence[Step], beyond: Sequence[Step]) -> str:
    """The function to state the result of: where the stack enters the file that failed."""
    ours = [step.code for step in own]
    in_last_file = [code for code in ours if code.co_filename == ours[-1].co_filename]
    functions = [code for code in in_last_file if code.co_name.isidentifier()]
    functions = [code for code in functions if code.co_name not in _ENTRY_POINTS]
    if functions:
        is_script = in_last_file[0] is ours[0]
        code = functions[-1] if is_script else functions[0]
        stem = os.path.splitext(os.path.basename(code.co_filename))[0]
        return f"{stem}.{getattr(code, 'co_qualname', code.co_name).replace('.<locals>', '')}"
    return _public_name(beyond[0].code) if beyond and ours else ""


def _called_function(traceback: Traceback) -> str:
    """The library function that the failing call names. Its stand-in leaves no frame to tell."""
    function = getattr(traceback.expression, "func", None)
    owner = traceback.value_of(function.value) if isinstance(function, ast.Attribute) else None
    return f"{owner.__name__}.{function.attr}" if function and isinstance(owner, ModuleType) else ""


def _public_name(code: CodeType) -> str:
    """The shortest dotted name under which a library offers this function."""
    for name in sorted(sys.modules, key=len):
        function = getattr(sys.modules[name], "__dict__", {}).get(code.co_name)
        while hasattr(function, "__wrapped__") and getattr(function, "__code__", None) is not code:
            function = function.__wrapped__  # type: ignore[union-attr]
        if getattr(function, "__code__", None) is code and name != "__main__":
            return f"{name}.{code.co_name}"
    return ""
