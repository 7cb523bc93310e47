"""Make a run differ as a `Variation` says."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..record import Job


@contextlib.contextmanager
def applied(job: Job) -> Iterator[None]:
    yield
