"""A value's structure, shapes, dtypes and sizes as JSON, and a blank value that has them.

Numbers are kept only where they are a source's own sizes, as `env.width` is, and strings only
where the project's code has them too.
"""

from __future__ import annotations

import collections
import enum
import functools
import itertools
import json
import operator
import random
import re
import sys
from collections.abc import Callable, MappingView
from types import FunctionType, ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import run_state
from ..arrays.shape_only import new_array
from ..arrays.shape_only_numpy import made_up
from ..recording.array_types import dtype_name
from ..script.targets import dtype_named
from .keys import Keys, array_text, digest, is_own

MOST_FIELDS, MOST_SEARCHED, DEEPEST = 32, 1000, 8
# Beyond this length, a text's count of distinct characters is kept, since it may be a vocabulary's.
LONGEST_PHRASE = 256
_SCALARS = {"bool": False, "int": 1, "float": 0.5}
_ARRAY = re.compile(r"(jax |scalar )?([<>|]?\w+(?:\[\w+\])?)\[([\d, ]*)\]")
_blanks = itertools.count()


class Kept(enum.Flag):
    NOTHING = 0
    SIZES = enum.auto()
    # A simulator's `done` says what else its step has given.
    FLAGS = enum.auto()


class Undescribable(Exception):
    """A value that a replay could not stand in for, such as a function."""


