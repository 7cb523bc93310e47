"""What the results of two draws are for: a test, a comparison, or one change to two arrays."""

import ast

from jaxlint.rule import Context, Frame, Graph, Op, Value
from jaxlint.rule.record import Initialisation
from jaxlint.rule.syntax import called_name, scopes, statement_at, syntax_at

from .antithetic import result_of
from .key_history import Use

_COMPARISONS = ("allclose", "array_equal", "assert_allclose", "assert_array_equal", "isclose")
_CHECKS = ("chex.assert_", "jax.block_until_ready", "numpy.testing.")
MOST_STEPS = 32


def is_only_a_check(context: Context, use: Use) -> bool:
    """Whether a program's result is only waited for or asserted on, as in a timing or a test."""
    frames = context.graph.events[use.moment.event].frames
    statement = statement_at(context.sources, frames[0]) if frames else None
    if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        is_wait = getattr(call.func, "attr", None) == "block_until_ready"
        return is_wait or called_name(context.sources[frames[0].path], call).startswith(_CHECKS)
    if isinstance(statement, ast.Assign) and isinstance(name := statement.targets[0], ast.Name):
        is_unused = not scopes.uses(context.sources[frames[0].path], name.id, name)
        return is_unused and statement.value is syntax_at(context.sources, frames[0])
    return isinstance(statement, ast.Assert)


def are_compared(
    context: Context, second: Use, places: tuple[Frame, Frame] | None, meeting: Op | None
) -> bool:
    """By a test of equality, or by a difference of two functions' results that ends as a number."""
    if meeting is None:
        return places is not None and _are_named_in_a_comparison(context, places)
    graph = context.graph
    if (meeting.function or "").rpartition(".")[2] in _COMPARISONS:
        return True
    if not places or places[1] == second.moment.frames[0]:
        return False
    reached = graph.downstream([meeting.outputs[0]]) if meeting.outputs else set()
    events = [event for event in graph.events if not reached.isdisjoint(event.outputs)]
    is_difference = graph.primitive_of(meeting) in ("eq", "ne", "sub")
    return is_difference and not any(value.type.shape for value in events[-1].outputs)


def _are_named_in_a_comparison(context: Context, places: tuple[Frame, Frame]) -> bool:
    statements = [statement_at(context.sources, place) for place in places]
    names = {ast.unparse(s.targets[0]) for s in statements if isinstance(s, ast.Assign)}
    source = context.sources[places[1].path]
    tests = (call for call in source.calls_of(*_COMPARISONS) if called_name(source, call))
    return any(names == set(map(ast.unparse, test.args[:2])) for test in tests)


def transforms_two_arrays_alike(graph: Graph, first: Use, second: Use) -> bool:
    """As an image and its mask are flipped, or inputs and labels are indexed."""
    draws = [result_of(graph, use) for use in (first, second)]
    is_in_a_model = any(u.op.gradient or u.op.calls_of(Initialisation) for u in (first, second))
    if is_in_a_model or first.op.function != second.op.function or draws[0].type != draws[1].type:
        return False
    ours, theirs = (_arrays_steered_by(graph, draw) for draw in draws)
    return (
        bool(ours and theirs) and ours != theirs and theirs.isdisjoint(graph.downstream(draws[:1]))
    )


def _arrays_steered_by(graph: Graph, draw: Value) -> set[Value]:
    """The larger arrays that a draw is first used to choose among, or to index."""
    pending, steered = [draw], set[Value]()
    for value in pending:
        for op in graph.users(value) if len(pending) < MOST_STEPS else ():
            larger = [v for v in op.inputs if v.type.size > draw.type.size or op.traits.indexes]
            if op.primitive == "select_n" or op.traits.indexes or op.traits.slices_dynamically:
                steered.update(graph.source(v) for v in larger if graph.source(v) not in pending)
            if not steered:
                pending += [output for output in op.outputs if output not in pending]
    return steered
