"""Which outside modules a file ends up importing, itself or through the project's other files."""

from __future__ import annotations

import ast
import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from jaxlint.shared import libraries
from jaxlint.source import syntax
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


def jax_modules_reached(
    paths: Iterable[Path], root: Path, sources: Sources, in_full: bool = True
) -> dict[Path, set[str]]:
    """For each file, the JAX packages and preloadable modules that importing it would load.

    Without `in_full`, only enough of them to tell whether it uses JAX.
    """
    reached: dict[Path, set[str]] = {}
    importers: defaultdict[Path, set[Path]] = defaultdict(set)
    pending = list(paths)
    while pending:
        path = pending.pop()
        if path not in reached:
            reached[path] = {
                m for name in _imported_names(sources[path]) for m in _jax_modules(name)
            }
            is_settled = not in_full and reached[path] & libraries.JAX_PACKAGES
            for file in () if is_settled else imported_files(sources, sources[path], root):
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


def with_imports(sources: Sources, files: Iterable[SourceFile], root: Path) -> list[SourceFile]:
    """These files, and the project's files that they import, directly or not."""
    found = list(files)
    for source in found:
        imported = (sources[path] for path in sorted(imported_files(sources, source, root)))
        found += [other for other in imported if other not in found]
    return found


def importers_of(
    modules: Iterable[Path],
    files: Iterable[Path],
    sources: Sources,
    root_of: Callable[[Path], Path],
) -> set[Path]:
    """Those of `files` that import one of `modules`, themselves or through others."""
    pending, found = set(modules), set[Path]()
    texts = {path: sources.content(str(path)) for path in files} if pending else {}
    while pending:
        # Searching text is far cheaper than parsing it, and rules out most files.
        names = {os.fsencode(m.parent.name if m.stem == "__init__" else m.stem) for m in pending}
        packages = {module.parent for module in pending if module.stem == "__init__"}
        pending = {
            path
            for path, text in texts.items()
            if path not in found
            and isinstance(text, bytes)
            and (
                any(_has_word(text, name) for name in names)
                or not packages.isdisjoint(path.parents)
            )
            and not pending.isdisjoint(imported_files(sources, sources[path], root_of(path)))
        }
        found |= pending
    return found


def _has_word(text: bytes, word: bytes) -> bool:
    # With the word first, `re` can skip ahead to it.
    pattern = rb"%(word)b(?<!\w%(word)b)(?!\w)" % {b"word": re.escape(word)}
    return word in text and bool(re.search(pattern, text))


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
        if sources.dependencies.exists(top) or sources.dependencies.exists(top + ".py"):
            module = os.sep.join([folder, *parts])
            for file in (f"{module}{os.sep}__init__.py", module + ".py"):
                if sources.dependencies.is_file(file):
                    return Path(file)
    return None


def split_member(dotted: str) -> tuple[str, str]:
    """The module that a dotted name would be in, and its name there. `..name` is in `..`."""
    module, dot, name = dotted.rpartition(".")
    return module if module.strip(".") else module + dot, name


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
        if isinstance(statement, ast.ImportFrom):
            yield syntax.module_of(statement)
        yield from (syntax.imported(statement, alias).loaded for alias in statement.names)
