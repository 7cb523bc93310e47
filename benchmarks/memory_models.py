"""The programs that memory_on_gpu.py measures. `python memory_models.py NAME` calls one once.

Each takes a list of eight devices, and gives a jitted function and the types of its arguments.
"""

import functools
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

BF16, F32, I32 = jnp.bfloat16, jnp.float32, jnp.int32
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def array(*shape, dtype=F32):
    return jax.ShapeDtypeStruct(shape, dtype)


def placed(types, mesh, spec_of=lambda kind: P()):
    return jax.tree.map(lambda t: t.update(sharding=NamedSharding(mesh, spec_of(t))), types)


def on_one(devices, function, *types):
    return function, placed(types, Mesh(np.array(devices[:1]), ("one",)))


def training(model, inputs, mesh, weight_spec=lambda kind: P(), batch_spec=P()):  # noqa: B008
    """A step of Adam, with its state donated."""
    optimiser = optax.adam(1e-3)

    def loss(params, x):
        y = model.apply(params, x).astype(F32)
        if x.dtype == I32:
            return optax.softmax_cross_entropy_with_integer_labels(y, x).mean()
        return jnp.mean(y**2)

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def step(params, state, x):
        value, gradient = jax.value_and_grad(loss)(params, x)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(params, updates), state, value

    params = jax.eval_shape(lambda x: model.init(jax.random.key(0), x), inputs)
    state = placed((params, jax.eval_shape(optimiser.init, params)), mesh, weight_spec)
    return step, (*state, placed(inputs, mesh, lambda kind: batch_spec))


def line(devices, name="data"):
    return Mesh(np.array(devices), (name,))


def split_last(axis):
    return lambda kind: P(*[None] * (kind.ndim - 1), axis) if kind.ndim > 1 else P()


class Mlp(nn.Module):
    dtype: type = F32
    checkpointed: bool = False

    @nn.compact
    def __call__(self, x):
        def block(module, x):
            wide = nn.gelu(nn.Dense(4096, dtype=self.dtype)(x))
            return x + nn.Dense(1024, dtype=self.dtype)(wide)

        for _ in range(4):
            x = (nn.remat(block) if self.checkpointed else block)(self, x)
        return x


class ResNet(nn.Module):
    dtype: type = F32

    @nn.compact
    def __call__(self, x):
        conv = functools.partial(nn.Conv, kernel_size=(3, 3), dtype=self.dtype)
        for features in (64, 128):
            x = conv(features, strides=2)(x)
            x += conv(features)(nn.relu(nn.GroupNorm(8, dtype=self.dtype)(conv(features)(x))))
        return nn.Dense(10, dtype=self.dtype)(x.mean((1, 2)))


class UNet(nn.Module):
    @nn.compact
    def __call__(self, x):
        top = nn.relu(nn.Conv(32, (3, 3))(x))
        low = nn.relu(nn.Conv(64, (3, 3))(nn.max_pool(top, (2, 2), (2, 2))))
        joined = jnp.concatenate([top, nn.ConvTranspose(32, (2, 2), (2, 2))(low)], -1)
        return nn.Conv(3, (1, 1))(nn.relu(nn.Conv(32, (3, 3))(joined)))


class Layer(nn.Module):
    dtype: type

    @nn.compact
    def __call__(self, x, _=None):
        norm = functools.partial(nn.LayerNorm, dtype=self.dtype)
        x += nn.MultiHeadDotProductAttention(8, dtype=self.dtype)(norm()(x))
        wide = nn.gelu(nn.Dense(4096, dtype=self.dtype)(norm()(x)))
        return x + nn.Dense(1024, dtype=self.dtype)(wide), None


class Transformer(nn.Module):
    dtype: type = F32
    scanned: bool = False

    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(16384, 1024, dtype=self.dtype)(tokens)
        if self.scanned:
            axes = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}}
            x, _ = nn.scan(nn.remat(Layer), length=24, **axes)(self.dtype)(x)
        else:
            for _ in range(2):
                x, _ = Layer(self.dtype)(x)
        return nn.Dense(16384, dtype=self.dtype)(x)


@program
def mlp(devices):
    return training(Mlp(), array(32768, 1024), line(devices[:1]))


@program
def mlp_bf16_checkpointed(devices):
    return training(Mlp(BF16, True), array(65536, 1024, dtype=BF16), line(devices[:1]))


@program
def resnet(devices):
    return training(ResNet(), array(128, 224, 224, 3), line(devices[:1]))


@program
def resnet_bf16_data_parallel(devices):
    images = array(1024, 224, 224, 3, dtype=BF16)
    return training(ResNet(BF16), images, line(devices), batch_spec=P("data"))


@program
def unet(devices):
    return training(UNet(), array(32, 256, 256, 3), line(devices[:1]))


