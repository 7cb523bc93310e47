"""Make a run differ as a `Variation` says."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...shared.record import Job, ShardedResult


@contextlib.contextmanager
def applied(job: Job, compiler: tuple[int, int] | None) -> Iterator[None]:
    """A run that measures has the pipes to a `compiler`."""
    with contextlib.ExitStack() as stack:
        if job.variation is not None:
            # An ordinary run needs none of these.
            from ..standins import surveys
            from . import measuring, piles, remat_changes, sharding_changes

            for change in job.variation.changes:
                if isinstance(change, ShardedResult):
                    sharding_changes.apply(change)
                else:
                    remat_changes.apply(change)
            if compiler:
                focus = job.variation.focus
                stack.enter_context(measuring.measured(focus, job.time_limit, compiler))
                stack.enter_context(piles.counted(job.time_limit))
                stack.enter_context(surveys.thorough())
        yield
