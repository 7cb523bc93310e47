"""Estimate how the values inside a sharded program are split between devices.

The compiler says how arguments and results are split. A value in between is taken to be split
along each axis that has the size of a split axis of its operands.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from jaxlint.graph import Value
from jaxlint.record import Shape


class Shards:
    def __init__(self, devices: int) -> None:
        self._devices = devices
        # For each value, the number of pieces by the size of the axis.
        self._splits: dict[Value, dict[int, int]] = {}

    def nbytes(self, value: Value) -> int:
        pieces = math.prod(self._splits.get(value, {}).values())
        return value.type.nbytes // min(pieces, self._devices)

    def set(self, value: Value, shard: Shape) -> None:
        splits: dict[int, int] = {}
        for whole, piece in zip(value.type.shape, shard, strict=False):
            if 0 < piece < whole:
                splits[whole] = splits.get(whole, 1) * (whole // piece)
        self._splits[value] = splits

    def pass_on(self, source: Value, target: Value) -> None:
        """Into or out of a call. Inside `shard_map`, a shape is that of one piece already."""
        if source.type == target.type:
            self._splits[target] = self._splits.get(source, {})
        else:
            self.set(target, source.type.shape)

    def follow(
        self, inputs: Sequence[Value], outputs: Sequence[Value], primitive: str = ""
    ) -> None:
        known = {n: pieces for v in inputs for n, pieces in self._splits.get(v, {}).items()}
        for value in outputs if known else ():
            shape = value.type.shape
            splits = {size: pieces for size, pieces in known.items() if size in shape}
            if primitive == "reshape" and not splits:
                pieces = math.prod(known.values())
                splits = next(({size: pieces} for size in shape if size % pieces == 0), {})
            self._splits[value] = splits
