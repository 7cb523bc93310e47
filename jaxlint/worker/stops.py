"""Explain, in the user's terms, an exception that ended a dry run, and find what would mend it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from types import CodeType

from ..record import Stop
from . import run_state
from .confinement.refusals import Refused
from .project import Project, locate
from .stubs import StubUsedAsData
from .targets import TargetError

LONGEST_CAUSE = 200
_STAND_IN = re.compile(r"<class '_jaxlint\.worker\.[\w.]+'>|'(Stub|Tensor)'")
_ENTRY_POINTS = ("<module>", "main")


def explain(error: BaseException, project: Project, error_log: str) -> Stop | None:
    """None if the exception is an ordinary end."""
    if isinstance(error, SystemExit) and not error.code:
        return None
    stack = traceback_of(error)
    ours = [i for i, (code, _) in enumerate(stack) if project.owns(code.co_filename)]
    at = locate(*stack[ours[-1]]) if ours else None
    loader = _loader([stack[i][0] for i in ours], stack[ours[-1] + 1 :] if ours else [])
    for link in _chain(error):
        if isinstance(link, StubUsedAsData):
            return Stop(str(link), at, "returns", link.source)
        if isinstance(link, Refused):
            return Stop(str(link), at, "returns", loader)
        if isinstance(link, TargetError):
            return Stop(str(link), at)
    in_multiprocessing = f"{os.sep}multiprocessing{os.sep}" in stack[-1][0].co_filename
    if isinstance(error, PermissionError) and in_multiprocessing:
        return Stop(
            "it uses multiprocessing, which a dry run does not allow", at, "returns", loader
        )
    if isinstance(error, SystemExit):
        said = error.code if isinstance(error.code, str) else _last_line(error_log)
        cause = f"it exited: {said}" if said else f"it exited with status {error.code}"
        options = " ".join(f"{o} ..." for o in dict.fromkeys(re.findall(r"--[\w.-]*\w", said)))
        return Stop(_shortened(cause), at, "arguments", options or "...")
    if isinstance(error, ModuleNotFoundError) and error.name:
        return Stop(f"`{error.name}` is not installed for {sys.executable}", at, "install")
    if isinstance(error, FileNotFoundError) and error.filename:
        return Stop(f"it reads {error.filename}, which does not exist", at, "returns", loader)
    message = str(error).strip().partition("\n")[0]
    lacking = type(getattr(error, "obj", None)) if isinstance(error, AttributeError) else type(None)
    if _STAND_IN.search(message) or ".standins." in lacking.__module__:
        detail = _STAND_IN.sub("the stand-in", message)
        cause = f"it needs more of a library than a dry run's stand-in has ({detail})"
        return Stop(_shortened(cause), at, "returns", loader)
    name = type(error).__name__
    cause = _shortened(f"{name}: {message}" if message else name)
    if isinstance(error, LookupError | NameError) and run_state.current.loops.cuts:
        cause += ", perhaps only because the dry run cut a loop short"
    return Stop(cause, at)


def _loader(ours: list[CodeType], beyond: list[tuple[CodeType, int]]) -> str:
    """The function to state the result of: where the stack enters the file that failed."""
    in_last_file = [code for code in ours if code.co_filename == ours[-1].co_filename]
    functions = [code for code in in_last_file if code.co_name.isidentifier()]
    functions = [code for code in functions if code.co_name not in _ENTRY_POINTS]
    if functions:
        is_script = in_last_file[0] is ours[0]
        code = functions[-1] if is_script else functions[0]
        stem = os.path.splitext(os.path.basename(code.co_filename))[0]
        return f"{stem}.{getattr(code, 'co_qualname', code.co_name).replace('.<locals>', '')}"
    return _public_name(beyond[0][0]) if beyond else ""


def _public_name(code: CodeType) -> str:
    """The shortest dotted name under which a library offers this function."""
    for name in sorted(sys.modules, key=len):
        function = getattr(sys.modules[name], "__dict__", {}).get(code.co_name)
        while hasattr(function, "__wrapped__") and getattr(function, "__code__", None) is not code:
            function = function.__wrapped__  # type: ignore[union-attr]
        if getattr(function, "__code__", None) is code and name != "__main__":
            return f"{name}.{code.co_name}"
    return ""


def _shortened(cause: str) -> str:
    return cause if len(cause) <= LONGEST_CAUSE else cause[: LONGEST_CAUSE - 3] + "..."


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        reason = getattr(error, "reason", None)  # As urllib wraps an error.
        error = reason if isinstance(reason, OSError) else error.__cause__ or error.__context__


def traceback_of(error: BaseException) -> list[tuple[CodeType, int]]:
    """Outermost first."""
    stack, entry = [], error.__traceback__
    while entry is not None:
        stack.append((entry.tb_frame.f_code, entry.tb_lasti))
        entry = entry.tb_next
    return stack


def _last_line(path: str) -> str:
    sys.stderr.flush()
    with open(path, encoding="utf-8", errors="replace") as file:
        lines = [line.strip(" \n│") for line in file if any(c.isalnum() for c in line)]
    telling = (line for line in reversed(lines) if re.search("error|must|missing", line, re.I))
    return next(telling, "".join(lines[-1:]))
