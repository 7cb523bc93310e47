"""Small adapters that stand in for other libraries, and yield shapes without data.

Each module's `API` maps qualified names to replacements. A name in none of them is a `Stub`.
"""

from __future__ import annotations

import functools
import importlib
import re
from typing import Any

_MODULES = {
    "datasets": ("huggingface",),
    "fastprogress": ("reporting",),
    "flax": ("reporting",),
    "grain": ("grain",),
    "keras": ("keras",),
    "orbax": ("reporting",),
    "safetensors": ("files",),
    "tensorflow": ("tf_ops", "tf_data"),
    "tensorflow_datasets": ("tfds",),
    "torch": ("torch", "torch_data"),
    "torchvision": ("torchvision",),
    "tqdm": ("reporting",),
}
# Other spellings of the same modules.
_SPELLINGS = (
    (r"^tensorflow\.compat\.v[12]\b", "tensorflow"),
    (r"^tensorflow\.keras\b", "keras"),
    (r"^fastprogress\.fastprogress\b", "fastprogress"),
    (r"^grain\.(python|samplers|sources|transforms)\b", "grain"),
    (r"^torchvision\.transforms\.v2\b", "torchvision.transforms"),
    (r"^torch\.utils\.data\.(dataloader|dataset|sampler)\.", "torch.utils.data."),
    (r"^tqdm\.(auto|autonotebook|notebook|rich|std)\b", "tqdm"),
)


@functools.cache
def find(name: str) -> Any | None:
    for pattern, usual in _SPELLINGS:
        name = re.sub(pattern, usual, name)
    for module in _MODULES.get(name.partition(".")[0], ()):
        api = importlib.import_module(f".{module}", __name__).API
        if name in api:
            return api[name]
    return None
