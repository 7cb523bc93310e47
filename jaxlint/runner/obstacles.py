"""What can keep any project code from being dry-run, in the words that every command uses."""

from __future__ import annotations

import os


def of_platform() -> str | None:
    return None if hasattr(os, "fork") else "the dry run needs Linux or macOS; on Windows, use WSL"


def unconfined(cause: str) -> str:
    return (
        f"no project code was run, because it cannot be confined here: {cause}. "
        "Pass --allow-unconfined to run it anyway"
    )


def failed_self_test(cause: str) -> str:
    return f"the dry run does not work with this JAX ({cause})"
