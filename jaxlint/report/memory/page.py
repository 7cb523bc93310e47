"""The report as one page that needs no other file and no network."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import typing
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from string import Template
from typing import Any

from jaxlint.engine.measuring import describe
from jaxlint.findings import Location
from jaxlint.memory.model import FileReport, Section
from jaxlint.memory.timeline import GROUPS, Role, Timeline, running_totals
from jaxlint.report.memory import wording
from jaxlint.source.sources import Sources

MOST_POINTS = 1000
MOST_BUFFERS = 400
MOST_LINES = 50
LINES_OF_CONTEXT = 6


def render(reports: Sequence[FileReport], sources: Sources) -> str:
    places = _Places(sources)
    files = [
        {
            "path": report.path,
            "headline": wording.headline(report),
            "fits": report.fits,
            "notes": wording.notes(report),
            "sections": [_section(section, sources, places) for section in report.sections],
        }
        for report in reports
        if report.status != "skipped"
    ]
    data = {"files": files, "places": places.described}
    folder = resources.files(__package__)
    page, style, script = (
        (folder / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        script=script,
        style_hash=_digest(style),
        script_hash=_digest(script),
        # With no `<` in it, no source text can end the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


class _Places:
    """Each place once, with the lines around it."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._numbers: dict[Location, int] = {}
        self.described: list[dict[str, Any]] = []

    def number(self, at: Location | None) -> int | None:
        if at is not None and at not in self._numbers:
            self._numbers[at] = len(self.described)
            lines = self._sources[os.path.abspath(at.path)].lines_as_written(at.cell)
            first = max(1, at.line - LINES_OF_CONTEXT)
            excerpt = lines[first - 1 : at.end_line + LINES_OF_CONTEXT]
            self.described.append(
                {**asdict(at), "label": at.without_column, "first": first, "lines": excerpt}
            )
        return self._numbers[at] if at else None


def _section(section: Section, sources: Sources, places: _Places) -> dict[str, Any]:
    timeline = section.timeline
    steps = _steps_to_draw(timeline)
    largest = sorted(timeline.buffers, key=lambda buffer: -buffer.nbytes)[:MOST_BUFFERS]
    buffers = []
    for buffer in {
        id(b): b for b in (*timeline.at_peak[:MOST_BUFFERS], *largest) if b.nbytes
    }.values():
        report = describe(sources, buffer)
        fields = {name: getattr(report, name) for name in ("bytes", "role", "name")}
        fields["type"] = wording.buffer_type(report)
        span = {"first": buffer.first, "last": buffer.last}
        buffers.append({**fields, **span, "place": places.number(report.location)})
    roles = {}
    for role in typing.get_args(Role):
        spans = [(b.first, b.last, b.nbytes) for b in timeline.buffers if b.role == role]
        totals = running_totals(spans, len(timeline.steps))
        if any(totals):
            roles[role] = [totals[step] for step in steps]
    return {
        "title": wording.title(section).replace("`", ""),
        "total": wording.total(section),
        "basis": wording.basis(section),
        "parts": wording.parts(section),
        "groups": [
            {"name": wording.GROUPS[group], "role": GROUPS[group][0], "bytes": nbytes}
            for group, nbytes in section.roles.items()
            if nbytes
        ],
        "lines": [
            {"bytes": line.bytes, "code": line.code, "place": places.number(line.location)}
            for line in section.lines[:MOST_LINES]
        ],
        "traffic": wording.collectives_title(section),
        "collectives": [
            {"bytes": moved.bytes, "cells": cells[1:-1], "place": places.number(moved.location)}
            for moved, cells in zip(section.collectives, wording.collectives(section), strict=True)
        ],
        "notes": [*section.caveats, *([section.advice.text] if section.advice else ())],
        "compiled": section.total if section.basis == "compiled" else None,
        "steps": steps,
        "operations": [timeline.steps[step].primitive for step in steps],
        "peak": steps.index(timeline.peak_step),
        "roles": roles,
        "buffers": sorted(buffers, key=lambda buffer: -buffer["bytes"]),
    }


def _steps_to_draw(timeline: Timeline) -> list[int]:
    """The highest of each run of steps, so that no peak is lost."""
    count = len(timeline.steps)
    stride = -(-count // MOST_POINTS)
    runs = (range(start, min(start + stride, count)) for start in range(0, count, stride))
    return [max(run, key=timeline.totals.__getitem__) for run in runs]
