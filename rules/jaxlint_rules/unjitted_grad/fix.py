import ast
from collections.abc import Iterator
from dataclasses import replace

from jaxlint.edits import Edit, Fix, Subject, closures, compiling, scopes, state
from jaxlint.rule import MiB
from jaxlint.rule.syntax import Function, flow, last_name, syntax

SAVES = "eager intermediates"
RISK = "a jit runs the Python code once, and keeps whatever that code read besides its arguments"
_Candidates = Iterator[tuple[str, Edit]]


def propose(subject: Subject) -> Iterator[Fix]:
    call = subject.call
    if call is None:
        return
    calls = subject.facts.get("calls", 1)
    more = " or more" if subject.facts.get("open_ended") else ""
    saves = SAVES if (subject.finding.bytes or 0) >= MiB else ""
    gain = f"{calls:,}{more} eager calls are now compiled" if calls > 1 else None
    for candidates in (_whole_step, _where_defined, _where_called, _with_its_function):
        for title, edit in candidates(subject, call):
            yield Fix(title, edit, RISK, saves, gain)


def _whole_step(subject: Subject, call: ast.Call) -> _Candidates:
    """Decorate the function that takes the gradient, so that the update is compiled too."""
    source = subject.source
    step = scopes.function_around(source, call)
    if not isinstance(step, ast.FunctionDef) or not _is_a_step(subject, step, call):
        return
    jit = compiling.jit_for(subject, step, *_wrappers(subject, call))
    if _changes_its_arguments(subject, step) and jit != "flax.nnx.jit":
        return
    calls = scopes.calls_of(source, step)
    given = [value for each in calls for value in syntax.arguments(each)]
    functions = [value for value in map(subject.value_of, given) if isinstance(value, Function)]
    if all(state.can_be_compiled(subject, code, step) for code in (step, *functions)):
        for options in compiling.static_options(_parameters(subject, step), jit):
            yield f"jit `{step.name}`", Edit(source).decorate(step, jit, *options)


def _is_a_step(subject: Subject, function: ast.FunctionDef, call: ast.Call) -> bool:
    source = subject.source
    is_method = isinstance(source.parents[function], ast.ClassDef)
    # A jit would unroll a loop, and one that is made in a loop compiles in each iteration.
    loops = source.loops_around(call) + source.loops_around(function)
    own = list(scopes.own_nodes(function))
    if is_method or loops or function.decorator_list or not function.args.args:
        return False
    return not any(isinstance(node, ast.Yield | ast.YieldFrom | ast.While) for node in own)


def _changes_its_arguments(subject: Subject, step: ast.FunctionDef) -> bool:
    """Under jit it would change a copy. A call whose result is dropped is there for its effect."""
    parameters = flow.parameter_names(step)
    for node in scopes.own_nodes(step):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            name = subject.source.qualified_name(node.value.func) or ""
            if not name.startswith(("jax.debug.", "chex.")):
                return True
        if getattr(node, "id", None) in parameters and state.is_mutated(subject.source, node):
            return True
    return False


def _parameters(subject: Subject, step: ast.FunctionDef) -> list[compiling.Argument]:
    source, calls = subject.source, scopes.calls_of(subject.source, step)
    found = []
    for parameter in (*step.args.args, *step.args.kwonlyargs):
        passed = (flow.argument_for(step, parameter.arg, call) for call in calls)
        values = list(filter(None, [*passed, flow.defaults(step).get(parameter.arg)]))
        argument = compiling.describe(subject, parameter.arg, values)
        uses = scopes.uses(source, parameter.arg, parameter)
        if any(_needs_a_value(subject, use) for use in uses):
            argument = replace(argument, looks_static=True)
        found.append(argument)
    return found


def _needs_a_value(subject: Subject, use: ast.AST) -> bool:
    parent = subject.source.parents[use]
    if isinstance(parent, ast.Compare | ast.BoolOp | ast.UnaryOp):
        return _needs_a_value(subject, parent)
    if isinstance(parent, ast.Call):
        return parent.func is use or last_name(parent.func) == "range"
    return getattr(parent, "test", None) is use


def _where_defined(subject: Subject, call: ast.Call) -> _Candidates:
    """The gradient has a name, from `slope = grad(f)` or from a decorator."""
    source, definition = subject.source, subject.definition_of(call.func)
    if definition is None or not _is_gradient(subject, call.func):
        return
    if source.loops_around(definition):
        return
    if state.can_be_compiled(subject, definition, scopes.statement_of(source, definition)):
        jit = compiling.jit_for(subject, *_wrappers(subject, call))
        for options in compiling.static_options(compiling.arguments_of(subject, call), jit):
            change = Edit.decorate if isinstance(definition, ast.FunctionDef) else Edit.wrap
            yield f"jit `{ast.unparse(call.func)}`", change(Edit(source), definition, jit, *options)


