"""Put together the parts of one run."""

from __future__ import annotations

from ..record import Job
from . import session
from .guesses import Guesses
from .loops import Loops
from .project import Project
from .recorder import Recorder
from .returns import Returns
from .values import Values


def start_session(job: Job, project: Project | None = None) -> Recorder:
    recorder, values = Recorder(project or Project(job.root)), Values()
    guesses = Guesses(recorder, values, job.flipped)
    loops = Loops(recorder, values, job.gradients_to_count)
    returns = Returns(job.returns, job.sizes, recorder.project)
    session.current = session.Session(recorder, values, guesses, loops, returns)
    return recorder
