"""Spell a library's name the way that a file does, or find the place to import it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from jaxlint import libraries
from jaxlint.edits import scopes
from jaxlint.source.file import SourceFile

_USUAL_ALIASES = {
    "equinox": "eqx",
    "flax.linen": "nn",
    "flax.nnx": "nnx",
    "haiku": "hk",
    "jax.ad_checkpoint": "ad_checkpoint",
    "jax.numpy": "jnp",
}
_SYNONYMS = {"jax.checkpoint": "jax.remat", "flax.linen.remat": "flax.linen.checkpoint"}


def spelling(source: SourceFile, qualified: str, at: ast.AST) -> str | None:
    """The shortest spelling that the imports in force at `at` allow."""
    module = module_to_import(qualified)[0]
    found = [
        alias + name.removeprefix(meaning)
        for name in (qualified, _SYNONYMS.get(qualified, qualified))
        for alias, meaning, imported in _visible(source, at)
        # `import jax` is no promise of `jax.ad_checkpoint`.
        if libraries.is_within(name, (meaning,)) and libraries.is_within(imported, (module,))
    ]
    return min(found, key=lambda name: name.count("."), default=None)


def module_to_import(qualified: str) -> tuple[str, str]:
    """The module that has a name, and what it is usually called."""
    known = (module for module in _USUAL_ALIASES if libraries.is_within(qualified, (module,)))
    module = next(known, qualified.partition(".")[0])
    return module, _USUAL_ALIASES.get(module, module)


def place_for(source: SourceFile, module: str, at: ast.AST) -> tuple[ast.stmt, bool]:
    """The statement that a new import goes next to, and whether after it.

    JAX is imported no earlier than it was, since a script may set its variables first.
    """
    top = scopes.statement_in(source, source.tree, at)
    earlier = [
        (statement, name)
        for statement in source.tree.body[: source.tree.body.index(top)]
        if (name := _module_of(statement)) and name != "__future__"
    ]
    is_standard = module in sys.stdlib_module_names
    group = sys.stdlib_module_names if is_standard else libraries.JAX_PACKAGES
    peers = [(s, name) for s, name in earlier if name.partition(".")[0] in group]
    before = [s for s, name in peers if isinstance(s, ast.Import) and name < module]
    if before:
        return before[-1], True
    if peers or (earlier and is_standard):
        return (peers or earlier)[0][0], False
    return (earlier[-1][0], True) if earlier else (top, False)


def _module_of(statement: ast.stmt) -> str | None:
    if isinstance(statement, ast.ImportFrom):
        return "." * statement.level + (statement.module or "")
    return statement.names[0].name if isinstance(statement, ast.Import) else None


def _visible(source: SourceFile, at: ast.AST) -> Iterator[tuple[str, str, str]]:
    """Each name that surely comes from an import, its meaning, and all that was imported."""
    around = set(source.enclosing(at))
    for statement in source.imports:
        if source.parents[statement] in around and scopes.start_of(statement) < scopes.start_of(at):
            for alias in statement.names:
                name, meaning, imported = _bound_by(statement, alias)
                owner = scopes.scope_binding(source, name, at)
                bindings = scopes.bindings(owner).get(name, []) if owner else []
                meanings = {
                    _bound_by(source.parents[b], b)[1] if isinstance(b, ast.alias) else None
                    for b in bindings
                }
                if alias in bindings and meanings == {meaning}:
                    yield name, meaning, imported


def _bound_by(statement: ast.AST, alias: ast.alias) -> tuple[str, str, str]:
    if isinstance(statement, ast.ImportFrom):
        meaning = f"{_module_of(statement)}.{alias.name}"
        return alias.asname or alias.name, meaning, meaning
    package = alias.name.partition(".")[0]
    return alias.asname or package, alias.name if alias.asname else package, alias.name
