import ast
from collections.abc import Iterator

from jaxlint.analyses.updates import DiscardedUpdate, discarded_updates
from jaxlint.rule import Context, Hazard, Label, Op, Rule, SourceContext
from jaxlint.source.file import SourceFile

REFERENCE_WRITES = ("swap", "addupdate")


def check(context: Context) -> Iterator[Hazard]:
    """A trace tells an array from a reference."""
    graph = context.graph
    paths = {frame.path for site in graph.record.sites for frame in site.frames}
    sources = [context.sources[path] for path in sorted(paths)]
    for source, found in ((s, found) for s in sources for found in discarded_updates(s)):
        update, call = source.frame_of(found.update), source.frame_of(found.call)
        ends = {(f.path, f.end_line, f.end_column) for f in (update, call)}
        ops = [
            op
            for op in graph.ops
            if op.frames
            and op.frames[0].end_line == update.end_line
            and ends.issubset((f.path, f.end_line, f.end_column) for f in op.frames)
        ]
        if ops and not any(op.primitive in REFERENCE_WRITES for op in ops):
            yield _hazard(source, found, ops[-1])


def check_source(context: SourceContext) -> Iterator[Hazard]:
    for source in context.paths.files:
        for found in discarded_updates(source):
            if not found.may_be_reference:
                yield _hazard(source, found, None)


def _hazard(source: SourceFile, found: DiscardedUpdate, witness: Op | None) -> Hazard:
    array = ast.unparse(found.array)
    message = f"this update is thrown away, and `{array}` stays as it was"
    advice = f"assign the result: `{array} = {array}.at[...]`"
    labels: tuple[Label, ...] = ()
    if found.form == "unread":
        message = "this update is kept in a variable that nothing reads"
        advice = "return or store the result; the array that it came from is not changed"
    elif found.form != "statement":
        message, advice = "the updated array that this gives is thrown away", "assign the result"
    if found.form == "helper":
        labels = (Label(source.frame_of(found.update), "this makes a new array"),)
    return Hazard(
        message,
        at=source.frame_of(found.call),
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
