"""Results of earlier runs, each kept with what it depends on.

The cache is disposable: whatever is missing, damaged or cannot be written is worked out again.
"""

from __future__ import annotations

import contextlib
import functools
import io
import os
import pickle
import sys
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

from jaxlint import __version__, registry
from jaxlint.files import write_atomically
from jaxlint.shared import libraries
from jaxlint.shared.dependencies import UNSEEN, VARIABLE, Dependencies, digest
from jaxlint.shared.places import JAXLINT_FOLDER

DAY = 24 * 60 * 60
DAYS_KEPT = 30
# Read before project code starts, so no run reports having looked at them.
_SETTINGS = (*libraries.IMPORT_TIME_PREFIXES, "XLA_", "PYTHON", "PYENV_VERSION")
_SHORTEST_SECRET = 4

Signatures = Collection[tuple[str, str]]
_Value = TypeVar("_Value")


class Cache:
    def __init__(self, on_result: Callable[[object, Signatures], None] | None = None) -> None:
        """`on_result` is told what each checked run depends on, whether or not that is kept."""
        self._folder, self.on_result = _folder(), on_result or (lambda result, signatures: None)
        settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
        self._context = repr((__version__, sys.version, _own_files(), os.getcwd(), settings))

    def load(self, key: object, kind: type[_Value], now: Dependencies | None) -> _Value | None:
        """`key` is known by its `repr`. What the entry depends on is noted in `now`."""
        result, signatures = self.read(key)
        holds = not now or all(now.note(name) == then for name, then in signatures)
        return result if holds and isinstance(result, kind) else None

    def read(self, key: object) -> tuple[Any, Signatures]:
        """An entry and what it depended on, which may no longer hold."""
        with contextlib.suppress(Exception):
            checksum, variables, content = self._path(key).read_bytes().split(b"\n", 2)
            for value, mask in reversed(_masks(os.fsdecode(variables).split("="))):
                content = content.replace(mask, value)
            if checksum.decode() == digest(content):
                signatures, result = _DataOnly(io.BytesIO(content)).load()
                return result, signatures
        return None, ()

    def has(self, key: object) -> bool:
        return os.path.exists(self._path(key))

    def store(self, key: object, value: object, signatures: Signatures) -> None:
        """The values of the variables that it depends on are left out, wherever they turn up."""
        names = {name for name, _ in signatures}
        if UNSEEN in names:
            return
        content = pickle.dumps((list(signatures), value))
        checksum = digest(content).encode()
        variables = sorted(name[1:] for name in names if name.startswith(VARIABLE))
        for secret, mask in _masks(variables):
            content = content.replace(secret, mask)
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            entry = b"\n".join([checksum, os.fsencode("=".join(variables)), content])
            write_atomically(self._path(key), entry, durable=False)
            self._tidy()

    def _path(self, key: object) -> Path:
        return self._folder / f"{digest(self._context + repr(key))}.jaxlint"

    def _tidy(self) -> None:
        marker, now = self._folder / "tidied", time.time()
        if not marker.exists() or marker.stat().st_mtime < now - DAY:
            marker.touch()
            for path in (*self._folder.glob("*.jaxlint"), *self._folder.glob(".*.jaxlint.*.tmp")):
                if path.stat().st_mtime < now - DAYS_KEPT * DAY:
                    path.unlink()


class _DataOnly(pickle.Unpickler):
    """A cache that CI restores may not be trustworthy, so loading it must run nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("jaxlint.") and not module.endswith("__main__"):
            found = super().find_class(module, name)
            if isinstance(found, type) and hasattr(found, "__dataclass_fields__"):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} has no place in the cache")


def _masks(variables: list[str]) -> list[tuple[bytes, bytes]]:
    """Each value, longest first, with bytes that no text holds to put in its place."""
    values = (os.fsencode(os.environ.get(name, "")) for name in variables)
    secrets = sorted((v for v in values if len(v) >= _SHORTEST_SECRET), key=len, reverse=True)
    return [(secret, b"\xff\0\xfe%d\xfe\0\xff" % n) for n, secret in enumerate(secrets)]


def _folder() -> Path:
    if chosen := os.environ.get("JAXLINT_CACHE_DIR"):
        return Path(chosen).absolute()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or usual), "jaxlint")


@functools.cache
def _own_files() -> str:
    """Two commits can share a version number."""
    folders = [JAXLINT_FOLDER, *registry.rule_folders().values()]
    return digest(repr(sorted(fact for folder in folders for fact in _file_facts(folder))))


def _file_facts(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if entry.name.endswith((".py", ".json")):
            yield entry.name, (info := entry.stat()).st_size, info.st_mtime_ns
        elif entry.name not in ("__pycache__", "examples") and entry.is_dir():
            yield from _file_facts(entry.path)
