"""Where arrays are placed."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
from jax.sharding import AbstractMesh

from .. import patches
from ..patches import Function, Wrapper
from .access import first_present, private


def requested_shardings(primitive: Any, params: dict[str, Any]) -> Sequence[Any]:
    """Where a primitive was told to put each result, if it was."""
    if primitive.name == "sharding_constraint":
        return [params["sharding"]]
    if "global_mesh" in params:  # Those of `multihost_utils`. One process has all the devices.
        return [jax.NamedSharding(params["global_mesh"], params["pspec"])]
    return params.get("devices" if primitive.name == "device_put" else "out_shardings") or ()


def request_sharding(params: dict[str, Any], position: int, sharding: Any) -> None:
    """Tell a jit or a `device_put` where to put one result."""
    for name in params.keys() & {"devices", "out_shardings"}:
        params[name] = (*params[name][:position], sharding, *params[name][position + 1 :])


def concrete_mesh() -> Any | None:
    mesh = private("mesh").get_concrete_mesh()
    return mesh if mesh and not mesh.empty else None


def new_cpu_devices() -> Sequence[Any]:
    """Those of a second client, which equal none of the first's."""
    return tuple(private("xla_bridge").make_cpu_client().devices())


def format_type() -> Any:
    """The class that pairs a layout with a sharding."""
    return getattr(private("layout"), first_present("layout", "Format", "Layout"))


def devices_in_order(sharding: Any) -> Sequence[Any]:
    return tuple(sharding._device_assignment)


def type_when_placed(aval: Any, sharding: Any) -> Any:
    update = getattr(private("core"), "update_aval_with_sharding", None)
    return update(aval, sharding) if update else aval


def sharding_in_type(aval: Any) -> Any | None:
    """None if it is no array, or if types say nothing of sharding in this JAX."""
    return getattr(aval, "sharding", None)


def axis_types(mesh: Any) -> tuple[str, ...]:
    if isinstance(mesh.axis_types, tuple):
        return tuple(kind.name for kind in mesh.axis_types)
    return ("Auto",) * len(mesh.axis_names)


def in_concrete_mesh(mesh: Any | None) -> AbstractContextManager[Any]:
    enter = getattr(jax, "set_mesh", None) or getattr(jax.sharding, "use_mesh", None)
    return enter(mesh) if mesh and enter else nullcontext()


def use_cpu_devices(count: int) -> None:
    """Before the backend starts."""
    if "jax_num_cpu_devices" in jax.config.values:
        jax.config.update("jax_num_cpu_devices", count)
    else:
        flag = f"--xla_force_host_platform_device_count={count}"
        patches.wrap(
            private("lib").xla_client, "make_cpu_client", functools.partial(_with_flag, flag)
        )


def _with_flag(flag: str, make_client: Function) -> Function:
    def make(*args: Any, **kwargs: Any) -> Any:
        # The script may have set its own flags by now. Of two, the later counts.
        os.putenv("XLA_FLAGS", f"{os.environ.get('XLA_FLAGS', '')} {flag}")
        return make_client(*args, **kwargs)

    return make


def wrap_full(wrapper: Wrapper) -> None:
    """What `zeros`, `zeros_like` and the others call. It takes a `sharding`."""
    patches.wrap(private("lax.lax"), "full", wrapper)
    patches.wrap(jax.lax, "full", wrapper)


def wrap_put_of_shards(wrapper: Wrapper) -> None:
    """It is given a type, a sharding and the shards, by `make_array_from_callback` among others."""
    patches.wrap(private("interpreters.pxla"), "batched_device_put", wrapper)


def is_unspecified(sharding: Any) -> bool:
    """What a jit has for an argument or a result whose sharding it was not given."""
    return type(sharding).__name__ == "UnspecifiedValue"


def memory_kind(aval: Any) -> str:
    """A type says only whether it is on the host, and JAX takes that to mean pinned memory."""
    space = getattr(aval, "memory_space", None)
    return "pinned_host" if getattr(space, "name", None) == "Host" else "device"


def memory_kind_of(sharding: Any) -> str | None:
    """An older CPU backend calls its only memory "unpinned_host". It stands for a card's own."""
    kind: str | None = sharding.memory_kind
    if kind != "unpinned_host" or isinstance(getattr(sharding, "mesh", None), AbstractMesh):
        return kind
    return "device" if next(iter(sharding.device_set)).default_memory().kind == kind else kind


def parts_of_spec(spec: Any) -> tuple[Any, Any, Any]:
    """Its partitions, and its unreduced and reduced axes, which older versions lack."""
    partitions = getattr(spec, "_partitions", spec)
    return partitions, getattr(spec, "unreduced", ()), getattr(spec, "reduced", ())
