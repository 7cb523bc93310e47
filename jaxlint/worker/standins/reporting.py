"""Progress bars and checkpoints, where a script depends on what they return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .stubs import Stub


class _ProgressBar(Stub):
    def __init__(self, iterable: Any = None, *_args: Any, **_kwargs: Any) -> None:
        super().__init__("tqdm")
        self._iterable: Sequence[Any] = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self._iterable)

    def __len__(self) -> int:
        return len(self._iterable)

    @staticmethod
    def write(*_args: Any, **_kwargs: Any) -> None:
        """Nobody is watching."""


class _CheckpointManager(Stub):
    """Its folder is empty."""

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        super().__init__("orbax.checkpoint.CheckpointManager", is_result=True)

    def latest_step(self) -> None:
        return None

    def all_steps(self, read: bool = False) -> list[int]:
        return []


API: dict[str, Callable[..., Any]] = {
    "fastprogress.master_bar": _ProgressBar,
    "fastprogress.progress_bar": _ProgressBar,
    "flax.training.checkpoints.restore_checkpoint": lambda ckpt_dir, target, *_, **__: target,
    "orbax.checkpoint.CheckpointManager": _CheckpointManager,
    "tqdm.tqdm": _ProgressBar,
    "tqdm.trange": lambda *bounds, **_: _ProgressBar(range(*bounds)),
}
