"""The state of the dry run in progress. The hooks are installed once, before any run exists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import TYPE_CHECKING, Any

from ..record import Equation

if TYPE_CHECKING:
    from .guesses import Guesses
    from .loops import Loops
    from .observers import Observers
    from .recorder import Recorder
    from .returns import Returns
    from .values import Values


@dataclass(frozen=True)
class Dispatch:
    """One eager operation, or one call of a compiled program."""

    event: Equation
    primitive: Any
    args: Sequence[Any]
    params: dict[str, Any]
    results: Sequence[Any]


@dataclass
class RunState:
    recorder: Recorder
    values: Values
    guesses: Guesses
    loops: Loops
    returns: Returns
    observers: Observers
    # Functions given to a missing package, which might have called them, and its name.
    handed_over: dict[CodeType, str] = field(default_factory=dict)
    # True while tests run for real, and are only watched.
    computes: bool = False
    listeners: list[Callable[[Dispatch], None]] = field(default_factory=list)
    # Given the variable of each array that is deleted or donated.
    on_delete: Callable[[int], None] = lambda _: None


current: RunState
