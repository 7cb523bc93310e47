import equinox as eqx
import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
from flax import nnx

key = jax.random.key(0)
sequences = jnp.ones((128, 2048, 16))


class Reader(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.RNN(nn.LSTMCell(256))(x).mean()  # finding


def unrolled(x):
    core = hk.GRU(256)
    return hk.dynamic_unroll(core, x, core.initial_state(2048))[0].mean()  # finding


@eqx.filter_jit
@eqx.filter_grad
def equinox_gradient(cell, sequences):
    def run(xs):
        return jax.lax.scan(lambda h, x: (cell(x, h), None), jnp.zeros(256), xs)[0]  # finding

    return jax.vmap(run)(sequences).mean()


@nnx.jit
def nnx_gradient(rnn, sequences):
    return nnx.grad(lambda rnn: rnn(sequences).mean())(rnn)  # finding


jax.jit(jax.grad(Reader().apply))(jax.jit(Reader().init)(key, sequences), sequences)
net = hk.without_apply_rng(hk.transform(unrolled))
jax.jit(jax.grad(net.apply))(jax.jit(net.init)(key, sequences), sequences)
equinox_gradient(eqx.nn.GRUCell(16, 256, key=key), sequences)
nnx_gradient(nnx.RNN(nnx.GRUCell(16, 256, rngs=nnx.Rngs(0))), sequences)
