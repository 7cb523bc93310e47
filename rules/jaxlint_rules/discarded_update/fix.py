import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, scopes

RISK = "the update then takes effect"


def propose(subject: Subject) -> Iterator[Fix]:
    source, call, array = subject.source, subject.call, subject.facts.get("array", "")
    if call is None or subject.facts.get("form") != "statement":
        return
    target = ast.parse(array, mode="eval").body
    # Assigning to an outer variable would only hide it.
    is_local = array in scopes.bindings(next(scopes.scopes_around(source, call)))
    is_member = isinstance(target, ast.Attribute) or _is_an_item_by_name(target)
    if isinstance(source.parents[call], ast.Expr) and (is_local or is_member):
        edit = Edit(source)
        edit.replace(source.parents[call], f"{array} = {edit.keep(call)}")
        yield Fix(f"assign the result to `{array}`", edit, RISK)


def _is_an_item_by_name(target: ast.expr) -> bool:
    """Any other index may be into an array, which cannot be assigned to."""
    key = target.slice if isinstance(target, ast.Subscript) else None
    return isinstance(key, ast.Constant) and isinstance(key.value, str)
