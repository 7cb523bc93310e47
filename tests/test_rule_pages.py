"""On each rule's page, the first block of code has the hazard and the later ones do not."""

import textwrap

import pytest

from jaxlint import registry
from pages import blocks

STEPS = "batches = [jnp.ones(8)] * 2000\n"
# The program around each page's code, which goes at `...`.
AROUND = {
    "discarded-update": "steps, history, x = 4, jnp.zeros(4), 1.0\n...",
    "dtype-promotion": """
import math
@jax.jit
def attend(queries, keys, depth=512):
    ...
    return scores @ keys
attend(*jnp.ones((2, 4096, 512), jnp.bfloat16))
""",
    "host-sync": STEPS
    + """
step = jax.jit(lambda state, batch: (state + batch, batch.sum()))
state, total = jnp.ones(8), 0.0
...
""",
    "ineffective-remat": """
from jax.ad_checkpoint import checkpoint_name
block = lambda layer, x: jnp.tanh(x @ layer)
run_attention = lambda q, k, v: (q * k * v, q * k)
attention = lambda q, k, v: run_attention(q, k, v)[0]
loss = lambda x: jnp.sin(jnp.sin(x)).sum()
gradient, layers = jax.grad(loss), [jnp.eye(4)] * 2
q = k = v = x = jnp.ones(4)
...
jax.jit(gradient)(x)
""",
    "input-sized-constant": """
import inspect
x, weights = jnp.ones((4096, 2048)), np.ones((2048, 4096), np.float32)
...
block(*[x, weights][: len(inspect.signature(block).parameters)])
""",
    "key-reuse": STEPS
    + """
train_step = jax.jit(lambda state, batch, key: state + batch * jax.random.normal(key, (8,)))
state, key = jnp.ones(8), jax.random.key(0)
...
""",
    "missing-donation": STEPS
    + """
params, opt_state = jnp.ones((2, 8192, 8192))
...
for batch in batches:
    params, opt_state = step(params, opt_state, batch)
""",
    "out-of-bounds-index": "x = jnp.ones(8)\n...",
    "outer-broadcast": """
import flax.linen as nn
class Regression(nn.Module):
    @nn.compact
    def __call__(self, features, targets):
        ...
        return loss
Regression().init_with_output(jax.random.key(0), jnp.ones((32, 4)), jnp.ones(32))
""",
    "recompile": """
from functools import partial
loss, w = lambda w: (w**2).sum(), jnp.ones(4)
...
for i in range(1000):
    w = step(w, rate=0.99**i)
""",
    "removed-api": "params = jnp.ones(3)\n...",
    "scan-residuals": """
def add_pole(total, pole):
    return total + 1 / (grid - pole), None
step = lambda state, _: (jnp.sin(state), None)
grid = jnp.ones(1 << 17)
def loss(poles):
    total = state = grid * poles[0]
    ...
    return (total + state).sum()
jax.jit(jax.grad(loss))(jnp.ones(4096))
""",
    "trace-side-effect": """
import inspect
...
for seed in range(3):
    augment(*[jax.random.key(seed), jnp.ones(4)][-len(inspect.signature(augment).parameters) :])
""",
    "shape-error": "...",
    "tracer-misuse": "...\nbounce(1.0, 2.0)",
    "unjitted-grad": STEPS
    + """
loss = lambda params, batch: (params * batch).sum()
update, params = jnp.subtract, jnp.ones(8)
...
""",
    "unjitted-init": """
import flax.linen as nn
model, key, batch = nn.Dense(4096), jax.random.key(0), jnp.ones((1 << 15, 4))
...
""",
    "unrolled-loop": """
cell = lambda hidden, x: jnp.tanh(hidden * x + 1)
@jax.jit
def run(hidden, inputs):
    ...
    return hidden
run(jnp.ones(4), jnp.ones((300, 4)))
""",
    "unsynced-timing": """
import time
forward, x = jax.jit(lambda x: x @ x), jnp.ones((2048, 2048))
...
print(elapsed)
""",
    "use-after-donation": """
update, evaluate = lambda params, batch: params + batch, jnp.sum
step = jax.jit(update, donate_argnums=0)
params, batch = jnp.ones(8), jnp.zeros(8)
...
""",
    "where-broadcast": "points, intensity = jnp.ones((500, 3)), jnp.ones(500)\n...",
    "where-nan-grad": """
def entropy(p):
    ...
    return terms.sum()
jax.grad(entropy)(jnp.linspace(0, 1, 4))
""",
    "singular-grad": """
def energy(x):
    ...
    return distances.sum()
jax.grad(energy)(jax.random.normal(jax.random.key(0), (4, 3)))
""",
    "stale-weights": """
params, x = jnp.ones(4), jnp.ones((8, 4))
...
evaluate({"params": params - jax.grad(lambda w: (x @ w).sum())(params)}, x)
""",
    "loop-residuals": """
def refine(weights, state):
    return state + jnp.sin(state @ weights) @ weights.T
def loss(weights, state):
    ...
    return jnp.sum(state**2)
jax.jit(jax.grad(loss))(jnp.ones((8, 1024)), jnp.ones((1 << 18, 8)))
""",
    "replicated-state": """
import optax
jax.config.update("jax_num_cpu_devices", 2)
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
by_row = jax.NamedSharding(mesh, jax.P("rows"))
table, adam = jnp.ones((1 << 20, 128), device=by_row), optax.adam(0.1)
...
""",
    "zero-gradient": """
x, labels = jnp.ones((8, 4)), jnp.zeros(8, int)
...
jax.grad(loss)(jnp.ones((4, 3)))
""",
    "memory-budget": """
block = lambda layer, x: jnp.sin(jnp.tanh(x @ layer) @ layer)
layers, layer, x = [jnp.ones((64, 64))] * 24, jnp.ones((64, 64)), jnp.ones((1 << 23, 64))
...
""",
}


def program(rule, code):
    code = code.replace("batch): ...", "batch): return params * batch.sum(), opt_state + 1")
    before, _, after = AROUND[rule].partition("...")
    above, _, indent = before.rpartition("\n")
    return f"{above}\n{textwrap.indent(code, indent)}{after}"


PROGRAMS = {
    f"{rule.replace('-', '_')}_{number}": (rule, number == 0, program(rule, code))
    for rule in registry.rule_names()
    for number, code in enumerate(blocks(registry.page_path(rule), "python"))
}


@pytest.fixture(scope="module")
def results(lint_scripts):
    (budget,) = blocks(registry.page_path("memory-budget"), "toml")
    settings = f"select = {list(registry.CATEGORIES)}\n" + budget.partition("\n")[2]
    return lint_scripts({name: text for name, (_, _, text) in PROGRAMS.items()}, settings)


@pytest.mark.parametrize("name", PROGRAMS)
def test_block(results, name):
    (rule, has_hazard, _), (result, findings) = PROGRAMS[name], results[name]
    assert (rule in {finding.rule for finding in findings}) == has_hazard
    assert result.status == "traced" or (has_hazard and rule in ("shape-error", "tracer-misuse")), (
        result.reason
    )
