"""Why part of the code went unchecked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .host import Sighting
from .trace import Frame

# What the run did at a stop:
#   ended      An exception, a limit or a crash ended it, or one of its threads.
#   caught     An exception was raised, and the project's code caught it.
#   exited     It exited with status 0.
#   gave up    It returned nothing, or skipped an iteration, under a condition.
#   looked     It looked for a file, and found none.
#   handed     It gave the function at `left` to a stub, which calls nothing.
#   decorated  The same, where the stub is that function's decorator.
#   called     It called the stub of a package that is not installed.
How = Literal["ended", "caught", "exited", "gave up", "looked", "handed", "decorated", "called"]


@dataclass(frozen=True)
class Stop:
    """Why part of the code went unchecked."""

    cause: str
    at: Frame | None = None
    # A key of `stop_kinds.KINDS`.
    kind: str = "error"
    # What the remedy applies to: the function that loads data, or the options that are missing.
    subject: str = ""
    # The statements that did not run, where they are not simply all that follow `at`.
    left: Frame | None = None
    # The project's frames, innermost first.
    stack: tuple[Frame, ...] = ()
    how: How = "ended"
    # How many of those frames were abandoned, if not all.
    depth: int | None = None
    # Whether JAX was tracing one of them, so that what came before the stop is lost too.
    while_tracing: bool = False
    # How many events came before it, if that is known.
    event: int | None = None
    # Whether it is an error of a name or a keyword, which no made-up value accounts for.
    is_about_names: bool = False
    # Where the value was made up that it may follow from.
    guess: Frame | None = None


@dataclass(frozen=True)
class Operand:
    type: str
    # The variable that the rejected expression knows it by.
    name: str | None
    made_at: Frame | None


@dataclass(eq=False)
class Rejection(Sighting):
    """An entry ended because JAX or a framework refused shapes, dtypes or a pytree."""

    message: str
    operands: tuple[Operand, ...]
