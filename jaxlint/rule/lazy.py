"""Import a name of the interface on first use, so that a run loads only the analyses it needs."""

from __future__ import annotations

import ast
from collections.abc import Callable
from pathlib import Path


def names_imported_in(file: str) -> Callable[[str], object]:
    """A module's `__getattr__`, for the imports that it lists under `if TYPE_CHECKING`."""
    (block,) = (s for s in ast.parse(Path(file).read_bytes()).body if isinstance(s, ast.If))
    imports = (s for s in block.body if isinstance(s, ast.ImportFrom))
    homes = {alias.name: str(s.module) for s in imports for alias in s.names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"jaxlint.rule.{Path(file).stem} has no `{name}`", name=name)
        # As `from home import name` does, this finds a submodule too.
        return getattr(__import__(homes[name], fromlist=[name]), name)

    return load
