"""Confinement on macOS, by the call that `sandbox-exec` makes, so that it can follow a fork."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from types import SimpleNamespace

PROFILE = b"""
(version 1)
(allow default)
(deny network* process-fork process-exec file-write*)
(deny signal (target others))
(allow file-write* (subpath (param "SCRATCH")) (literal "/dev/null"))
"""
NETWORK = b'(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))'


def confine(scratch: str, may_connect: bool) -> None:
    _forget_system_proxies()
    library = ctypes.CDLL("/usr/lib/libsandbox.1.dylib")
    parameters = (ctypes.c_char_p * 3)(b"SCRATCH", os.fsencode(os.path.realpath(scratch)), None)
    message = ctypes.c_char_p()
    flags = ctypes.c_uint64(0)
    profile = PROFILE + (NETWORK if may_connect else b"")
    if library.sandbox_init_with_parameters(profile, flags, parameters, ctypes.byref(message)):
        raise OSError(f"macOS refused the profile: {os.fsdecode(message.value or b'')}")


def resident_bytes(pid: int) -> int:
    """Its physical footprint, which counts compressed pages too. Nothing, if it has ended."""
    usage = ctypes.create_string_buffer(96)  # `struct rusage_info_v0`
    ctypes.CDLL("/usr/lib/libproc.dylib").proc_pid_rusage(pid, 0, usage)
    return int(struct.unpack_from("=Q", usage, 72)[0])


def _forget_system_proxies() -> None:
    """`urllib` asks SystemConfiguration for them, which crashes in a forked process."""
    answers = {"_get_proxies": dict, "_get_proxy_settings": lambda: {"exclude_simple": False}}
    sys.modules["_scproxy"] = SimpleNamespace(**answers)  # type: ignore[assignment]
    if "urllib.request" in sys.modules:
        vars(sys.modules["urllib.request"]).update(answers)
