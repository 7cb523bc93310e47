import ast
from collections.abc import Iterator

from jaxlint.analyses.donation import Read, deleted_by, parameter_of, reads_by_array
from jaxlint.analyses.runs import names_left_stale
from jaxlint.analyses.surroundings import outwards, statement_at
from jaxlint.rule import Context, Frame, Hazard, Label, Op, Rule, Value


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    donors = [event for event in graph.events if event.params.get("donated") and event.frames]
    reads = reads_by_array(graph) if donors else {}
    # A real run ends at the first such read, so a call that donates has one finding.
    reported: set[Frame] = set()
    for event in donors:
        if event.frames[0] in reported:
            continue
        deleted = list(deleted_by(graph, event))
        twice = [
            (position, value) for position, value in deleted if _count(event, reads[value]) > 1
        ]
        later = [
            (read, value)
            for _, value in deleted
            for read in reads[value]
            if read.is_after(event)
            and read.moment.frames
            and not _is_expected(context, read)
            and not _may_be_stale(context, read)
        ]
        if twice:
            yield _passed_twice(context, event, *twice[0])
        elif later:
            yield _read_later(event, *min(later, key=lambda pair: pair[0].moment.event))
        if twice or later:
            reported.add(event.frames[0])


def _may_be_stale(context: Context, read: Read) -> bool:
    """In a real run, a turn that the dry run skipped may have given the name another array."""
    stale = names_left_stale(context.graph.record, context.sources, read.moment.event)
    statements = (statement_at(context.sources, frame) for frame in read.moment.frames if stale)
    nodes = (node for statement in statements if statement for node in ast.walk(statement))
    return any(isinstance(n, ast.Name | ast.Attribute) and ast.unparse(n) in stale for n in nodes)


def _count(event: Op, reads: list[Read]) -> int:
    return sum(read.event is event for read in reads)


def _passed_twice(context: Context, event: Op, position: int, value: Value) -> Hazard:
    parameter = parameter_of(context.graph, event, position)
    return Hazard(
        f"this call donates an array, {value.type}, that it is also given a second time",
        at=event.frames[0],
        witness=event,
        note=f"it is donated as part of `{parameter}`" if parameter else None,
        help="give each place an array of its own, with `jax.tree.map(jnp.copy, ...)`",
    )


def _read_later(donor: Op, read: Read, value: Value) -> Hazard:
    # The call that was handed the deleted array, not the line deep inside that touches it.
    stacks = zip(reversed(read.moment.frames), reversed(donor.frames), strict=False)
    at, donated_at = next(((a, b) for a, b in stacks if a != b), (read.moment.frames[0],) * 2)
    is_same_call = at == donated_at
    return Hazard(
        f"this reads an array, {value.type}, that was donated"
        + (" when this last ran" if is_same_call else " and so deleted"),
        at=at,
        witness=read.moment,
        labels=() if is_same_call else (Label(donated_at, "donated here"),),
        help="use the call's result instead, copy it first with `jnp.copy`, or do not donate it",
    )


def _is_expected(context: Context, read: Read) -> bool:
    """Whether the error is caught right there, as a demonstration or a test would."""
    for node in outwards(context.sources, read.moment.frames[0]):
        if isinstance(node, ast.Try):
            return bool(node.handlers) and len(node.body) == 1
        if isinstance(node, ast.With) and "raises" in ast.unparse(node.items[0]).lower():
            return True
        if isinstance(node, ast.For | ast.While):
            break
    return False


RULE = Rule(
    name="use-after-donation",
    summary="A donated array is read again, or donated twice",
    check=check,
    category="correctness",
    severity="error",
)
