"""The graph's nodes. A jaxpr that is called twice has two sets of them, one for each call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from jaxlint.record import ArrayType, Body, Call, Constant, Differentiation, Frame

_Call = TypeVar("_Call", bound=Call)


@dataclass(eq=False, slots=True, repr=False)
class Value:
    """An array."""

    type: ArrayType
    producer: Op | None = None
    constant: Constant | None = None
    # The least and greatest element, if it came from Python or NumPy. Infinite if unknown.
    bounds: tuple[float, float] | None = None
    # If a jaxpr closes over it, the same array among the events.
    captured: Value | None = None


@dataclass(eq=False, slots=True, repr=False)
class Scope:
    """One call of a jaxpr."""

    body: Body
    inputs: list[Value]
    outputs: list[Value]
    constants: list[Value]
    ops: list[Op] = field(default_factory=list)


@dataclass(eq=False, slots=True, repr=False)
class Op:
    """An equation. Its stack, calls and phase include those of the equations around it."""

    primitive: str
    params: dict[str, Any]
    inputs: list[Value]
    outputs: list[Value]
    parent: Op | None
    # Position in program order, and the position of its outermost equation among the events.
    order: int
    event: int
    # The project's frames, innermost first. Empty only if no project code led here.
    frames: tuple[Frame, ...]
    has_own_frame: bool
    libraries: tuple[str, ...]
    calls: tuple[Call, ...]
    transposes: int
    recomputed: bool
    # Dispatched on its own, so that its outputs are real arrays in memory.
    eager: bool
    scopes: list[Scope] = field(default_factory=list)

    @property
    def backward(self) -> bool:
        return self.transposes > 0

    @property
    def gradient(self) -> Differentiation | None:
        """The outermost one that it is part of. A lone `jvp` keeps nothing, and does not count."""
        return next((call for call in self.calls_of(Differentiation) if call.api != "jvp"), None)

    def calls_of(self, kind: type[_Call]) -> list[_Call]:
        """Outermost first."""
        return [call for call in self.calls if isinstance(call, kind)]

    def enclosing(self) -> Iterator[Op]:
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def nested(self) -> Iterator[Op]:
        for scope in self.scopes:
            for op in scope.ops:
                yield op
                yield from op.nested()
