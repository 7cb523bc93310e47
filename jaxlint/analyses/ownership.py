"""Whether the user could change something, or a library does it beyond their control."""

from __future__ import annotations

from jaxlint.graph import Op
from jaxlint.shared import libraries
from jaxlint.shared.record import Site


def is_users(place: Site | Op) -> bool:
    """Whether project code asked for this, itself or through a framework's thin wrapper."""
    transparent = libraries.FRAMEWORKS | libraries.CALLBACK_RUNNERS
    return bool(place.frames) and transparent.issuperset(place.libraries)
