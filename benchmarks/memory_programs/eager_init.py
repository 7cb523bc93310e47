import haiku as hk
import jax
import jax.numpy as jnp


def forward(points):
    features = hk.Linear(32)(points)
    pairs = features[:, :, None] - features[:, None, :]
    return hk.Linear(1)(jax.nn.relu(hk.Linear(32)(pairs))).sum(2)


points = jnp.ones((16, 512, 3))
jax.block_until_ready(hk.transform(forward).init(jax.random.key(0), points))
