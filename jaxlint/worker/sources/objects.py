"""An object from a source, as the project sees it while recording and while replaying."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...shared.record import Understated
from ...shared.shapes_file import NAME, BadRecording
from .. import run_state
from ..standins.pipelines import largest_early
from .descriptions import Kept, Undescribable
from .results import Results, find, name_of, similar

ABSENT: Any = object()
_NO_SUCH_ATTRIBUTE = "no such attribute"
# The numbers in these are sizes, even where the object is a piece of data.
_SIZES = (".shape", ".ndim", ".size", ".size()", "len")
_BINARY = "add sub mul truediv floordiv mod pow matmul and or eq ne lt le gt ge".split()


class SourceObject:
    """Its description is a table of its uses. Without a real value, that table answers them."""

    def __init__(self, results: Results, node: dict[str, Any], real: Any = ABSENT) -> None:
        vars(self).update(_results=results, _node=node, _real=real, _assigned={})
        vars(self).update(_is_data=False, _taken=0)

    def label_of(self) -> str:
        return str(self._node["id"])

    def node_of(self) -> Any:
        return self._node

    __class__ = property(lambda self: type(self if self._real is ABSENT else self._real))
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "jaxlint_variable":
            if self._real is ABSENT or name.startswith(("__array", "__cuda", "__jax")):
                raise AttributeError(name)
            return getattr(self._real, name)
        if name in self._assigned:
            return self._assigned[name]
        if self._real is ABSENT:
            if self._node.get(f".{name}") == _NO_SUCH_ATTRIBUTE:
                raise AttributeError(name)
            is_method = bool(similar(self._node, f".{name}"))
        else:
            try:
                is_method = inspect.isroutine(getattr(self._real, name))
            except AttributeError:
                self._node.setdefault(f".{name}", _NO_SUCH_ATTRIBUTE)
                raise
        if is_method:
            return lambda *args, **kwargs: self._call(name, args, kwargs)
        return self._use(f".{name}", lambda real: getattr(real, name), keeps_sizes=True)

    def __setattr__(self, name: str, value: Any) -> None:
        self._assigned[name] = value
        if self._real is not ABSENT:
            setattr(self._real, name, real_of(value))

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._results.is_within_source:
            return getattr(real_of(self), name)(*real_of(args), **real_of(kwargs))
        key = f".{name}" + self._results.keys.of_call(None, args, kwargs, is_method=True)
        asks_for_a_size = not (args or kwargs or name in ("item", "sample"))
        return self._use(
            key,
            lambda real, args, kwargs: getattr(real, name)(*args, **kwargs),
            args,
            kwargs,
            keeps_sizes=None if asks_for_a_size else False,
        )

    def _use(
        self, key: str, action: Callable[..., Any], *operands: Any, keeps_sizes: bool | None = False
    ) -> Any:
        """With `keeps_sizes` of None, only a result that is one number is a size."""
        results, node = self._results, self._node
        if results.is_within_source:
            return action(*real_of((self, *operands)))
        found = None if results.is_recording else find(node, key)
        if not is_recorded_only((self, *operands)):
            try:
                with results.within_source():
                    value = action(*real_of((self, *operands)))
            except (OSError, ImportError):
                if found is None:
                    raise
            else:
                keeps = type(value) is int if keeps_sizes is None else keeps_sizes
                kept = (
                    Kept.SIZES if key in _SIZES or (keeps and not self._is_data) else Kept.NOTHING
                )
                if key.startswith(".") and not self._is_data:
                    kept |= Kept.FLAGS
                try:
                    return self._hand_on(key, results.add(node, key, value, node["id"], kept))
                except Undescribable:
                    return value
        if found is None:
            what = f"{node['object'].partition(' ')[0]}.{name_of(key).lstrip('.')}"
            has = "is stale, as its arguments have changed" if similar(node, key) else "is missing"
            raise BadRecording(f"the entry for `{what}` in {NAME} {has}")
        return results.replay(node, found)

    def _hand_on(self, key: str, value: Any) -> Any:
        """The attributes of an item are contents, and no sizes."""
        for part in value if type(value) in (list, tuple) else [value]:
            if type(part) is SourceObject:
                vars(part)["_is_data"] = self._is_data or key.startswith(("next", "["))
        return value

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("__call__", args, kwargs)

    def __getitem__(self, index: Any) -> Any:
        def shown(part: Any) -> str:
            if isinstance(part, slice) and type(part.start) is type(part.stop) is int:
                return f"{part.stop - part.start} of them, by {part.step or 1}"
            is_position = isinstance(part, int | np.integer)
            return "index" if is_position else self._results.keys.of(part, None, True)

        parts = index if type(index) is tuple else (index,)
        return self._use(f"[]({', '.join(map(shown, parts))})", operator.getitem, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._use("[] =", operator.setitem, index, value)

    def __contains__(self, item: Any) -> bool:
        key = f"in({self._results.keys.of(item, None, True)})"
        return bool(self._use(key, lambda real, item: int(item in real), item, keeps_sizes=True))

    def __len__(self) -> int:
        if (
            self._real is ABSENT
            and "len" not in self._node
            and self._node.keys() & {"iter", "next"}
        ):
            raise TypeError("it has no length")  # `list` asks, and goes on without.
        return int(self._use("len", len))

    def __bool__(self) -> bool:
        if self._is_data or "bool" in self._node:
            return bool(self._use("bool", bool))
        return self._real is ABSENT or bool(self._real)

    def __iter__(self) -> Any:
        if "next" in self._node or hasattr(type(self._real), "__next__"):
            return self
        return self._use("iter", lambda real: ItemIterator(iter(real)))

    def __next__(self) -> Any:
        count, observations = self._node.get("items"), run_state.current.recorder.observations
        if self._real is ABSENT and self._taken == count:
            raise StopIteration
        if self._real is not ABSENT and self._taken == 0 and self._results.is_recording:
            self._count(operator.length_hint(self._real, -1))
        run_state.current.loops.work += count is None and self._real is ABSENT
        seen = len(observations)
        try:
            item = self._use("next", next)
        except StopIteration:
            self._count(self._taken)
            raise
        if any(isinstance(observed, Understated) for observed in observations[seen:]):
            self._node.get("next", {})["largest unknown"] = True
        vars(self)["_taken"] += 1
        return item

    def _count(self, items: int) -> None:
        if items >= 0 and self._results.is_recording:
            self._node["items"] = items

    def __length_hint__(self) -> Any:
        if self._real is not ABSENT:
            left = operator.length_hint(self._real, -1)
        else:
            left = self._node["items"] - self._taken if type(self._node.get("items")) is int else -1
        return NotImplemented if left < 0 else left

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        array = self._use("array", np.asarray)
        return array.astype(dtype) if dtype else array

    def __enter__(self) -> Any:
        if self._real is ABSENT or (entered := self._real.__enter__()) is self._real:
            return self
        return entered

    def __exit__(self, *exception: Any) -> Any:
        return None if self._real is ABSENT else self._real.__exit__(*exception)

    def __repr__(self) -> str:
        return f"<{self._node['object']}>" if self._real is ABSENT else repr(self._real)

    def __format__(self, _specification: str) -> str:
        return repr(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (repr, ("",)) if self._real is ABSENT else self._real.__reduce_ex__(protocol)

    def __deepcopy__(self, _memo: Any) -> SourceObject:
        return self


def _operator(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: SourceObject, *others: Any) -> Any:
        key = name + self._results.keys.of_call(None, others, {}, is_method=True)
        return self._use(key, function, *others)

    return method


for _name in (*_BINARY, "neg", "invert"):
    _function = getattr(operator, f"__{_name}__")
    setattr(SourceObject, f"__{_name}__", _operator(_name, _function))
    setattr(
        SourceObject, f"__r{_name}__", _operator(f"r{_name}", lambda a, b, f=_function: f(b, a))
    )
for _function in (int, float):
    setattr(SourceObject, f"__{_function.__name__}__", _operator(_function.__name__, _function))


class ItemIterator:
    """A real iterator, with its largest items early, since a loop will be cut."""

    def __init__(self, iterator: Any) -> None:
        self._left = operator.length_hint(iterator, -1)
        is_ordered = type(iterator).__name__ in ("Batches", "Repeated")
        self._items = iterator if is_ordered else largest_early(iterator)

    def __next__(self) -> Any:
        self._left -= self._left > 0
        return next(self._items)

    def __length_hint__(self) -> Any:
        return NotImplemented if self._left < 0 else self._left


def objects_in(value: Any, depth: int = 4) -> list[SourceObject]:
    if type(value) is SourceObject:
        return [value]
    if depth == 0 or type(value) not in (dict, list, tuple):
        return []
    parts = value.values() if type(value) is dict else value
    if not parts or (type(next(iter(parts))) in (int, float) and len(parts) > 100):
        return []
    return [found for part in parts for found in objects_in(part, depth - 1)]


def is_recorded_only(value: Any) -> bool:
    return any(found._real is ABSENT for found in objects_in(value))


def real_of(value: Any) -> Any:
    if type(value) is SourceObject:
        if value._real is ABSENT:
            raise BadRecording(f"{NAME} has no entry for what a library does with its objects")
        return value._real
    if not objects_in(value):
        return value
    if type(value) is dict:
        return {key: real_of(item) for key, item in value.items()}
    return type(value)(map(real_of, value))


def is_instance(value: Any, kinds: Any) -> bool:
    """A recorded object's classes are known by name, since their package may be missing."""
    if type(value) is not SourceObject or value._real is not ABSENT:
        return isinstance(value, kinds)
    kinds = kinds if type(kinds) is tuple else getattr(kinds, "__args__", (kinds,))
    names = (getattr(kind, "__name__", None) or repr(kind).rpartition(".")[2] for kind in kinds)
    return not set(names).isdisjoint(value._node["object"].split())
