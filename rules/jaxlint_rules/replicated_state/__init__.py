from collections import defaultdict
from collections.abc import Iterator

from jaxlint.rule import (
    Context,
    Frame,
    Graph,
    Hazard,
    MiB,
    Op,
    Rule,
    Threshold,
    format_bytes,
    label_where_made,
)
from jaxlint.rule.memory import first_and_more, footprints, trials
from jaxlint.rule.record import ShardedResult, Variation

from .placements import split_by
from .strays import Stray, Strays


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    if all(max(mesh.axis_sizes) == 1 for mesh in graph.record.meshes):
        return
    by_stack = defaultdict[tuple[Frame, ...], list[Stray]](list)
    for stray in Strays(graph).find():
        cause = stray.weight and stray.weight.producer
        by_stack[(cause or _maker(stray)).frames].append(stray)
    limit = context.thresholds["bytes"]
    groups = [strays for stack, strays in by_stack.items() if stack and _wasted(strays) >= limit]
    if not groups:
        return
    variations = [Variation(changes, measure=True) for changes in ((), *map(_mended, groups))]
    records = context.rerun(variations) if context.rerun else [None] * len(variations)
    before, *afters = (trials.graph_after(graph, record) for record in records)
    for strays, after in zip(groups, afters, strict=True):
        whole = [
            stray for stray in strays if not (before and _compiler_splits(graph, before, stray))
        ]
        if _wasted(whole) >= limit:
            yield _hazard(whole, _peak(before), _peak(after))


def _maker(stray: Stray) -> Op:
    assert stray.array.producer is not None
    return stray.array.producer


def _position(stray: Stray) -> int:
    return _maker(stray).outputs.index(stray.array)


def _wasted(strays: list[Stray]) -> int:
    return sum(stray.wasted for stray in strays)


def _mended(strays: list[Stray]) -> tuple[ShardedResult, ...]:
    return tuple(
        ShardedResult(
            _maker(s).frames, s.split.mesh, _position(s), s.array.type.shape, s.split.partitions
        )
        for s in strays
    )


def _compiler_splits(graph: Graph, measured: Graph, stray: Stray) -> bool:
    """It has the last word on a jit's result. JAX drops the arguments of one that reads none."""
    maker = _maker(stray)
    scopes = graph.first_run(maker).scopes
    if not scopes or graph.upstream(scopes[0].outputs).isdisjoint(scopes[0].inputs):
        return False
    same = (e for e in measured.events if e.frames == maker.frames and e.primitive == "jit")
    results = next((e.outputs for e in same if len(e.outputs) == len(maker.outputs)), None)
    return results is not None and split_by(results[_position(stray)].type.sharding) is not None


def _peak(measured: Graph | None) -> int | None:
    found = footprints(measured) if measured else []
    return (
        None if any(f.is_estimate for f in found) else max((f.total for f in found), default=None)
    )


def _hazard(strays: list[Stray], before: int | None, after: int | None) -> Hazard:
    strays = sorted(strays, key=lambda stray: (stray.weight is not None, -stray.wasted))
    largest, maker, wasted = strays[0], _maker(strays[0]), _wasted(strays)
    # A helper that makes every weight is given each one's sharding by its caller.
    other = largest.companion.producer
    shared = other.frames if other and other is not maker else ()
    at = next((frame for frame in maker.frames if frame not in shared), maker.frames[0])
    arrays = first_and_more([str(stray.array.type) for stray in strays])
    verb = "is" if len(strays) == 1 else "are"
    advice = f"give {largest.array.type} the sharding `{largest.split}`"
    if maker.program and not maker.program.defined_by_jax:
        advice += ", where it is made or by the jit's `out_shardings`"
    if len(strays) > 1:
        advice += ", and the others likewise"
    if before and after and after < before:
        advice += f": that takes the peak from {format_bytes(before)} to {format_bytes(after)}"
    elif not (before and after):
        advice += " (not tried)"
    return Hazard(
        f"{arrays} {verb} not split, which wastes {format_bytes(wasted)} on a device",
        at=at,
        witness=maker,
        bytes=wasted,
        labels=label_where_made(largest.companion, f"which is split {largest.split.ways} ways")
        if largest.companion.producer is not maker
        else (),
        help=advice,
    )


RULE = Rule(
    name="replicated-state",
    summary="A large array is whole on a device, although what it belongs with is sharded",
    check=check,
    thresholds={"bytes": Threshold(256 * MiB)},
)
