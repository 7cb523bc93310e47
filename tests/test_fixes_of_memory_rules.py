import pytest

from fix_examples import Example, check_edit, check_values, fix_all

SETTINGS = """
thresholds.unjitted-init.bytes = 4096
thresholds.unjitted-grad = { bytes = "1MiB", calls = 3 }
thresholds.scan-residuals.bytes = "32KiB"
thresholds.input-sized-constant.bytes = 4096
"""
LOSS = """
def loss(w, x):
    return jnp.sum(jnp.sin(w * x))
w, xs = jnp.ones(3), jnp.arange(12.0).reshape(4, 3)
"""
TABLE = "table = np.arange(2048, dtype='float32').reshape(64, 32)\n"

INIT = {
    "init_that_stores_a_value": Example(
        """
import flax.linen as nn
stats = {}
class Net(nn.Module):
    @nn.compact
    def __call__(self, x):
        stats["mean"] = nn.Dense(4)(x).mean()
Net().init(jax.random.key(0), jnp.ones((512, 2)))
""",
        None,
        says="`stats['mean']` is then given a tracer",
    ),
    "flax_init_with_static_arguments": Example(
        """
import flax.linen as nn
class Net(nn.Module):
    @nn.compact
    def __call__(self, x, width, train):
        x = nn.Dense(width)(x)
        return 2 * x if train else x
result = Net().init(jax.random.key(0), jnp.ones((512, 2)), 4, train=False)
""",
        'jax.jit(Net().init, static_argnums=2, static_argnames="train")(jax.random.key(0), ',
        is_safe=True,
        says="eager intermediates: 8.0 KiB before, 0 B after",
    ),
    "haiku_init_in_a_loop": Example(
        """
import haiku as hk
net = hk.transform(lambda x, sizes: hk.Linear(sizes[0])(x))
def ensemble(shape):
    members = []
    for seed in range(2):
        members.append(net.init(jax.random.key(seed), jnp.ones((512, 2)), shape))
    return members
result = ensemble((4,))
""",
        "    jitted_init = jax.jit(net.init, static_argnums=2)\n    for seed in range(2):\n"
        "        members.append(jitted_init(",
    ),
}

GRAD = {
    "step_with_a_flag": Example(
        LOSS
        + """
def step(w, x, halve):
    slope = jax.grad(loss)(w, x)
    return w - (slope / 2 if halve else slope)
for x in xs:
    w = step(w, x, halve=True)
result = w
""",
        ("import functools\n", '@functools.partial(jax.jit, static_argnames="halve")\ndef step('),
        says="4 eager calls are now compiled",
    ),
    "gradient_in_a_loop": Example(
        LOSS
        + """
# Train.
for x in xs:
    w = w - jax.grad(loss)(w, x)
result = w
""",
        "loss_grad = jax.jit(jax.grad(loss))\n# Train.\nfor x in xs:\n    w = w - loss_grad(w, x)",
    ),
    "lambda_over_the_batch": Example(
        LOSS
        + """
for x in xs:
    w = w - jax.grad(lambda w: loss(w, x))(w)
result = w
""",
        "def jitted_grad(w, x):\n    return jax.grad(lambda w: loss(w, x))(w)",
    ),
    "loss_defined_in_the_loop": Example(
        LOSS
        + """
for x in xs:
    # Of this batch.
    def batch_loss(w):
        return loss(w, x)
    w = w - jax.grad(batch_loss)(w)
result = w
""",
        (
            "# Of this batch.\ndef batch_loss(w, x):\n    return loss(w, x)\n",
            "jax.jit(jax.grad(batch_loss))\nfor x in xs:\n    w = w - batch_loss_grad(w, x)",
        ),
    ),
    "step_that_logs": Example(
        LOSS
        + """
history = []
def step(w, x):
    value, slope = jax.value_and_grad(loss)(w, x)
    history.append(value)
    return w - slope
for x in xs:
    w = step(w, x)
result = w, history
""",
        "loss_value_and_grad = jax.jit(jax.value_and_grad(loss))\n\n\ndef step(",
    ),
    "equinox_decorated_gradient": Example(
        """
import equinox as eqx
@eqx.filter_grad
def slope(model, x):
    return model(x).sum()
model = eqx.nn.MLP(2, 1, 2, 1, jnp.tanh, key=jax.random.key(0))
result = [slope(model, x).layers[0].weight for x in jnp.ones((3, 2))]
""",
        "@eqx.filter_jit\n@eqx.filter_grad\n",
    ),
    "nnx_step": Example(
        """
from flax import nnx
class Counted(nnx.Module):
    def __init__(self):
        self.w, self.calls = nnx.Param(jnp.ones(2)), nnx.Variable(jnp.zeros(()))
    def __call__(self, x):
        self.calls[...] += 1
        return self.w[...] @ x
class Net(nnx.Module):
    def __init__(self):
        self.layer = Counted()
    def __call__(self, x):
        return self.layer(x)
def step(model: Net, x):
    slope = nnx.grad(lambda model: model(x))(model)
    model.layer.w[...] -= slope.layer.w[...]
model = Net()
for x in jnp.ones((3, 2)):
    step(model, x)
result = nnx.state(model)
""",
        "@nnx.jit\ndef step(",
    ),
    "loss_reads_a_changing_global": Example(
        """
def loss(w):
    return scale * w**2
for scale in [1.0, 2.0, 3.0]:
    result = jax.grad(loss)(1.0)
""",
        None,
        says="no sound fix",
    ),
    "loss_reads_a_changing_attribute": Example(
        """
class Schedule:
    scale = 1.0
    def anneal(self):
        self.scale /= 2
schedule = Schedule()
for _ in range(3):
    result = jax.grad(lambda w: schedule.scale * w)(1.0)
    schedule.anneal()
""",
        None,
    ),
    "loss_draws_from_numpy": Example(
        """
rng = np.random.default_rng(0)
def noise():
    return rng.normal()
slope = jax.grad(lambda w: w * noise())
result = [slope(1.0) for _ in range(3)]
""",
        None,
    ),
    "loss_branches_on_its_value": Example(
        """
slope = jax.grad(lambda w: w**2 if w > 0 else -w)
result = [slope(jnp.float32(w)) for w in range(3)]
""",
        None,
        says="tried to jit `slope`, but the dry run then stops",
    ),
}

