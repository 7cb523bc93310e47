import ast
from collections import defaultdict
from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Frame, Graph, Hazard, Label, Op, Rule, Value
from jaxlint.rule.dataflow import Read, entry_of, reads_by_array
from jaxlint.rule.record import Deletion
from jaxlint.rule.syntax import catches_errors, outwards, statement_at

from .stale_names import names_left_stale


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph, by_event = context.graph, defaultdict(list)
    for deletion in graph.record.observed(Deletion):
        by_event[graph.events[deletion.event]].append(deletion)
    reads = reads_by_array(graph) if by_event else {}
    # A real run ends at the first such read, so a call that donates has one finding.
    reported: set[Frame] = set()
    for event, deletions in by_event.items():
        if not event.frames or event.frames[0] in reported:
            continue
        twice, later = [], []
        for deletion in (d for d in deletions if _is_one_array(graph, event, d)):
            uses = [(r, v) for v in map(graph.array, deletion.variables) for r in reads.get(v, ())]
            if sum(read.event is event for read, _ in uses) > 1:
                twice.append(deletion.position)
            for read, value in uses:
                if not (read.is_after(event) and read.moment.frames):
                    continue
                if _is_expected(context, read):
                    yield Exemption(read.moment.frames[0], "the error is caught right there")
                elif not _may_be_stale(context, read):
                    later.append((read, value))
        if twice:
            yield _passed_twice(context, event, twice[0], event.inputs[twice[0]])
        elif later:
            yield _read_later(event, *min(later, key=lambda pair: pair[0].moment.event))
        if twice or later:
            reported.add(event.frames[0])


def _is_one_array(graph: Graph, event: Op, deletion: Deletion) -> bool:
    """A script's array that nothing made is a stand-in for data, perhaps for many batches."""
    is_script = entry_of(graph.record, event).evidence == "observed"
    values = [event.inputs[deletion.position], *map(graph.array, deletion.variables)]
    return all(not v.stands_for_many and (v.producer or not is_script) for v in values)


def _may_be_stale(context: Context, read: Read) -> bool:
    """In a real run, a skipped iteration may have given the name another array."""
    stale = names_left_stale(context.graph, context.sources, read.moment.event)
    statements = (statement_at(context.sources, frame) for frame in read.moment.frames if stale)
    nodes = (node for statement in statements if statement for node in ast.walk(statement))
    return any(isinstance(n, ast.Name | ast.Attribute) and ast.unparse(n) in stale for n in nodes)


def _passed_twice(context: Context, event: Op, position: int, value: Value) -> Hazard:
    parameter = context.graph.parameter_of(event, position)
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
        if catches_errors(context.sources[read.moment.frames[0].path], node):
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
