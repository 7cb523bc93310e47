"""One compiled program, and all that is read from it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...shared.record import Compiled
from ..internals import xla
from .buffers import Assignment
from .hlo import Module
from .meshes import Mesh
from .sharding import PARTITIONER, Splits, collectives


class Compilation:
    def __init__(self, executable: Any, dump: Path, mesh: Mesh) -> None:
        self.executable, self._mesh = executable, mesh
        self.module = Module(xla.text_of(executable))
        self.assignment = Assignment(self.module, dump)
        unsplit = sorted(dump.glob(f"*before_{PARTITIONER}.txt"))[:1]
        self._unsplit = "".join(file.read_text("utf-8", "replace") for file in unsplit)

    def account(self) -> Compiled:
        totals = self.executable.get_compiled_memory_stats()
        return Compiled(
            0,
            devices=self._mesh.devices,
            results=totals.output_size_in_bytes,
            reused=totals.alias_size_in_bytes,
            temporaries=totals.temp_size_in_bytes,
            steps=self.assignment.steps(),
            buffers=self.assignment.buffers(),
        )

    def add_sharding(self, account: Compiled) -> None:
        account.collectives = list(collectives(self.module, self._mesh))
        if self._unsplit:
            account.buffers = list(
                map(Splits(Module(self._unsplit), self._mesh).of, account.buffers)
            )
