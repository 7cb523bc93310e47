import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, compiling, scopes
from jaxlint.source.file import last_name

SAVES = "eager intermediates"
RUNS_ONCE = "a jit runs the model's Python code once, however often it is called"
GUESSED = "the static arguments were found by trial, and must be hashable in every call"


def propose(subject: Subject) -> Iterator[Fix]:
    call, source = subject.call, subject.source
    if call is None:
        return
    names = scopes.free_names(source, call.func)
    loops = {scopes.statement_of(source, loop) for loop in source.loops_around(call)}
    place = next((p for p in compiling.places_above(subject, call, names) if p in loops), None)
    guesses = compiling.static_options(compiling.arguments_of(subject, call))
    for attempt, options in enumerate(guesses):
        if place:
            name = f"jitted_{last_name(call.func) or 'init'}"
            edit, _ = compiling.jit_above(Edit(source), call, place, compiling.JIT, options, name)
        else:
            edit = Edit(source).wrap(call.func, compiling.JIT, *options)
        risk = RUNS_ONCE if loops or subject.facts.get("calls") != 1 else None
        title = f"jit `{ast.unparse(call.func)}`" if last_name(call.func) else "jit the init"
        yield Fix(title, edit, GUESSED if attempt else risk, SAVES)
