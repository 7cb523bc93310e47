"""Confinement on macOS, by the call that `sandbox-exec` makes, so that it can follow a fork."""

from __future__ import annotations

import ctypes
import os

PROFILE = b"""
(version 1)
(allow default)
(deny network* process-fork process-exec file-write*)
(deny signal (target others))
(allow file-write* (subpath (param "SCRATCH")) (literal "/dev/null"))
"""


def confine(scratch: str) -> None:
    library = ctypes.CDLL("/usr/lib/libsandbox.1.dylib")
    parameters = (ctypes.c_char_p * 3)(b"SCRATCH", os.fsencode(os.path.realpath(scratch)), None)
    message = ctypes.c_char_p()
    flags = ctypes.c_uint64(0)
    if library.sandbox_init_with_parameters(PROFILE, flags, parameters, ctypes.byref(message)):
        raise OSError(f"macOS refused the profile: {os.fsdecode(message.value or b'')}")