@program
def lstm(devices):
    return training(nn.RNN(nn.LSTMCell(512)), array(256, 512, 128), line(devices[:1]))


@program
def transformer(devices):
    return training(Transformer(), array(16, 1024, dtype=I32), line(devices[:1]))


@program
def transformer_bf16(devices):
    return training(Transformer(BF16), array(16, 1024, dtype=I32), line(devices[:1]))


@program
def transformer_bf16_fsdp(devices):
    tokens = array(64, 2048, dtype=I32)
    return training(Transformer(BF16, True), tokens, line(devices), split_last("data"), P("data"))


@program
def mlp_bf16_tensor_parallel(devices):
    mesh = Mesh(np.array(devices).reshape(2, 4), ("data", "model"))

    def spec(kind):
        return P(*("model" if size == 4096 else None for size in kind.shape))

    return training(Mlp(BF16), array(131072, 1024, dtype=BF16), mesh, spec, P("data"))


@program
def experts_bf16_shard_map(devices):
    mesh = line(devices, "expert")

    @jax.shard_map(mesh=mesh, in_specs=P("expert"), out_specs=P("expert"))
    def experts(up, down, x):
        routed = jax.lax.all_to_all(x, "expert", 0, 0, tiled=True)
        y = jax.nn.silu(routed @ up[0]) @ down[0]
        return jax.lax.all_to_all(y, "expert", 0, 0, tiled=True)

    gradient = jax.grad(lambda *args: jnp.sum(experts(*args).astype(F32) ** 2), (0, 1))
    shapes = ((8, 2048, 8192), (8, 8192, 2048), (262144, 2048))
    return jax.jit(gradient), placed(
        [array(*shape, dtype=BF16) for shape in shapes], mesh, lambda kind: P("expert")
    )


@program
def decoding_bf16(devices):
    @functools.partial(jax.jit, donate_argnums=1)
    def decode(weights, caches, x, position):
        updated = []
        for (qkv, out), cache in zip(weights, caches, strict=True):
            q, k, v = jnp.einsum("bd,dchk->cbhk", x, qkv)
            cache = cache.at[:, :, :, position].set(jnp.stack([k, v]))
            scores = jnp.einsum("bhk,bhtk->bht", q, cache[0], preferred_element_type=F32)
            mixed = jnp.einsum("bht,bhtk->bhk", jax.nn.softmax(scores).astype(BF16), cache[1])
            x += jnp.einsum("bhk,hkd->bd", mixed, out)
            updated.append(cache)
        return x, updated

    weights = [(array(4096, 3, 32, 128, dtype=BF16), array(32, 128, 4096, dtype=BF16))] * 4
    caches = [array(2, 16, 32, 4096, 128, dtype=BF16)] * 4
    return on_one(devices, decode, weights, caches, array(16, 4096, dtype=BF16), array(dtype=I32))


@program
def attention_bf16_forward(devices):
    attend = jax.jit(lambda q, k, v: jax.nn.dot_product_attention(q, k, v, is_causal=True))
    return on_one(devices, attend, *[array(4, 4096, 16, 64, dtype=BF16)] * 3)


@program
def wave_equation(devices):
    def energy(speed, u):
        def step(state, _):
            u, v = state
            around = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
            v += 0.1 * speed**2 * (around - 4 * u)
            return (u + 0.1 * v, v), None

        return jnp.sum(jax.lax.scan(step, (u, u), length=500)[0][0] ** 2)

    return on_one(devices, jax.jit(jax.grad(energy)), array(1024, 1024), array(1024, 1024))


@program
def gaussian_process(devices):
    def evidence(scale, x, y):
        covariance = jnp.exp(-jnp.sum(((x[:, None] - x[None]) / scale) ** 2, -1))
        factor = jnp.linalg.cholesky(covariance + jnp.eye(len(x)))
        whitened = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return whitened @ whitened + jnp.log(jnp.diag(factor)).sum()

    return on_one(devices, jax.jit(jax.grad(evidence)), array(4), array(8192, 4), array(8192))


@program
def graph_network(devices):
    def loss(weights, nodes, senders, receivers):
        for weight in weights:
            messages = jnp.tanh(jnp.concatenate([nodes[senders], nodes[receivers]], -1) @ weight)
            nodes += jax.ops.segment_sum(messages, receivers, len(nodes))
        return jnp.mean(nodes**2)

    edges = array(1 << 21, dtype=I32)
    types = [array(256, 128)] * 3, array(1 << 17, 128), edges, edges
    return on_one(devices, jax.jit(jax.grad(loss)), *types)


