"""Make a run differ as a `Variation` says."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..record import Job


@contextlib.contextmanager
def applied(job: Job) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if job.variation is not None:
            from . import measuring, remat_changes  # An ordinary run needs neither.

            for change in job.variation.changes:
                remat_changes.apply(change)
            if job.variation.measure:
                stack.enter_context(measuring.measured(job.variation.focus, job.time_limit))
        yield
