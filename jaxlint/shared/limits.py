"""How much jaxlint takes on. Past a limit that one file is refused, and the run goes on."""

from __future__ import annotations

LARGEST_SOURCE = 8 << 20
# Most of a notebook is its outputs.
LARGEST_NOTEBOOK = 256 << 20
MOST_DEVICES = 4096
DEEPEST_NESTING = 1_000
MOST_EQUATIONS = 500_000


class PastLimit(Exception):
    """Its message completes "the file was refused because"."""
