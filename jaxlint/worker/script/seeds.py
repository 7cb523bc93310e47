"""Give unseeded generators the same numbers on every run, so that findings do not come and go."""

from __future__ import annotations

import os
import random
from typing import Any

import numpy as np

from .. import patches
from ..patches import Function


def fix() -> None:
    entropy = random.Random(0)

    def seeding(seed: Function) -> Function:
        def seeded(generator: Any, a: Any = None, *args: Any, **kwargs: Any) -> Any:
            return seed(generator, entropy.getrandbits(64) if a is None else a, *args, **kwargs)

        return seeded

    random.seed(0)
    np.random.seed(0)
    patches.wrap(random.Random, "seed", seeding)
    # NumPy seeds its generators through the second.
    for owner, name in ((os, "urandom"), (random, "_urandom")):
        patches.wrap(owner, name, lambda _: lambda size: entropy.randbytes(size))
