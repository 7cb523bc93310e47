"""Messages as JSON, each object tagged with the name of its class."""

from __future__ import annotations

import json
import re
from dataclasses import is_dataclass
from typing import Any, TypeVar

from . import host, jobs, memory, stops, trace
from .jobs import Job, Outcome
from .trace import TAG, Equation, Record

VERSION = 1
# Written in place of the project's folder. The rest of a message is ASCII, so nothing else has it.
ROOT = "«root»"


class RecordError(ValueError):
    """A message is damaged, or comes from another version."""


_Message = TypeVar("_Message")
_CLASSES = {
    name: value
    for module in (host, jobs, memory, stops, trace)
    for name, value in vars(module).items()
    if isinstance(value, type) and is_dataclass(value)
}


def encode(message: Job | Outcome | memory.Compiled) -> str:
    # Many equations share their parameters. Each set is written once, and then goes by its number.
    numbers: dict[int, int] = {}

    def as_object(item: object) -> dict[str, Any]:
        fields = {TAG: type(item).__name__, **vars(item)}
        if type(item) is Equation:
            fields["params"] = numbers.get(id(item.params), item.params)
            numbers.setdefault(id(item.params), len(numbers))
        return fields

    text = json.dumps([VERSION, message], default=as_object, separators=(",", ":"))
    root = _in_json(message.record.root) if isinstance(message, Outcome) and message.record else ""
    return re.sub(rf"{re.escape(root)}(?![\w.-])", ROOT, text) if len(root) > 1 else text


def decode(text: str | bytes, expected: type[_Message], root: str = ROOT) -> _Message:
    """The paths in a record come out as they are under `root`."""
    known_params: list[dict[str, Any]] = []

    def from_object(fields: dict[str, Any]) -> object:
        for key, value in fields.items():
            if type(value) is list:
                fields[key] = _frozen(value)
        item = _CLASSES[fields.pop(TAG)](**fields) if TAG in fields else fields
        if type(item) is Equation:
            if isinstance(number := fields["params"], int):
                item.params = known_params[number]
            else:
                known_params.append(item.params)
        return item

    try:
        text = text if isinstance(text, str) else text.decode()
        version, message = json.loads(text.replace(ROOT, _in_json(root)), object_hook=from_object)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise RecordError(f"damaged {expected.__name__}: {error}") from error
    if version != VERSION or not isinstance(message, expected):
        raise RecordError(f"expected {expected.__name__} of version {VERSION}")
    return message


def comparable(record: Record) -> str:
    """Text that is the same for the same code, in any folder and on any run."""
    return encode(Outcome(record))


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _frozen(items: list[Any]) -> tuple[Any, ...]:
    return tuple([_frozen(item) if type(item) is list else item for item in items])
