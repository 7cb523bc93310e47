import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, numpy_calls, scopes

RISK = "what follows is then computed in half precision"


def propose(subject: Subject) -> Iterator[Fix]:
    """Only for a scalar: `float` refuses an array, so the re-check does."""
    source, node = subject.source, subject.node
    if node is None or scopes.scope_binding(source, "float", node):
        return
    operands = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    for operand in (operand for operand in operands if isinstance(operand, ast.expr)):
        value = subject.value_of(operand)
        if isinstance(value, ast.expr) and numpy_calls.numpy_functions(source, value):
            edit = Edit(source)
            edit.replace(operand, f"float({edit.keep(operand)})")
            yield Fix("make the NumPy scalar a Python number", edit, RISK, changes_dtypes=True)
