import flax.linen as nn
import jax
import jax.numpy as jnp
import optax


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(1000, 64)(tokens)
        for _ in range(3):
            x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x))
            x += nn.Dense(64)(nn.gelu(nn.Dense(256)(nn.LayerNorm()(x))))
        return nn.Dense(1000)(x)


def loss(params, tokens):
    logits = Transformer().apply(params, tokens)
    return optax.softmax_cross_entropy_with_integer_labels(logits, tokens).mean()


@jax.jit
def step(params, state, tokens):
    updates, state = optimiser.update(jax.grad(loss)(params, tokens), state)
    return optax.apply_updates(params, updates), state


optimiser = optax.adam(1e-3)
tokens = jnp.zeros((48, 512), jnp.int32)
params = jax.jit(Transformer().init)(jax.random.key(0), tokens)
jax.block_until_ready(step(params, optimiser.init(params), tokens))
