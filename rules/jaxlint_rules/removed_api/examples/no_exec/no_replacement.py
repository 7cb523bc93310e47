import functools

import jax.numpy as np
from flax import optim  # finding: "`flax.optim` was removed in Flax 0.6.0"
from jax.experimental import maps  # finding: "`jax.experimental.maps`"

relu = functools.partial(np.clip, a_min=0)  # finding
optimizer = optim.Adam(1e-3)
mesh = maps.Mesh  # finding: "`jax.experimental.maps.Mesh`"
