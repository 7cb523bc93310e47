import jax
import jax.numpy as jnp

# Key set on some iterations.
noisy = lambda w, key: jnp.sum((w * jax.random.normal(key, (3,))) ** 2)
step = jax.jit(lambda w, key: w - jax.grad(noisy)(w, key))
w, key = jnp.ones(3), jax.random.key(0)
for i in range(1002):
    if i % 100 == 0:
        key, sub = jax.random.split(key)
    w = step(w, jax.random.fold_in(sub, i % 100))

# Shuffled alike.
key = jax.random.key(0)
x = jax.random.permutation(key, jnp.ones((100, 4)))
y = jax.random.permutation(key, jnp.arange(100.0))
jax.jit(jax.grad(lambda w: jnp.mean((x @ w - y) ** 2)))(jnp.ones(4))

shuffle = lambda key, data: jax.tree.map(lambda leaf: jax.random.permutation(key, leaf), data)
x, y = jax.jit(shuffle)(jax.random.key(1), shuffle(jax.random.key(2), (x, y)))
print(x.sum(1) - y)
