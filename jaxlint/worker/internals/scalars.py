"""Teaching JAX about subclasses of Python's and NumPy's values."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType
from typing import Any

from .. import patches
from ..patches import Wrapper
from .access import private
from .execution import register_conversion, typeof


def register_subclass(
    kind: type, as_plain: Callable[[Any], Any], convert: Callable[[Any], Any]
) -> None:
    private("core").pytype_aval_mappings[kind] = lambda value: typeof(as_plain(value))
    register_conversion(kind, convert)


def wrap_dimension(wrapper: Wrapper) -> None:
    """Each size of a shape that JAX is given passes through this."""
    patches.wrap(private("core"), "_canonicalize_dimension", wrapper)


def sizes_with_numpy(code: CodeType) -> bool:
    """Whether this part of JAX turns its scalars into NumPy arrays in order to work out a size."""
    return code.co_name in ("arange", "_arange")