def describe(value: Any, keys: Keys, label: str, kept: Kept, depth: int = DEEPEST) -> Any:
    """`label` names the objects in it, for the keys of calls that they are passed to."""

    def part(item: Any, place: object, keeps: Kept = kept) -> Any:
        return describe(item, keys, digest((label, place)), keeps, depth - 1)

    kind, keeps_sizes = type(value), Kept.SIZES in kept
    if node_of := getattr(kind, "node_of", None):
        return node_of(value)
    if value is None:
        return None
    if isinstance(value, str | bytes):
        return _of_text(value, keys, keeps_sizes)
    is_flag = kind is bool or (kind in (np.ndarray, np.bool_) and value.dtype == bool)
    if is_flag and Kept.FLAGS in kept and (np.all(value) or not np.any(value)):
        return (
            {"all": bool(np.any(value)), "shape": list(value.shape)}
            if kind is np.ndarray
            else bool(value)
        )
    if isinstance(value, np.generic):
        is_size = keeps_sizes and isinstance(value, np.integer)
        return int(value) if is_size else f"scalar {array_text(value)}"
    if kind.__module__ == "builtins" and isinstance(value, int | float):
        return int(value) if keeps_sizes and kind.__name__ == "int" else kind.__name__
    if isinstance(value, np.dtype):
        return {"dtype": dtype_name(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return {"array": part(value.tolist(), "", Kept.NOTHING)}
    if isinstance(value, np.ndarray | jax.Array):
        return ("jax " if isinstance(value, jax.Array) else "") + array_text(value)
    is_code = isinstance(value, type | FunctionType | ModuleType) or kind.__name__ == "Stub"
    if depth == 0 or is_code:
        raise Undescribable
    if kind in (dict, collections.OrderedDict, collections.defaultdict):
        if len(value) <= MOST_FIELDS and all(_is_a_field(k, v, keys) for k, v in value.items()):
            return {"dict": {key: part(item, key) for key, item in value.items()}}
        return {
            "keys": part([*value], "keys", Kept.NOTHING),
            "values": part([*value.values()], "", Kept.NOTHING),
        }
    if _is_named_tuple(value):
        fields = {name: part(item, name) for name, item in value._asdict().items()}
        return {"named tuple": fields}
    if kind is tuple and len(value) <= MOST_FIELDS:
        return {"tuple": [part(item, n) for n, item in enumerate(value)]}
    if isinstance(value, MappingView) or kind in (list, tuple, set):
        items = list(value)
        if len(items) <= MOST_FIELDS and not all(isinstance(item, int | float) for item in items):
            return {"list": [part(item, n, Kept.NOTHING) for n, item in enumerate(items)]}
        spread = [
            part(item, "", Kept.NOTHING) for item in items[:: len(items) // MOST_SEARCHED + 1]
        ]
        ends = [spread[0], max(spread, key=weight)] if spread else []
        return {"like": list({form(end): end for end in ends}.values()), "length": len(items)}
    if is_own(kind) and all(is_own(base) for base in kind.__mro__[:-1]):
        if not hasattr(value, "__dict__") or "<locals>" in kind.__qualname__:
            raise Undescribable
        fields = {name: part(item, name) for name, item in vars(value).items()}
        return {"class": f"{kind.__module__}:{kind.__qualname__}", "fields": fields}
    classes = [
        base.__name__ for base in kind.__mro__[:-1] if base.__name__ not in ("ABC", "Generic")
    ]
    return {"object": " ".join(classes), "id": label}


def _of_text(text: str | bytes, keys: Keys, is_setting: bool) -> Any:
    if isinstance(text, bytes):
        return f"bytes[{len(text)}]"
    if text in keys.literals and (is_setting or text.isidentifier()):
        return {"text": text}
    if len(text) <= LONGEST_PHRASE:
        keys.given.add(text)
        return f"str[{len(text)}]"
    return f"str[{len(text)}, {len(set(text))}]"


def _is_a_field(key: Any, item: Any, keys: Keys) -> bool:
    """The keys of a vocabulary are data. Those of a batch are not."""
    is_name = isinstance(key, str) and re.fullmatch(r"[A-Za-z_][\w./-]{0,40}", key)
    return bool(is_name) and (key in keys.literals or type(item) not in (int, float, str))


def _is_named_tuple(value: Any) -> bool:
    """One with methods of its own is an object."""
    kind = type(value)
    if not (kind.__bases__ == (tuple,) and hasattr(kind, "_fields")):
        return False
    return all(name.startswith("_") or name in kind._fields for name in vars(kind))


def form(description: Any) -> str:
    """The same for two descriptions that differ only in how their objects have been used."""

    def bare(part: Any) -> Any:
        if isinstance(part, dict):
            return part["object"] if is_object(part) else {k: bare(v) for k, v in part.items()}
        return list(map(bare, part)) if isinstance(part, list) else part

    return json.dumps(bare(description))


def weight(description: Any) -> int:
    return sum(map(int, re.findall(r"\b\d+\b", form(description))))


def is_object(description: Any) -> bool:
    return (
        isinstance(description, dict)
        and isinstance(description.get("id"), str)
        and ("object" in description)
    )


def with_objects(value: Any, description: Any, wrap: Callable[[Any, Any], Any]) -> Any:
    """A real value, with each object in it wrapped along with that object's description."""
    if is_object(description):
        return value if hasattr(type(value), "node_of") else wrap(value, description)
    if '"object"' not in json.dumps(description):
        return value
    if fields := description.get("dict"):
        return {key: with_objects(item, fields[key], wrap) for key, item in value.items()}
    if fields := description.get("named tuple"):
        return type(value)(*map(with_objects, value, fields.values(), itertools.repeat(wrap)))
    if "fields" in description:
        for name, part in description["fields"].items():
            vars(value)[name] = with_objects(vars(value)[name], part, wrap)
        return value
    if "keys" in description or "array" in description:
        return value
    parts = description.get("tuple") or description.get("list") or description["like"][:1]
    items = map(with_objects, value, itertools.cycle(parts), itertools.repeat(wrap))
    return tuple(items) if isinstance(value, tuple) else list(items)


def blank(description: Any, keys: Keys, wrap: Callable[[Any], Any]) -> Any:
    """Raises `ValueError`, `TypeError` or `LookupError` if the description is damaged."""

    def part(inner: Any) -> Any:
        return blank(inner, keys, wrap)

    if description is None or type(description) in (bool, int):
        return description
    if isinstance(description, str):
        return _leaf(description, keys)
    if is_object(description):
        return wrap(description)
    match description:
        case {"text": str(text)}:
            return text
        case {"all": bool(flag), "shape": list(shape)}:
            return np.full(shape, flag)
        case {"dtype": str(name)}:
            return _dtype(name)
        case {"array": items}:
            return np.array(part(items), object)
        case {"dict": dict(fields)}:
            return {key: part(item) for key, item in fields.items()}
        case {"keys": names, "values": values}:
            made = part(names)
            distinct = range(len(made)) if made and isinstance(made[0], int) else made
            return dict(zip(distinct, part(values), strict=True))
        case {"named tuple": dict(fields)}:
            return _named_tuple(tuple(fields))(*map(part, fields.values()))
        case {"tuple": list(items)}:
            return tuple(map(part, items))
        case {"list": list(items)}:
            return list(map(part, items))
        case {"like": list(kinds), "length": int(length)} if length >= len(kinds):
            # Only the first and the largest are known of items that differ.
            either = run_state.current.guesses.sizes.either
            rest = either(*kinds) if kinds[1:] else next(iter(kinds), None)
            count = length - len(kinds)
            is_text = isinstance(rest, str) and rest.startswith("str[")
            others = [part(rest) for _ in range(count)] if is_text else [part(rest)] * count
            return [*map(part, kinds), *others]
        case {"class": str(name), "fields": dict(fields)}:
            module, _, path = name.partition(":")
            kind = operator.attrgetter(path)(sys.modules[module])
            instance = object.__new__(kind)
            vars(instance).update({key: part(item) for key, item in fields.items()})
            return instance
    raise ValueError(description)


def _leaf(description: str, keys: Keys) -> Any:
    guesses = run_state.current.guesses
    if description in _SCALARS:
        return guesses.unknown(_SCALARS[description])
    if not (match := _ARRAY.fullmatch(description)):
        raise ValueError(description)
    shape = [int(size) for size in match[3].split(",") if size.strip()]
    if match[2] == "bytes":
        return bytes(*shape)
    if match[2] == "str":
        return _blank_text(keys, *shape)
    if match[1] == "jax ":
        return new_array(shape, _dtype(match[2]))
    array = made_up(shape, _dtype(match[2]))
    if array.dtype == bool and array.size <= MOST_SEARCHED:
        return guesses.unknown(np.zeros(shape, bool))  # A flag such as `done` is seldom set.
    return guesses.unknown(array[()]) if match[1] else array


def _blank_text(keys: Keys, length: int, distinct: int | None = None) -> str:
    if distinct is None:
        text = "".join(chr(97 + int(digit)) for digit in f"{next(_blanks):0{length}d}")[:length]
        keys.given.add(text)
        return text
    alphabet = ("\n " + "".join(map(chr, range(0x100, 0x100 + distinct))))[:distinct]
    # Its lines and words are a guess.
    letters = run_state.current.guesses.sizes.either(alphabet, alphabet + alphabet[:2] * distinct)
    block = "".join(random.Random(0).choices(letters, k=min(length, 1 << 16)))
    return (alphabet + block * (length // len(block) + 1))[:length]


def _dtype(name: str) -> Any:
    return dtype_named(name) or np.dtype(getattr(jnp, re.sub(r"^f(?=\d)", "float", name), name))


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Recorded", fields)
