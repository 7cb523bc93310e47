from collections.abc import Iterator

from jaxlint.analyses.host_reads import steady_reads
from jaxlint.analyses.runs import moment_of
from jaxlint.analyses.surroundings import narrowed
from jaxlint.rule import Context, Hazard, Label, Rule, Threshold


def check(context: Context) -> Iterator[Hazard]:
    record = context.graph.record
    for read in steady_reads(record, context.sources, context.thresholds["reads"]):
        place = record.sites[read.wait.site].frames[0]
        step = record.sites[record.events.equations[read.step].site].frames[:1]
        times = f", {read.times:,} times" if read.times else ""
        yield Hazard(
            f"this waits for the device on every step of a loop{times}",
            at=narrowed(context.sources, place),
            witness=moment_of(record, read.wait),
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
)
