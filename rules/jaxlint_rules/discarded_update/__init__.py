from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Hazard, Label, Op, Rule, SourceContext

from .updates import DiscardedUpdate, discarded_by_caller, discarded_updates


def check(context: Context) -> Iterator[Hazard | Exemption]:
    """A trace tells an array from a reference, and shows who calls a helper."""
    graph = context.graph
    # A cached result depends on each file that is read here, so no other is.
    stacks = dict.fromkeys(op.frames[:2] for op in graph.ops if op.traits.updates and op.frames)
    paths = sorted({stack[0].path for stack in stacks})
    lost = [found for path in paths for found in discarded_updates(context.sources[path])]
    calls = (stack for stack in stacks if len(stack) > 1)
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
        if ops and not any(op.traits.writes_reference for op in ops):
            yield _verdict(found, ops[-1])


def check_source(context: SourceContext) -> Iterator[Hazard | Exemption]:
    for source in context.paths.files:
        for found in discarded_updates(source):
            if not found.needs_trace:
                yield _verdict(found, None)


def _verdict(found: DiscardedUpdate, witness: Op | None) -> Hazard | Exemption:
    if found.exemption:
        return Exemption(found.call, found.exemption)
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
