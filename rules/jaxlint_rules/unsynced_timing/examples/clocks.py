import datetime
import time

import flax.linen as nn
import jax
import jax.numpy as jnp

model, x = nn.Dense(512), jnp.ones((512, 512))
variables = jax.jit(model.init)(jax.random.key(0), x)
apply = jax.jit(model.apply)
apply(variables, x).block_until_ready()

start = time.time()
for _ in range(20):
    y = apply(variables, x)
end = time.time()  # finding
print((end - start) / 20, y.sum())

began = datetime.datetime.now()
y = apply(variables, x)
x.block_until_ready()
print(datetime.datetime.now() - began, y.sum())  # finding

jnp.dot(x, x).block_until_ready()
start = time.perf_counter_ns()
y = jnp.dot(x, x)
print(time.perf_counter_ns() - start)  # finding
