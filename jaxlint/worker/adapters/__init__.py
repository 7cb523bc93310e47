"""Hooks that let an installed library work in a dry run: in one process, with no download.

Each module has `HOOKS`, as `script/frameworks.py` describes them.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ..patches import Function, Wrapper

MODULES = {
    "datasets": "huggingface",
    "grain": "grain",
    "keras": "keras",
    "orbax": "orbax",
    "tensorflow": "tensorflow",
    "tensorflow_datasets": "tfds",
    "torch": "torch",
    "torchvision": "torchvision",
}


def hooks_for(package: str) -> list[tuple[str, str, Wrapper]]:
    return list(importlib.import_module(f".{MODULES[package]}", __name__).HOOKS)


def overriding(**options: Any) -> Wrapper:
    """Whatever a caller gives for these options, the function gets these values."""

    def wrapper(function: Function) -> Function:
        return lambda *args, **given: function(
            *args, **{name: options.get(name, value) for name, value in given.items()}
        )

    return wrapper


def replaced_by(function: Callable[..., Any]) -> Wrapper:
    return lambda _: lambda *args, **kwargs: function(*args, **kwargs)


def then_setting(**attributes: Any) -> Wrapper:
    """For a constructor."""

    def wrapper(initialise: Function) -> Function:
        def initialised(self: Any, *args: Any, **kwargs: Any) -> None:
            initialise(self, *args, **kwargs)
            for name, value in attributes.items():
                object.__setattr__(self, name, value)

        return initialised

    return wrapper
