"""XLA's ways of naming devices, in terms of the axes of the user's mesh."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...shared.record import Shape

Axes = tuple[str, ...]
_IOTA = re.compile(r"\[([\d,]+)\]<=\[([\d,]+)\](?:T\(([\d,]+)\))?")
_LISTED = re.compile(r"\[([\d,]+)\](\d[\d,]*)")


class Mesh:
    """That of a program in StableHLO. It has no axes if the program names none."""

    def __init__(self, program: str, devices: int) -> None:
        self._sizes: dict[str, int] = {}
        for text in re.findall(r"sdy\.mesh @\w+ = <\[(.*?)\]", program):
            sizes = {name: int(size) for name, size in re.findall(r'"(.*?)"=(\d+)', text)}
            if math.prod(sizes.values()) == devices and not self._sizes:
                self._sizes = sizes
        self.devices = devices

    def axes_along(self, devices: Sequence[int]) -> Axes:
        """Those in which the devices differ, from the one that changes most slowly."""
        if not self._sizes:
            return ()
        places = np.unravel_index(np.array(devices), tuple(self._sizes.values()))
        changes = {
            name: int(np.argmax(place != place[0]))
            for name, place in zip(self._sizes, places, strict=True)
        }
        return tuple(sorted(filter(changes.get, changes), key=lambda name: -changes[name]))

    def axes_of_collective(self, attributes: str) -> Axes:
        found = {axis for group in self._groups(attributes) for axis in self.axes_along(group)}
        return tuple(axis for axis in self._sizes if axis in found)

    def split(self, sharding: str, whole: Shape) -> tuple[Shape, tuple[Axes, ...]] | None:
        """The shape on one device, and the axes that split each dimension."""
        if re.search(r"\b(manual|unreduced)\b", sharding):
            return None
        if re.search(r"(^|, )replicated$", sharding):
            return whole, ((),) * len(whole)
        if named := re.match(r"mesh\[.*?\], \[(.*?)\]", sharding):
            return self._split_by_names(named[1], whole)
        tiles = _array(sharding.removeprefix("devices="))
        if tiles is None or not self._sizes:
            return None
        lines = (np.moveaxis(tiles, axis, -1) for axis in range(len(whole)))
        spec = tuple(self.axes_along(line.reshape(-1, line.shape[-1])[0]) for line in lines)
        return tuple(-(-size // n) for size, n in zip(whole, tiles.shape, strict=False)), spec

    def _split_by_names(self, text: str, whole: Shape) -> tuple[Shape, tuple[Axes, ...]] | None:
        """Such as `{'data'}, {}`. A part of an axis has no `PartitionSpec`."""
        spec = tuple(tuple(re.findall(r"'(.*?)'", part)) for part in re.findall(r"\{.*?\}", text))
        if ":(" in text or len(spec) != len(whole) or set().union(*spec) - set(self._sizes):
            return None
        pieces = (math.prod(map(self._sizes.__getitem__, axes)) for axes in spec)
        return tuple(-(-size // n) for size, n in zip(whole, pieces, strict=True)), spec

    def _groups(self, attributes: str) -> Iterable[Sequence[int]]:
        text = re.split(r"replica_groups=|source_target_pairs=", attributes, maxsplit=1)[-1]
        if text.startswith("{{"):
            return map(_numbers, re.findall(r"\{([\d,]+)\}", text[: text.index("}}") + 2]))
        if text.startswith("mesh["):
            return [_group_on_own_mesh(text)]
        groups = _array(text)
        return [range(self.devices) if groups is None else groups[0]]


def _group_on_own_mesh(text: str) -> Any:
    """Such as `mesh['a'=2,'b'=4], device_ids=([4,2]T(1,0)) {'b':(1)2}`."""
    mesh, _, chosen = text[: text.index("}")].partition("{")
    sizes = {name: int(size) for name, size in re.findall(r"'(.*?)'=(\d+)", mesh)}
    count, order = math.prod(sizes.values()), re.search(r"device_ids=\((.*)\)", mesh)
    ids = _array(f"[{count}]{'<=' * order[1].startswith('[')}{order[1]}") if order else None
    ids = (np.arange(count) if ids is None else ids).reshape(tuple(sizes.values()))
    index: list[Any] = [0] * len(sizes)
    for name, before, size in re.findall(r"'(.*?)'(?::\((\d+)\)(\d+))?", chosen):
        stop = sizes[name] // int(before or 1)
        index[list(sizes).index(name)] = slice(0, stop, stop // int(size or stop))
    return np.ravel(ids[tuple(index)])


def _array(text: str) -> Any | None:
    if iota := _IOTA.match(text):
        shape, base, order = (_numbers(part) for part in iota.groups(""))
        return (
            np.arange(math.prod(base))
            .reshape(base)
            .transpose(order or range(len(base)))
            .reshape(shape)
        )
    listed = _LISTED.match(text)
    return np.reshape(_numbers(listed[2]), _numbers(listed[1])) if listed else None


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",") if number]
