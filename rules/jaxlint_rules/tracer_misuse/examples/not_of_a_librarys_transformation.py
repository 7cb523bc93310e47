import haiku as hk
import jax
import jax.numpy as jnp

model = hk.transform(lambda x: hk.nets.MLP([3, 2])(x))
x = jnp.ones(2)
params = model.init(jax.random.key(0), x)
hk.to_dot(model.apply)(params, None, x)  # finding[unchecked]
