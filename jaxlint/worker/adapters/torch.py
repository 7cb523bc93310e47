"""PyTorch's `DataLoader`, with no processes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..patches import Function
from ..standins.tensors import HostTensor
from . import replaced_by, then_setting
from .batches import counted, length_of

_LOADER = "torch.utils.data.dataloader"


def _taking_stand_ins(collate: Function) -> Function:
    """A library on top of PyTorch may be missing, and its stand-in has tensors of its own."""

    def collated(batch: Any, **options: Any) -> Any:
        is_stand_in = isinstance(batch[0], HostTensor)
        return collate(list(map(np.array, batch)) if is_stand_in else batch, **options)

    return collated


HOOKS = [
    (_LOADER, "DataLoader.__init__", then_setting(num_workers=0, timeout=0, pin_memory=False)),
    (_LOADER, "DataLoader.__iter__", counted(length_of)),
    ("torch._tensor", "Tensor.share_memory_", replaced_by(lambda tensor: tensor)),
    ("torch.utils.data._utils.collate", "collate", _taking_stand_ins),
]