SCAN = {
    "scan_body": Example(
        """
def total(w):
    return jax.lax.scan(lambda t, p: (t + jnp.sin(w - p), None), w, jnp.arange(64.0))[0].sum()
result = jax.jit(jax.grad(total))(jnp.ones(256))
""",
        "jax.lax.scan(jax.checkpoint(lambda t, p: ",
        is_safe=True,
        says="stacked residuals: 64.0 KiB before, 0 B after",
    ),
    "reversed_scan_in_chunks": Example(
        """
def total(w):
    def step(u, x):
        return jnp.sin(u) + x["drive"], u[0]
    u, firsts = jax.lax.scan(step, w, {"drive": jnp.linspace(0, 0.01, 103)}, reverse=True)
    return u.sum() + firsts @ jnp.arange(103.0), firsts
result = jax.jit(jax.grad(total, has_aux=True))(jnp.linspace(0, 0.1, 128))
""",
        "u, firsts = chunked_scan(step, w, ",
    ),
    "fori_loop_in_chunks": Example(
        """
def total(w):
    return jax.lax.fori_loop(5, 108, lambda i, u: jnp.sin(u) + i / 1e4, w).sum()
result = jax.jit(jax.value_and_grad(total))(jnp.linspace(0, 0.1, 128))
""",
        "return chunked_fori_loop(5, 108, ",
    ),
    "scan_body_that_keeps_its_products": Example(
        """
def loss(w, xs):
    def step(total, x):
        return total + jnp.sin((x @ w)[:, None] * jnp.arange(512.0)).mean(), None
    return jax.lax.scan(step, 0.0, xs)[0]
result = jax.jit(jax.value_and_grad(loss))(jnp.eye(32768, 2) / 999, jnp.ones((16, 32768)))
""",
        "jax.checkpoint(step, policy=jax.checkpoint_policies.dots",
        is_safe=True,
    ),
    "linen_rnn": Example(
        """
import flax.linen as nn
class Net(nn.Module):
    @nn.compact
    def __call__(self, xs):
        return nn.RNN(nn.LSTMCell(8, name="cell"))(xs)
rnn, xs = Net(), jnp.ones((4, 48, 2))
params = jax.jit(rnn.init)(jax.random.key(0), xs)
result = jax.tree.leaves(jax.jit(jax.grad(lambda p: rnn.apply(p, xs).sum()))(params))
""",
        "nn.RNN(nn.remat(nn.LSTMCell)(8, name=",
    ),
    "haiku_unroll": Example(
        """
import haiku as hk
@hk.transform
def net(xs):
    core = hk.LSTM(8)
    return hk.dynamic_unroll(core, xs, core.initial_state(4))[0].sum()
xs = jnp.ones((48, 4, 2))
result = jax.jit(jax.grad(net.apply))(jax.jit(net.init)(jax.random.key(0), xs), None, xs)
""",
        "hk.dynamic_unroll(hk.remat(core), xs",
        is_safe=True,
    ),
    "haiku_scan": Example(
        """
import haiku as hk
def forward(xs):
    layer = hk.Linear(256)
    return hk.scan(lambda t, x: (t + jnp.sin(layer(x)).sum(), None), layer(xs[0])[0], xs)[0]
net, xs = hk.without_apply_rng(hk.transform(forward)), jnp.ones((64, 1))
result = jax.jit(jax.grad(net.apply))(jax.jit(net.init)(jax.random.key(0), xs), xs)
""",
        "hk.scan(hk.remat(lambda",
        is_safe=True,
    ),
    "linen_scan": Example(
        """
import flax.linen as nn
class Cell(nn.Module):
    @nn.compact
    def __call__(self, total, x):
        return total + jnp.sin(nn.Dense(256)(x)).sum(), None
class Net(nn.Module):
    @nn.compact
    def __call__(self, xs):
        cells = nn.scan(Cell, variable_broadcast="params", split_rngs={"params": False})
        return cells(name="cells")(0.0, xs)[0]
xs = jnp.ones((64, 1))
result = jax.jit(jax.grad(Net().apply))(jax.jit(Net().init)(jax.random.key(0), xs), xs)
""",
        "nn.scan(nn.remat(Cell), ",
        is_safe=True,
    ),
    "nnx_scan": Example(
        """
from flax import nnx
@nnx.scan(in_axes=(nnx.Carry, None, 0), out_axes=nnx.Carry)
def sweep(total, layer, x):
    return total + jnp.sin(layer(x)).sum()
slope = nnx.jit(nnx.grad(lambda layer: sweep(0.0, layer, jnp.ones((64, 1)))))
result = slope(nnx.Linear(1, 256, rngs=nnx.Rngs(0)))
""",
        "out_axes=nnx.Carry)\n@nnx.remat\ndef sweep",
        says="become tracers",
    ),
    "equinox_map": Example(
        """
import equinox as eqx
layer = eqx.nn.Linear(1, 256, key=jax.random.key(0))
def total(layer):
    return jax.lax.map(lambda x: jnp.sin(layer(x)).sum(), jnp.ones((64, 1))).sum()
result = eqx.filter_jit(eqx.filter_grad(total))(layer).weight
""",
        "jax.lax.map(eqx.filter_checkpoint(lambda",
        says="`layer` at equinox_map.py:7 is not known to be pure",
    ),
}

