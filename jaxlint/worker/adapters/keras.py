"""The data sets that Keras downloads, which `tf.keras` leads to as well."""

from __future__ import annotations

from ..standins.keras import API
from . import replaced_by

HOOKS = [
    (name.removesuffix(".load_data"), "load_data", replaced_by(function))
    for name, function in API.items()
    if name.endswith(".load_data")
]
