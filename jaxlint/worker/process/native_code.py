"""Which extension modules may open files without Python seeing it."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable
from types import FrameType

from ...shared.places import INSTALL_FOLDERS, STANDARD_LIBRARY

# Their native code reads only files that Python has opened. Any other package's may do more.
_OPEN_THROUGH_PYTHON = frozenset(
    """
    PIL charset_normalizer contourpy fontTools google jax_cuda12_plugin jax_cuda13_plugin jaxlib
    kiwisolver markupsafe matplotlib ml_dtypes msgpack msgspec numpy optree orjson pandas psutil
    pydantic_core regex requests rpds scipy simplejson sklearn tomli tree uvloop wrapt xxhash yaml
    zstandard
    """.split()
)
# The exceptions, within those packages and the standard library.
_OPEN_BY_THEMSELVES = frozenset({"_dbm", "_gdbm", "_fmm_core"})


def file_readers(module_files: Iterable[str]) -> set[str]:
    """The packages among these whose reads cannot be seen."""
    found, files = set(), list(module_files)
    for path in (path for path in files if path.endswith(".so")):
        module = os.path.basename(path).partition(".")[0]
        pairs = itertools.pairwise(path.split(os.sep))
        package = next((name for folder, name in pairs if folder in INSTALL_FOLDERS), None)
        if module in _OPEN_BY_THEMSELVES or not (package or path.startswith(STANDARD_LIBRARY)):
            found.add(module)
        # mypyc puts the code of a package that is written in Python in a file beside it.
        elif package and not module.endswith("__mypyc"):
            found.add(package.partition(".")[0])
    if any(f"{os.sep}orbax{os.sep}" in path for path in files):
        found.discard("tensorstore")  # Orbax reads a checkpoint's own list of arrays in Python.
    return found - _OPEN_THROUGH_PYTHON


def only_counts_threads(opener: FrameType | None) -> bool:
    """Whether `ctypes` opens a library for threadpoolctl, as it does in much of scikit-learn."""
    caller = opener.f_back if opener else None
    return caller is not None and caller.f_globals.get("__name__") == "threadpoolctl"
