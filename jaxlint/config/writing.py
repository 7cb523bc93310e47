"""Add settings to a pyproject.toml, and leave the rest of it as it is."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from typing import Any

import tomlkit
import tomlkit.exceptions


def with_settings(content: bytes, settings: Mapping[str, Any]) -> bytes:
    """A setting that is there already stays. Raises `ValueError` for a file that is not TOML."""
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    text = content.decode("utf-8-sig")
    is_crlf = "\r\n" in text and text.count("\r\n") == text.count("\n")
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n") if is_crlf else text)
        tools = document.get("tool", {})
        name = next((key for key in tools if key.lower() == "jaxlint"), None)
        if name or isinstance(tools, tomlkit.items.InlineTable):
            _add(tools, {name or "jaxlint": settings})
            changed = tomlkit.dumps(document)
        else:  # At the end, where it parts no comment from the table below it.
            before = document.as_string()
            gap = "\n" * (2 - len(before[-2:]) + len(before[-2:].rstrip("\n"))) if before else ""
            changed = before + gap + tomlkit.dumps({"tool": {"jaxlint": dict(settings)}})
            tomlkit.parse(changed)
    except (tomlkit.exceptions.TOMLKitError, TypeError) as error:
        raise ValueError(str(error)) from error
    return mark + (changed.replace("\n", "\r\n") if is_crlf else changed).encode()


def _add(table: Any, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        key = next((key for key in table if key.lower() == name), name)
        if key in table and isinstance(value, Mapping):
            _add(table[key], value)
        elif key not in table and isinstance(value, Mapping):
            # A table with a header would take in the dotted keys that follow it.
            table[key] = tomlkit.inline_table() if _has_no_header(table) else tomlkit.table()
            _add(table[key], value)
        elif key not in table:
            table[key] = value


def _has_no_header(table: Any) -> bool:
    return not isinstance(table, tomlkit.items.Table) or table.is_super_table()
