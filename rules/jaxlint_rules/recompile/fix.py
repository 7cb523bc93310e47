import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, closures, compiling, scopes, state
from jaxlint.rule.syntax import last_name

RUNS_ONCE = "the function's Python code then runs once, and not at each call"
TRACED = "the argument becomes a tracer of 32 bits, for all who call the function"


def propose(subject: Subject) -> Iterator[Fix]:
    source, node = subject.source, subject.node
    function = source.parents[node] if node else None
    if isinstance(function, ast.FunctionDef) and node in function.decorator_list:
        if moved := closures.moved_out(subject, function, scopes.calls_of(source, function)):
            title = f"define `{function.name}` once, and pass it what changes"
            yield Fix(title, moved[0], RUNS_ONCE)
    elif call := subject.call:
        yield from _jit_once(subject, call)
        yield from _trace_an_argument(subject, call)


def _jit_once(subject: Subject, call: ast.Call) -> Iterator[Fix]:
    source = subject.source
    jit = call.func if isinstance(call.func, ast.Call) else call
    if subject.kind_of(jit.func) != "jit" or not jit.args:
        return
    for place in compiling.places_above(subject, jit, scopes.free_names(source, jit)):
        if state.can_be_compiled(subject, jit.args[0], place):
            edit = Edit(source)
            inner = jit.args[0].func if isinstance(jit.args[0], ast.Call) else jit.args[0]
            name = edit.fresh_name(f"jitted_{last_name(inner) or 'function'}")
            edit.insert_before(place, f"{name} = {edit.keep(jit)}").replace(jit, name)
            yield Fix(f"jit it once, as `{name}`", edit, RUNS_ONCE)
            return


def _trace_an_argument(subject: Subject, call: ast.Call) -> Iterator[Fix]:
    """The re-check tells which static argument changes, and whether it can be traced."""
    callee = subject.resolve(call.func)
    jits = [w.at for w in callee.wrappers if w.kind == "jit"] if callee else []
    jit = jits[0].node if jits and jits[0].source is subject.source else None
    if not isinstance(jit, ast.Call):
        return
    for keyword in jit.keywords:
        if keyword.arg not in ("static_argnames", "static_argnums"):
            continue
        listed = getattr(keyword.value, "elts", [keyword.value])
        keys = [node.value for node in listed if isinstance(node, ast.Constant)]
        for key in keys if len(keys) == len(listed) else ():
            edit = Edit(subject.source)
            others = [other for other in keys if other != key and isinstance(other, int | str)]
            if others:
                edit.replace(keyword.value, compiling.as_literal(others))
            elif subject.source.is_partial(jit) and len(jit.keywords) == 1:
                edit.replace(jit, edit.keep(jit.args[0]))
            elif not jit.args and len(jit.keywords) == 1:
                edit.replace(jit, edit.keep(jit.func))
            else:
                edit.remove_argument(jit, keyword)
            what = f"`{key}`" if isinstance(key, str) else f"argument {key!r}"
            yield Fix(f"trace {what}, which is static", edit, TRACED)
