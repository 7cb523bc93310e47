import equinox as eqx
import jax


@eqx.filter_jit
def decay(model, rate):
    return jax.tree.map(lambda w: w * (1 - rate), model)


model = eqx.nn.Linear(2, 2, key=jax.random.key(0))
for step in range(1, 500):
    model = decay(model, 0.1 / step)  # finding
