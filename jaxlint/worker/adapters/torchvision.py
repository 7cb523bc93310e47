"""torchvision's data sets. A catalogued one that is not on disk has blank images."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from .. import run_state
from ..patches import Function
from ..standins.catalogue import PublicData, known


def _blank_if_absent(initialise: Function) -> Function:
    def initialised(self: Any, *args: Any, **kwargs: Any) -> None:
        call, data = inspect.signature(initialise).bind(self, *args, **kwargs), _catalogued(self)
        if data and "download" in call.arguments and not run_state.current.job.may_download:
            call.arguments["download"] = False
        try:
            initialise(*call.args, **call.kwargs)
        except (RuntimeError, FileNotFoundError):
            if data is None:
                raise
            _fill(self, data, call.arguments)

    return initialised


def _catalogued(dataset: Any) -> PublicData | None:
    """EMNIST, for one, is a subclass of MNIST with other sizes."""
    classes = type(dataset).__mro__
    name = next(c.__name__ for c in classes if c.__module__.startswith("torchvision."))
    return next((d for d in known().values() if d.facts.get("torchvision") == name), None)


def _fill(dataset: Any, data: PublicData, given: dict[str, Any]) -> None:
    """Set what each class's own `__getitem__` reads."""
    import torch
    from PIL import Image

    given = given | given.get("kwargs", {})
    split = given.get("split", "train" if given.get("train", True) else "test")
    rows = (data.count("validation" if split == "val" else split),)
    images, labels = data.pictures(rows), data.column("label", rows)
    state = {name: given.get(name) for name in ("transform", "target_transform")}
    state["classes"] = [str(n) for n in range(data.features["label"]["classes"])]
    if data.features["image"].get("varies"):
        samples = [("", label) for label in labels.tolist()]
        state |= {"samples": samples, "imgs": samples, "targets": labels.tolist()}
        state["loader"] = lambda _: Image.fromarray(np.array(images[0]))
    elif images.ndim == 3:
        state |= {"data": torch.zeros(images.shape, dtype=torch.uint8)}
        state |= {"targets": torch.from_numpy(labels)}
    elif data.name == "svhn_cropped":
        state |= {"data": images.transpose(0, 3, 1, 2), "labels": labels}
    else:
        state |= {"data": images, "targets": labels.tolist()}
    vars(dataset).update(state)


HOOKS = [
    ("torchvision.datasets", f"{name}.__init__", _blank_if_absent)
    for data in known().values()
    if (name := data.facts.get("torchvision"))
]