CONSTANT = {
    "numpy_zeros": Example(
        "result = jax.jit(lambda x: jnp.maximum(x, np.zeros(x.shape)))(jnp.eye(64) - 0.5)",
        "jnp.maximum(x, jnp.zeros(x.shape))",
        is_safe=True,
        says="constants: 16.0 KiB before, 0 B after",
    ),
    "numpy_mask": Example(
        """
@jax.jit
def attend(scores):
    n = scores.shape[0]
    ones = np.ones((n, n))
    return scores * np.tril(ones)
result = attend(jnp.ones((64, 64)))
""",
        "ones = jnp.ones((n, n))\n    return scores * jnp.tril(ones)",
    ),
    "closed_over_table": Example(
        TABLE
        + """
@jax.jit
def look_up(x, scale=1.0):
    return scale * x @ table
result = look_up(jnp.ones(64)), look_up(jnp.ones(64), scale=2.0), table[0, 1]
""",
        (
            "table_on_device = jax.device_put(table)\n",
            "def look_up(x, scale=1.0, *, table):",
            "look_up(jnp.ones(64), scale=2.0, table=table_on_device), table[0, 1]",
        ),
    ),
    "closed_over_by_a_lambda": Example(
        TABLE + "look_up = jax.jit(lambda x: x @ table)\nresult = look_up(jnp.ones(64))",
        "functools.partial(jax.jit(lambda x, table: x @ table), table=table)",
    ),
    "bound_by_partial": Example(
        "from functools import partial\n"
        + TABLE
        + """
def look_up(table, x, power):
    return x @ table if power == 1 else x
result = jax.jit(partial(look_up, table, power=1))(jnp.ones(64))
""",
        'partial(jax.jit(look_up, static_argnames="power"), jax.device_put(table), power=1)(',
    ),
    "held_by_a_static_self": Example(
        """
from functools import partial
class Features:
    def __init__(self):
        self.table = np.arange(2048, dtype="float32").reshape(64, 32)
    @partial(jax.jit, static_argnums=0)
    def of(self, x):
        return x @ self.table
result = Features().of(jnp.ones(64))
""",
        ("return self._of(x, self.table)", "def _of(self, x, table):\n        return x @ table"),
    ),
}

WHERE = {
    "where_with_a_scalar": Example(
        """
relu = jax.jit(lambda x: jnp.where(x > 0, x, np.zeros(x.shape, x.dtype)))
result = relu(jnp.eye(8) - 0.5)
""",
        "jnp.where(x > 0, x, 0)",
        says="takes the dtype of the other branch",
    ),
    "where_that_sets_the_dtype": Example(
        """
cap = jax.jit(lambda x: jnp.where(x > 0, x, np.full(x.shape, 0.1)))
result = cap(jnp.eye(8, dtype="bfloat16"))
""",
        "jnp.where(x > 0, x, np.full((), 0.1))",
        is_safe=True,
    ),
    "where_with_crossed_axes": Example(
        "flags, column = jnp.ones(9, bool), jnp.ones((9, 1))\njnp.where(flags, column, 0.0)",
        None,
        says="`column.squeeze(-1)`; to pair them and keep it, write `jnp.expand_dims(flags, -1)`",
    ),
}

EXAMPLES = INIT | GRAD | SCAN | CONSTANT | WHERE


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return fix_all(tmp_path_factory, EXAMPLES, SETTINGS)


@pytest.mark.parametrize("name", EXAMPLES)
def test_fix_is_made_and_keeps_the_values(fixed, name):
    check_edit(EXAMPLES[name], fixed[name])
    if EXAMPLES[name].becomes:
        check_values(fixed[name])
