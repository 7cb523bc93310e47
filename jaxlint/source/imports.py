"""Which outside modules a file ends up importing, itself or through the project's other files."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxlint import libraries
from jaxlint.source.file import SourceFile, Sources


def jax_modules_reached(
    paths: Iterable[Path], root: Path, sources: Sources
) -> dict[Path, set[str]]:
    """For each file, the JAX packages and preloadable modules that importing it would load."""
    reached: dict[Path, set[str]] = {}
    importers: defaultdict[Path, set[Path]] = defaultdict(set)
    is_file = functools.cache(Path.is_file)
    pending = list(paths)
    while pending:
        path = pending.pop()
        if path in reached:
            continue
        reached[path] = set()
        for name, folders in _imported_names(sources[path], root):
            reached[path].update(_jax_modules(name))
            for folder in folders if not _jax_modules(name) else ():
                module = folder.joinpath(*name.split("."))
                for file in filter(is_file, (module / "__init__.py", Path(f"{module}.py"))):
                    importers[file].add(path)
                    pending.append(file)
    pending = [path for path, modules in reached.items() if modules]
    while pending:
        path = pending.pop()
        for importer in importers[path]:
            if not reached[path] <= reached[importer]:
                reached[importer] |= reached[path]
                pending.append(importer)
    return reached


@functools.cache
def _jax_modules(name: str) -> list[str]:
    known = (*libraries.JAX_PACKAGES, *libraries.PRELOADABLE)
    return [module for module in known if libraries.is_within(name, (module,))]


def _imported_names(source: SourceFile, root: Path) -> Iterator[tuple[str, list[Path]]]:
    """Each dotted name that may be a module, with the folders where it may be found."""
    top = source.path.parent
    while (top / "__init__.py").is_file() and top != top.parent:
        top = top.parent
    search_path = list(dict.fromkeys([top, source.path.parent, root, root / "src"]))
    for statement in source.imports:
        if isinstance(statement, ast.Import):
            yield from ((alias.name, search_path) for alias in statement.names)
            continue
        above = list(source.path.parents)[statement.level - 1 : statement.level]
        folders = above if statement.level else search_path
        prefix = f"{statement.module}." if statement.module else ""
        yield statement.module or "__init__", folders
        yield from ((prefix + alias.name, folders) for alias in statement.names)
