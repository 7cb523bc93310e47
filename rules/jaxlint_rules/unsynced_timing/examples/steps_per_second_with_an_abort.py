"""The run that is steered into the abort ends before any stretch has waited."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

step = jax.jit(lambda w: (w @ w, w.sum()))
w, earlier_loss, before = jnp.ones((512, 512)), None, time.time()
for _ in range(10):
    w, loss = step(w)
    print(time.time() - before)  # exempt: "the one before"
    before = time.time()
    if earlier_loss is not None and np.isnan(earlier_loss):
        print(jnp.isnan(w).sum())
        sys.exit(1)
    earlier_loss = loss
