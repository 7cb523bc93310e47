"""Which files and which interpreters a run took, so that a later one can see if it would too."""

from __future__ import annotations

from pathlib import Path

from jaxlint.discovery import files_at
from jaxlint.errors import JaxlintError
from jaxlint.runner.interpreter import choose_interpreter

# The files at each path, and the interpreter for each request and root.
Answers = tuple[dict[str, list[str]], dict[tuple[str | None, str], str]]


class Lookups:
    """Each is made once."""

    def __init__(self) -> None:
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

    @property
    def answers(self) -> Answers:
        return self._files, self._pythons


def still_hold(answers: Answers) -> bool:
    (files, pythons), now = answers, Lookups()
    try:
        for path in files:
            now.files_at(path)
        for requested, root in pythons:
            now.python(requested, root)
    except JaxlintError:
        return False
    return now.answers == answers
