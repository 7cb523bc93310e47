"""Orbax. A save keeps only types, and a restore gives arrays with no data."""

from __future__ import annotations

import os
import sys
from typing import Any

import jax
import numpy as np

from ...shared.record import choices
from .. import run_state
from ..arrays.shape_only import new_array
from ..arrays.shape_only_numpy import made_up
from ..patches import Function
from . import replaced_by

_PACKAGE = "orbax.checkpoint"
# What this run has saved, by folder, and by step if a manager saved it.
_saved: dict[tuple[str, int | None], Any] = {}


def _item_of(args: Any) -> Any:
    if isinstance(args, sys.modules[_PACKAGE].args.Composite):
        return _Items({name: _item_of(part) for name, part in args.items()})
    return getattr(args, "item", None)


class _Items(dict[str, Any]):
    """The named parts of one checkpoint."""


def _keep(directory: Any, step: int | None, item: Any) -> None:
    def type_of(leaf: Any) -> Any:
        if not isinstance(leaf, jax.Array):
            return leaf
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=leaf.sharding)

    parts = list(item.values()) if isinstance(item, _Items) else [item]
    run_state.current.loops.work += 1
    run_state.current.observers.timing.hand_over(*parts)
    types = jax.tree.map(type_of, parts)
    kept = _Items(zip(item, types, strict=True)) if isinstance(item, _Items) else types[0]
    _saved[os.path.abspath(directory), step] = kept


def _restored(saved: Any, target: Any) -> Any:
    orbax = sys.modules[_PACKAGE]
    if isinstance(saved, _Items):
        wanted = target or dict.fromkeys(saved)
        return orbax.args.Composite(**{n: _restored(saved[n], t) for n, t in wanted.items()})
    if target is None:
        target = orbax.tree.serialize_tree(saved, keep_empty_nodes=True)
    is_array = jax.Array | jax.ShapeDtypeStruct
    return jax.tree.map(
        lambda x: _array(x.shape, x.dtype, x.sharding) if isinstance(x, is_array) else x, target
    )


def _array(shape: Any, dtype: Any, sharding: Any) -> Any:
    array = new_array(shape, dtype)
    is_placed = isinstance(sharding, jax.sharding.NamedSharding)
    return jax.device_put(array, sharding) if is_placed else array


def _given(positional: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """The tree in a call, which each class and version names in its own way."""
    named = (options[name] for name in ("item", "items", "state", "target") if name in options)
    item = next(iter([*positional, *named]), None)
    args = options.get("args", item)
    return _item_of(args) if isinstance(args, sys.modules[_PACKAGE].args.CheckpointArgs) else item


def _save(_checkpointer: Any, directory: Any, *args: Any, **options: Any) -> None:
    os.makedirs(directory, exist_ok=True)
    _keep(directory, None, _given(args, options))


def _restore(restore: Function) -> Function:
    def restored(checkpointer: Any, directory: Any, *args: Any, **options: Any) -> Any:
        if (key := (os.path.abspath(directory), None)) in _saved:
            return _restored(_saved[key], _given(args, options))
        return restore(checkpointer, directory, *args, **options)

    return restored


def _save_step(manager: Any, step: Any, *args: Any, force: bool = False, **options: Any) -> bool:
    if is_due := bool(force or manager.should_save(int(step))):
        _keep(manager.directory, int(step), _given(args, options))
    return is_due


def _steps_saved(manager: Any) -> list[int]:
    folder = os.path.abspath(manager.directory)
    return [step for directory, step in _saved if directory == folder and step is not None]


def _restore_step(restore: Function) -> Function:
    def restored(manager: Any, step: Any = None, *args: Any, **options: Any) -> Any:
        # The step that is asked for may be one that a shortened loop skipped.
        if (steps := _steps_saved(manager)) and step not in manager.all_steps():
            saved = _saved[os.path.abspath(manager.directory), max(steps)]
            return _restored(saved, _given(args, options))
        return restore(manager, step, *args, **options)

    return restored


def _latest_step(latest_step: Function) -> Function:
    """To resume a finished run would leave nothing to check, so the first try starts afresh."""

    def latest(manager: Any) -> Any:
        current, on_disk = run_state.current, latest_step(manager)
        is_asked = current.recorder.project.owns(sys._getframe(1).f_code.co_filename)
        if on_disk is not None and is_asked and choices.RESUME not in current.job.choices:
            current.fallbacks.append(choices.RESUME)
            on_disk = None
        return max(_steps_saved(manager), default=on_disk)

    return latest


async def _read_arrays(handler: Any, infos: Any, args: Any = None) -> list[Any]:
    return [
        _array(
            getattr(wanted, "global_shape", None) or stored.shape,
            getattr(wanted, "dtype", None) or stored.dtype,
            getattr(wanted, "sharding", None),
        )
        for stored, wanted in zip(
            await handler.metadata(infos), args or [None] * len(infos), strict=True
        )
    ]


def _read_numpy(deserialize: Function) -> Function:
    async def read(handler: Any, infos: Any, args: Any = None) -> Any:
        stored = await handler.metadata(infos)
        if all(np.prod(each.shape or ()) <= 1 for each in stored):
            return await deserialize(handler, infos, args)
        dtypes = [getattr(wanted, "dtype", None) for wanted in args or [None] * len(infos)]
        return [made_up(s.shape, d or s.dtype) for s, d in zip(stored, dtypes, strict=True)]

    return read


HOOKS = [
    *(
        (_PACKAGE, f"{kind}.save", replaced_by(_save))
        for kind in ("Checkpointer", "AsyncCheckpointer")
    ),
    (_PACKAGE, "Checkpointer.restore", _restore),
    (_PACKAGE, "CheckpointManager.save", replaced_by(_save_step)),
    (_PACKAGE, "CheckpointManager.restore", _restore_step),
    (_PACKAGE, "CheckpointManager.latest_step", _latest_step),
    (f"{_PACKAGE}.type_handlers", "ArrayHandler.deserialize", replaced_by(_read_arrays)),
    (f"{_PACKAGE}.type_handlers", "NumpyHandler.deserialize", _read_numpy),
]
