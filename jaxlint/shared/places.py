"""Where code that is not the project's lives. The worker uses this too."""

import os

INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})
JAXLINT_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_installed(path: str) -> bool:
    return not INSTALL_FOLDERS.isdisjoint(path.split(os.sep))
