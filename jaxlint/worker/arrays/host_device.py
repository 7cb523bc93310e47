"""The CPU as a device apart from the accelerators, which in a dry run are CPUs too."""

from __future__ import annotations

from typing import Any

import jax

from .. import internals, patches
from ..patches import Function

# Empty until a script asks for it.
_devices: list[Any] = []


def install() -> None:
    patches.wrap(jax, "devices", lambda listed: _with_host(listed, 0))
    patches.wrap(jax, "local_devices", lambda listed: _with_host(listed, 1))


def is_host(device: Any) -> bool:
    return any(device is host for host in _devices)


def holds(placement: Any | None) -> bool:
    """For an array that is not committed, whether it would be made there now."""
    if not _devices:
        return False
    default = jax.config.jax_default_device  # type: ignore[attr-defined,unused-ignore]
    return all(map(is_host, placement.device_set if placement else [default]))


def _with_host(listed: Function, position: int) -> Function:
    def listing(*args: Any, **kwargs: Any) -> Any:
        found = listed(*args, **kwargs)
        if "cpu" not in (*args[position : position + 1], kwargs.get("backend")):
            return found
        if not _devices:
            _devices.extend(internals.new_cpu_devices())
        return list(_devices)

    return listing
