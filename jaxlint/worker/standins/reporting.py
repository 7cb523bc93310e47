"""Progress bars and checkpoints, where a script depends on what they return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..stubs import Stub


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


API: dict[str, Callable[..., Any]] = {
    "flax.training.checkpoints.restore_checkpoint": lambda ckpt_dir, target, *_, **__: target,
    "tqdm.tqdm": _ProgressBar,
    "tqdm.trange": lambda *bounds, **_: _ProgressBar(range(*bounds)),
}
