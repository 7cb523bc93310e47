"""Tell a key that was forgotten from one that is held fixed on purpose."""

import ast

from jaxlint.analyses.keys import Reuse, Use, may_be_keys
from jaxlint.analyses.lineage import Lineage
from jaxlint.analyses.ownership import is_users
from jaxlint.analyses.surroundings import loops_around, outwards, statement_at, syntax_at
from jaxlint.record import Initialisation
from jaxlint.rule import Context, Frame, Op, Value
from jaxlint.source.file import last_name

_COMPARISONS = frozenset({"allclose", "array_equal", "isclose"})


def parting(reuse: Reuse) -> tuple[Frame, Frame] | None:
    """The outermost calls in which the two uses differ. None if one place ran twice."""
    stacks = (reversed(use.moment.frames) for use in (reuse.first, reuse.second))
    return next(((a, b) for a, b in zip(*stacks, strict=False) if a != b), None)


def is_accident(context: Context, reuse: Reuse, lineage: Lineage) -> bool:
    first, second = reuse.first, reuse.second
    if not (first.moment.frames and second.moment.frames) or _is_shared_with_an_init(reuse):
        return False
    if first.draws != second.draws and not _are_side_by_side(reuse):
        return False
    if reuse.is_reseeded and second.op.params.get("name") == "_shuffle":
        return False  # A shuffle from a seed of its own is a fixed split of data, or breaks ties.
    if first.moment.event != second.moment.event:
        is_check = any(_is_only_a_check(context, use) for use in (first, second))
        return not is_check and _matters_across_events(context, reuse, lineage)
    # A library's loop may share a key on purpose, as recurrent dropout does.
    return bool(parting(reuse)) or (
        is_users(second.op) and not (reuse.loop and reuse.loop.libraries)
    )


def _is_shared_with_an_init(reuse: Reuse) -> bool:
    """Initial weights are drawn once, and two networks may be meant to start equal."""
    uses = (reuse.first, reuse.second)
    constructs = [any(f.function == "__init__" for f in use.moment.frames) for use in uses]
    inits = [use.op.calls_of(Initialisation) for use in uses]
    return inits[0] != inits[1] or constructs[0] != constructs[1]


def _are_side_by_side(reuse: Reuse) -> bool:
    """Whether one function both draws from a key and splits it."""
    first, second = reuse.first, reuse.second
    is_direct = not (first.op.libraries or second.op.libraries)
    return is_direct and first.moment.frames[1:] == second.moment.frames[1:]


def _matters_across_events(context: Context, reuse: Reuse, lineage: Lineage) -> bool:
    first, second = reuse.first.moment.event, reuse.second.moment.event
    if lineage.has_gradient_between(first, second):
        # Otherwise it is an evaluation with fixed noise, or another run of an experiment.
        return lineage.meet_in_a_gradient(first, second)
    earlier, later = context.graph.events[first], context.graph.events[second]
    meeting = lineage.first_meeting(first, second)
    if meeting is later:
        return True
    if meeting is not None and meeting.params.get("name") in _COMPARISONS:
        return False
    if parted := parting(reuse):
        is_in_notebook = context.sources[parted[1].path].notebook is not None
        is_direct = parted == (reuse.first.moment.frames[0], reuse.second.moment.frames[0])
        return meeting is not None or (is_direct and not is_in_notebook)
    changed = _changed_operands(earlier, later)
    is_sweep = all(value.type.dtype[0] == "f" and not value.type.shape for value in changed)
    is_evaluation = lineage.has_gradient_between(0, first) and not lineage.meet_in_a_gradient(
        first, second
    )
    if changed and (is_sweep or is_evaluation):
        return False
    is_alike = [v.type for v in earlier.outputs] == [v.type for v in later.outputs]
    is_used = not _is_dropped(context, reuse.second)
    return meeting is not None or (is_alike and is_used and not reuse.is_reseeded)


def _changed_operands(earlier: Op, later: Op) -> list[Value]:
    """Apart from keys, and from numbers that Python passes again."""
    return [
        b
        for a, b in zip(earlier.inputs, later.inputs, strict=False)
        if a is not b
        and not may_be_keys(b)
        and not (a.bounds == b.bounds and a.bounds and not b.type.shape)
    ]


def _is_dropped(context: Context, use: Use) -> bool:
    """Whether a call that is handed the key is a statement by itself."""
    for frame in use.moment.frames:
        statement = statement_at(context.sources, frame)
        is_bare = isinstance(statement, ast.Expr) and statement.value is syntax_at(
            context.sources, frame
        )
        if loops_around(context.sources, frame):
            return is_bare
    return False


def _is_only_a_check(context: Context, use: Use) -> bool:
    """Whether the program's result is only waited for or asserted on, as in a timing or a test."""
    frames = context.graph.events[use.moment.event].frames
    for node in list(outwards(context.sources, frames[0]))[1:] if frames else ():
        if isinstance(node, ast.Assign):
            return all(last_name(target) == "_" for target in node.targets)
        if isinstance(node, ast.stmt):
            called = (
                last_name(node.value.func)
                if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
                else None
            )
            return isinstance(node, ast.Assert) or (called or "").startswith(
                ("assert", "block_until_ready")
            )
    return False
