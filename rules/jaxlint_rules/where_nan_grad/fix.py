import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject
from jaxlint.rule.syntax import SourceFile, last_name

RISK = "the gradient changes where it was NaN"
# For each function, an argument at which it and its derivative are finite.
HARMLESS = {
    **dict.fromkeys("cbrt log log10 log2 reciprocal rsqrt sqrt".split(), "1.0"),
    **dict.fromkeys("arccos arcsin arctanh exp expm1 log1p".split(), "0.0"),
}
ELEMENTWISE = {*HARMLESS, *"abs cos sin square tan tanh".split()}


def propose(subject: Subject) -> Iterator[Fix]:
    source, where = subject.source, subject.call
    if where is None or len(where.args) != 3 or last_name(where.func) != "where":
        return
    test, *branches = where.args
    marked = [subject.node_at(related.location) for related in subject.finding.related]
    # The test is written twice, so it had better be plain.
    if any(isinstance(n, ast.Call) and not _is_elementwise(source, n) for n in ast.walk(test)):
        return
    for branch in branches:
        steps = list(_elementwise_steps(source, branch))
        for culprit in (step for step in steps if step in marked):
            within = [step for step in steps if culprit in source.enclosing(step)]
            tried: list[tuple[ast.expr, str]] = []
            for suspects in ([culprit, *within], steps):
                operands = list(filter(None, map(_risky_operand, suspects)))
                if len(operands) > len(tried):
                    tried, edit = operands, Edit(source)
                    for operand, harmless in operands:
                        pair = [edit.keep(operand), harmless][:: 1 if branch is branches[0] else -1]
                        arguments = ", ".join([edit.keep(test), *pair])
                        edit.replace(operand, f"{edit.keep(where.func)}({arguments})")
                    yield Fix("guard the input too", edit, RISK)


def _elementwise_steps(source: SourceFile, node: ast.expr) -> Iterator[ast.expr]:
    """Only through these does an element of the test line up with one of an operand."""
    parts: list[ast.expr] = []
    if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
        parts = [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        parts = [node.operand]
    elif isinstance(node, ast.Call) and _is_elementwise(source, node):
        parts = node.args
    if parts:
        yield node
    for part in parts:
        yield from _elementwise_steps(source, part)


def _is_elementwise(source: SourceFile, call: ast.Call) -> bool:
    is_jax = (source.qualified_name(call.func) or "").startswith("jax.")
    return is_jax and last_name(call.func) in ELEMENTWISE and len(call.args) == 1


def _risky_operand(node: ast.expr) -> tuple[ast.expr, str] | None:
    found = None
    if isinstance(node, ast.Call) and last_name(node.func) in HARMLESS:
        found = node.args[0], HARMLESS[last_name(node.func) or ""]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        # A root is guarded itself, and is then not zero.
        is_root = isinstance(node.right, ast.Call) and last_name(node.right.func) == "sqrt"
        found = None if is_root else (node.right, "1.0")
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        is_whole = isinstance(node.right, ast.Constant) and isinstance(node.right.value, int)
        found = None if is_whole else (node.left, "1.0")
    return found if found and any(isinstance(n, ast.Name) for n in ast.walk(found[0])) else None
