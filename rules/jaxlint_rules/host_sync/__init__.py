from collections.abc import Iterator

from jaxlint.rule import Context, Hazard, Label, Needs, Rule, Threshold
from jaxlint.rule.syntax import narrowed

from .host_reads import steady_reads


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    for read in steady_reads(graph, context.sources, context.thresholds["reads"]):
        place = graph.stack(read.wait.site)[0]
        step = graph.events[read.step].frames[:1]
        times = f", {read.times:,} times" if read.times else ""
        yield Hazard(
            f"this waits for the device on every step of a loop{times}",
            at=narrowed(context.sources, place),
            witness=graph.moment(read.wait),
            labels=tuple(Label(at, "the step") for at in step if at.line != place.line),
            help="keep the value as an array, and read it after the loop or every so many steps",
        )


RULE = Rule(
    name="host-sync",
    summary="A device value is read on every step of a hot loop",
    check=check,
    category="speed",
    on_by_default=False,
    thresholds={"reads": Threshold(100, "count")},
    needs=lambda thresholds: Needs(host_reads=thresholds["reads"]),
)
