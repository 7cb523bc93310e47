"""What a script is told when it asks about its devices, and what it has set for them."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax

from ..shared import accelerators
from ..shared.record import Allocator
from . import internals, patches, run_state
from .arrays import host_device, unknowns
from .internals import devices

_SETTINGS = (
    "XLA_FLAGS",
    "XLA_CLIENT_MEM_FRACTION",
    accelerators.FRACTION_VARIABLE,
    "XLA_PYTHON_CLIENT_ALLOCATOR",
)
_UNKNOWN_STATS = ("bytes_in_use", "peak_bytes_in_use", "largest_alloc_size", "num_allocs")
_RESERVED_STATS = ("bytes_reserved", "peak_bytes_reserved", "largest_free_block_bytes")
_OURS = os.path.dirname(__file__)
_JAX_SOURCE = os.path.join(internals.JAX_FOLDER, "_src")

# JAX reads them when its backend starts, so a later change has no effect.
_settings_at_start: dict[str, str] | None = None


@contextlib.contextmanager
def simulated(name: str | None) -> Iterator[None]:
    """With no card named, the devices are CPUs, but code that needs a GPU still runs."""
    card = accelerators.CARDS[name or accelerators.USUAL_CARD]
    devices.on_backend_start(_note_settings)
    devices.answer_for_cudnn(card.compute_capability, accelerators.CUDNN_VERSION)
    patches.assign(jax.Device, "memory_stats", lambda _device: _memory_stats(name))
    if name:
        patches.assign(jax, "default_backend", lambda: "gpu")
        host_device.install()
        _tell_scripts(jax.Device, "platform", "gpu")
        _tell_scripts(jax.Device, "device_kind", card.kind)
        _tell_scripts(devices.backend_type(), "platform", "gpu")
        _tell_scripts(devices.backend_type(), "platform_version", "PJRT C API\ncuda 12090")
        _add_attribute("compute_capability", "{}.{}".format(*card.compute_capability))
        _add_attribute("core_count", card.cores)
        for method in ("__str__", "__repr__"):
            form = "cuda:{.id}" if method == "__str__" else "CudaDevice(id={.id})"
            patches.assign(jax.Device, method, _as_method(form.format))
    yield
    if name:
        fraction = _fraction()
        limit = int(card.memory * fraction)
        run_state.current.recorder.observations.append(Allocator(0, name, fraction, limit))


def compiler_options(of_program: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Those that are numbers or switches. The others may name files to write."""
    flags = (word.lstrip("-").partition("=") for word in _settings().get("XLA_FLAGS", "").split())
    written = {name: text or "true" for name, _, text in flags} | dict(of_program)
    options = {name: _value(str(text).lower()) for name, text in written.items()}
    return {
        name: value
        for name, value in options.items()
        if value is not None and name.startswith(("xla_gpu_", "xla_memory_")) and "dump" not in name
    }


def _value(text: str) -> bool | int | None:
    return int(text) if text.isdecimal() else {"true": True, "false": False}.get(text)


def _note_settings() -> None:
    global _settings_at_start
    _settings_at_start = _settings()


def _settings() -> dict[str, str]:
    if _settings_at_start is not None:
        return _settings_at_start
    return {name: os.environ[name] for name in _SETTINGS if name in os.environ}


def _fraction() -> float:
    settings = _settings()
    if settings.get("XLA_PYTHON_CLIENT_ALLOCATOR", "").lower() == "platform":
        return 1.0
    text = settings.get("XLA_CLIENT_MEM_FRACTION") or settings.get(accelerators.FRACTION_VARIABLE)
    with contextlib.suppress(ValueError):
        if text and float(text) > 0:
            return min(1.0, float(text))
    return accelerators.DEFAULT_FRACTION


def _memory_stats(name: str | None) -> dict[str, int]:
    """What is in use is not known, and nor is the limit of a card that was not named."""
    limit = int(accelerators.CARDS[name or accelerators.USUAL_CARD].memory * _fraction())
    origin = run_state.current.guesses.origin_here()
    limits = dict.fromkeys(("bytes_limit", "pool_bytes", "peak_pool_bytes"), limit)
    made_up = dict.fromkeys(_UNKNOWN_STATS, 1) | ({} if name else limits)
    stats = {key: unknowns.marked(value, origin) for key, value in made_up.items()}
    return dict.fromkeys(_RESERVED_STATS, 0) | limits | stats


def _tell_scripts(owner: type, name: str, answer: str) -> None:
    """JAX itself still has to know that it runs on a CPU."""
    truth = vars(owner)[name]

    def read(self: Any) -> Any:
        is_inside = sys._getframe(1).f_code.co_filename.startswith((_JAX_SOURCE, _OURS))
        return truth.__get__(self) if is_inside or host_device.is_host(self) else answer

    patches.assign(owner, name, property(read))


def _add_attribute(name: str, value: object) -> None:
    patches.wrap(
        jax.Device,
        "__getattr__",
        lambda get: lambda device, asked: value if asked == name else get(device, asked),
    )


def _as_method(function: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda self: function(self)
