"""Find a file's project, and the `[tool.jaxlint]` table in its pyproject.toml."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxlint.config.reading import parse_settings
from jaxlint.config.settings import Settings
from jaxlint.errors import JaxlintError
from jaxlint.files import display_path
from jaxlint.shared.dependencies import Dependencies

_ROOT_MARKERS = ("pyproject.toml", "setup.py", ".git")


class Projects:
    """Gives each folder the settings of its project. Folders of one project share one object."""

    def __init__(
        self, fallback_roots: Iterable[Path], dependencies: Dependencies | None = None
    ) -> None:
        """A folder with no marker above it belongs to the first of `fallback_roots` to hold it."""
        self._fallback_roots = list(fallback_roots)
        self._dependencies = dependencies or Dependencies()
        self._tables: dict[Path, dict[str, Any] | None] = {}
        self._by_folder: dict[Path, Settings] = {}
        self._by_root: dict[Path, Settings] = {}

    def settings_for(self, folder: Path) -> Settings:
        if folder not in self._by_folder:
            root = self._root_of(folder)
            if root not in self._by_root:
                self._by_root[root] = parse_settings(root, self._table(root) or {})
            self._by_folder[folder] = self._by_root[root]
        return self._by_folder[folder]

    def _root_of(self, folder: Path) -> Path:
        above = []
        for candidate in (folder, *folder.parents):
            if self._table(candidate) is not None:
                return candidate
            above.append(candidate)
            if self._dependencies.exists(candidate / ".git"):
                break
        marked = filter(self.is_marked_root, above)
        holders = (root for root in self._fallback_roots if folder.is_relative_to(root))
        return next(marked, None) or next(holders, folder)

    def _table(self, folder: Path) -> dict[str, Any] | None:
        if folder not in self._tables:
            self._tables[folder] = _read_table(folder / "pyproject.toml", self._dependencies)
        return self._tables[folder]

    def is_marked_root(self, folder: Path) -> bool:
        return any(self._dependencies.exists(folder / marker) for marker in _ROOT_MARKERS)


def _read_table(path: Path, dependencies: Dependencies) -> dict[str, Any] | None:
    try:
        content = dependencies.read(path) if dependencies.is_file(path) else b""
        # Another project's broken file, further up, is no reason to stop.
        if b"jaxlint" not in content.lower().replace(b"\0", b""):
            return None
        import tomli

        tools = tomli.loads(content.decode("utf-8-sig")).get("tool")
    except UnicodeDecodeError as error:
        raise JaxlintError(f"{display_path(path)}: the file must be saved as UTF-8") from error
    except (OSError, ValueError) as error:
        raise JaxlintError(f"{display_path(path)}: {error}") from error
    found = [v for k, v in tools.items() if k.lower() == "jaxlint"] if type(tools) is dict else []
    if found and not isinstance(found[0], dict):
        raise JaxlintError(f"{display_path(path)}: `tool.jaxlint` must be a table")
    return found[0] if found else None
