import ast
from collections.abc import Iterator

from jaxlint.edits import Fix, Subject, numpy_calls, scopes
from jaxlint.edits.proofs import known, purity

from .passing import SAVES, as_an_argument

PRECISION = "`jax.numpy` computes in 32 bits, and NumPy in 64"
TRACER = "the array becomes a tracer, which NumPy and Python cannot read or change"


def propose(subject: Subject) -> Iterator[Fix]:
    if not subject.facts["made_while_tracing"]:
        yield from as_an_argument(subject)
    elif subject.node:
        yield from _build_with_jax(subject, subject.node)


def _build_with_jax(subject: Subject, node: ast.AST) -> Iterator[Fix]:
    source = subject.source
    around = scopes.statement_of(source, node), scopes.function_around(source, node)
    for edit, names in numpy_calls.wider_and_wider(source, node, *around):
        risk: str | None = PRECISION
        if names in (["numpy.zeros"], ["numpy.ones"]) and _is_plain_fill(subject, node):
            uses = scopes.reads_of_value(source, node)
            risk = None if uses and all(_is_operand(subject, use) for use in uses) else TRACER
        yield Fix("build it with `jax.numpy`", edit, risk, SAVES)


def _is_plain_fill(subject: Subject, node: ast.AST) -> bool:
    """Whether `jax.numpy` takes the same arguments, without a warning about 64 bits."""
    return (
        isinstance(node, ast.Call)
        and subject.source.qualified_name(node.func) in ("numpy.zeros", "numpy.ones")
        and purity.is_library(subject.program, node.func)
        and len(node.args) <= 2
        and all(keyword.arg in ("shape", "dtype") for keyword in node.keywords)
        and not any(
            "64" in ast.unparse(dtype)
            for dtype in (*node.args[1:], *(k for k in node.keywords if k.arg == "dtype"))
        )
    )


def _is_operand(subject: Subject, node: ast.AST) -> bool:
    call = subject.source.parents[node]
    name = subject.source.qualified_name(call.func) if isinstance(call, ast.Call) else None
    if not isinstance(call, ast.Call) or name not in known.OF_ARRAYS:
        return False
    # With one argument, `where` is `nonzero`.
    is_nonzero = name == "jax.numpy.where" and len(call.args) == 1
    return not is_nonzero and purity.is_library(subject.program, call.func)