def _where_called(subject: Subject, call: ast.Call) -> _Candidates:
    source = subject.source
    if not _is_gradient(subject, call.func) and subject.definition_of(call.func):
        return
    if subject.kind_of(call.func) == "pullback":
        return  # Its result is a function.
    jit = compiling.jit_for(subject, call.func, *_wrappers(subject, call))
    guesses = list(compiling.static_options(compiling.arguments_of(subject, call), jit))
    names = scopes.free_names(source, call.func)
    runs_once = subject.facts.get("calls") == 1 and not source.loops_around(call)
    places = compiling.places_above(subject, call, names)
    if runs_once:
        for options in guesses[:1]:
            yield "jit the gradient", Edit(source).wrap(call.func, jit, *options)
    elif place := next((p for p in places if state.can_be_compiled(subject, call.func, p)), None):
        for options in guesses:
            edit, name = compiling.jit_above(
                Edit(source), call, place, jit, options, _name_for(call)
            )
            yield f"jit the gradient once, as `{name}`", edit
    own_place = [scopes.statement_of(source, call)] if runs_once else []
    for place in own_place or compiling.places_above(subject, call, []):
        # What changes has to be an argument. What is large had better be.
        varying = {n.id: n for n in names if not compiling.can_be_closed_over(subject, n, place)}
        data = {n.id: n for n in names if subject.is_data(n)}
        if set(varying) <= set(data) and state.can_be_compiled(subject, call.func, place, *varying):
            for passed in [varying] if data.keys() == varying.keys() else [varying, data]:
                if passed or not (
                    runs_once or place in compiling.places_above(subject, call, names)
                ):
                    yield from _as_a_new_function(subject, call, jit, place, list(passed.values()))
            break
    for options in guesses[1:] if runs_once else ():
        yield "jit the gradient", Edit(source).wrap(call.func, jit, *options)


def _as_a_new_function(
    subject: Subject, call: ast.Call, jit: str, place: ast.stmt, passed: list[ast.Name]
) -> _Candidates:
    """The differentiated function closes over variables, which become arguments."""
    if call.keywords or any(isinstance(value, ast.Starred) for value in call.args):
        return
    described = compiling.arguments_of(subject, call)
    described += [compiling.describe(subject, use.id, [use]) for use in passed]
    for options in compiling.static_options(described, jit)[:2]:
        edit = Edit(subject.source)
        name = edit.fresh_name(_name_for(call))
        taken = {use.id for use in scopes.free_names(subject.source, call.func)}
        own: list[str] = []
        for value in call.args:
            is_free = isinstance(value, ast.Name) and value.id not in (*taken, *own)
            own.append(ast.unparse(value) if is_free else edit.fresh_name("argument"))
        edit.insert_before(
            place,
            f"@{edit.decorator(jit, *options, at=place)}\n"
            f"def {name}({', '.join([*own, *(use.id for use in passed)])}):\n"
            f"    return {edit.operand(call.func)}({', '.join(own)})",
        )
        edit.replace(call.func, name)
        for use in passed:
            edit.add_argument(call, use.id)
        yield f"move the gradient into a jitted function, `{name}`", edit


def _with_its_function(subject: Subject, call: ast.Call) -> _Candidates:
    """The differentiated function is defined anew each time, just before its gradient."""
    gradient = call.func
    if not (isinstance(gradient, ast.Call) and gradient.args and _is_gradient(subject, gradient)):
        return
    function = subject.value_of(gradient.args[0])
    is_direct = subject.kind_of(gradient.func) == "grad"
    if not (is_direct and isinstance(function, ast.FunctionDef)) or function.decorator_list:
        return
    if call.keywords or not (moved := closures.moved_out(subject, function, [call])):
        return
    edit, place, passed = moved
    described = compiling.arguments_of(subject, call)
    described += [
        compiling.describe(subject, i, [use]) for i, use in enumerate(passed, len(call.args))
    ]
    jit = compiling.jit_for(subject, gradient)
    for options in compiling.static_options(described, jit):
        whole, name = compiling.jit_above(edit.copy(), call, place, jit, options, _name_for(call))
        yield f"define `{function.name}` once, and jit its gradient as `{name}`", whole


def _is_gradient(subject: Subject, node: ast.AST) -> bool:
    callee = subject.resolve(node)
    return callee is not None and callee.kinds[:1] == ["grad"]


def _wrappers(subject: Subject, call: ast.Call) -> list[ast.AST]:
    callee = subject.resolve(call.func)
    wrappers = callee.wrappers if callee else ()
    return [w.at.node for w in wrappers if w.at.source is subject.source]


def _name_for(call: ast.Call) -> str:
    """`loss_grad` for `grad(loss)`."""
    made = call.func
    if not isinstance(made, ast.Call) or not made.args:
        return f"jitted_{last_name(made) or 'grad'}"
    kind = (last_name(made.func) or "grad").removeprefix("filter_")
    return f"{last_name(made.args[0]) or 'jitted'}_{kind}"
