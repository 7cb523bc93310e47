"""Say in the user's terms what the operating system would refuse with a bare error number."""

from __future__ import annotations

import os
import socket
import subprocess
from collections.abc import Callable
from typing import Any, NoReturn

from . import threads_for_processes

COMMAND_NOT_FOUND = 127 << 8


class Refused(PermissionError):
    """An `OSError`, so that code with a fallback for failure takes it."""


def install(may_connect: bool = False) -> None:
    no_process = _refusal("start a process")
    no_network = _refusal("use the network")
    replacements = [
        (subprocess.Popen, "_execute_child", _answering(no_process)),
        (os, "fork", no_process),
        (os, "posix_spawn", no_process),
        (os, "execv", no_process),
        (os, "execve", no_process),
        (os, "system", lambda command: COMMAND_NOT_FOUND),
    ]
    if not may_connect:
        replacements += [(socket, name, no_network) for name in ("getaddrinfo", "gethostbyname")]
        replacements.append((socket.socket, "connect", no_network))
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
    threads_for_processes.install()


def _answering(refuse: Callable[..., NoReturn]) -> Callable[..., None]:
    def execute(process: object, words: object, *options: Any) -> None:
        from . import commands

        folder, shell, pipes = options[4], options[8], options[9:15]
        if not commands.pretend_to_run(process, words, folder, shell, pipes):
            refuse()

    return execute


def _refusal(action: str) -> Callable[..., NoReturn]:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise Refused(f"it tried to {action}, which a dry run does not allow")

    return refuse
