"""Remember which line of the project made a NumPy array that later turns up as a constant."""

from __future__ import annotations

import weakref
from typing import Any

from ...shared.record import Shape


class HostOrigins:
    def __init__(self) -> None:
        self._by_identity: dict[int, tuple[weakref.ref[Any], int, bool]] = {}
        self._in_this_trace: dict[Shape, int] = {}
        self._outside_traces: dict[Shape, int] = {}

    def add(self, array: Any, site: int, while_tracing: bool) -> None:
        self._by_identity[id(array)] = (weakref.ref(array), site, while_tracing)
        (self._in_this_trace if while_tracing else self._outside_traces)[array.shape] = site

    def end_of_trace(self) -> None:
        self._in_this_trace.clear()

    def find(self, constant: Any) -> tuple[int | None, bool]:
        """The site that made `constant` or its ingredients, and whether that was in a trace."""
        view = constant
        while view is not None:
            known = self._by_identity.get(id(view))
            if known and known[0]() is view:
                return known[1], known[2]
            view = getattr(view, "base", None)
        # Arithmetic and JAX's conversion to 32 bits make copies, which keep only the shape.
        if constant.shape in self._in_this_trace:
            return self._in_this_trace[constant.shape], True
        if constant.shape in self._outside_traces:
            return self._outside_traces[constant.shape], False
        sizes = set(constant.shape) - {1}
        for shape, site in reversed(self._in_this_trace.items()):
            if set(shape) - {1} and set(shape) - {1} <= sizes:
                return site, True
        return None, False
