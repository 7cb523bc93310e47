"""The report as JSON. Keys may be added, but never changed or taken away."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from jaxlint.memory.comparison import Comparison
from jaxlint.memory.model import FileReport

VERSION = 1
_DERIVED: dict[type, tuple[str, ...]] = {
    FileReport: ("incomplete", "total", "at_least", "fits"),
    Comparison: ("has_grown",),
}


def render(reports: Sequence[FileReport], comparison: Comparison | None = None) -> str:
    whole = {"version": VERSION, "files": reports, "comparison": comparison}
    return json.dumps(whole, indent=2, default=_as_object)


def _as_object(item: object) -> dict[str, Any]:
    fields = {name: value for name, value in vars(item).items() if name != "timeline"}
    return fields | {name: getattr(item, name) for name in _DERIVED.get(type(item), ())}
