"""Record what loaders, simulators and tokenizers give the project, and replay it without them."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...shared import shapes_file
from ...shared.record import Job, Stop, choices
from .. import run_state

if TYPE_CHECKING:
    from ..script.setbacks import Setbacks
    from .calls import Sources


def for_job(job: Job, setbacks: Setbacks) -> Sources | None:
    """None if the job is to run on the real data alone, at least at first."""
    recording = None
    if not job.records:
        try:
            recording = shapes_file.read(job.root).get(shapes_file.key_of(job.path, job.root))
        except shapes_file.BadRecording as error:
            setbacks.note(Stop(str(error), kind="bad-recording"))
        if recording is None:
            return None
        has_packages = all(map(importlib.util.find_spec, recording["packages"]))
        if has_packages and choices.REPLAY not in job.choices:
            run_state.current.fallbacks.append(choices.REPLAY)
            return None
    from .calls import Sources  # Most runs need none of it.

    return Sources(recording, setbacks)


@contextlib.contextmanager
def looking_closely() -> Iterator[None]:
    """A recording has the largest batches, and no guess."""
    from ..standins import surveys

    with surveys.thorough(), run_state.current.guesses.sizes.refused():
        yield
