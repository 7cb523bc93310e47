"""What the source shows for every caller and flag, which is what makes a fix safe.

Each proof goes by a list of what is known to be harmless. It returns None, or else the first thing
that is not on that list, in a clause.
"""
