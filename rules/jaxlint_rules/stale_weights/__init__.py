from collections.abc import Iterator
from functools import cache

from jaxlint.rule import Context, Frame, Hazard, Label, Op, Rule, Value, label_where_made
from jaxlint.rule.record import Differentiation, StrayLayer
from jaxlint.rule.syntax import quote, syntax_at

from .ignored import StaleRead, is_accounted_for, reads_of_closures, stale_name, stale_reads

AS_A_FIELD = "store each layer as an attribute of a module, and call or `vmap` it in `__call__`"


def check(context: Context) -> Iterator[Hazard]:
    calls = set()
    # All the layers of a model are one mistake.
    for read in stale_reads(context):
        if read.call.frames not in calls:
            calls.add(read.call.frames)
            yield _ignores_its_argument(context, read)
    yield from _hidden_in_closures(context)


def _ignores_its_argument(context: Context, read: StaleRead) -> Hazard:
    name = stale_name(context, read.at, read.initial)
    # A framework's jit has parameters of its own.
    given = f"`{read.parameter}`" if read.parameter and not read.call.libraries else "its argument"
    return Hazard(
        f"this reads {quote(name, 'the weights')} from before training, "
        f"and the function ignores the trained weights in {given}",
        at=read.at,
        witness=read.reader,
        labels=label_where_made(read.initial, "made here, and never updated"),
        help=f"take the weights from {given}, and not from a closure or a global",
        facts={"name": name.id} if name else {},
    )


def _hidden_in_closures(context: Context) -> Iterator[Hazard]:
    graph, strays = context.graph, context.graph.record.observed(StrayLayer)
    if not strays:
        return
    reads: dict[Value, list[Op]] = {}
    for event in graph.events:
        for array, readers in reads_of_closures(graph, event).items():
            reads.setdefault(array, []).extend(readers)

    @cache
    def gradients_of(variables: tuple[int, ...]) -> set[Differentiation]:
        reached = graph.downstream(map(graph.array, variables))
        return {node.gradient for node in reached if isinstance(node, Op) and node.gradient}

    # The layers that one function makes are one mistake.
    hidden: dict[tuple[str, str, str], dict[Frame, Op]] = {}
    for stray in strays:
        at, arrays = graph.stack(stray.site)[0], map(graph.array, stray.variables)
        uses = (op for a in arrays for op in (*reads.get(a, ()), *graph.readers(a)))
        trained = (op for op in uses if op.gradient in gradients_of(stray.model_variables))
        if reader := next((op for op in trained if not is_accounted_for(op)), None):
            hidden.setdefault((stray.model, at.path, at.function), {})[at] = reader
    for (model, _, _), layers in hidden.items():
        (at, reader), *others = layers.items()
        layer = quote(syntax_at(context.sources, at), "this layer")
        yield Hazard(
            f"{layer} is never trained: `{model}` holds it only in a closure",
            at=at,
            witness=reader,
            labels=(
                Label(reader.frames[0], "its weights are constants here"),
                *(Label(other, "nor is this one") for other, _ in others),
            ),
            note="a function is one leaf of a pytree, so the arrays inside it get no gradient",
            help=AS_A_FIELD,
        )


RULE = Rule(
    name="stale-weights",
    summary="A function reads the initial weights, or a model hides some where none can train them",
    check=check,
    category="correctness",
    supersedes=("trace-side-effect",),
)
