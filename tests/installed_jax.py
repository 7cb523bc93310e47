"""What the installed JAX does, found by experiment and without jaxlint."""

import jax
import jax.numpy as jnp
import pytest

_TABLE = jnp.arange(1e5)
EMBEDS = len(jax.jit(lambda x: x + _TABLE).lower(1.0).as_text()) > _TABLE.nbytes


def skip_without_nnx(example):
    """Flax uses private parts of JAX too, and may lag behind it."""
    if "nnx" in example.read_text(encoding="utf-8"):
        pytest.importorskip("flax.nnx", exc_type=ImportError)
