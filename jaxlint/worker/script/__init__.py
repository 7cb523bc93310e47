"""Running project code: its imports, loops, targets and stops."""
