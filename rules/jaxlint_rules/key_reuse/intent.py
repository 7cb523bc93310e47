"""Tell a key that was forgotten from one that is held fixed on purpose."""

import ast

from jaxlint.analyses.key_history import Use
from jaxlint.analyses.keys import Reuse
from jaxlint.analyses.lineage import Lineage
from jaxlint.analyses.ownership import is_users, is_users_program
from jaxlint.analyses.surroundings import loops_around, statement_at, syntax_at, uses_counter
from jaxlint.record import Initialisation
from jaxlint.rule import Context, Frame, Op, Value
from jaxlint.source.file import last_name

from .antithetic import is_antithetic

_COMPARISONS = frozenset({"allclose", "array_equal", "isclose"})


def parting(reuse: Reuse) -> tuple[Frame, Frame] | None:
    """The outermost calls in which the two uses differ. None if one place ran twice."""
    stacks = (reversed(use.moment.frames) for use in (reuse.first, reuse.second))
    return next(((a, b) for a, b in zip(*stacks, strict=False) if a != b), None)


def is_accident(context: Context, reuse: Reuse, lineage: Lineage) -> bool:
    first, second = reuse.first, reuse.second
    if not (first.moment.frames and second.moment.frames):
        return False
    if _is_shared_with_an_init(reuse) and not _makes_an_ensemble(context, reuse):
        return False
    if first.draws != second.draws and not _are_side_by_side(reuse):
        return False
    if parting(reuse) and all(use.op.params.get("name") == "_shuffle" for use in (first, second)):
        return False  # One key keeps two arrays in the same order.
    if reuse.is_reseeded and second.op.params.get("name") == "_shuffle":
        return False  # A shuffle from a seed of its own is a fixed split of data, or breaks ties.
    if is_antithetic(context.graph, reuse):
        return False
    if first.moment.event != second.moment.event:
        is_check = any(_is_only_a_check(context, use) for use in (first, second))
        return not is_check and _matters_across_events(context, reuse, lineage)
    # A library's loop may share a key on purpose, as recurrent dropout does. So may one of JAX's.
    loops = (op for op in second.op.enclosing() if op.primitive == "while")
    is_in_a_sampler = first.op is not second.op and any(
        op.frames == second.op.frames for op in loops
    )
    is_theirs = is_in_a_sampler or (reuse.loop and reuse.loop.libraries)
    return bool(parting(reuse)) or (is_users(second.op) and not is_theirs)


def _is_shared_with_an_init(reuse: Reuse) -> bool:
    """Initial weights are drawn once, and two networks may be meant to start equal."""
    uses = (reuse.first, reuse.second)
    constructs = [any(f.function == "__init__" for f in use.moment.frames) for use in uses]
    inits = [use.op.calls_of(Initialisation) for use in uses]
    return inits[0] != inits[1] or constructs[0] != constructs[1]


def _makes_an_ensemble(context: Context, reuse: Reuse) -> bool:
    """As `[model.init(key, x) for _ in range(5)]` does, whose members differ in nothing."""
    loops = (loop for f in reuse.second.moment.frames for loop in loops_around(context.sources, f))
    loop = None if parting(reuse) else next(loops, None)
    return isinstance(loop, ast.ListComp) and not uses_counter(loop.generators[0], loop.elt)


def _are_side_by_side(reuse: Reuse) -> bool:
    """Whether one function both draws from a key and splits it."""
    first, second = reuse.first, reuse.second
    is_direct = not (first.op.libraries or second.op.libraries)
    return is_direct and first.moment.frames[1:] == second.moment.frames[1:]


def _matters_across_events(context: Context, reuse: Reuse, lineage: Lineage) -> bool:
    first, second = reuse.first.moment.event, reuse.second.moment.event
    trains = lineage.meet_in_a_gradient(first, second)
    if lineage.has_gradient_between(first, second):
        return trains  # If not, it is an evaluation with fixed noise, or another experiment.
    graph, meeting = context.graph, lineage.first_meeting(first, second)
    earlier, later = graph.events[first], graph.events[second]
    if meeting is later:
        return True
    if meeting is not None and meeting.params.get("name") in _COMPARISONS:
        return False
    if is_users_program(graph, later) and graph.first_run(earlier) is graph.first_run(later):
        changed = _changed_operands(earlier, later)
        is_sweep = all(value.type.dtype[0] == "f" and not value.type.shape for value in changed)
        if changed and (is_sweep or (lineage.is_trained(second) and not trains)):
            return False
    return meeting is not None or _is_used_on_the_host(context, reuse, earlier, later)


def _is_used_on_the_host(context: Context, reuse: Reuse, earlier: Op, later: Op) -> bool:
    """No array depends on both draws, so only the source can show that they belong together."""
    sources = context.sources
    if parted := parting(reuse):
        if sources[parted[1].path].notebook or _are_compared(context, parted):
            return False
        is_direct = parted == (reuse.first.moment.frames[0], reuse.second.moment.frames[0])
        return is_direct or all(isinstance(statement_at(sources, f), ast.Assign) for f in parted)
    looped = next((f for f in reuse.second.moment.frames if loops_around(sources, f)), None)
    statement = statement_at(sources, looped) if looped else None
    if looped and isinstance(statement, ast.Expr) and statement.value is syntax_at(sources, looped):
        return False
    is_collected = looped and not isinstance(loops_around(sources, looped)[0], ast.For | ast.While)
    is_alike = [v.type for v in earlier.outputs] == [v.type for v in later.outputs]
    return bool(is_alike or is_collected) and not reuse.is_reseeded


def _are_compared(context: Context, places: tuple[Frame, Frame]) -> bool:
    """Whether the two results are given names that a test of equality then takes."""
    statements = [statement_at(context.sources, place) for place in places]
    names = {ast.unparse(s.targets[0]) for s in statements if isinstance(s, ast.Assign)}
    source = context.sources[places[1].path]
    tests = source.calls_of(*_COMPARISONS, "assert_allclose", "assert_array_equal")
    return any(names == set(map(ast.unparse, test.args[:2])) for test in tests)


def _changed_operands(earlier: Op, later: Op) -> list[Value]:
    """Apart from keys, and from numbers that Python passes again."""
    pairs = zip(earlier.inputs, later.inputs, strict=True)
    others = [(a, b) for a, b in pairs if a is not b and not b.type.may_be_keys]
    return [b for a, b in others if b.type.shape or b.bounds is None or a.bounds != b.bounds]


def _is_only_a_check(context: Context, use: Use) -> bool:
    """Whether the program's result is only waited for or asserted on, as in a timing or a test."""
    frames = context.graph.events[use.moment.event].frames
    statement = statement_at(context.sources, frames[0]) if frames else None
    if isinstance(statement, ast.Assign):
        return all(last_name(target) == "_" for target in statement.targets)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return (last_name(statement.value.func) or "").startswith(("assert", "block_until_ready"))
    return isinstance(statement, ast.Assert)
