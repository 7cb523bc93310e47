"""The phrases that the table and the page share."""

from __future__ import annotations

from jaxlint.memory.model import FileReport, Section
from jaxlint.units import format_bytes

NOT_A_GPU = (
    "Compiled figures are for the CPU, with checkpoints kept and no library fusion. A GPU or "
    "TPU has the same arguments, results and stacked residuals, but its temporaries can differ."
)


def title(section: Section) -> str:
    name = f"`{section.name}`" if section.kind == "program" else section.name
    return (
        f"{name} at {section.location.without_column}" if section.location else f"the target {name}"
    )


def total(section: Section) -> str:
    return format_bytes(section.total) + f" on each of {section.devices} devices" * (
        section.devices > 1
    )


def basis(section: Section) -> str:
    backend = (section.backend or "").upper()
    if section.basis == "compiled":
        return f"compiled for the {backend}"
    if section.kind == "program":
        return "estimated by liveness, for no backend"
    return "by liveness of eager arrays" + f", with workspaces for the {backend}" * bool(backend)


def parts(section: Section) -> list[tuple[str, str]]:
    """Each part of the total, with its size."""
    donated = f", of which {format_bytes(section.reused)} reuse donated arguments"
    return [
        ("arguments", format_bytes(section.arguments)),
        ("results", format_bytes(section.results) + donated * bool(section.reused)),
        ("temporaries", format_bytes(section.temporaries)),
        ("constants", format_bytes(section.constants)),
        ("other arrays held", format_bytes(section.held)),
    ]


def verdict(report: FileReport) -> str | None:
    if report.budget is None or report.total is None:
        return None
    budget, fit = format_bytes(report.budget), report.fit
    if fit is None:
        side = {True: "within", False: "over", None: "so far within"}[report.fits]
        return f"{format_bytes(report.total)} is {side} the budget of {budget}"
    over = f"{fit.name} = {fit.next_value} needs {format_bytes(fit.next_total)}"
    if fit.value is None:
        return f"no value of {fit.name} fits in {budget}: {over}"
    return f"{fit.name} = {fit.value} is the largest that fits in {budget}: {over}"
