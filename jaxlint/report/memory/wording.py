"""The phrases that the formats share."""

from __future__ import annotations

from collections.abc import Callable

from jaxlint.memory.comparison import Comparison, ProgramChange
from jaxlint.memory.model import BufferReport, FileReport, Section
from jaxlint.shared.units import format_bytes

MOST_SECTIONS = 4
# Unless all are asked for, a section's own peak has to be this share of the largest.
LEAST_SHARE = 0.05
GROUPS = {
    "parameters": "parameters",
    "optimiser_state": "optimiser state",
    "gradients": "gradients",
    "activations": "activations",
    "inputs_and_results": "inputs and results",
    "other": "workspace and padding",
}


def sections_to_show(report: FileReport, everything: bool) -> list[Section]:
    sections = report.sections
    least = LEAST_SHARE * max((section.peak for section in sections), default=0)
    large = [section for section in sections if section.peak >= least or section is sections[0]]
    return sections if everything else large[:MOST_SECTIONS]


def headline(report: FileReport) -> str:
    if report.budget is None or not report.sections:
        return peak(report)
    verdict = {True: "fits", False: "does not fit", None: "may not fit"}[report.fits]
    size = f"{report.fit.name} = {report.fit.value or report.fit.next_value} " if report.fit else ""
    return f"{size}{verdict}: {peak(report)}"


def notes(report: FileReport) -> list[str]:
    """What follows the headline."""
    found = [
        against_budget(report),
        *report.notes,
        *(
            f"{title(s)} is never called on the device, where it would need {total(s)}"
            for s in report.sections
            if not s.is_counted
        ),
        f"ran {report.launch}" if report.launch else None,
        *(f"not known: {doubt}" for doubt in report.doubts),
        f"{report.status}: {report.reason}" if report.reason else None,
    ]
    return list(filter(None, found))


def roles(section: Section) -> list[tuple[str, str, str]]:
    """The size of each group that has any, its name, and its share."""
    return [
        (format_bytes(nbytes), GROUPS[group], f"{nbytes / max(section.total, 1):4.0%}")
        for group, nbytes in section.roles.items()
        if nbytes
    ]


def title(section: Section | ProgramChange) -> str:
    name = f"`{section.name}`" if section.kind == "program" else section.name
    return (
        f"{name} at {section.location.without_column}" if section.location else f"the target {name}"
    )


def total(section: Section) -> str:
    guess = "a guess of " if section.is_guessed else ""
    return guess + format_bytes(section.total) + _on_each_device(section)


def _on_each_device(section: Section) -> str:
    return f" on each of {section.devices} devices" if section.devices > 1 else ""


def basis(section: Section) -> str:
    if section.kind == "program":
        return str(section.compiler or "not compiled")
    workspaces = f", with workspaces {section.compiler}" if section.compiler else ""
    return f"by liveness of eager arrays{workspaces}"


def parts(section: Section) -> list[tuple[str, str]]:
    """Each part of the total, with its size."""
    donated = f", of which {format_bytes(section.reused)} reuse donated arguments"
    return [
        ("arguments", format_bytes(section.arguments)),
        ("results", format_bytes(section.results) + (donated if section.reused else "")),
        ("temporaries", format_bytes(section.temporaries)),
        ("constants", format_bytes(section.constants)),
        ("other arrays held", format_bytes(section.held)),
    ]


def peak(report: FileReport) -> str:
    if not report.sections:
        return "nothing was measured"
    if not report.incomplete:
        return f"peak {total(report.sections[0])}"
    if not report.at_least:
        return "peak not known"
    highest = max(report.sections, key=lambda section: section.at_least)
    return f"peak at least {format_bytes(report.at_least)}{_on_each_device(highest)}"


def against_budget(report: FileReport) -> str | None:
    if report.budget is None or not (report.sections or report.incomplete):
        return None
    budget, fit = format_bytes(report.budget), report.fit
    if fit is not None:
        over = f"{fit.name} = {fit.next_value} needs {format_bytes(fit.next_total)}"
        if fit.value is None:
            fits = "fits" if report.fits is False else "is known to fit"
            return f"no value of {fit.name} {fits} in {budget}: {over}"
        fits = "fits" if report.fits else "may fit"
        return f"{fit.name} = {fit.value} is the largest that {fits} in {budget}: {over}"
    if report.fits is None:
        return f"it is not known whether this fits the budget of {budget}"
    if report.incomplete:
        return f"at least {format_bytes(report.at_least)} is over the budget of {budget}"
    side = "within" if report.fits else "over"
    return f"{format_bytes(report.total or 0)} is {side} the budget of {budget}"


def outcome(comparison: Comparison, quoted: Callable[[str], str]) -> str:
    revision, limit = quoted(comparison.revision), f"{100 * comparison.max_growth:g}%"
    if comparison.has_grown:
        return f"A peak has grown by more than {limit} since {revision}"
    if comparison.problems:
        return f"It is not known whether a peak has grown since {revision}"
    return f"No peak has grown by more than {limit} since {revision}"


def change(before: int | None, after: int | None) -> str:
    if before is None or after is None or before == after:
        size = after if before is None else before
        return growth(before, after) + ("" if size is None else f", {format_bytes(size)}")
    return f"{format_bytes(before)} -> {format_bytes(after)} ({growth(before, after)})"


def growth(before: int | None, after: int | None) -> str:
    if before is None or after is None:
        return "gone" if before is not None else "not measured" if after is None else "new"
    if before == after:
        return "unchanged"
    return f"{after / before - 1:+.1%}" if before else difference(before, after)


def difference(before: int, after: int) -> str:
    return ("+" if after >= before else "-") + format_bytes(abs(after - before))


def buffer_type(buffer: BufferReport) -> str:
    """Such as `f32[8,64] of [32,64] by P('data', None)`."""
    if buffer.spec is None or buffer.global_shape is None:
        return buffer.type
    if not any(buffer.spec):
        return f"{buffer.type} replicated"
    axes = (repr(axes if len(axes) > 1 else axes[0]) if axes else "None" for axes in buffer.spec)
    return f"{buffer.type} of [{','.join(map(str, buffer.global_shape))}] by P({', '.join(axes)})"


def collectives_title(section: Section) -> str:
    about = "" if all(moved.is_exact for moved in section.collectives) else "about "
    return f"collectives, {about}{format_bytes(section.collective_bytes or 0)} in each call"


def collectives(section: Section) -> list[tuple[str, ...]]:
    return [
        (
            format_bytes(moved.bytes),
            f"{moved.count:,} x {moved.kind}" if moved.count > 1 else moved.kind,
            f"over {', '.join(moved.axes)}" if moved.axes else "",
            "asked for" if moved.is_asked_for else "added by XLA",
            moved.location.without_column if moved.location else "",
        )
        for moved in section.collectives
    ]
