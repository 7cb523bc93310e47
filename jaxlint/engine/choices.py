"""Which files and which interpreters a run took, so that a later one can see if it would too."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from jaxlint.discovery import files_at
from jaxlint.errors import JaxlintError
from jaxlint.runner.interpreter import choose_interpreter


@dataclass
class Choices:
    files: dict[str, list[str]] = field(default_factory=dict)
    pythons: dict[tuple[str | None, str], str] = field(default_factory=dict)

    def files_at(self, path: Path) -> list[Path]:
        if str(path) not in self.files:
            self.files[str(path)] = sorted(map(str, files_at(path)))
        return list(map(Path, self.files[str(path)]))

    def python(self, requested: str | None, root: Path) -> str:
        if (requested, str(root)) not in self.pythons:
            self.pythons[requested, str(root)] = choose_interpreter(requested, root)
        return self.pythons[requested, str(root)]

    def still_hold(self) -> bool:
        now = Choices()
        try:
            for path in self.files:
                now.files_at(Path(path))
            for requested, root in self.pythons:
                now.python(requested, Path(root))
        except JaxlintError:
            return False
        return now == self
