import equinox as eqx
import haiku as hk
import jax
import jax.numpy as jnp
from flax import nnx

x = jnp.ones((2**17, 64))

mlp = eqx.nn.MLP(64, 1, 1024, depth=1, key=jax.random.key(0))
eqx.filter_grad(lambda mlp: jax.vmap(mlp)(x).mean())(mlp)  # finding: 512MiB

model = nnx.Sequential(nnx.Linear(64, 2048, rngs=nnx.Rngs(0)), nnx.tanh)
nnx.value_and_grad(lambda model: model(x).mean())(model)  # finding: 1GiB

net = hk.without_apply_rng(hk.transform(lambda x: hk.nets.MLP([512, 1])(x).sum()))
params = jax.jit(net.init)(jax.random.key(0), x)
jax.grad(jax.jit(net.apply))(params, x)  # finding: 256MiB

w = jnp.ones(512)
jax.jacfwd(lambda w: jnp.tanh(x[:, :8] * w[:8]).mean(axis=0))(w)  # finding: 2GiB
jax.hessian(lambda w: jnp.tanh(x @ w[:64]).sum())(w)  # finding: 256MiB
jax.vmap(jax.grad(lambda s: jnp.sin(s * x).sum()))(jnp.ones(16))  # finding: 512MiB
