"""Where arrays are placed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from .. import patches
from ..patches import Wrapper
from .access import private


def requested_shardings(primitive: Any, params: dict[str, Any]) -> Sequence[Any]:
    """Where a primitive was told to put each result, if it was."""
    if primitive.name == "sharding_constraint":
        return [params["sharding"]]
    return params.get("devices" if primitive.name == "device_put" else "out_shardings") or ()


def concrete_mesh() -> Any | None:
    mesh = private("mesh").get_concrete_mesh()
    return None if mesh is None or mesh.empty else mesh


def format_type() -> Any:
    """The class that pairs a layout with a sharding."""
    return private("layout").Format


def devices_in_order(sharding: Any) -> Sequence[Any]:
    return tuple(sharding._device_assignment)


def type_when_placed(aval: Any, sharding: Any) -> Any:
    return private("core").update_aval_with_sharding(aval, sharding)


def wrap_full(wrapper: Wrapper) -> None:
    """What `zeros`, `zeros_like` and the others call. It takes a `sharding`."""
    patches.wrap(private("lax.lax"), "full", wrapper)
    patches.wrap(jax.lax, "full", wrapper)


def wrap_put_of_shards(wrapper: Wrapper) -> None:
    """It is given a type, a sharding and the shards, by `make_array_from_callback` among others."""
    patches.wrap(private("interpreters.pxla"), "batched_device_put", wrapper)
