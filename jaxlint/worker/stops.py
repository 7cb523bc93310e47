"""Explain, in the user's terms, an exception that ended a dry run."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from ..record import Frame, Stop
from .confinement.refusals import Refused
from .project import Project, locate
from .stubs import StubUsedAsData
from .targets import TargetError

LONGEST_CAUSE = 200


def explain(error: BaseException, project: Project, error_log: str) -> Stop | None:
    """None if the exception is an ordinary end."""
    if isinstance(error, SystemExit) and not error.code:
        return None
    cause = _cause(error, error_log)
    if len(cause) > LONGEST_CAUSE:
        cause = cause[: LONGEST_CAUSE - 3] + "..."
    return Stop(cause, _innermost_frame(error, project))


def _cause(error: BaseException, error_log: str) -> str:
    for link in _chain(error):
        if isinstance(link, Refused | StubUsedAsData | TargetError):
            return str(link)
    if isinstance(error, SystemExit):
        said = error.code if isinstance(error.code, str) else _last_line(error_log)
        return f"it exited: {said}" if said else f"it exited with status {error.code}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"`{error.name}` is not installed for {sys.executable}"
    message = str(error).strip().partition("\n")[0]
    if stub := re.search(r"<class '_jaxlint\.worker\.stubs\.Stub'>|'Stub'", message):
        return f"it needs a real value where a dry run has a stand-in ({message})".replace(
            stub[0], "stand-in"
        )
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _innermost_frame(error: BaseException, project: Project) -> Frame | None:
    found, entry = None, error.__traceback__
    while entry is not None:
        if project.owns(entry.tb_frame.f_code.co_filename):
            found = locate(entry.tb_frame.f_code, entry.tb_lasti)
        entry = entry.tb_next
    return found


def _last_line(path: str) -> str:
    sys.stderr.flush()
    with open(path, encoding="utf-8", errors="replace") as file:
        lines = [line.strip() for line in file if line.strip()]
    return next((line for line in reversed(lines) if "error" in line.lower()), "".join(lines[-1:]))
