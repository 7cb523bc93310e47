"""Where JAX is, and its private modules."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any

import jax

JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep


@functools.cache
def private(module: str) -> Any:
    """Imported on use, so that a JAX that lacks one can still take the fallback."""
    return importlib.import_module(f"jax._src.{module}")


def first_present(module: str, *names: str) -> str:
    """Of the names that one function has had, the one in this JAX."""
    return next((name for name in names if hasattr(private(module), name)), names[0])
