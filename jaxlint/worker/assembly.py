"""Put together the parts of one run."""

from __future__ import annotations

from ..record import Job
from . import run_state
from .guesses import Guesses
from .loops import Loops
from .observers import Observers
from .project import Project
from .recorder import Recorder
from .returns import Returns
from .values import Values


def start_run(job: Job, project: Project | None = None) -> Recorder:
    recorder, values = Recorder(project or Project(job.root)), Values()
    guesses = Guesses(recorder, values, job.flipped)
    loops = Loops(recorder, values, job.gradients_to_count, job.reads_to_count)
    returns = Returns(job.returns, job.sizes, recorder.project)
    # A repeated run may be measuring how long arrays live.
    observers = Observers(recorder, loops, may_hold_arrays=job.variation is None)
    run_state.current = run_state.RunState(recorder, values, guesses, loops, returns, observers)
    run_state.current.listeners.append(observers.dispatched)
    return recorder
