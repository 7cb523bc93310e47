"""Replace a source file, unless it is no longer the one that was re-checked."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from jaxlint.files import write_atomically


class _Changed(Exception):
    pass


def replace(path: Path, original: bytes, content: bytes) -> str | None:
    """Returns why the file was left as it is, if it was."""

    def check() -> None:
        if path.read_bytes() != original:
            raise _Changed

    try:
        status = path.stat()
        # A rename needs no leave to write to the file, so it would get past this.
        if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
            return "it is read-only"
        if status.st_nlink > 1:
            return "it has hard links, which replacing it would break"
        write_atomically(path, content, before_replacing=check)
    except _Changed:
        return "it changed while its fixes were being checked"
    except OSError as error:
        return error.strerror or str(error)
    return None


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C, so that no file is written without a word."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
