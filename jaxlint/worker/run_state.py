"""The state of the run in progress, as the hooks in JAX find it. Only `scope.running` sets it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..shared.record import Equation, Job

if TYPE_CHECKING:
    from .arrays.guesses import Guesses
    from .arrays.values import Values
    from .observers import Observers
    from .recording.recorder import Recorder
    from .script.branches import Branches
    from .script.loops import Loops
    from .script.returns import Returns
    from .sources.calls import Sources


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
    job: Job
    recorder: Recorder
    values: Values
    guesses: Guesses
    loops: Loops
    branches: Branches
    returns: Returns
    observers: Observers
    listeners: list[Callable[[Dispatch], None]]
    # Choices to run the job again with, should this run not get to its end.
    fallbacks: list[str] = field(default_factory=list)
    sources: Sources | None = None
    # True while tests run for real, and are only watched.
    computes: bool = False
    # Given the variable of each array that is deleted or donated.
    on_delete: Callable[[int], None] = lambda _: None
    # Given each array that is made of the buffers of others, and those.
    on_share: Callable[[Any, Sequence[Any]], None] = lambda *_: None


current: RunState
