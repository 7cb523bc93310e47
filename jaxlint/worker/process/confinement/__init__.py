"""Have the operating system keep a script's accidents inside its scratch folder."""

from __future__ import annotations

import os
import socket
import sys

from . import linux, macos


def confine(scratch: str, outside: str, may_connect: bool = False) -> str | None:
    """Confine this process for good. Returns what went wrong, or None if it holds.

    `outside` is a folder of jaxlint's own that must be out of reach afterwards.
    """
    try:
        if sys.platform == "linux":
            linux.confine(scratch, may_connect)
        elif sys.platform == "darwin":
            macos.confine(scratch, may_connect)
        else:
            return f"there is no way to confine a process on {sys.platform}"
    except OSError as error:
        return str(error)
    return find_a_hole(outside, may_connect)


def find_a_hole(outside: str, may_connect: bool = False) -> str | None:
    """Try what must fail, and name the first thing that works."""
    attempts = {
        "write outside its scratch folder": lambda: os.mkdir(os.path.join(outside, "probe")),
        "use the network": _listen_on_loopback,
        "start a process": _fork,
    }
    if may_connect:
        del attempts["use the network"]
    for action, attempt in attempts.items():
        try:
            attempt()
        except OSError:
            continue
        return f"the worker could still {action}"
    return None


def _listen_on_loopback() -> None:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))


def _fork() -> None:
    pid = os.fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)
