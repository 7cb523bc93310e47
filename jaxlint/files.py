"""Paths as users see them, and writes that cannot leave half a file."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable
from pathlib import Path


def display_path(path: str | Path) -> str:
    return os.path.relpath(path).replace(os.sep, "/")


def write_atomically(
    path: Path,
    content: bytes,
    *,
    durable: bool = True,
    before_replacing: Callable[[], None] | None = None,
) -> None:
    """Replace a file, or what a link points to, and keep its mode. Raises `OSError`.

    Without `durable`, the file may be damaged by a power cut. `before_replacing` may raise.
    """
    target = path.resolve()
    draft = target.with_name(f".{target.name[:64]}.{os.urandom(6).hex()}.tmp")
    try:
        # Private until it has the mode of the file that it replaces.
        mode = 0o600 if target.exists() else 0o666
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            before = target.stat()
            with contextlib.suppress(PermissionError, AttributeError):
                os.chown(draft, before.st_uid, before.st_gid)
            draft.chmod(stat.S_IMODE(before.st_mode))
        if before_replacing:
            before_replacing()
        draft.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def text_of(content: bytes) -> str:
    """Of a file that is only searched. PowerShell's `>` writes UTF-16."""
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    return content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
