"""What a rule is made of. The submodules hold the kinds of record, the analyses and the harness."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from jaxlint.analyses.call_paths import CallPaths
from jaxlint.findings import Severity
from jaxlint.graph import Graph, Moment, Op, Scope, Value
from jaxlint.shared.record import Frame
from jaxlint.shared.units import format_bytes
from jaxlint.source.sources import Sources

if TYPE_CHECKING:
    from jaxlint.shared.record import Rerun

__all__ = [
    "Context",
    "Exemption",
    "Frame",
    "Graph",
    "Hazard",
    "Incomplete",
    "Label",
    "MiB",
    "Moment",
    "Needs",
    "Op",
    "Rule",
    "Scope",
    "SourceContext",
    "Sources",
    "Threshold",
    "Value",
    "format_bytes",
    "label_where_made",
]

MiB = 1 << 20


class Incomplete(Exception):
    """A rule raises this, after any hazards, if its silence must not be taken for a pass."""


@dataclass(frozen=True)
class Context:
    """One dry run, and the rule's thresholds as the project has set them."""

    graph: Graph
    sources: Sources
    thresholds: Mapping[str, int]
    # Runs the same code again, once for each variation. None where that cannot be done.
    rerun: Rerun | None = None


@dataclass(frozen=True)
class SourceContext:
    """A project's files, with no trace. Report only what they make certain."""

    paths: CallPaths
    thresholds: Mapping[str, int]


@dataclass(frozen=True)
class Label:
    at: Frame
    message: str


@dataclass(frozen=True)
class Hazard:
    """One instance. Of all those at one place, the one with the most bytes is reported."""

    message: str
    at: Frame
    help: str
    # What shows it, which `check` must give. Its evidence is worked out from this.
    witness: Op | Moment | None = None
    bytes: int | None = None
    labels: tuple[Label, ...] = ()
    note: str | None = None
    # The message to use when the shapes are guessed. None if it depends on their sizes.
    at_any_size: str | None = None
    # What the rule's fix needs to know besides the place, as JSON would hold it.
    facts: Mapping[str, Any] = field(default_factory=dict)
    # Where an earlier release reported it. What accepted it there still does.
    formerly_at: Frame | None = None


@dataclass(frozen=True)
class Exemption:
    """Yielded in place of a hazard that the code's structure shows to be meant.

    `--verbose` prints it. Neither a comment nor the spelling of the user's names is a reason.
    """

    at: Frame
    reason: str


@dataclass(frozen=True)
class Threshold:
    default: int
    unit: Literal["bytes", "count", "switch"] = "bytes"


@dataclass(frozen=True)
class Needs:
    """What a rule has to see before the dry run may shorten a loop."""

    # A loop of unknown length keeps running until it has taken this many gradients outside jit.
    eager_gradients: int = 0
    # A loop that fetches an array's value on every iteration runs for this many iterations.
    host_reads: int = 0


@dataclass(frozen=True)
class Rule:
    """A package under `jaxlint_rules` holds one of these as `RULE`, and its page as README.md."""

    name: str
    summary: str
    check: Callable[[Context], Iterable[Hazard | Exemption]]
    check_source: Callable[[SourceContext], Iterable[Hazard | Exemption]] | None = None
    category: Literal["memory", "correctness", "speed"] = "memory"
    severity: Severity = "warning"
    on_by_default: bool = True
    thresholds: Mapping[str, Threshold] = field(default_factory=dict)
    # Rules whose findings say less about the same array, at a place that this one points to.
    supersedes: tuple[str, ...] = ()
    # Whether `check_source` states a fact of the syntax, which a trace cannot overrule.
    source_is_certain: bool = False
    # False if its fixes depend on no shapes. They are then re-checked in the source alone.
    fixes_need_trace: bool = True
    # Given the thresholds, what it needs of the dry run.
    needs: Callable[[Mapping[str, int]], Needs] | None = None


def label_where_made(value: Value | None, message: str) -> tuple[Label, ...]:
    """A label on the expression that computes `value`, if there is one."""
    if value is None or value.producer is None or not value.producer.frames:
        return ()
    return (Label(value.producer.frames[0], f"{value.type}, {message}"),)
