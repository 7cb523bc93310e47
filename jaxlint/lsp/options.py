"""The editor's options. Only these can allow running code: a repository's own files cannot."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxlint.errors import JaxlintError
from jaxlint.shared.places import is_installed


@dataclass
class EditorOptions:
    # None until the editor has said.
    execute: bool | list[Path] | None = None
    python: str | None = None

    def update(self, given: Mapping[str, Any]) -> None:
        if "python" in given:
            self.python = os.path.expanduser(str(given["python"] or ""))
        execute = given.get("execute", self.execute)
        if isinstance(execute, list):
            self.execute = [Path(os.path.expanduser(str(folder))).resolve() for folder in execute]
        elif execute is None or isinstance(execute, bool):
            self.execute = execute
        else:
            raise JaxlintError(
                f"`execute` must be true, false or a list of folders, not {execute!r}"
            )

    def may_run(self, path: Path, workspace: Sequence[Path] | None) -> bool:
        """`workspace` is None if the editor was started on lone files."""
        if not self.execute or is_installed(str(path)):
            return False
        folders = self.execute if isinstance(self.execute, list) else workspace
        return folders is None or any(path.is_relative_to(folder) for folder in folders)
