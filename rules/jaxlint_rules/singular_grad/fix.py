import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject

RISK = "the gradient changes where it was NaN, and the value by rounding"


def propose(subject: Subject) -> Iterator[Fix]:
    source, norm = subject.source, subject.call
    if norm is None or source.qualified_name(norm.func) != "jax.numpy.linalg.norm":
        return
    # With an `ord`, it may be no root of a sum of squares.
    if len(norm.args) != 1 or any(k.arg not in ("axis", "keepdims") for k in norm.keywords):
        return
    match square := source.parents[norm]:
        case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=2)):
            pass
        case ast.Call() if source.qualified_name(square.func) == "jax.numpy.square":
            pass
        case _:
            return
    edit = Edit(source)
    operand = edit.operand(norm.args[0])
    if subject.facts["is_complex"]:
        operand = f"abs({edit.keep(norm.args[0])})"
    arguments = [f"{operand} ** 2", *(f"{k.arg}={edit.keep(k.value)}" for k in norm.keywords)]
    edit.replace(square, f"{edit.name('jax.numpy.sum', norm)}({', '.join(arguments)})")
    yield Fix("sum the squares, with no root", edit, RISK, changes_steps=True)
