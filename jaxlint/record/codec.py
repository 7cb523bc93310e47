"""Messages as JSON, each object tagged with the name of its class."""

from __future__ import annotations

import json
from dataclasses import is_dataclass
from typing import Any, TypeVar

from . import host, jobs, memory, trace
from .jobs import Job, Outcome
from .trace import TAG

VERSION = 1


class RecordError(ValueError):
    """A message is damaged, or comes from another version."""


_Message = TypeVar("_Message")
_CLASSES = {
    name: value
    for module in (host, jobs, memory, trace)
    for name, value in vars(module).items()
    if isinstance(value, type) and is_dataclass(value)
}


def encode(message: Job | Outcome) -> str:
    def as_object(item: object) -> dict[str, Any]:
        return {TAG: type(item).__name__, **vars(item)}

    return json.dumps([VERSION, message], default=as_object, separators=(",", ":"))


def decode(text: str | bytes, expected: type[_Message]) -> _Message:
    try:
        version, message = json.loads(text, object_hook=_from_object)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise RecordError(f"damaged {expected.__name__}: {error}") from error
    if version != VERSION or not isinstance(message, expected):
        raise RecordError(f"expected {expected.__name__} of version {VERSION}")
    return message


def _from_object(fields: dict[str, Any]) -> object:
    for key, value in fields.items():
        if type(value) is list:
            fields[key] = _frozen(value)
    return _CLASSES[fields.pop(TAG)](**fields) if TAG in fields else fields


def _frozen(items: list[Any]) -> tuple[Any, ...]:
    return tuple([_frozen(item) if type(item) is list else item for item in items])
