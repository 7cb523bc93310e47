from collections.abc import Iterator

from jaxlint.rule import (
    Context,
    Frame,
    Graph,
    Hazard,
    Incomplete,
    Label,
    Moment,
    Rule,
    Threshold,
    format_bytes,
)
from jaxlint.rule.memory import (
    Footprint,
    SourceLine,
    advise,
    budget_of,
    doubts,
    footprints,
    loops_left_early,
    notes_on,
)
from jaxlint.rule.record import LoopCut, Understated, Variation

MOST_LABELS = 3
MOST_TRIED = 2
# A convolution's workspace can be many times its operands.
ROOM_FOR_WORKSPACES = 16


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    budget = budget_of(graph.record, context.thresholds["bytes"])
    if not budget or _is_far_within(graph, budget):
        return
    if context.rerun:
        (measured,) = context.rerun([Variation(measure=True)])
        if measured is None:
            raise Incomplete("the programs could not be compiled within the limits")
        graph = Graph(measured)
    found = footprints(graph)
    over = [footprint for footprint in found if footprint.certain > budget]
    reported: set[Frame] = set()
    for footprint in sorted(over, key=lambda footprint: -footprint.certain):
        lines = footprint.timeline.lines_at_peak()[:MOST_LABELS]
        if not lines or lines[0].at in reported:
            continue
        rerun = context.rerun if len(reported) < MOST_TRIED else None
        reported.add(lines[0].at)
        stack = (*lines[0].buffers[0].frames, *footprint.stack)
        yield Hazard(
            _message(footprint, budget),
            lines[0].at,
            witness=Moment(
                footprint.ops[-1].event, stack, graph.record.entries.index(footprint.entry)
            ),
            bytes=footprint.certain,
            labels=tuple(_label(line) for line in lines if line.nbytes * 20 >= lines[0].nbytes),
            note="; ".join([_parts(footprint), *notes_on(graph.record, found, budget)]),
            help=advise(graph, context.sources, rerun, footprint, budget)[0],
        )
    unsure = [*doubts(graph, found, budget), *loops_left_early(graph, context.sources)]
    if context.rerun and not reported and unsure:
        at = unsure[0].at
        place = f" ({context.sources.locate(at).without_column})" if at else ""
        raise Incomplete(f"it may be over the budget: {unsure[0].reason}{place}")


def _is_far_within(graph: Graph, budget: int) -> bool:
    """Even if nothing were ever freed or fused. Only a run that saw everything can show that."""
    record = graph.record
    is_cut = any(isinstance(seen, LoopCut | Understated) for seen in record.observations)
    if is_cut or record.guesses or any(entry.stop for entry in record.entries):
        return False
    values = {value for op in graph.ops for value in (*op.inputs, *op.outputs)}
    return sum(value.type.nbytes for value in values) * ROOM_FOR_WORKSPACES <= budget


def _message(footprint: Footprint, budget: int) -> str:
    size, compiled = format_bytes(footprint.certain), footprint.compiled
    if compiled is None:
        needs = f"{footprint.name}: {size} is in use at once"
    elif footprint.is_estimate:
        needs = f"`{footprint.name}` needs at least {size}"
    else:
        each = f" on each of {compiled.devices} devices" if compiled.devices > 1 else ""
        needs = f"`{footprint.name}` needs {size}{each}, as {compiled.compiler}"
    return f"{needs}, over the budget of {format_bytes(budget)}"


def _label(line: SourceLine) -> Label:
    largest, *others = line.buffers
    what = f"{largest.role} {largest.type}" if largest.type else largest.role
    more = f" and {len(others)} more" if others else ""
    return Label(line.at, f"{format_bytes(line.nbytes)} at the peak: {what}{more}")


def _parts(footprint: Footprint) -> str:
    parts = {
        "arguments": footprint.arguments,
        "results": footprint.results - footprint.reused,
        "temporaries": footprint.temporaries,
        "constants": footprint.constants,
        "other arrays": footprint.held,
    }
    return ", ".join(f"{name} {format_bytes(size)}" for name, size in parts.items() if size)


RULE = Rule(
    name="memory-budget",
    summary="A program needs more memory than `memory-budget` allows",
    check=check,
    thresholds={"bytes": Threshold(0)},
)
