"""Results of earlier runs, each kept with the inputs that it came from.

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
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from jaxlint import __version__, libraries, registry
from jaxlint.files import write_atomically
from jaxlint.inputs import Inputs, digest

DAY = 24 * 60 * 60
DAYS_KEPT = 30
# Read before project code starts, so no run reports having looked at them.
_SETTINGS = (*libraries.IMPORT_TIME_PREFIXES, "XLA_", "PYTHON", "PYENV_VERSION")

Signatures = Iterable[tuple[str, str]]
_Value = TypeVar("_Value")


class Cache:
    def __init__(self) -> None:
        self._folder = _folder()
        settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
        self._context = repr((__version__, sys.version, _own_files(), os.getcwd(), settings))

    def load(self, key: object, kind: type[_Value], inputs: Inputs) -> _Value | None:
        """`key` is known by its `repr`. What the entry is checked against is noted in `inputs`."""
        try:
            checksum, _, content = self._path(key).read_bytes().partition(b"\n")
            if checksum.decode() != digest(content):
                return None
            signatures, value = _DataOnly(io.BytesIO(content)).load()
            holds = all(inputs.note(name) == signature for name, signature in signatures)
        except Exception:
            return None
        return value if holds and isinstance(value, kind) else None

    def store(self, key: object, value: object, signatures: Signatures) -> None:
        content = pickle.dumps((list(signatures), value))
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            entry = digest(content).encode() + b"\n" + content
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


def _folder() -> Path:
    if chosen := os.environ.get("JAXLINT_CACHE_DIR"):
        return Path(chosen).absolute()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or usual), "jaxlint")


@functools.cache
def _own_files() -> str:
    """Two commits can share a version number."""
    folders = [os.path.dirname(__file__), *registry.rule_folders().values()]
    return digest(repr(sorted(fact for folder in folders for fact in _file_facts(folder))))


def _file_facts(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if entry.name.endswith((".py", ".json")):
            yield entry.name, (info := entry.stat()).st_size, info.st_mtime_ns
        elif entry.name not in ("__pycache__", "examples") and entry.is_dir():
            yield from _file_facts(entry.path)
