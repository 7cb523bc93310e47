"""Which outside modules a file ends up importing, itself or through the project's other files."""

from __future__ import annotations

import ast
import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxlint import libraries
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


def jax_modules_reached(
    paths: Iterable[Path], root: Path, sources: Sources
) -> dict[Path, set[str]]:
    """For each file, the JAX packages and preloadable modules that importing it would load."""
    reached: dict[Path, set[str]] = {}
    importers: defaultdict[Path, set[Path]] = defaultdict(set)
    pending = list(paths)
    while pending:
        path = pending.pop()
        if path not in reached:
            reached[path] = {
                m for name in _imported_names(sources[path]) for m in _jax_modules(name)
            }
            for file in imported_files(sources, sources[path], root):
                importers[file].add(path)
                pending.append(file)
            if sources[path].is_test:  # Half of a large project, and not checked.
                sources[path].shed_tree()
    pending = [path for path, modules in reached.items() if modules]
    while pending:
        path = pending.pop()
        for importer in importers[path]:
            if not reached[path] <= reached[importer]:
                reached[importer] |= reached[path]
                pending.append(importer)
    return reached


def imported_files(sources: Sources, source: SourceFile, root: Path) -> set[Path]:
    """The project's files that this one imports."""
    names = (name for name in set(_imported_names(source)) if not _jax_modules(name))
    return {file for name in names if (file := find_module(sources, source, name, root))}


def find_module(sources: Sources, importer: SourceFile, name: str, root: Path) -> Path | None:
    """The file for a dotted name, which is relative if it starts with dots."""
    tail = name.lstrip(".")
    level = len(name) - len(tail)
    path = importer.path
    if level:
        folders = tuple(map(str, path.parents[level - 1 : level]))
    else:
        folders = _search_path(sources.package_root(path), path, root)
    parts = [part for part in tail.split(".") if part]
    for folder in folders:
        # Most names are other people's packages, and this one look rules them out.
        top = os.sep.join([folder, *parts[:1]])
        if sources.inputs.exists(top) or sources.inputs.exists(top + ".py"):
            module = os.sep.join([folder, *parts])
            for file in (f"{module}{os.sep}__init__.py", module + ".py"):
                if sources.inputs.is_file(file):
                    return Path(file)
    return None


@functools.lru_cache(maxsize=256)
def _search_path(package_root: Path, importer: Path, root: Path) -> tuple[str, ...]:
    return tuple(map(str, dict.fromkeys([package_root, importer.parent, root, root / "src"])))


@functools.cache
def _jax_modules(name: str) -> list[str]:
    known = (*libraries.JAX_PACKAGES, *libraries.PRELOADABLE)
    return [module for module in known if libraries.is_within(name, (module,))]


def _imported_names(source: SourceFile) -> Iterator[str]:
    """Each dotted name that may be a module."""
    for statement in source.imports:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        else:
            module = "." * statement.level + (statement.module or "")
            yield module
            yield from (module + "." * bool(statement.module) + a.name for a in statement.names)
