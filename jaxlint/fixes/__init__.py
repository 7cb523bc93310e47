"""Propose fixes, re-check each by another dry run, and write those that hold."""

from jaxlint.fixes.proposing import has_candidate
from jaxlint.fixes.trying import Alternative, alternatives

__all__ = ["Alternative", "alternatives", "has_candidate"]
