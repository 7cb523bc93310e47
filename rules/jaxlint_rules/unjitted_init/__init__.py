from collections import Counter
from collections.abc import Iterator

from jaxlint.rule import (
    Context,
    Graph,
    Hazard,
    MiB,
    Op,
    Rule,
    Threshold,
    Value,
    format_bytes,
    label_where_made,
)
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.record import Initialisation


def check(context: Context) -> Iterator[Hazard]:
    inits = list(_eager_inits(context.graph))
    calls = Counter(context.graph.stack(call.site)[:1] for call, _ in inits)
    for call, largest in inits:
        site = context.graph.site(call.site)
        if largest and is_users(site) and largest.type.nbytes >= context.thresholds["bytes"]:
            yield Hazard(
                f"this {call.framework} init runs the forward pass outside jit "
                f"and allocates an intermediate of {format_bytes(largest.type.nbytes)}",
                at=site.frames[0],
                witness=largest.producer,
                bytes=largest.type.nbytes,
                labels=label_where_made(largest, "computed and thrown away"),
                help="call `jax.jit(model.init)(...)`, which drops the forward pass",
                facts={"calls": calls[site.frames[:1]]},
            )


def _eager_inits(graph: Graph) -> Iterator[tuple[Initialisation, Value | None]]:
    """Each eager `init`, with the largest array of its forward pass."""
    for call, all_ops in graph.ops_by_call(Initialisation).items():
        ops = [op for op in all_ops if op.eager and op.calls_of(Initialisation)[0] is call]
        if call.eager and ops:
            made = [value for op in ops for value in op.outputs]
            variables = set(map(graph.array, call.variables))
            # Running statistics come from the data, and do not make its path an initialiser.
            given = {value for op in ops for value in op.inputs}.difference(made)
            data = [value for value in given if value.type.shape and not value.type.may_be_keys]
            initialisers = graph.upstream(variables) - graph.downstream(data)
            parameters = _views_of(variables | {v for v in made if v in initialisers}, ops)
            forward = (value for value in made if value not in parameters)
            yield call, max(forward, key=lambda value: value.type.nbytes, default=None)


def _views_of(parameters: set[Value], ops: list[Op]) -> set[Value]:
    """Parameters cast, transposed or scaled, which are still parameters to the user."""
    views = set(parameters)
    for op in ops:
        arrays = [value for value in op.inputs if value.type.shape]
        if arrays and views.issuperset(arrays):
            # A cast can double the bytes. A broadcast over the batch is forward work.
            growth = 2 if op.traits.layout else 1
            limit = growth * max(value.type.nbytes for value in arrays)
            views.update(value for value in op.outputs if value.type.nbytes <= limit)
    return views


RULE = Rule(
    name="unjitted-init",
    summary="A Flax or Haiku init runs a large forward pass outside jit",
    check=check,
    thresholds={"bytes": Threshold(256 * MiB)},
)
