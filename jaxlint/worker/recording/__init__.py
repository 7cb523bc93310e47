"""Turning what JAX does into a record."""
