"""Spell a library's name the way that a file does, or find the place to import it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from jaxlint.shared import libraries
from jaxlint.source import scopes, syntax
from jaxlint.source.file import SourceFile

_USUAL_ALIASES = {
    "equinox": "eqx",
    "flax.linen": "nn",
    "flax.nnx": "nnx",
    "haiku": "hk",
    "jax.ad_checkpoint": "ad_checkpoint",
    "jax.example_libraries.optimizers": "optimizers",
    "jax.example_libraries.stax": "stax",
    "jax.experimental.compilation_cache.compilation_cache": "compilation_cache",
    "jax.extend": "jex",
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
    module = next(known, libraries.package_of(qualified))
    return module, _USUAL_ALIASES.get(module, module)


def place_for(source: SourceFile, module: str, at: ast.AST) -> tuple[ast.stmt, bool]:
    """The statement that a new import goes next to, and whether after it.

    JAX is imported no earlier than it was, since a script may set its variables first.
    """
    top = scopes.statement_in(source, source.tree, at)
    earlier = [
        (statement, name)
        for statement in source.tree.body[: source.tree.body.index(top)]
        if isinstance(statement, ast.Import | ast.ImportFrom)
        and (name := syntax.module_of(statement)) != "__future__"
    ]
    is_standard = module in sys.stdlib_module_names
    group = sys.stdlib_module_names if is_standard else libraries.JAX_PACKAGES
    peers = [(s, name) for s, name in earlier if libraries.package_of(name) in group]
    before = [s for s, name in peers if isinstance(s, ast.Import) and name < module]
    if before:
        return before[-1], True
    if peers or (earlier and is_standard):
        return (peers or earlier)[0][0], False
    return (earlier[-1][0], True) if earlier else (top, False)


def _visible(source: SourceFile, at: ast.AST) -> Iterator[syntax.Imported]:
    """Each name that surely comes from an import."""
    around = set(source.enclosing(at))
    for statement in source.imports:
        if source.parents[statement] in around and scopes.start_of(statement) < scopes.start_of(at):
            for alias in statement.names:
                each = syntax.imported(statement, alias)
                owner = scopes.scope_binding(source, each.name, at)
                bindings = scopes.bindings(owner).get(each.name, []) if owner else []
                meanings = {
                    syntax.imported(source.parents[b], b).meaning
                    if isinstance(b, ast.alias)
                    else None
                    for b in bindings
                }
                if alias in bindings and meanings == {each.meaning}:
                    yield each
