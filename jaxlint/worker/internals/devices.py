"""The backend, and what JAX's own wrappers of cuDNN ask of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import patches
from ..patches import Function
from .access import private


def backend_type() -> Any:
    return private("lib").xla_client.Client


def on_backend_start(notice: Callable[[], None]) -> None:
    def noticing(start: Function) -> Function:
        def started(platform: str) -> Any:
            notice()
            return start(platform)

        return started

    patches.wrap(private("xla_bridge"), "_init_backend", noticing)


def answer_for_cudnn(capability: tuple[int, int], version: tuple[int, int]) -> None:
    def parsed(text: str) -> tuple[int, ...]:
        return tuple(map(int, text.split(".")))

    module = private("cudnn.fused_attention_stablehlo")
    answers: dict[str, Function] = {
        "check_cudnn_version": lambda: version[0] * 10_000 + version[1] * 100,
        "check_compute_capability": lambda least: capability >= parsed(least),
        "is_cuda_compute_capability_equal": lambda wanted: capability == parsed(wanted),
    }
    for name in answers.keys() & vars(module).keys():
        patches.assign(module, name, answers[name])
