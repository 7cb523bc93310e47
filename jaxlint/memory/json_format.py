"""The report as JSON. Keys may be added, but never changed or taken away."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from jaxlint.memory.model import FileReport

VERSION = 1


def render(reports: Sequence[FileReport]) -> str:
    return json.dumps({"version": VERSION, "files": reports}, indent=2, default=_as_object)


def _as_object(item: object) -> dict[str, Any]:
    fields = {name: value for name, value in vars(item).items() if name != "timeline"}
    return (
        {**fields, "total": item.total, "fits": item.fits}
        if isinstance(item, FileReport)
        else fields
    )
