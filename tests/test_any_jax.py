"""What differs most between versions of JAX. It needs no framework, so it runs on the oldest."""

import json
import sys

import jax
import jax.numpy as jnp
import pytest

import jaxlint
from jaxlint.cli import main

LOSS = """
def loss(w, x, length=4096):
    return jax.lax.scan(lambda h, _: (jnp.tanh(h @ w), None), x, length=length)[0].sum()
w, x = jnp.eye(256), np.ones((512, 256), "float32")
"""
STACKED = 4096 * 512 * 256 * 4
SHARDED = """
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
mesh = Mesh(np.array(jax.devices()), ("data",))
x = jax.device_put(jnp.ones((8192, 4096)), NamedSharding(mesh, P("data")))
w = jax.device_put(jnp.ones((4096, 4096)), NamedSharding(mesh, P()))
bias = np.ones(4096, np.float32)
loss = lambda w, x: jnp.tanh(jnp.tanh(x @ w + bias) @ w).sum()
step = jax.jit(lambda w, x: w - jax.grad(loss)(w, x), donate_argnums=0)
w = step(w, x)
"""
SCRIPTS = {
    "jitted": (LOSS + "jax.jit(jax.grad(loss))(w, x)", ["scan-residuals"]),
    "ahead_of_time": (
        LOSS + "jax.jit(jax.grad(loss)).lower(w, x).compile()(w, x)",
        ["scan-residuals"],
    ),
    "pmapped": (
        LOSS
        + """
gradient = lambda w, x, n: jax.lax.pmean(jax.grad(loss)(w, x, n), "data")
step = jax.pmap(gradient, "data", in_axes=(None, 0, None), static_broadcasted_argnums=2)
for _ in range(1000):
    w = step(w, np.stack([x] * 4), 4096)[0]
assert w.shape == (256, 256)
""",
        ["scan-residuals"],
    ),
    "under_a_gradient": (
        "terms = lambda p: jnp.where(p > 0, p * jnp.log(p), 0.0).sum()\n"
        "jax.jit(jax.grad(terms))(jnp.linspace(0, 1, 4))",
        ["where-nan-grad"],
    ),
    "donated": (
        "x = jnp.ones(8)\njax.jit(lambda x: x + 1, donate_argnums=0)(x)\nx.sum()",
        ["use-after-donation"],
    ),
    "keys_and_rows": (
        "for key in jax.random.split(jax.random.key(0), 3):\n"
        "    assert jax.random.normal(key, (2,)).shape == (2,)",
        [],
    ),
}


@pytest.fixture(scope="module")
def results(lint_scripts):
    return lint_scripts({name: text for name, (text, _) in SCRIPTS.items()}, "devices = 4")


@pytest.mark.parametrize("name", SCRIPTS)
def test_findings(results, name):
    result, findings = results[name]
    assert (result.status, result.reason) == ("traced", None)
    assert [finding.rule for finding in findings] == SCRIPTS[name][1]
    for finding in findings:
        assert finding.rule != "scan-residuals" or finding.bytes / STACKED in (1, 2, 3)


def test_memory_of_a_sharded_step(project, capsys):
    project.script(SHARDED)
    options = ["--devices", "4", "--python", sys.executable, "--output-format", "json"]
    assert main(["memory", "script.py", *options]) == 0
    (file,) = json.loads(capsys.readouterr().out)["files"]
    # Each device has all the weights, their gradient, and a quarter of the batch.
    assert 160 << 20 < file["total"] < 480 << 20


def test_the_api():
    @jax.jit
    def crossed(mask, x):
        return jnp.where(mask, x, 0.0)

    types = jax.ShapeDtypeStruct((9, 1), bool), jax.ShapeDtypeStruct((9,), "float32")
    for _ in range(2):  # The second time, JAX has traced it already.
        assert [finding.rule for finding in jaxlint.check(crossed, *types)] == ["where-broadcast"]
