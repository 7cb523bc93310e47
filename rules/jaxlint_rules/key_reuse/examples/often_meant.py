import jax
import jax.numpy as jnp
from jax import random

image, mask = jnp.ones((8, 8)), jnp.zeros((8, 8))


def flip(key, picture):
    return jnp.where(random.bernoulli(key), picture[::-1], picture)


@jax.jit
def augment(key, image, mask):
    flipped = flip(key, image)
    return flipped * flip(key, mask)  # exempt: "two arrays alike"


@jax.jit
def draw_and_go_on(key):
    noise = random.normal(key, (4,))
    return noise + random.normal(random.split(key)[0], (4,))  # exempt: "very same key"


@jax.jit
def sample(key, label):
    return label + random.normal(key, (4,))


@jax.jit
def fast_sample(key):
    return random.normal(key, (4,))


augment(random.key(0), image, mask)
draw_and_go_on(random.key(1))

key = random.key(2)
grid = jnp.stack([sample(key, label) for label in jnp.eye(4)[:2]])  # exempt: "same noise"

key = random.key(3)
print(random.normal(key))
print(random.normal(key))  # exempt: "no computation"

key = random.key(4)
slow = sample(key, 0.0)
fast = fast_sample(key)  # exempt: "compared"
print(jnp.abs(slow - fast).max())
