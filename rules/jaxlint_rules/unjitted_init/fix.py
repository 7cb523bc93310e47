import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, compiling, risk_if, scopes
from jaxlint.edits.proofs import key_order, purity, values
from jaxlint.rule.syntax import last_name, syntax

SAVES = "eager intermediates"
RUNS_ONCE = "a jit runs the model's Python code once, however often it is called"
GUESSED = "the static arguments were found by trial, and must be hashable in every call"
TRACES = "under a jit the arguments and all that the model computes are tracers"


def propose(subject: Subject) -> Iterator[Fix]:
    call, source = subject.call, subject.source
    if call is None:
        return
    names = scopes.free_names(source, call.func)
    loops = {scopes.statement_of(source, loop) for loop in source.loops_around(call)}
    place = next((p for p in compiling.places_above(subject, call, names) if p in loops), None)
    arguments = compiling.arguments_of(subject, call)
    repeats = loops or subject.facts.get("calls") != 1
    risk = RUNS_ONCE if repeats else risk_if(_doubt(subject, call, arguments), TRACES)
    for attempt, options in enumerate(compiling.static_options(arguments)):
        if place:
            name = f"jitted_{last_name(call.func) or 'init'}"
            edit, _ = compiling.jit_above(Edit(source), call, place, compiling.JIT, options, name)
        else:
            edit = Edit(source).wrap(call.func, compiling.JIT, *options)
        title = f"jit `{ast.unparse(call.func)}`" if last_name(call.func) else "jit the init"
        yield Fix(title, edit, GUESSED if attempt else risk, SAVES)


def _doubt(subject: Subject, call: ast.Call, arguments: list[compiling.Argument]) -> str | None:
    program, nodes = subject.program, syntax.arguments(call)
    if len(arguments) < len(nodes) or last_name(call.func) != "init":
        return "the source does not show what the init is given"
    for argument, node in zip(arguments, nodes, strict=True):
        found = purity.values_of(program, node)
        is_key = argument.key in (0, "rng", "rngs")
        is_none = isinstance(node, ast.Constant) and node.value is None
        is_setting = argument.is_static and not found & (values.FROM_JAX | values.UNKNOWN)
        if not (is_key or is_none or is_setting or found == values.ARRAY):
            return f"`{ast.unparse(node)}` is not known to be a JAX array or a constant"
    return purity.doubt_about_jit(program, call) or key_order.doubt_about_order(program, call)
