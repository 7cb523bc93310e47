"""Find out, by lowering a program, what this JAX does with an array that a jit closes over."""

from __future__ import annotations

import inspect
from typing import Any

import jax
import numpy as np

from .execution import is_backend_forbidden, real_execution

# Up to this size it makes no difference worth the time of an experiment.
SMALLEST_TRIED = 1024
LARGEST_TRIED = 16 << 20

# An experiment stands for constants of up to twice its size.
_tried_bytes = SMALLEST_TRIED
_embeds = True


def embeds_constants() -> bool:
    """Whether the largest constant that was tried became part of its executable."""
    return _embeds


def forget_constants() -> None:
    """Another run may have other settings."""
    global _tried_bytes, _embeds
    _tried_bytes, _embeds = SMALLEST_TRIED, True


def try_constant(nbytes: int) -> None:
    """Lowering needs a backend, so this waits for a program that has a constant.

    By then the script has made its own settings, which may depend on the size. If this raises,
    constants are taken to be arguments, which cost nothing and so support no finding.
    """
    global _tried_bytes, _embeds
    nbytes = min(nbytes, LARGEST_TRIED)
    if _embeds and nbytes > _tried_bytes and not is_backend_forbidden():
        _tried_bytes, _embeds = 2 * nbytes, False
        _embeds = _is_embedded(nbytes)


def _is_embedded(nbytes: int) -> bool:
    with real_execution():
        constant = jax.device_put(np.zeros(nbytes, np.uint8))
        traced = jax.jit(lambda: constant + constant).trace()
        module: Any = inspect.unwrap(jax.stages.Traced.lower)(traced).compiler_ir("stablehlo")
    (main,) = [function for function in module.body if function.name.value == "main"]
    return not any(f"<{nbytes}xui8>" in str(argument.type) for argument in main.arguments)
