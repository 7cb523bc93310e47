from collections.abc import Iterator

from jaxlint.analyses.memory.advice import advise
from jaxlint.analyses.memory.footprints import Footprint, footprints
from jaxlint.analyses.memory.timeline import SourceLine
from jaxlint.graph import Graph
from jaxlint.record import Variation
from jaxlint.rule import (
    Context,
    Frame,
    Hazard,
    Incomplete,
    Label,
    Moment,
    Rule,
    Threshold,
    format_bytes,
)

MOST_LABELS = 3
MOST_TRIED = 2
# A convolution's workspace can be many times its operands.
ROOM_FOR_WORKSPACES = 16


def check(context: Context) -> Iterator[Hazard]:
    budget, graph = context.thresholds["bytes"], context.graph
    if not budget or _all_bytes(graph) * ROOM_FOR_WORKSPACES <= budget:
        return
    if context.rerun:
        (measured,) = context.rerun([Variation(measure=True)])
        if measured is None:
            raise Incomplete("the programs could not be compiled within the limits")
        graph = Graph(measured)
    over = [footprint for footprint in footprints(graph) if footprint.total > budget]
    reported: set[Frame] = set()
    for footprint in sorted(over, key=lambda footprint: -footprint.certain):
        lines = footprint.timeline.lines_at_peak()[:MOST_LABELS]
        if footprint.certain <= budget or not lines or lines[0].at in reported:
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
            note=_parts(footprint),
            help=advise(graph, context.sources, rerun, footprint, budget)[0],
        )
    if context.rerun and not reported and (unsure := [f for f in over if f.is_estimate]):
        raise Incomplete(f"`{unsure[0].name}` may be over the budget, and could not be compiled")


def _all_bytes(graph: Graph) -> int:
    """As if nothing were ever freed or fused."""
    values = {value for op in graph.ops for value in (*op.inputs, *op.outputs)}
    return sum(value.type.nbytes for value in values)


def _message(footprint: Footprint, budget: int) -> str:
    size, compiled = format_bytes(footprint.certain), footprint.compiled
    if compiled is None:
        needs = f"{footprint.name}: {size} is in use at once"
    elif footprint.is_estimate:
        needs = f"`{footprint.name}` needs at least {size}"
    else:
        each = f" on each of {compiled.devices} devices" * (compiled.devices > 1)
        needs = (
            f"`{footprint.name}` needs {size}{each}, as compiled for the {compiled.backend.upper()}"
        )
    return f"{needs}, over the budget of {format_bytes(budget)}"


def _label(line: SourceLine) -> Label:
    largest, *others = line.buffers
    what = f"{largest.role} {largest.type}" if largest.type else largest.role
    more = f" and {len(others)} more" * bool(others)
    return Label(line.at, f"{format_bytes(line.nbytes)} at the peak, by liveness: {what}{more}")


def _parts(footprint: Footprint) -> str:
    parts = {
        "arguments": footprint.arguments,
        "results": footprint.results - footprint.reused,
        "temporaries": footprint.temporaries - footprint.total + footprint.certain,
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
