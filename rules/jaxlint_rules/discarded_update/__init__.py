from collections.abc import Iterator

from jaxlint.analyses.updates import DiscardedUpdate, discarded_by_caller, discarded_updates
from jaxlint.rule import Context, Hazard, Label, Op, Rule, SourceContext

REFERENCE_WRITES = ("swap", "addupdate")


def check(context: Context) -> Iterator[Hazard]:
    """A trace tells an array from a reference, and shows who calls a helper."""
    graph = context.graph
    paths = {frame.path for site in graph.record.sites for frame in site.frames}
    lost = [found for path in sorted(paths) for found in discarded_updates(context.sources[path])]
    calls = dict.fromkeys(site.frames[:2] for site in graph.record.sites if len(site.frames) > 1)
    lost += filter(None, (discarded_by_caller(context.sources, *frames) for frames in calls))
    for found in {found.call: found for found in lost}.values():
        ends = {(f.path, f.end_line, f.end_column) for f in (found.update, found.call)}
        ops = [
            op
            for op in graph.ops
            if op.frames
            and op.frames[0].end_line == found.update.end_line
            and ends.issubset((f.path, f.end_line, f.end_column) for f in op.frames)
        ]
        if ops and not any(op.primitive in REFERENCE_WRITES for op in ops):
            yield _hazard(found, ops[-1])


def check_source(context: SourceContext) -> Iterator[Hazard]:
    for source in context.paths.files:
        for found in discarded_updates(source):
            if not found.may_be_reference:
                yield _hazard(found, None)


def _hazard(found: DiscardedUpdate, witness: Op | None) -> Hazard:
    array = found.array
    message = f"this update is thrown away, and `{array}` stays as it was"
    advice = f"assign the result: `{array} = {array}.at[...]`"
    labels: tuple[Label, ...] = ()
    if found.form == "unread":
        message = "this update is kept in a variable that nothing reads"
        advice = "return or store the result; the array that it came from is not changed"
    elif found.form != "statement":
        message, advice = "the updated array that this gives is thrown away", "assign the result"
    if found.form == "helper":
        labels = (Label(found.update, "this makes a new array"),)
    return Hazard(
        message,
        at=found.call,
        witness=witness,
        labels=labels,
        help=advice,
        at_any_size=message,
        facts={"form": found.form, "array": array},
    )


RULE = Rule(
    name="discarded-update",
    summary="The result of `.at[...]` is thrown away, so nothing is updated",
    check=check,
    check_source=check_source,
    category="correctness",
    source_is_certain=True,
)