@program
def vision_transformer_bf16(devices):
    class Model(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Conv(1024, (16, 16), 16, dtype=BF16)(x).reshape(len(x), -1, 1024)
            for _ in range(2):
                x, _ = Layer(BF16)(x)
            return nn.Dense(1000)(x.mean(1))

    return training(Model(), array(2048, 224, 224, 3), line(devices), batch_spec=P("data"))


@program
def radiance_field(devices):
    def loss(layers, points, colours):
        x = (points[..., None] * 2.0 ** jnp.arange(10)).reshape(*points.shape[:2], -1)
        x = jnp.concatenate([jnp.sin(x), jnp.cos(x)], -1)
        for layer in layers[:-1]:
            x = jax.nn.relu(x @ layer)
        y = x @ layers[-1]
        density = jax.nn.softplus(y[..., 3])
        weights = jnp.exp(density - jnp.cumsum(density, 1)) * (1 - jnp.exp(-density))
        return jnp.mean((jnp.sum(weights[..., None] * y[..., :3], 1) - colours) ** 2)

    layers = [array(60, 256), *[array(256, 256)] * 4, array(256, 4)]
    return on_one(devices, jax.jit(jax.grad(loss)), layers, array(4096, 192, 3), array(4096, 3))


@program
def physics_informed(devices):
    def field(layers, x):
        for layer in layers[:-1]:
            x = jnp.tanh(x @ layer)
        return (x @ layers[-1])[0]

    def loss(layers, points):
        hessians = jax.vmap(jax.hessian(field, 1), (None, 0))(layers, points)
        return jnp.mean(jnp.trace(hessians, axis1=1, axis2=2) ** 2)

    layers = [array(2, 256), *[array(256, 256)] * 3, array(256, 1)]
    return on_one(devices, jax.jit(jax.grad(loss)), layers, array(65536, 2))


@program
def contrastive_bf16_data_parallel(devices):
    def loss(weights, a, b):
        a, b = (x @ weights for x in (a, b))
        a, b = (x / jnp.linalg.norm(x, axis=1, keepdims=True) for x in (a, b))
        return -jnp.mean(jnp.diag(jax.nn.log_softmax((a @ b.T).astype(F32))))

    mesh = line(devices)
    batch = placed(array(65536, 2048, dtype=BF16), mesh, lambda kind: P("data"))
    return jax.jit(jax.grad(loss)), (placed(array(2048, 512, dtype=BF16), mesh), batch, batch)


@program
def vgg_bf16(devices):
    class Model(nn.Module):
        @nn.compact
        def __call__(self, x):
            for features in (64, 128, 256):
                x = nn.relu(nn.Conv(features, (3, 3), dtype=BF16)(x))
                x = nn.avg_pool(x, (2, 2), (2, 2))
            return nn.Dense(10)(x.mean((1, 2)))

    return training(Model(), array(256, 128, 128, 3), line(devices[:1]))


@program
def gated_mlp_bf16_dropout(devices):
    def loss(layers, x, key):
        for index, (gate, up, down) in enumerate(layers):
            h = x * jax.lax.rsqrt(jnp.mean(x.astype(F32) ** 2, -1, keepdims=True)).astype(BF16)
            h = (jax.nn.silu(h @ gate) * (h @ up)) @ down
            x += jnp.where(jax.random.bernoulli(jax.random.fold_in(key, index), 0.9, h.shape), h, 0)
        return jnp.mean(x.astype(F32) ** 2)

    layer = [array(*shape, dtype=BF16) for shape in ((2048, 5632), (2048, 5632), (5632, 2048))]
    types = [layer] * 3, array(32768, 2048, dtype=BF16), array(2, dtype=jnp.uint32)
    return on_one(devices, jax.jit(jax.grad(loss)), *types)


@program
def per_example_gradients(devices):
    def loss(weights, x):
        return jnp.sum(jnp.tanh(jnp.tanh(x @ weights[0]) @ weights[1]))

    def clipped(weights, x):
        gradient = jax.grad(loss)(weights, x)
        norm = jnp.sqrt(sum(jnp.sum(part**2) for part in gradient))
        return [part / jnp.maximum(1, norm) for part in gradient]

    def mean(weights, batch):
        return [part.mean(0) for part in jax.vmap(clipped, (None, 0))(weights, batch)]

    return on_one(devices, jax.jit(mean), [array(1024, 1024)] * 2, array(256, 32, 1024))


@program
def state_space_model(devices):
    def loss(decay, weights, x):
        def combine(a, b):
            return a[0] * b[0], b[0] * a[1] + b[1]

        drive = x @ weights
        decays = jnp.broadcast_to(jax.nn.sigmoid(decay), drive.shape)
        return jnp.mean(jax.lax.associative_scan(combine, (decays, drive), axis=1)[1] ** 2)

    types = array(1024), array(256, 1024), array(512, 256, 256)
    return on_one(devices, jax.jit(jax.grad(loss, (0, 1))), *types)


if __name__ == "__main__":
    function, types = PROGRAMS[sys.argv[1]](jax.devices())
    function(*jax.tree.map(lambda t: jax.device_put(np.empty(t.shape, t.dtype), t.sharding), types))
