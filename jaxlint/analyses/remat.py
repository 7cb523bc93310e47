"""What the checkpoints of a differentiated program recompute, and what they save."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxlint.graph import Graph, Op, Value, primitives
from jaxlint.record import CustomVjp, Differentiation, PolicyNames

# Their transposes need nothing from the forward pass.
_LINEAR = primitives.LAYOUT | {"add_any", "add", "neg", "reduce_sum", "psum", "psum_invariant"}


@dataclass(frozen=True)
class WastedName:
    """A name that saves a custom_vjp's output, though its forward rule runs again anyway."""

    name: Op
    function: CustomVjp
    recomputed: list[Op]


def backward_checkpoints(graph: Graph) -> list[Op]:
    """The equations that recompute a checkpointed function and run its backward pass."""
    remats = (op for op in graph.ops if op.primitive == "remat2" and op.scopes)
    return [op for op in remats if op.params["differentiated"] and graph.is_live(op)]


def policy_of(checkpoint: Op) -> Sequence[PolicyNames]:
    policy: Sequence[PolicyNames] = checkpoint.params["policy"]
    return policy


def recomputed_residuals(graph: Graph, ops: Sequence[Op]) -> list[Value]:
    """Those results of recomputed `ops` that the backward pass proper reads."""
    computing = (op for op in ops if op.recomputed and _computes(graph, op))
    results = (value for op in computing for value in op.outputs)
    return [v for v in results if any(not reader.recomputed for reader in graph.readers(v))]


def is_whole_backward_pass(graph: Graph, checkpoint: Op, gradient_ops: Sequence[Op]) -> bool:
    """Whether nothing else in a gradient holds residuals that this checkpoint could outlast."""
    (call,) = checkpoint.calls_of(Differentiation)
    around = [op for op in checkpoint.enclosing() if call in op.calls]
    if any(op.primitive not in ("jit", "closed_call", "shard_map") for op in around):
        return False
    own = {checkpoint, *checkpoint.nested(), *around}
    others = (op for op in gradient_ops if op.backward and op not in own and graph.is_live(op))
    return all(op.primitive == "jit" or _needs_no_residuals(op) for op in others)


def wasted_names(graph: Graph, checkpoints: Sequence[Op]) -> Iterator[WastedName]:
    ops_of = graph.ops_by_call(CustomVjp)
    saved_by = {
        checkpoint: {name for named in policy_of(checkpoint) if named.saves for name in named.names}
        for checkpoint in checkpoints
    }
    for name in (op for op in graph.ops if op.primitive == "name" and not op.recomputed):
        producer = graph.origin(name.inputs[0]).producer
        for function in producer.calls_of(CustomVjp) if producer else ():
            if function not in name.calls:
                recomputed = [
                    op
                    for op in ops_of[function]
                    if op.recomputed
                    and _computes(graph, op)
                    and any(name.params["name"] in saved_by.get(o, ()) for o in op.enclosing())
                ]
                if recomputed:
                    yield WastedName(name, function, recomputed)


def _computes(graph: Graph, op: Op) -> bool:
    is_leaf = not op.scopes or op.primitive in primitives.LOOPS
    makes_array = any(value.type.shape for value in op.outputs)
    return is_leaf and makes_array and op.primitive not in primitives.LAYOUT and graph.is_live(op)


def _needs_no_residuals(op: Op) -> bool:
    arrays = sum(bool(value.type.shape) for value in op.inputs)
    return (
        op.primitive in _LINEAR or arrays == 0 or (op.primitive in ("mul", "div") and arrays == 1)
    )
