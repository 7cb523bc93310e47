"""What to change in a program that is over its budget."""

from __future__ import annotations

from jaxlint.graph import Graph
from jaxlint.memory import trials
from jaxlint.memory.footprints import Footprint
from jaxlint.memory.peak_trials import try_on_peak
from jaxlint.memory.trials import Trial
from jaxlint.shared.record import Rerun
from jaxlint.shared.units import format_bytes
from jaxlint.source.sources import Sources


def advise(
    graph: Graph, sources: Sources, rerun: Rerun | None, footprint: Footprint, budget: int
) -> tuple[str, Trial | None]:
    """The advice, and the trial behind it if it is a checkpoint."""
    may_gain = footprint.temporaries >= min(
        footprint.total * trials.LEAST_SAVING, footprint.total - budget
    )
    tried = None
    if rerun and may_gain and not footprint.is_estimate:
        tried = try_on_peak(graph, sources, rerun, footprint)
    if winner := trials.best(tried or (), budget):
        still = ", which is still over" if winner.after > budget else ""
        return f"{winner.advice}: that takes the peak {winner.outcome()}{still}", winner
    failed = "; no checkpoint that was tried helps" if tried else ""
    return _without_checkpoints(footprint) + failed, None


def _without_checkpoints(footprint: Footprint) -> str:
    given = footprint.arguments + footprint.constants
    made = footprint.results - footprint.reused
    most = max(given, made, footprint.held, footprint.temporaries)
    if most == footprint.held:
        return f"let go of the {format_bytes(most)} of other arrays that Python holds meanwhile"
    if most == footprint.temporaries:
        if footprint.compiled is None:
            return "compile it with `jax.jit`, which frees or fuses its temporaries"
        return "work on a smaller batch, or on a part of it at a time"
    if footprint.compiled and (donatable := _donatable(footprint)) * 10 >= footprint.total:
        return f"if its results replace {format_bytes(donatable)} of its arguments, donate those"
    return "shard or shrink its arguments and results, which no checkpoint can drop"


def _donatable(footprint: Footprint) -> int:
    buffers = footprint.timeline.buffers
    given = {buffer.type for buffer in buffers if buffer.part == "arguments"}
    results = (b for b in buffers if b.part == "results" and b.role != "gradient")
    return sum(buffer.nbytes for buffer in results if buffer.type in given)
