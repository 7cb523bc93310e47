import jax
import jax.numpy as jnp
import numpy as np

step = jax.jit(lambda weights, batch: weights - batch, donate_argnums=0)

weights, batch = jnp.ones(4), jnp.ones(4)
start = jnp.copy(weights)
updated = step(weights, batch)
print(weights.shape, jnp.zeros_like(weights), updated - start, batch)

# A NumPy array is copied to the device, and only the copy is donated.
on_host = np.ones(4, np.float32)
print(step(on_host, batch) + on_host)

# Donation counts only in the outermost jit.
print(jax.jit(lambda w: step(w, batch) + w)(updated) + updated)

# No result is of this size, so JAX warns and keeps the array.
print(jax.jit(lambda w: w.sum(), donate_argnums=0)(updated) + updated)

try:
    print(weights + 1)  # exempt: "caught"
except RuntimeError:
    print("it is gone")

shards = []
for _ in range(14):
    shards.append(step(jnp.ones(4), batch))
for shard in shards:
    step(shard, batch)
