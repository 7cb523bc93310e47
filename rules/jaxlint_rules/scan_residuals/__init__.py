import math
from collections.abc import Iterator

from jaxlint.analyses.ownership import is_inside_jax_function, is_users
from jaxlint.analyses.residuals import StackedResiduals, carry_bytes_needed, stacked_residuals
from jaxlint.record import Checkpoint
from jaxlint.rule import Context, Frame, Hazard, Label, MiB, Rule, Threshold, format_bytes

MOST_LABELS = 3


def check(context: Context) -> Iterator[Hazard]:
    for residuals in stacked_residuals(context.graph):
        scan = residuals.scan
        is_large = residuals.nbytes >= context.thresholds["bytes"]
        if is_large and is_users(scan) and not is_inside_jax_function(scan):
            yield Hazard(
                f"this scan keeps {format_bytes(residuals.nbytes)} for the backward pass",
                at=scan.frames[0],
                witness=scan,
                bytes=residuals.nbytes,
                labels=_labels(context, residuals),
                help=_advice(context, residuals),
            )


def _labels(context: Context, residuals: StackedResiduals) -> tuple[Label, ...]:
    """The expressions that account for most of the bytes."""
    saved: dict[Frame, list[str]] = {}
    for stacked in sorted(residuals.stacked, key=lambda value: -value.type.nbytes):
        if stacked.type.nbytes * 100 < residuals.nbytes and saved:
            break
        step = residuals.per_step(stacked)
        origin = context.graph.origin(step)
        maker = origin.producer or residuals.scan
        what = f"the carry, {step.type}" if origin in residuals.carry else str(step.type)
        saved.setdefault(maker.frames[0], []).append(what)
    steps = f"saved at each of {residuals.length:,} steps"
    labels = [Label(at, f"{_summarise(arrays)}, {steps}") for at, arrays in saved.items()]
    return tuple(labels[:MOST_LABELS])


def _summarise(arrays: list[str]) -> str:
    return arrays[0] + (f" and {len(arrays) - 1} more" if len(arrays) > 1 else "")


def _advice(context: Context, residuals: StackedResiduals) -> str:
    length, carry = residuals.length, carry_bytes_needed(context.graph, residuals)
    chunk = _divisor_near_root(length)
    nested = (
        f"nest it as {length // chunk:,} checkpointed scans of {chunk:,} steps, "
        f"which keeps about {format_bytes(carry * (length // chunk + chunk))}"
    )
    if length // chunk + chunk >= length:
        nested = "make the carry smaller, since there are too few steps to gain from nested scans"
    if carry * length > residuals.nbytes * 3 // 4:
        return f"the carry is the cost, which a checkpoint on the body cannot drop: {nested}"
    remedy = _checkpoint_the_body(residuals)
    if carry == 0:
        return remedy
    remedy += f", which leaves {format_bytes(carry * length)} of carry"
    return remedy + f"; then {nested}" * (carry * length >= context.thresholds["bytes"])


def _checkpoint_the_body(residuals: StackedResiduals) -> str:
    scan = residuals.scan
    body = scan.scopes[0]
    outer = len(scan.calls_of(Checkpoint))
    if all(len(op.calls_of(Checkpoint)) > outer for op in body.ops if op.has_own_frame) and any(
        op.has_own_frame for op in body.ops
    ):
        return "give the body's checkpoint a policy that saves less"
    remat = {"flax": "`nn.remat` or `nnx.remat`", "haiku": "`hk.remat`"}
    spelling = next((remat[name] for name in scan.libraries if name in remat), "`jax.checkpoint`")
    name = body.body.name
    in_project = name.isidentifier() and any(
        op.frames[0].function == name for op in body.ops if op.has_own_frame
    )
    return f"wrap {f'`{name}`' if in_project else 'the body'} in {spelling}"


def _divisor_near_root(length: int) -> int:
    root = max(1, math.isqrt(length))
    divisor = next(n for n in range(root, 0, -1) if length % n == 0)
    return divisor if divisor * 4 > root else root


RULE = Rule(
    name="scan-residuals",
    summary="A differentiated scan, fori_loop or lax.map stacks large residuals",
    check=check,
    thresholds={"bytes": Threshold(256 * MiB)},
)
