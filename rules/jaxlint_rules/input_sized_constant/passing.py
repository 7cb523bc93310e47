"""Make an array that a compiled function closes over one of its arguments."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlint.edits import Edit, Fix, Subject, compiling, scopes, state
from jaxlint.edits.edit import takes_another_positional
from jaxlint.rule.syntax import Function, flow, syntax

SAVES = "constants"
SIGNATURE = "the array becomes a tracer in the function, whose callers in other files must pass it"
ON_DEVICE = "the array becomes a JAX array, which cannot be changed in place"
MOST_TRIED_ALONE = 3


def as_an_argument(subject: Subject) -> Iterator[Fix]:
    for function in _functions_running(subject):
        yield from _pass_variables(subject, function)
        yield from _pass_attributes(subject, function)
    yield from _move_partial_outside(subject)


def _functions_running(subject: Subject) -> Iterator[Function]:
    lines = subject.facts["lines"]
    functions: list[Function] = subject.source.nodes(ast.FunctionDef, ast.Lambda)
    for function in sorted(functions, key=scopes.start_of):
        if any(function.lineno <= line <= (function.end_lineno or 0) for line in lines):
            yield function


def _is_jit(subject: Subject, node: ast.AST) -> bool:
    """Not pmap, which would split a new argument between the devices."""
    return subject.kind_of(node) == "jit" and "pmap" not in ast.unparse(node)


def _jit_around(subject: Subject, node: ast.AST) -> ast.Call | None:
    call = subject.source.parents[node]
    if isinstance(call, ast.Call) and call.args[:1] == [node] and _is_jit(subject, call.func):
        return call
    return None


def _subsets(subject: Subject, names: list[str]) -> list[list[str]]:
    """Those that the trace saw to hold the arrays. If it saw none, each is tried."""
    paths = [variable.removeprefix("self.") for variable in subject.facts["variables"]]
    roots = {re.split(r"\W", path)[0] for path in paths}
    holders = [name for name in names if name in roots]
    return [holders] if holders else [[name] for name in names[:MOST_TRIED_ALONE]]


def _pass_variables(subject: Subject, function: Function) -> Iterator[Fix]:
    source = subject.source
    decorators = getattr(function, "decorator_list", [])
    if decorators[1:] or not all(_is_jit(subject, decorator) for decorator in decorators):
        return
    is_decorated = bool(decorators)
    references: list[ast.AST] = [function]
    if isinstance(function, ast.FunctionDef):
        references = list(scopes.uses(source, function.name, function))
    # It is called with the array where it is called, or is given it where it is jitted.
    calls = [
        source.call_of(node) if is_decorated else _jit_around(subject, node) for node in references
    ]
    if not calls or not all(calls) or function.args.kwarg:
        return
    lines = subject.facts["lines"]
    free = sorted(scopes.free_names(source, function), key=lambda name: name.lineno not in lines)
    data = {name.id: name for name in free if _can_be_passed(subject, name, function, references)}
    for names in _subsets(subject, list(data)):
        edit = Edit(source)
        for name in names:
            edit.add_parameter(function, name)
        passed = {name: _on_device(subject, edit, data[name], function) for name in names}
        for call in filter(None, calls):
            by_position = is_decorated and _fills_every_position(function, call)
            given = [value if by_position else f"{key}={value}" for key, value in passed.items()]
            if is_decorated:
                for argument in given:
                    edit.add_argument(call, argument)
            else:
                edit.wrap(call, "functools.partial", *given)
        yield Fix(f"pass {_listed(names)} as an argument", edit, SIGNATURE, SAVES)


def _fills_every_position(function: Function, call: ast.Call) -> bool:
    return takes_another_positional(function) and not call.keywords


def _can_be_passed(
    subject: Subject, name: ast.Name, function: Function, calls: list[ast.AST]
) -> bool:
    """A variable that stays as it is, and means the same wherever the function is used."""
    source = subject.source
    scope = scopes.scope_of(source, name)
    return (
        subject.is_data(name)
        and state.is_settled(source, name, scopes.statement_of(source, function))
        and all(scopes.scope_binding(source, name.id, call) is scope for call in calls)
    )


def _on_device(subject: Subject, edit: Edit, name: ast.Name, function: Function) -> str:
    """What to pass for a variable. A NumPy argument would be copied to the device at each call."""
    source = subject.source
    if not subject.facts["on_host"]:
        return name.id
    last = max(
        [*scopes.bindings_of(source, name), *state.mutations(source, name)], key=scopes.start_of
    )
    statement = scopes.statement_of(source, last)
    is_private = all(
        function in source.enclosing(use) for use in scopes.uses(source, name.id, name)
    )
    if isinstance(statement, ast.Assign) and statement.targets == [last] and is_private:
        edit.wrap(statement.value, "jax.device_put")
        return name.id
    copy = edit.fresh_name(f"{name.id}_on_device")
    scope = scopes.scope_of(source, name) or source.tree
    place = scopes.statement_in(source, scope, function)
    code = f"{copy} = {edit.name('jax.device_put', place)}({name.id})"
    if scopes.start_of(last) < scopes.start_of(place):
        edit.insert_before(place, code)
    else:
        edit.insert_after(scopes.statement_in(source, scope, last), code)
    return copy


def _pass_attributes(subject: Subject, method: Function) -> Iterator[Fix]:
    """A jitted method with a static `self` keeps its name, and hands the work to a private one."""
    source, owner = subject.source, subject.source.parents[method]
    if not isinstance(method, ast.FunctionDef) or not isinstance(owner, ast.ClassDef):
        return
    parameters = flow.parameter_names(method)
    is_plain = parameters[:1] == ["self"] and parameters == [p.arg for p in method.args.args]
    if not is_plain or [_is_jit(subject, d) for d in method.decorator_list] != [True]:
        return
    reads = sorted(
        state.own_attributes(method), key=lambda node: node.lineno not in subject.facts["lines"]
    )
    if not all(isinstance(read.ctx, ast.Load) for read in reads):
        return
    values = {read.attr: flow.attribute_values(owner, read.attr) for read in reads}
    data = [
        name for name, given in values.items() if len(given) == 1 and _may_be_an_array(given[0])
    ]
    for names in _subsets(subject, data):
        edit = Edit(source)
        private = edit.fresh_name(f"_{method.name.strip('_')}")
        given = parameters[1:]
        for name in names:
            is_taken = any(getattr(n, "id", None) == name for n in ast.walk(method))
            local = edit.fresh_name(name) if is_taken or name in parameters else name
            edit.add_parameter(method, local)
            keyword = "" if takes_another_positional(method) else f"{local}="
            given.append(f"{keyword}self.{name}")
            for read in reads:
                if read.attr == name:
                    edit.replace(read, local)
            if subject.facts["on_host"]:
                edit.wrap(values[name][0], "jax.device_put")
        signature = f"def {method.name}({ast.unparse(method.args)})"
        signature += f" -> {ast.unparse(method.returns)}" if method.returns else ""
        edit.insert_before(method, f"{signature}:\n    return self.{private}({', '.join(given)})")
        edit.rename(method, private)
        listed = _listed([f"self.{name}" for name in names])
        yield Fix(f"pass {listed} as an argument, to `{private}`", edit, ON_DEVICE, SAVES)


def _may_be_an_array(value: ast.AST) -> bool:
    is_computed = any(isinstance(node, ast.Call | ast.Name) for node in ast.walk(value))
    # A starred expression stands for part of an unpacked value, and is not in the file.
    return is_computed and not isinstance(value, ast.Starred)


def _move_partial_outside(subject: Subject) -> Iterator[Fix]:
    """`jit(partial(f, array))` becomes `partial(jit(f), array)`."""
    source, running = subject.source, set(_functions_running(subject))
    for partial in (call for call in source.nodes(ast.Call) if call.args):
        jit = _jit_around(subject, partial)
        if jit is None or not source.is_partial(partial):
            continue
        is_ours = (
            subject.value_of(partial.args[0]) in running or subject.node is source.parents[jit]
        )
        # Its options count the arguments that the partial leaves.
        if not (is_ours or subject.node is jit) or jit.args[1:] or jit.keywords:
            continue
        arguments = compiling.arguments_of(subject, partial)[1:]
        bound = syntax.arguments(partial)[1:]
        if len(bound) != len(arguments):
            continue
        # The function's first argument is the partial's second.
        shifted = [replace(a, key=a.key - 1) if isinstance(a.key, int) else a for a in arguments]
        for static in compiling.static_guesses(shifted):
            edit = Edit(source)
            inside = ", ".join([edit.keep(partial.args[0]), *compiling.as_options(static)])
            edit.replace(partial.args[0], f"{edit.keep(jit.func)}({inside})")
            for argument, value in zip(shifted, bound, strict=True):
                is_data = argument.key not in static and not isinstance(value, ast.Constant)
                if is_data and subject.facts["on_host"]:
                    edit.wrap(value, "jax.device_put")
            edit.replace(jit, edit.keep(partial))
            yield Fix("bind the array outside the jit", edit, ON_DEVICE, SAVES)


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
