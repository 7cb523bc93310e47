import ast
from collections.abc import Iterator

from jaxlint.edits import Fix, Subject, numpy_calls, scopes
from jaxlint.source.file import SourceFile

from .passing import SAVES, as_an_argument

PRECISION = "`jax.numpy` computes in 32 bits, and NumPy in 64"


def propose(subject: Subject) -> Iterator[Fix]:
    if not subject.facts["made_while_tracing"]:
        yield from as_an_argument(subject)
    elif subject.node:
        yield from _build_with_jax(subject.source, subject.node)


def _build_with_jax(source: SourceFile, node: ast.AST) -> Iterator[Fix]:
    around = scopes.statement_of(source, node), scopes.function_around(source, node)
    for edit, names in numpy_calls.wider_and_wider(source, node, *around):
        is_fill = names in (["numpy.zeros"], ["numpy.ones"])
        is_exact = is_fill and _goes_straight_to_jax(source, node)
        yield Fix("build it with `jax.numpy`", edit, None if is_exact else PRECISION, SAVES)


def _goes_straight_to_jax(source: SourceFile, node: ast.AST) -> bool:
    parent = source.parents[node]
    if isinstance(parent, ast.Assign) and isinstance(target := parent.targets[0], ast.Name):
        uses = scopes.uses(source, target.id, target)
        return all(
            not isinstance(node, ast.Name) and _goes_straight_to_jax(source, u) for u in uses
        )
    callee = source.qualified_name(parent.func) if isinstance(parent, ast.Call) else None
    return (callee or "").startswith("jax.")
