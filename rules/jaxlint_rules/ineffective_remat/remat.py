"""What the checkpoints of a differentiated program recompute, and what they save."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.record import Checkpoint, CustomVjp, Differentiation

# A loss's residuals count for nothing beside a model's, up to this share of them.
MOST_OUTSIDE = 0.1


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


def recomputed_residuals(graph: Graph, ops: Sequence[Op]) -> list[Value]:
    """Those results of recomputed `ops` that the backward pass proper reads."""
    computing = (op for op in ops if op.recomputed and _computes(graph, op))
    results = (value for op in computing for value in op.outputs)
    return [v for v in results if any(not reader.recomputed for reader in graph.readers(v))]


def extent_of(
    graph: Graph, checkpoint: Op, gradient_ops: Sequence[Op]
) -> Literal["function", "model"] | None:
    """What a checkpoint covers, if the rest of a gradient holds no residuals worth outlasting."""
    (call,) = checkpoint.calls_of(Differentiation)
    around = [op for op in checkpoint.enclosing() if call in op.calls]
    if any(op.primitive not in ("jit", "closed_call", "shard_map") for op in around):
        return None
    own = {checkpoint, *checkpoint.nested(), *around}
    others = [op for op in gradient_ops if op.backward and op not in own and graph.is_live(op)]
    others = [op for op in others if op.primitive != "jit" and not _needs_no_residuals(op)]
    if not others:
        return "function"
    if any(op.traits.contraction or op.traits.loop or op.primitive == "remat2" for op in others):
        return None
    # Only the residuals of what follows it are freed before it recomputes its own.
    before = graph.upstream(checkpoint.inputs)
    read = {graph.origin(value) for op in others if op in before for value in op.inputs}
    outside = (
        v for v in read if v.producer and call in v.producer.calls and not v.producer.backward
    )
    inside = recomputed_residuals(graph, list(checkpoint.nested()))
    saved, held = (sum(value.type.nbytes for value in values) for values in (outside, inside))
    return "model" if saved < MOST_OUTSIDE * held else None


def names_never_kept(graph: Graph, checkpoints: Sequence[Op]) -> Iterator[Op]:
    """Names that no backward pass reads: any that is offloaded, or all that a policy saves."""
    by_policy = defaultdict(list)
    for checkpoint in checkpoints:
        for named in (named for named in checkpoint.params["policy"] if named.saves):
            by_policy[named].append(checkpoint)
    naming = [op for op in graph.ops if op.primitive == "name" and not op.recomputed]
    for named, alike in by_policy.items():
        calls = {call for checkpoint in alike for call in checkpoint.calls_of(Checkpoint)[-1:]}
        given = [op for op in naming if op.params["name"] in named.names and calls & {*op.calls}]
        read = [pair for checkpoint in alike for pair in _names_read(graph, checkpoint)]
        kept = {name for name, is_moved in read if is_moved or name not in named.offloaded}
        for name, op in {op.params["name"]: op for op in reversed(given)}.items():
            if name not in kept and (name in named.offloaded or kept.isdisjoint(named.names)):
                yield op


def _names_read(graph: Graph, checkpoint: Op) -> Iterator[tuple[str, bool]]:
    """The names on a backward checkpoint's operands, and whether each was moved on its way."""
    pending = [(value, False) for value in checkpoint.inputs]
    for value, is_moved in pending:
        op, passed = value.producer, graph.passed_from(value)
        if op and op.primitive == "name":
            yield op.params["name"], is_moved
        if op and op.traits.layout:
            operand = op.inputs[op.outputs.index(value)]
            pending.append((operand, is_moved or op.primitive == "device_put"))
        elif op or len(passed) == 1:  # A carry has two sources, and is kept whatever its name.
            pending += [(source, is_moved) for source in passed]


def wasted_names(graph: Graph, checkpoints: Sequence[Op]) -> Iterator[WastedName]:
    ops_of = graph.ops_by_call(CustomVjp)
    saved_by = {
        checkpoint: {
            name for named in checkpoint.params["policy"] if named.saves for name in named.names
        }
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
    is_leaf = not op.scopes or op.traits.loop
    makes_array = any(value.type.shape for value in op.outputs)
    return is_leaf and makes_array and not op.traits.layout and graph.is_live(op)


def _needs_no_residuals(op: Op) -> bool:
    arrays = sum(bool(value.type.shape) for value in op.inputs)
    return op.traits.linear or arrays == 0 or (op.primitive in ("mul", "div") and arrays == 1)
