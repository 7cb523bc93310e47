import ast
import itertools
import math
from collections.abc import Iterator

from jaxlint.rule import (
    Context,
    Exemption,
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
from jaxlint.rule.dataflow import (
    broadcast_shape,
    crossed_pair,
    how_to_align,
    is_only_totalled,
    spells_out_axes,
)
from jaxlint.rule.record import Where
from jaxlint.rule.syntax import (
    array_filled_like,
    fill_call,
    fill_calls,
    takes_size_from_an_argument,
)

FULL_ARRAY = "this where is given a NumPy array where a scalar would do"
USE_A_SCALAR = "pass the value itself: `where` broadcasts it"


def check(context: Context) -> Iterator[Hazard | Exemption]:
    for where, ops in context.graph.ops_by_call(Where).items():
        stack = context.graph.stack(where.site)
        call = context.sources[stack[0].path].call_at(stack[0]) if stack else None
        # Only the source shows what was meant, so without it there is nothing to say.
        if call and len(call.args) == 3 and (forward := [op for op in ops if not op.backward]):
            yield from _crossed_axes(context, where, forward, call.args, stack)
            yield from _full_arrays(context, where, forward[0], call.args, stack)


def check_source(context: SourceContext) -> Iterator[Hazard]:
    for source in context.paths.files:
        may_have_one = "where" in source.text and fill_calls(source)
        for call in source.calls_of("where") if may_have_one else ():
            if source.qualified_name(call.func) == "jax.numpy.where":
                for fill, other in itertools.permutations(call.args[1:3], 2):
                    made = fill_call(source, fill)
                    # The other branch has that shape, so a scalar would broadcast to it.
                    if made and array_filled_like(source, made) == ast.unparse(other):
                        label = Label(source.frame_of(made), "all one value")
                        at = source.frame_of(call)
                        yield Hazard(FULL_ARRAY, at, USE_A_SCALAR, labels=(label,))


def _crossed_axes(
    context: Context, where: Where, ops: list[Op], args: list[ast.expr], stack: tuple[Frame, ...]
) -> Iterator[Hazard | Exemption]:
    pair = crossed_pair(where.shapes)
    if pair is None:
        return
    first, second = (where.shapes[i] for i in pair)
    same_rank = len(first) == len(second)
    is_spelled = any(spells_out_axes(context.sources, args[i], stack, same_rank) for i in pair)
    if is_spelled and (same_rank or not _is_only_totalled(context, where, ops)):
        yield Exemption(stack[0], "the code adds the unit axis itself")
        return
    size = max(value.type.nbytes for op in ops for value in op.outputs)
    source = context.sources[stack[0].path]
    allocated = f": {format_bytes(size)}" if ops[0].eager else ""
    yield Hazard(
        f"this where broadcasts {first} against {second}, "
        f"giving {broadcast_shape(where.shapes)}{allocated}",
        at=stack[0],
        witness=ops[0],
        bytes=size,
        labels=tuple(Label(source.frame_of(args[i]), f"shape {where.shapes[i]}") for i in pair),
        note=None
        if ops[0].eager
        else "the values are wrong, though jit may never allocate the table",
        help=f"{how_to_align((first, second))}; if the table is meant, write `[:, None]` on "
        "the column and `[None, :]` on the row",
        at_any_size="this where broadcasts a column against a row of the same length",
    )


def _is_only_totalled(context: Context, where: Where, ops: list[Op]) -> bool:
    """A table of a column and a row that is summed whole holds no more than their own sums."""
    selects = [op for op in ops if op.primitive in ("select_n", "numpy.where")]
    result = (selects or ops)[0].outputs[0]
    shape = broadcast_shape(where.shapes)
    length = math.prod(shape) // max(map(math.prod, where.shapes))
    return is_only_totalled(context.graph, result, length**2)


def _full_arrays(
    context: Context, where: Where, op: Op, args: list[ast.expr], stack: tuple[Frame, ...]
) -> Iterator[Hazard]:
    source = context.sources[stack[0].path]
    for index in (1, 2):
        fill = where.fills[index]
        made = fill_call(source, args[index]) if fill else None
        others = [shape for i, shape in enumerate(where.shapes) if i != index]
        if not (fill and made) or broadcast_shape(others) != broadcast_shape(where.shapes):
            continue
        grows = not op.eager and takes_size_from_an_argument(context.sources, made, stack)
        if grows or fill.nbytes >= context.thresholds["bytes"]:
            yield Hazard(
                f"this where is given a NumPy array of {format_bytes(fill.nbytes)} "
                "where a scalar would do",
                at=stack[0],
                witness=op,
                bytes=fill.nbytes,
                labels=(Label(source.frame_of(made), f"{fill}, all one value"),),
                help=USE_A_SCALAR,
                at_any_size=FULL_ARRAY if grows else None,
            )


RULE = Rule(
    name="where-broadcast",
    summary="A where broadcasts by accident, or is given a full NumPy array for a scalar",
    check=check,
    check_source=check_source,
    thresholds={"bytes": Threshold(1 * MiB)},
    supersedes=("input-sized-constant",),
)
