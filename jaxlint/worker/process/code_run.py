"""Note which functions a job ran, so that an edit to another does not discard its result."""

from __future__ import annotations

import linecache
import re
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any

from ...shared.dependencies import DOCSTRINGS
from ...shared.places import JAXLINT_FOLDER, STANDARD_LIBRARY, is_installed
from .. import run_state
from ..patches import assign
from ..project import live_frames

# No hook sees these attributes being read, so code that names one is taken to read it everywhere.
_READS_DOCSTRINGS = re.compile(r"[.'\"]__doc__|\bgetdoc\b|\bpydoc\b")
_READS_LAYOUT = re.compile(r"__code__|\b(f_code|f_lineno|tb_lineno|co_firstlineno)\b|import dis\b")


class CodeRun:
    def __init__(self) -> None:
        self._read_as_text: set[str] = set()
        self._getlines = linecache.getlines

    def watch(self) -> None:
        """`inspect` and `traceback` read through `linecache`, which may have the text already."""

        def getlines(filename: str, *args: Any, **kwargs: Any) -> list[str]:
            self.opened(filename, sys._getframe(1))
            return self._getlines(filename, *args, **kwargs)

        assign(linecache, "getlines", getlines)

    def opened(self, path: str, frame: FrameType | None) -> None:
        if path not in self._read_as_text and not _is_our_look(live_frames(frame)):
            self._read_as_text.add(path)

    def lines(self) -> dict[str, tuple[int, ...]]:
        """For `Outcome.code_run`."""
        effects = run_state.current.observers.side_effects
        found: dict[str, set[int]] = {path: set() for path in effects.files}
        texts = ["".join(self._getlines(path)) for path in found]
        if any(map(_READS_LAYOUT.search, texts)):
            return {}
        for path, function in map(effects.functions.__getitem__, list(effects.functions_run)):
            found[path].add(function.lineno)
        always = (DOCSTRINGS,) if any(map(_READS_DOCSTRINGS.search, texts)) else ()
        return {
            path: (*always, *sorted(lines))
            for path, lines in found.items()
            if path not in self._read_as_text
        }


def _is_our_look(frames: Iterable[FrameType]) -> bool:
    """Whether jaxlint reads the file for itself, or a warning does to show a line."""
    for frame in frames:
        path, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        if module in ("warnings", "_py_warnings"):
            return True
        is_standard = path.startswith(STANDARD_LIBRARY) and not is_installed(path)
        if not (is_standard or module.endswith(".overlay")):
            # A wrapper calls what it was handed, and so names neither.
            is_deliberate = not {"open", "linecache", "_getlines"}.isdisjoint(frame.f_code.co_names)
            return is_deliberate and path.startswith(JAXLINT_FOLDER)
    return False
