"""Reasoning that rules share, as functions of the graph and the source."""
