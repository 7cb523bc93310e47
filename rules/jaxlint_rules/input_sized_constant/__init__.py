from collections.abc import Iterator

from jaxlint.analyses.constants import SMALL, BakedArray, baked_arrays, follows_input
from jaxlint.analyses.fills import array_filled_like, fill_calls, is_operand
from jaxlint.rule import (
    Context,
    Frame,
    Hazard,
    Label,
    MiB,
    Op,
    Rule,
    SourceContext,
    Threshold,
    format_bytes,
)
from jaxlint.source.file import Function

MOST_LABELS = 3
USE_JAX_NUMPY = "build it with `jax.numpy`, or use a scalar where one will do"


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    for program in (event for event in graph.events if event.scopes):
        # Where constants are passed as arguments, one that is on the device already is free.
        arrays = [
            array
            for array in baked_arrays(graph, program)
            if array.constant.on_host or graph.record.embeds_constants
        ]
        growing = [a for a in arrays if follows_input(graph, context.sources, program, a)]
        # Nobody knows whether a function that nothing calls is going to be compiled.
        large = [a for a in arrays if a.nbytes > SMALL and a.holder.primitive != "target"]
        if not large or sum(array.nbytes for array in large) < context.thresholds["bytes"]:
            large = []
        guilty = [a for a in arrays if (a in large or a in growing) and _place(a)]
        if guilty:
            yield _hazard(context, program, guilty, growing)


def check_source(context: SourceContext) -> Iterator[Hazard]:
    fills = [
        (source, call)
        for source in context.paths.files
        for call in fill_calls(source)
        if array_filled_like(source, call) and is_operand(source, call)
    ]
    compiled = {function.node for function in context.paths.compiled_functions} if fills else set()
    for source, call in fills:
        # The innermost function only: a nested one may be a callback that runs on the host.
        if next(s for s in source.enclosing(call) if isinstance(s, Function)) in compiled:
            yield Hazard(
                "this NumPy array is baked into a compiled function, and grows with the input",
                at=source.frame_of(call),
                help=USE_JAX_NUMPY,
            )


def _hazard(
    context: Context, program: Op, arrays: list[BakedArray], growing: list[BakedArray]
) -> Hazard:
    arrays = sorted(arrays, key=lambda array: -array.nbytes)
    largest, total = arrays[0], sum(array.nbytes for array in arrays)
    what = f"this {largest.value.type} array" if len(arrays) == 1 else f"{len(arrays)} arrays"
    verb = "is" if len(arrays) == 1 else "are"
    names = (op.params.get("name", "") for op in (program, largest.holder))
    # Some wrappers compile the function under a name of their own.
    running = {frame.function for frame in largest.reader.frames if frame.function.isidentifier()}
    function = next((f"`{name}`" for name in names if name in running), "the compiled function")
    growth = ", and grows with the input" if largest in growing and len(arrays) == 1 else ""
    labels = [Label(_place(a)[0], f"{a.value.type}, {format_bytes(a.nbytes)}") for a in arrays[1:]]
    if largest.made_at and not largest.constant.made_while_tracing:
        labels.insert(0, Label(largest.made_at[0], f"{largest.value.type}, made here"))
    return Hazard(
        f"{what} ({format_bytes(total)}) {verb} baked into {function}{growth}",
        at=_place(largest)[0],
        witness=largest.reader,
        bytes=total,
        labels=tuple(labels[:MOST_LABELS]),
        note=_cost(context, total),
        help=(
            USE_JAX_NUMPY
            if largest.constant.made_while_tracing
            else "pass it to the compiled function as an argument"
        ),
        at_any_size=(
            f"this NumPy array is baked into {function}, and grows with the input"
            if largest in growing
            else None
        ),
        facts={
            "made_while_tracing": largest.constant.made_while_tracing,
            "on_host": any(array.constant.on_host for array in arrays),
            # The lines of the finding's file that were running when each array was read.
            "lines": sorted(
                {
                    f.line
                    for a in arrays
                    for f in a.reader.frames
                    if f.path == _place(largest)[0].path
                }
            ),
        },
    )


def _place(array: BakedArray) -> tuple[Frame, ...]:
    return array.made_at if array.constant.made_while_tracing else array.reader.frames


def _cost(context: Context, total: int) -> str:
    record = context.graph.record
    if record.embeds_constants or total <= SMALL:
        return f"JAX {record.jax_version} embeds constants in each executable that it compiles"
    return f"JAX {record.jax_version} keeps a NumPy constant on the host and a copy on the device"


RULE = Rule(
    name="input-sized-constant",
    summary="A large array, or one that grows with the input, is baked into a compiled function",
    check=check,
    check_source=check_source,
    thresholds={"bytes": Threshold(16 * MiB)},
)
