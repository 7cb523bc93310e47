import jax
import jax.numpy as jnp
import numpy as np


# Static object.
class Settings:
    gain = 2.0


scale = jax.jit(lambda x, settings: x * settings.gain, static_argnums=1)
for _ in range(20):
    scale(jnp.ones(2), Settings())  # finding: "the static `settings` is a new `Settings` each time"

# Growing list.
total, items = jax.jit(lambda items: sum(items)), [jnp.ones(2)]
for _ in range(10):
    items.append(total(items))  # finding: "10 times: the number of its arrays goes from 1 to 2"

# Lengths that may repeat.
mean = jax.jit(lambda x: x.mean())
for i in range(500):
    mean(np.ones(1 + i % 300))  # finding: "at least"

# Integer zero.
add, total = jax.jit(lambda total, x: total + x.sum()), 0
for _ in range(10):
    total = add(total, jnp.ones(2))  # finding: "2 times: `total` is a weak i32[], then f32[]"

# Through eager updates.
slope, w = jax.jit(lambda w, gain: w * gain, static_argnums=1), jnp.ones(2)
for epoch in range(10):
    for _ in range(20):
        w = w - slope(w, epoch / 10)  # finding
