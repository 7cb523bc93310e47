"""What a trial of a checkpoint measured, and which of several is best."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from jaxlint.graph import Graph, Op, Value
from jaxlint.shared.record import Change, Differentiation, Frame, Record
from jaxlint.shared.units import format_bytes

MATMUL_POLICY = "dots_with_no_batch_dims_saveable"
# A change has helped if it saves this share of the bytes.
LEAST_SAVING = 0.1
_SPELLINGS = {
    "flax": "`nn.remat` or `nnx.remat`",
    "haiku": "`hk.remat`",
    "equinox": "`eqx.filter_checkpoint`",
}


@dataclass(frozen=True)
class Trial:
    change: Change
    # What to do, as a phrase in the imperative.
    advice: str
    before: int
    after: int
    # As a share of the gradient's FLOPs before.
    extra_flops: float

    @property
    def helped(self) -> bool:
        return self.after <= self.before * (1 - LEAST_SAVING)

    def figures(self) -> dict[str, float]:
        return {"before": self.before, "after": self.after, "extra_flops": self.extra_flops}

    def outcome(self) -> str:
        percent = round(100 * self.extra_flops)
        flops = f"{abs(percent)}% {'more' if percent > 0 else 'fewer'}" if percent else "the same"
        return f"from {format_bytes(self.before)} to {format_bytes(self.after)}, with {flops} FLOPs"


def best(trials: Sequence[Trial], goal: int = 0) -> Trial | None:
    """The cheapest that gets within `goal`, or else of those that save about the most."""
    helpful = [t for t in trials if t.helped or t.after <= goal < t.before]
    most = max((trial.before - trial.after for trial in helpful), default=0)
    enough = [trial for trial in helpful if trial.after <= goal]
    nearly_best = [trial for trial in helpful if trial.before - trial.after >= 0.95 * most]
    return min(enough or nearly_best, key=lambda t: round(t.extra_flops, 2), default=None)


def graph_after(before: Graph, record: Record | None) -> Graph | None:
    """None if a change kept the run from getting as far as it did without."""
    stops = [entry.stop for entry in before.record.entries]
    if record is None or len(record.entries) != len(stops):
        return None
    places = [(entry.stop and entry.stop.at) for entry in record.entries]
    return Graph(record) if places == [stop and stop.at for stop in stops] else None


def gradient_stack(graph: Graph, op: Op) -> tuple[Frame, ...] | None:
    """Where the outermost gradient that `op` is part of is taken. Another run has it there too."""
    call = op.gradient
    return graph.stack(call.site) if call else None


def gradient_ops(graph: Graph, stacks: Collection[tuple[Frame, ...] | None]) -> list[Op]:
    return [op for op in graph.ops if op.calls and gradient_stack(graph, op) in stacks]


def is_kept_from_forward_pass(graph: Graph, value: Value) -> bool:
    """Whether an operand of the backward pass is neither an argument nor a cotangent."""
    origin = graph.origin(value)
    op = origin.producer
    if op is None:  # A loop's carry has no producer, and is smaller than the stack of it.
        return origin.type.nbytes < value.type.nbytes and bool(origin.type.shape)
    return bool(op.calls_of(Differentiation)) and (op.recomputed or not op.backward)


def framework_among(libraries: Collection[str]) -> str | None:
    return next((name for name in _SPELLINGS if name in libraries), None)


def checkpoint_spelling(libraries: Collection[str], policy: str | None = None) -> str:
    spelling = _SPELLINGS.get(framework_among(libraries) or "", "`jax.checkpoint`")
    return f"{spelling} with `policy=jax.checkpoint_policies.{policy}`" if policy else spelling
