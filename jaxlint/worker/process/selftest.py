"""Check that this JAX still behaves as `internals` expects. It also warms JAX's caches."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from ...shared.record import Differentiation, Record
from .. import internals
from ..arrays.shape_only import ShapeOnlyArray, new_array

LENGTH = 3
# Large enough that JAX treats it as it would a model's arrays.
SHAPE = (2, 512)


def exercise() -> None:
    on_host, on_device = np.ones(SHAPE, np.float32), new_array(SHAPE, np.float32)
    policy = jax.checkpoint_policies.save_only_these_names("kept")

    def step(carry: Any, _: None) -> tuple[Any, None]:
        return checkpoint_name(jnp.sin(carry * on_host), "kept") * on_device, None

    def loss(x: Any) -> Any:
        return jax.lax.scan(jax.checkpoint(step, policy=policy), x, length=LENGTH)[0].sum()

    x = new_array(SHAPE, np.float32)
    with jax.debug_nans(False):  # It turns donation off.
        gradient = jax.jit(jax.grad(loss), donate_argnums=0)(x)
    results = [
        gradient,
        jax.jvp(jnp.sin, (on_device,), (on_device,))[1],
        jax.device_put(on_host),
    ]
    _require(all(isinstance(r, ShapeOnlyArray) for r in results), "operations ran for real")
    _require(x.is_deleted(), "donation is not seen")


def check(record: Record) -> None:
    program = record.bodies[record.events.equations[0].bodies[0]]
    scans = [equation for equation in program.equations if equation.primitive == "scan"]
    _require([s.transposes for s in scans] == [0, 1], "the backward pass is not marked")
    forward, backward = scans
    _require(forward.params["carry"] == 1, "scan's operands are laid out differently")
    # Only the carry is needed at each step. Whatever else JAX stacks or merges shows in the jaxpr.
    stepped = backward.inputs[backward.params["constants"] + backward.params["carry"] :]
    residuals = [record.types[program.types[v]].shape for v in forward.outputs[1:] if v in stepped]
    _require((LENGTH, *SHAPE) in residuals, "a scan's residuals are not its stacked outputs")
    recomputed = [e for body in record.bodies for e in body.equations if e.recomputed]
    _require(bool(recomputed), "what a checkpoint recomputes is not marked")
    places = {constant.on_host for body in record.bodies for constant in body.constants}
    _require(places == {True, False}, "closed-over arrays are not constants of the jaxpr")
    _require(any(body.captured for body in record.bodies), "a closed-over array is copied")
    _require(record.checkpoint_names == ("kept",), "checkpoint names are not seen")
    for scan in scans:
        calls = [record.calls[index] for index in scan.calls]
        apis = [call.api for call in calls if isinstance(call, Differentiation)]
        _require(apis == ["grad"], "differentiation is not seen")
    functions = [event.params.get("function") for event in record.events.equations]
    _require("jax.numpy.sin" in functions, "JAX's own functions are not recognised")
    renamed = internals.renamed_functions()
    _require(not renamed, f"these are compiled under other names: {', '.join(renamed)}")


def _require(condition: bool, failure: str) -> None:
    if not condition:
        raise AssertionError(failure)
