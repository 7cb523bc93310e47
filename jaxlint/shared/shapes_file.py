"""`jaxlint-shapes.json`: for each script, what its calls into loaders and simulators gave."""

from __future__ import annotations

import json
import os
import re
from typing import Any

NAME = "jaxlint-shapes.json"
VERSION = 1
WIDTH = 100
# A script's entries, by call.
Entries = dict[str, Any]


class BadRecording(Exception):
    """The file, or the entry that a call needs, is damaged or out of date."""


def read(root: str) -> dict[str, Entries]:
    """By the path of each script from the root."""
    try:
        with open(os.path.join(root, NAME), "rb") as file:
            content = file.read()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadRecording(f"{NAME} cannot be read ({error.strerror})") from None
    if re.search(rb"^<<<<<<< ", content, re.MULTILINE):
        raise BadRecording(f"{NAME} holds an unresolved merge conflict")
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        raise BadRecording(f"{NAME} is not valid JSON, at line {error.lineno}") from None
    except (UnicodeDecodeError, RecursionError):
        raise BadRecording(f"{NAME} is not valid JSON") from None
    if not isinstance(document, dict) or document.get("version") != VERSION:
        raise BadRecording(f"{NAME} is not of version {VERSION}, which this jaxlint reads")
    scripts = document.get("scripts")
    if not (isinstance(scripts, dict) and all(map(_is_well_formed, scripts.values()))):
        raise BadRecording(f"{NAME} is damaged: each script needs its `packages` and `calls`")
    return scripts


def _is_well_formed(entries: Any) -> bool:
    match entries:
        case {"packages": list(packages), "calls": dict()}:
            return all(isinstance(name, str) and name.isidentifier() for name in packages)
    return False


def merged(first: Any, second: Any) -> Any:
    """Runs that took other branches may have used more of an object."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return first
    shared = {key: merged(value, second.get(key)) for key, value in first.items()}
    is_table = ("object" in first and "object" in second) or all("(" in key for key in first)
    return {**second, **shared} if is_table else shared


def render(scripts: dict[str, Entries]) -> bytes:
    document = {"version": VERSION, "scripts": dict(sorted(scripts.items()))}
    return (_laid_out(document, 0, 0) + "\n").encode()


def _laid_out(value: Any, depth: int, used: int) -> str:
    """On one line where that fits, so that a diff shows a changed array as one line."""
    text = json.dumps(value)
    if not (value and isinstance(value, dict | list)) or (depth > 2 and used + len(text) <= WIDTH):
        return text
    indent = "  " * (depth + 1)
    starts = [f"{json.dumps(key)}: " if isinstance(value, dict) else "" for key in value]
    items = value.values() if isinstance(value, dict) else value
    lines = (
        indent + start + _laid_out(item, depth + 1, len(indent + start))
        for start, item in zip(starts, items, strict=True)
    )
    return text[0] + "\n" + ",\n".join(lines) + "\n" + "  " * depth + text[-1]


def key_of(path: str, root: str) -> str:
    return os.path.relpath(path, root).replace(os.sep, "/")
