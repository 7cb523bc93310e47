"""The versions of JAX, Flax and Optax that a project has, found by reading and running nothing."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from jaxlint.files import text_of
from jaxlint.shared.dependencies import Dependencies
from jaxlint.shared.removals import INSTALLED, PACKAGES, Version, numbers_of

# The most exact first.
_PIN_FILES = (
    *("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"),
    *("requirements.txt", "environment.yml", "environment.yaml", "pyproject.toml"),
    *("setup.py", "setup.cfg"),
)
_NUMBER = r"\d+(?:\.\d+)*"
_LOCKED = rf'(?m)^name = "{{}}"\s+version = "({_NUMBER})'
_BOUND = rf"\s*([<>=~!^]=?)\s*({_NUMBER})[\w.*]*"
# `jax[cuda]==0.4.20`, conda's `jax=0.4.20`, and Poetry's `jax = "0.4.20"`.
_REQUIRED = rf"(?i)(?<![\w./-]){{}}(?:\[[^\]]*\])?(?:\s*=\s*[\"'](?=[<>=~^]))?((?:{_BOUND},?)+)"


def installed(python: str, dependencies: Dependencies) -> dict[str, Version]:
    found: dict[str, Version] = {}
    for folder in _package_folders(Path(python)):
        dependencies.note(f"{folder}{os.sep}")
        for package in PACKAGES:
            for info in folder.glob(f"{package}-[0-9]*.dist-info"):
                number = info.name.removeprefix(f"{package}-").removesuffix(".dist-info")
                found.setdefault(package, Version(number, INSTALLED))
    return found


def pinned(root: Path, dependencies: Dependencies) -> dict[str, Version]:
    """Of a range, the oldest that it allows. A lower bound alone pins nothing."""
    found: dict[str, Version] = {}
    for name in _PIN_FILES:
        with contextlib.suppress(OSError):
            text = re.sub(r"#.*", "", text_of(dependencies.read(root / name)))
            for package in PACKAGES:
                if oldest := min(_pins(package, text), key=numbers_of, default=None):
                    found.setdefault(package, Version(oldest, f"is what {name} pins"))
    return found


def _pins(package: str, text: str) -> Iterator[str]:
    locked = re.findall(_LOCKED.format(package), text)
    yield from locked
    text = re.sub(r'(?m)^(\w+)\s*=\s*"(?=\d)', r"\1==", text)
    for specifier, *_ in () if locked else re.findall(_REQUIRED.format(package), text):
        bounds = re.findall(_BOUND, specifier)
        if any(operator[0] not in ">!" for operator, _ in bounds):
            yield next((number for operator, number in bounds if operator[0] not in "<!"), "0")


def _package_folders(python: Path) -> Iterator[Path]:
    prefix = python.parent.parent
    # A system's prefix may hold the packages of several Pythons.
    own = re.match(r"python\d\.\d+", python.resolve().name)
    for lib in ("local/lib", "lib"):
        yield from sorted(prefix.glob(f"{lib}/{own[0] if own else 'python*'}/*-packages"))
    with contextlib.suppress(OSError):
        settings = (prefix / "pyvenv.cfg").read_text(errors="replace")
        home = re.search(r"(?m)^home\s*=\s*(.+)", settings)
        if home and "include-system-site-packages = true" in settings:
            yield from _package_folders(Path(home[1], "python3"))
