"""A linter for JAX that dry-runs code and reports its hazards."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxlint.api import assert_clean, check

__version__ = "0.1.0"
__all__ = ["assert_clean", "check"]


def __getattr__(name: str) -> Any:
    # On first use, because the API imports JAX and the command does not.
    if name in __all__:
        return getattr(importlib.import_module("jaxlint.api"), name)
    raise AttributeError(f"module 'jaxlint' has no attribute {name!r}")
