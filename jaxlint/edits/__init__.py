"""What the author of a fix uses.

A rule's folder may hold `fix.py`, with `propose(subject)`. It yields each `Fix` worth trying, best
first, or `Choices`. A fix need only be plausible: none is written before it has been re-checked.
"""

from jaxlint.edits.edit import Edit
from jaxlint.edits.proposals import Choices, Fix, Proposal, Subject, risk_if
from jaxlint.source import scopes

__all__ = ["Choices", "Edit", "Fix", "Proposal", "Subject", "risk_if", "scopes"]
