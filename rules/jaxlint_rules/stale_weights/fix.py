import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, scopes
from jaxlint.rule.syntax import flow

RISK = "the function then computes with the trained weights"


def propose(subject: Subject) -> Iterator[Fix]:
    source, stale = subject.source, subject.facts.get("name")
    function = subject.node and scopes.function_around(source, subject.node)
    if not stale or not isinstance(function, ast.FunctionDef):
        return
    names = source.nodes_in(function, ast.Name)
    unused = set(flow.parameter_names(function)) - {name.id for name in names}
    # Only a lone parameter that nothing reads is sure to be what was meant.
    if len(unused) == 1:
        edit, (parameter,) = Edit(source), unused
        for name in names:
            if name.id == stale and scopes.scope_of(source, name) is not function:
                edit.replace(name, parameter)
        yield Fix(f"use `{parameter}` in place of `{stale}`", edit, RISK)
