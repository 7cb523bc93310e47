"""Observations of what Python did around the programs."""
