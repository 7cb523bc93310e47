"""Paths as GitHub reads them: from the root of the checkout, wherever the step runs."""

from __future__ import annotations

import os
from pathlib import Path


def root() -> Path:
    return Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()


def relative(path: str) -> str:
    return os.path.relpath(path, root()).replace(os.sep, "/")
