"""Compile a program for the card or, failing that, for the CPU made to act like a card."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from ...shared import accelerators
from ...shared.phrases import error_line
from ...shared.record import Compiled, Compiler, encode
from ..internals import xla
from . import estimate
from .compilation import Compilation
from .meshes import Mesh
from .requests import Request
from .sharding import PARTITIONER


class Compilers:
    def __init__(self, accelerator: str | None, folder: str) -> None:
        self._accelerator, self._folder = accelerator, Path(folder)
        self.why_not_exact: str | None = None
        xla.register_kernels()
        if accelerator and not accelerators.has_cuda_plugin():
            self.why_not_exact = accelerators.NO_PLUGIN
        elif accelerator:
            try:
                self._cards(1)
            except Exception as error:
                self.why_not_exact = f"JAX's CUDA plugin does not work: {_reason(error)}"

    def greeting(self) -> dict[str, str]:
        return {"jax": jax.__version__, "stablehlo": xla.stablehlo_version()}

    def answer(self, request: Request) -> dict[str, Any]:
        """Further runs of a script lower most of its programs again, so answers are kept."""
        asked = (self._accelerator, jax.__version__, replace(request, number=0))
        kept = self._folder.parent / f"{hashlib.sha256(repr(asked).encode()).hexdigest()}.json"
        try:
            answer: dict[str, Any] = json.loads(kept.read_bytes())
        except (OSError, ValueError):  # Another compiler may be writing it.
            answer = self._answer(request)
            with contextlib.suppress(OSError):
                kept.write_text(json.dumps(answer), "utf-8")
        return {**answer, "number": request.number}

    def _answer(self, request: Request) -> dict[str, Any]:
        try:
            account, done = self._compiled(request)
            shardings = xla.output_shardings(done.executable)
            if request.devices > 1 and request.lists_buffers:
                done.add_sharding(account)
        except Exception as error:
            account, shardings = Compiled(0, failure=_reason(error)), []
        return {"account": encode(account), "shardings": shardings}

    def _compiled(self, request: Request) -> tuple[Compiled, Compilation]:
        text = xla.from_portable(request.module) if request.is_portable else request.module
        why_not_exact = self.why_not_exact
        if self._accelerator and not why_not_exact:
            try:
                return self._for_card(text, request)
            except Exception as error:
                why_not_exact = f"the card's compiler failed: {_reason(error)}"
        if failure := estimate.why_figures_are_wrong():
            raise RuntimeError(failure)
        rewritten, devices = estimate.rewritten(text, request.devices), xla.cpus(request.devices)
        done = self._dumped(rewritten, devices, request, estimate.OPTIONS)
        account = done.account()
        estimate.correct(account, done.module, done.assignment, text)
        account.backend, account.compiler = "cpu", self._compiler(is_exact=False)
        account.why_not_exact = why_not_exact
        return account, done

    def _for_card(self, text: str, request: Request) -> tuple[Compiled, Compilation]:
        devices = self._cards(request.devices)
        # A kernel is never run, so nothing needs to be registered for it.
        options = {**request.options, "xla_gpu_mock_custom_calls": True}
        try:
            done = self._dumped(text, devices, request, options)
        except Exception:
            # With no card to try them on, Triton may find no tiles. A card would then use cuBLAS.
            options["xla_gpu_enable_triton_gemm"] = False
            done = self._dumped(text, devices, request, options)
        account = done.account()
        account.backend, account.compiler = "gpu", self._compiler(is_exact=True)
        if request.lists_buffers and done.module.is_rematerialised:
            with contextlib.suppress(Exception):
                options["xla_disable_hlo_passes"] = "rematerialization"
                plain = _compile(text, devices, request, options).get_compiled_memory_stats()
                account.rematerialised = max(0, plain.temp_size_in_bytes - account.temporaries)
        return account, done

    def _dumped(
        self, text: str, devices: Any, request: Request, options: dict[str, Any]
    ) -> Compilation:
        dump = self._folder / f"dump-{request.number}"
        try:
            dumping = {"xla_dump_to": str(dump), "xla_dump_hlo_pass_re": PARTITIONER}
            executable = _compile(text, devices, request, {**options, **dumping})
            return Compilation(executable, dump, Mesh(text, request.devices))
        finally:
            shutil.rmtree(dump, ignore_errors=True)

    def _compiler(self, is_exact: bool) -> Compiler:
        card = accelerators.title(self._accelerator) if self._accelerator else None
        return Compiler(card, jax.__version__, is_exact)

    def _cards(self, count: int) -> Any:
        assert self._accelerator
        return _described(self._accelerator, count)


@functools.cache
def _described(accelerator: str, count: int) -> Any:
    return xla.described_cards(accelerators.target_config(accelerators.CARDS[accelerator]), count)


def _compile(text: str, devices: Any, request: Request, options: dict[str, Any]) -> Any:
    """Leaves out those of the script's options that this release of XLA does not have."""
    while True:
        try:
            return xla.compile_module(text, devices, request, options)
        except Exception as error:
            refused = set(request.options) & set(options) & set(re.findall(r"\w+", str(error)))
            if not refused:
                raise
            options = {name: value for name, value in options.items() if name not in refused}


def _reason(error: Exception) -> str:
    return error_line(error)[:200]
