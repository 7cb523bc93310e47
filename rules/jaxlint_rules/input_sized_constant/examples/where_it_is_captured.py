import jax
import jax.numpy as jnp
import numpy as np


class Layer:
    def __init__(self):
        self.weights = np.ones((2048, 2048), np.float32)

    def __call__(self, x):
        return x @ self.weights


class Network:
    def __init__(self):
        self.layers = [Layer(), Layer()]

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


network, lookup = Network(), np.ones(3_000_000, np.float32)


@jax.jit
def predict(x):
    return network(x)  # finding: "2 arrays in `network` (32.0 MiB) are baked into `predict`"


@jax.jit
def masked(x):
    for _ in range(5):
        x = jnp.tanh(x) * np.tril(np.ones((1024, 1024), np.float32))  # finding: 20MiB
    return x.sum() * jnp.take(lookup, x.argmax())


predict(jnp.ones((4, 2048)))
masked(jnp.ones((1024, 1024)))
