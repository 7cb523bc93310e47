import flax.linen as nn
import jax
import jax.numpy as jnp

model, x = nn.Dense(1), jnp.ones((4, 2))
params = jax.jit(model.init)(jax.random.key(0), x)


@jax.jit
def step(params):
    loss, grads = jax.value_and_grad(lambda p: jnp.mean(model.apply(p, x) ** 2))(params)
    return jax.tree.map(lambda p, g: p - 0.01 * g, params, grads), loss


for i in range(500):
    params, loss = step(params)
    print(f"step {i}: {loss:.3f}")  # finding

history = []
for _ in range(20):
    for _ in range(30):
        params, loss = step(params)
        history.append(float(loss))  # finding
