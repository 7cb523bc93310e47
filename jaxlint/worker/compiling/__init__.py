"""Compiling what a dry run dispatches, to measure it or to try a checkpoint."""
