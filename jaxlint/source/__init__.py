"""What can be learnt from a file without running it."""
