"""What both processes use. The worker may run an older Python, so: the standard library only."""
