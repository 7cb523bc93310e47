"""How the fork server tells a child that it is past a limit."""

from __future__ import annotations

import signal

from ...shared.record import Job
from ...shared.units import format_bytes

# Python handles the first. The second reaches a child that is stuck in native code.
ASK_TO_STOP = signal.SIGXCPU
FORCE_TO_STOP = signal.SIGVTALRM


def past_limit(job: Job, is_overdue: bool) -> tuple[str, str]:
    """The cause of the stop, and its kind."""
    if is_overdue:
        return f"it ran past the time-limit of {job.time_limit:g} s", "time-limit"
    return f"it used more than the memory-limit of {format_bytes(job.memory_limit)}", "memory-limit"
