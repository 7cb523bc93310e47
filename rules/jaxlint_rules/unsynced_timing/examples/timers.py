import timeit

import haiku as hk
import jax
import jax.numpy as jnp


class Stopwatch:
    def __enter__(self):
        self.start = timeit.default_timer()

    def __exit__(self, *_):
        print(timeit.default_timer() - self.start)  # finding


model, x = hk.without_apply_rng(hk.transform(lambda x: hk.Linear(512)(x))), jnp.ones((512, 512))
params, forward = jax.jit(model.init)(jax.random.key(0), x), jax.jit(model.apply)
forward(params, x).block_until_ready()

print(timeit.timeit(lambda: forward(params, x), number=10))  # finding
forward(params, x).block_until_ready()
with Stopwatch():
    forward(params, x)
