"""Check that this JAX still behaves as `internals` expects. It also warms JAX's caches."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from ..record import Differentiation, Record
from .arrays import ShapeOnlyArray, new_array

LENGTH = 3


def exercise() -> None:
    table = np.ones((2, 5), np.float32)
    policy = jax.checkpoint_policies.save_only_these_names("probe")

    def step(carry: Any, _: None) -> tuple[Any, None]:
        return checkpoint_name(jnp.sin(carry * table), "probe"), None

    def loss(x: Any) -> Any:
        return jax.lax.scan(jax.checkpoint(step, policy=policy), x, length=LENGTH)[0].sum()

    x = new_array(table.shape, table.dtype)
    results = [jax.jit(jax.grad(loss))(x), jax.jvp(jnp.sin, (x,), (x,))[1], jax.device_put(table)]
    _require(all(isinstance(r, ShapeOnlyArray) for r in results), "operations ran for real")


def check(record: Record) -> None:
    program = record.bodies[record.events.equations[0].bodies[0]]
    scans = [equation for equation in program.equations if equation.primitive == "scan"]
    _require([s.transposes for s in scans] == [0, 1], "the backward pass is not marked")
    _require(scans[0].params["carry"] == 1, "scan's operands are laid out differently")
    _require(any(c.on_host for c in program.constants), "constants are not in the jaxpr")
    _require(record.checkpoint_names == ("probe",), "checkpoint names are not seen")
    for scan in scans:
        calls = [record.calls[index] for index in scan.calls]
        apis = [call.api for call in calls if isinstance(call, Differentiation)]
        _require(apis == ["grad"], "differentiation is not seen")


def _require(condition: bool, failure: str) -> None:
    if not condition:
        raise AssertionError(failure)
