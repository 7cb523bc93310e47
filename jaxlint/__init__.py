"""A linter for JAX that dry-runs code and reports its hazards."""

__version__ = "0.1.0"
