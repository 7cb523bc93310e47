"""Move a nested function to where it is defined once, and pass it what it closed over."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from jaxlint.edits import compiling, state
from jaxlint.edits.edit import Edit, takes_another_positional
from jaxlint.edits.proposals import Subject
from jaxlint.source import scopes


def moved_out(
    subject: Subject, function: ast.FunctionDef, calls: Sequence[ast.Call]
) -> tuple[Edit, ast.stmt, list[ast.Name]] | None:
    """The edit, the statement that the function then comes before, and its new arguments.

    `calls` are to be given those arguments. There must be one for each use of the function.
    """
    source = subject.source
    is_plain = takes_another_positional(function) and not function.args.kwarg
    if not is_plain or len(scopes.uses(source, function.name, function)) != len(calls):
        return None
    owner = scopes.scope_binding(source, function.name, function)
    if owner is None or len(scopes.bindings(owner)[function.name]) > 1:
        return None
    names = scopes.free_names(source, function)
    in_decorators = [n for d in function.decorator_list for n in scopes.free_names(source, d)]
    for place in compiling.places_above(subject, function, in_decorators):
        changing = (n for n in names if not compiling.can_be_closed_over(subject, n, place))
        passed = {name.id: name for name in changing}
        can_be_passed = all(
            subject.is_data(name)
            and scopes.scope_binding(source, name.id, call) is scopes.scope_of(source, name)
            for name in passed.values()
            for call in calls
        )
        if (
            can_be_passed
            and scopes.scope_binding(source, function.name, place) in (None, owner)
            and state.can_be_compiled(subject, function, place, *passed)
        ):
            edit = Edit(source).move_before(function, place)
            for variable in passed:
                edit.add_parameter(function, variable)
                for call in calls:
                    edit.add_argument(call, f"{variable}={variable}" if call.keywords else variable)
            return edit, place, list(passed.values())
    return None
