"""Runs that are repeated to measure something, and what they measure."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Variation:
    """How a repeated run differs from the ordinary one."""
