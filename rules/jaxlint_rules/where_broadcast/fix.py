import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Proposal, Subject, axes, scopes
from jaxlint.edits.proofs import purity, values
from jaxlint.rule.syntax import array_filled_like, fill_call, last_name, syntax

SAVES = "constants"
DTYPE = "a Python scalar takes the dtype of the other branch, which may differ in other calls"
USES = "other code may depend on the array's shape, or on its being NumPy's"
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
    is_contained = _only_broadcasts(subject, where, argument, fill)
    has_its_shape = _keeps_its_value(subject, where, fill, model) and any(
        _has_shape_of(other, model) for other in others
    )
    risk = USES if not is_contained else None if has_its_shape else SHAPE
    given = syntax.arguments(fill)[2 if kind == "full" else 1 :]
    dtypes = [f"{model}.dtype"] if like and not given else [ast.unparse(node) for node in given]
    has_its_dtype = dtypes == [f"{ast.unparse(others[-1])}.dtype"]
    if kind != "full" or len(fill.args) > 1:
        edit = Edit(source)
        literal = {"zeros": "0", "ones": "1"}.get(kind, "") + ("" if has_its_dtype else ".0")
        product = source.parents[fill]
        if kind == "ones" and isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
            edit.replace(
                product, edit.keep(product.left if product.right is fill else product.right)
            )
        else:
            quoted = edit.keep if fill is argument else edit.operand
            edit.replace(fill, quoted(fill.args[1]) if kind == "full" else literal)
        # Even `0` turns a bool into an int, and leaves a weak type weak.
        yield Fix("pass a scalar", edit, risk or DTYPE, SAVES)
    edit = Edit(source)
    if like:
        edit.replace(fill.func, edit.name(f"jax.numpy.{kind}_like", fill))
        is_same = is_contained and fill is argument and kind != "full" and len(given) == 0
        is_same = is_same and purity.values_of(subject.program, fill.args[0]) == values.NUMPY
        title = f"use `{last_name(fill.func)}` from `jax.numpy`"
        yield Fix(title, edit, None if is_same else USES, SAVES)
    else:
        edit.replace(fill.args[0], "()")
        yield Fix("give the array no axes", edit, risk, SAVES)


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


def _only_broadcasts(subject: Subject, where: ast.Call, argument: ast.expr, fill: ast.Call) -> bool:
    """Whether the array holds one value, and meets only arithmetic on its way to the `where`."""
    source, program = subject.source, subject.program
    functions = where.func, fill.func
    if source.qualified_name(where.func) != "jax.numpy.where" or not all(
        purity.is_library(program, function) for function in functions
    ):
        return False
    if any(isinstance(node, ast.Starred) for node in (*where.args, *fill.args)):
        return False
    if last_name(fill.func) == "full":
        value = fill.args[1] if len(fill.args) > 1 else None
        if value is None or purity.values_of(program, value) != values.PYTHON:
            return False
    reads = scopes.reads_of_value(source, _with_arithmetic(subject, fill))
    return reads is not None and all(_with_arithmetic(subject, read) is argument for read in reads)


def _with_arithmetic(subject: Subject, node: ast.AST) -> ast.AST:
    """The widest expression that only scales, shifts or casts `node`, element by element."""
    parents = subject.source.parents
    match parents[node]:
        case ast.UnaryOp(op=ast.USub()) as outer:
            return _with_arithmetic(subject, outer)
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()) as outer:
            other = outer.left if outer.right is node else outer.right
            if purity.values_of(subject.program, other) <= values.PYTHON | values.FROM_JAX:
                return _with_arithmetic(subject, outer)
        case ast.Attribute(attr="astype") as method if isinstance(parents[method], ast.Call):
            return _with_arithmetic(subject, parents[method])
    return node


def _keeps_its_value(subject: Subject, where: ast.Call, fill: ast.Call, name: str | None) -> bool:
    """Whether a variable is the same array at the `where` as it was when its shape was taken."""
    source = subject.source
    scope = scopes.scope_binding(source, name or "", fill)
    if name is None or scope is None or scope is not scopes.scope_binding(source, name, where):
        return False
    if where in source.enclosing(fill):
        return True
    made, used = scopes.statement_of(source, fill), scopes.statement_of(source, where)
    start, end = scopes.start_of(made), scopes.start_of(used)
    bound = scopes.bindings(scope)[name]
    return (
        start < end
        and source.parents[made] in source.enclosing(used)
        and source.loops_around(made) == source.loops_around(where)
        and all(next(scopes.scopes_around(source, binding)) is scope for binding in bound)
        and not any(start <= scopes.start_of(binding) < end for binding in bound)
    )


def _has_shape_of(node: ast.expr, name: str | None) -> bool:
    """Whether an expression has at least the axes of that variable."""
    match node:
        case ast.UnaryOp(op=ast.USub() | ast.Invert()):
            return _has_shape_of(node.operand, name)
        case ast.BinOp(op=op) if not isinstance(op, ast.MatMult):
            return _has_shape_of(node.left, name) or _has_shape_of(node.right, name)
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], comparators=[right]):
            return _has_shape_of(node.left, name) or _has_shape_of(right, name)
    return isinstance(node, ast.Name) and node.id == name
