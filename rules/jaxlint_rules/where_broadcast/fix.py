import ast
from collections.abc import Iterator

from jaxlint.analyses.fills import array_filled_like, fill_call
from jaxlint.edits import Edit, Fix, Proposal, Subject, axes, scopes
from jaxlint.source.file import last_name

SAVES = "constants"
DTYPE = "a Python scalar takes the dtype of the other branch, which may differ in other calls"
SHAPE = "in other calls, the array may be what gives the result its shape"


def propose(subject: Subject) -> Iterator[Proposal]:
    where = subject.call
    marked = [subject.node_at(related.location) for related in subject.finding.related]
    if where is None or len(where.args) != 3:
        return
    yield from axes.ways_to_align(subject)
    for argument in where.args[1:]:
        if (fill := fill_call(subject.source, argument)) and fill in marked:
            yield from _as_a_scalar(subject, where, argument, fill)


def _as_a_scalar(
    subject: Subject, where: ast.Call, argument: ast.expr, fill: ast.Call
) -> Iterator[Fix]:
    source = subject.source
    kind, _, like = (source.qualified_name(fill.func) or "").removeprefix("numpy.").partition("_")
    if not fill.args or not _feeds_only(subject, fill, argument):
        return
    model = ast.unparse(fill.args[0]) if like else array_filled_like(source, fill)
    others = [other for other in where.args if other is not argument]
    has_its_shape = model in [ast.unparse(other) for other in others]
    given = [*fill.args[1:], *(keyword.value for keyword in fill.keywords)]
    dtypes = [ast.unparse(node) for node in given[kind == "full" :]] or [f"{model}.dtype"] * bool(
        like
    )
    has_its_dtype = dtypes == [f"{ast.unparse(others[-1])}.dtype"]
    if kind != "full" or len(fill.args) > 1:
        edit = Edit(source)
        # A Python int goes with an array of any dtype but bool, and changes none.
        literal = {"zeros": "0", "ones": "1"}.get(kind, "") + ".0" * (not has_its_dtype)
        product = source.parents[fill]
        if kind == "ones" and isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
            edit.replace(
                product, edit.keep(product.left if product.right is fill else product.right)
            )
        else:
            quoted = edit.keep if fill is argument else edit.operand
            edit.replace(fill, quoted(fill.args[1]) if kind == "full" else literal)
        risk = SHAPE if not has_its_shape else None if has_its_dtype and kind != "full" else DTYPE
        yield Fix("pass a scalar", edit, risk, SAVES)
    edit = Edit(source)
    if like:
        edit.replace(fill.func, edit.name(f"jax.numpy.{kind}_like", fill))
        yield Fix(f"use `{last_name(fill.func)}` from `jax.numpy`", edit, None, SAVES)
    else:
        edit.replace(fill.args[0], "()")
        yield Fix("give the array no axes", edit, None if has_its_shape else SHAPE, SAVES)


def _feeds_only(subject: Subject, fill: ast.Call, argument: ast.expr) -> bool:
    """Whether nothing else reads the array, and so might need its shape."""
    source = subject.source
    if argument is fill or argument in source.enclosing(fill):
        return True
    statement = scopes.statement_of(source, fill)
    if not isinstance(statement, ast.Assign) or not isinstance(statement.targets[0], ast.Name):
        return False
    uses = scopes.uses(source, statement.targets[0].id, statement)
    return all(use is argument or argument in source.enclosing(use) for use in uses)
