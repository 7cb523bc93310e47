"""What a whole run depends on, so that a later one can tell whether its report still holds."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from jaxlint.engine.discovery import files_at
from jaxlint.errors import JaxlintError
from jaxlint.runner.interpreter import choose_interpreter, interpreter_by_looking
from jaxlint.shared.dependencies import VARIABLE, Dependencies

# The files at each path, and the interpreter for each request and root.
Searches = tuple[dict[str, list[str]], dict[tuple[str | None, str], str]]


class RunDependencies(Dependencies):
    """Besides files and variables, its searches for files and interpreters. Each is made once."""

    def __init__(self, contents: Mapping[str, bytes] | None = None) -> None:
        super().__init__(contents)
        self._files: dict[str, list[str]] = {}
        self._pythons: dict[tuple[str | None, str], str] = {}

    def files_at(self, path: str) -> list[str]:
        if path not in self._files:
            self._files[path] = sorted(map(str, files_at(Path(path))))
        return self._files[path]

    def python(self, requested: str | None, root: str | Path) -> str:
        if (requested, str(root)) not in self._pythons:
            self._pythons[requested, str(root)] = choose_interpreter(requested, Path(root))
        return self._pythons[requested, str(root)]

    def likeliest_python(self, requested: str | None, root: Path) -> str:
        """Starts no interpreter."""
        for variable in ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"):
            self.note(VARIABLE + variable)
        for folder in (".venv", "venv", ".pixi"):
            self.note(root / folder)
        return interpreter_by_looking(requested, root)

    @property
    def searches(self) -> Searches:
        return self._files, self._pythons


def still_hold(searches: Searches) -> bool:
    (files, pythons), now = searches, RunDependencies()
    try:
        for path in files:
            now.files_at(path)
        for requested, root in pythons:
            now.python(requested, root)
    except JaxlintError:
        return False
    return now.searches == searches
