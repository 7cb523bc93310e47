"""How much memory each part of a run needs, what fills it, and what a checkpoint would save."""
