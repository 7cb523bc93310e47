"""Small programs, some random from fixed seeds, dry-run and run for real."""

import itertools
import json
import random
import subprocess
import sys

import jax
import pytest
from jax.extend.core import jaxprs_in_params
from jax.interpreters.partial_eval import dce_jaxpr

from conftest import PREAMBLE
from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint

SEEDS = range(12)
LENGTH = 11  # No other axis has this size.
ARRAYS = [
    "jnp.ones((3, 4))",
    "jnp.arange(4)",
    "jnp.full((3, 1), 2, jnp.bfloat16)",
    "jnp.asarray(1.5)",
    "jnp.asarray(np.ones((2, 3, 4)))",
    "jnp.eye(3, 4, dtype=jnp.uint8)",
    "jax.random.normal(jax.random.key(0), (1, 4), jnp.float16)",
    "jax.random.bernoulli(jax.random.PRNGKey(0), 0.5, (3, 4))",
]
# Each keeps its result able to broadcast with every array above.
STEPS = [
    "{a} + {b}",
    "{a} * 2",
    "{a} / 3.0",
    "{a} * np.float32(2)",
    "{a} * np.ones(4)",
    "{a} > {b}",
    "jnp.where({a} > 0, {b}, 0)",
    "jnp.tanh({a})",
    "jnp.atleast_1d({a}).sum(-1, keepdims=True)",
    "jnp.atleast_1d({a}).argmax(-1)[..., None]",
    "jnp.atleast_1d({a})[..., ::-1].at[..., 0].set(1)",
    "({a} * jnp.ones(4, jnp.int8)) @ jnp.ones((4, 4), jnp.float16)",
    "jax.device_put({a})",
    "jax.jit(lambda v: v * {b})({a})",
    "jax.vmap(jnp.cos)(jnp.atleast_1d({a}))",
    "jax.grad(lambda v: (v * v * {b}).sum())({a} * 1.0)",
    "jax.jvp(jnp.exp, ({a} * 1.0,), ({a} * 1.0,))[1]",
    "jax.checkpoint(jnp.sin)({a})",
    "jax.lax.cond({b}.sum() > 0, lambda v: v, lambda v: v * v, {a})",
    "jax.lax.scan(lambda c, _: (c * c, c), {a}, length=2)[1][-1]",
    "jax.lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, s[1]), (0, {a}))[1]",
]
SMOOTH = ["jnp.sin({a})", "jnp.exp({a})", "{a} * {b}", "{a} + {b}", "{a} / (2 + {b})", "3 * {a}"]
SMOOTH += ["({a} + c) @ w", "jax.nn.relu({a})", "jax.checkpoint(jnp.tanh)({a})", "{a}.sum()"]

# Expressions that use the interface of an array, each of which must give what it gives for real.
USES = [
    "[name for name in dir(jax.Array) if name[0] != '_' and name not in dir(x)]",
    "np.array(x).flags.writeable, np.asarray(x).flags.writeable, np.from_dlpack(x).tolist()",
    "jax.device_get({'key': key, 'x': x})",
    "jax.device_get(big).view(np.uint8), np.divmod(jax.device_get(big), 2)",
    "np.concatenate([jax.device_get(big)] * 2, None), np.stack([big, big], 1)",
    "pickle.loads(pickle.dumps((jnp.asarray(1.5), key))), copy.deepcopy(split)",
    "str(jnp.int32(7)), f'layer_{jnp.int32(7):02}', float(str(jnp.ones(())))",
    "(y := x + 1).is_deleted(), y.delete(), y.is_deleted()",
    "jax.jit(jnp.sin, donate_argnums=0)(y := x + 1), y.is_deleted()",
    "jax.jit(jnp.sum, donate_argnums=0)(y := x + 1), y.is_deleted()",
    "jax.grad(lambda n, v: v, allow_int=True)(jnp.int32(1), 1.0)",
    "doubled.bind(x)",
    "jax.device_put(x, split.format), jax.device_put(x, devices[1]).sum()",
    "jnp.zeros_like(split), jnp.ones(4, device=rows), split > 0, jax.new_ref(split).sharding.spec",
    "shards, split.on_device_size_in_bytes()",
    "jax.make_array_from_callback(x.shape, rows, x.__getitem__)",
    "jax.make_array_from_single_device_arrays(x.shape, rows, shards)",
    "in_mesh(lambda: jax.device_put(x, jax.P('a', None, unreduced={'b'})))",
    "in_mesh(lambda: jax.sharding.auto_axes(mesh_of, out_sharding=jax.P())(jnp.ones(4)))",
    "isinstance(jax.jit(jnp.sin).lower(x).compile(), jax.stages.Compiled)",
    "jax.jit(jnp.sin).trace(x).lower(lowering_platforms=('cpu',)).compile()(x)",
    "jax.jit(lambda: jax.random.key_data(key)).lower().as_text()[:6]",
    "jax.pmap(jnp.sin).lower(x).compile()(x)",
]
USER = f"""{PREAMBLE}import copy, json, pickle, jax.extend
jax.config.update("jax_num_cpu_devices", 4)
devices = jax.devices()
rows = jax.NamedSharding(jax.sharding.Mesh(devices[::-1], "d"), jax.P("d"))
x, big, key = jnp.ones((4, 2)), jnp.ones((2048, 1024)), jax.random.key(0)
split = jax.device_put(x, rows)
shards = [shard.data for shard in split.addressable_shards]
doubled = jax.extend.core.Primitive("doubled")
doubled.def_impl(lambda v: v * 2)
def in_mesh(function):
    with jax.set_mesh(jax.make_mesh((2, 2), ("a", "b"))):
        return function()
def mesh_of(v):
    return jnp.ones(len(v.sharding.mesh.auto_axes))
def describe(v):
    if isinstance(v, jax.Array):
        where = sorted(device.id for device in v.devices()), v.sharding.shard_shape(v.shape)
        return f"{{jax.typeof(v)!r}} {{where}}"
    return f"{{v.dtype}}{{v.shape}}" if isinstance(v, np.ndarray) else repr(v)
def outcome(use):
    try:
        return [describe(leaf) for leaf in jax.tree.leaves(eval(use))]
    except Exception as error:
        return f"{{type(error).__name__}}: {{error}}"
seen = [outcome(use) for use in {USES}]
"""


def statements(rng, names, steps, count, indent):
    lines = []
    for _ in range(count):
        step = rng.choice(steps).format(a=rng.choice(names[-3:]), b=rng.choice(names))
        names.append(f"v{len(names)}")
        lines.append(f"{indent}{names[-1]} = {step}\n")
    return "".join(lines)


def mixed_program(seed):
    rng, names = random.Random(seed), ["x", "y", "z"]
    body = statements(rng, names, STEPS, 6, "    ")
    return (
        f"{PREAMBLE}def f(x, y, z):\n{body}    return {', '.join(names)}\n"
        f"args = {', '.join(rng.sample(ARRAYS, 3))}\n"
        "seen = [(v.shape, str(v.dtype), v.weak_type) for v in (*f(*args), *jax.jit(f)(*args))]\n"
    )


def scan_program(seed):
    rng, names = random.Random(seed), ["x", "c"]
    body = statements(rng, names, SMOOTH, 5, "        ")
    step = rng.choice(["step", "step", "jax.checkpoint(step)"])
    return (
        f"{PREAMBLE}def f(w, c, xs):\n    def step(c, x):\n{body}"
        f"        return c + {names[-1]}, None\n"
        f"    return jax.lax.scan({step}, c, xs)[0].sum()\n"
        f"args = jnp.ones((4, 4)), jnp.ones((3, 4)), jnp.ones(({LENGTH}, 4))\n"
    )


def run_for_real(text):
    exec(text, namespace := {})
    return namespace


def real_equations(jaxpr):
    return [
        (
            eqn.primitive.name,
            [tuple(v.aval.shape) for v in eqn.outvars],
            sorted(repr(real_equations(inner)) for inner in jaxprs_in_params(eqn.params)),
        )
        for eqn in jaxpr.eqns
    ]


def recorded_equations(record, index):
    body = record.bodies[index]
    return [
        (
            equation.primitive,
            [record.types[body.types[v]].shape for v in equation.outputs],
            sorted(repr(recorded_equations(record, inner)) for inner in equation.bodies),
        )
        for equation in body.equations
    ]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root, real = tmp_path_factory.mktemp("truth").resolve(), {}
    (root / "pyproject.toml").write_text(
        "[tool.jaxlint.thresholds]\nscan-residuals = { bytes = 1, layers = 1 }"
    )
    for seed in SEEDS:
        real[seed] = run_for_real(text := mixed_program(seed))
        check = f"if seen != {real[seed]['seen']}:\n    raise ValueError(seen)\n"
        (root / f"mixed{seed}.py").write_text(text + check)
        gradient = "jax.jit(jax.grad(f, (0, 1, 2)))" if seed % 2 else "jax.grad(f, (0, 1, 2))"
        (root / f"scan{seed}.py").write_text(f"{scan_program(seed)}{gradient}(*args)\n")
    printed = subprocess.check_output([sys.executable, "-c", f"{USER}print(json.dumps(seen))"])
    real["uses"] = json.loads(printed)
    check = f"for got, real in zip(seen, {real['uses']}):\n    if got != real:\n"
    (root / "uses.py").write_text(f"{USER}{check}        raise ValueError(got, real)\n")
    options = Options(python=sys.executable, select=["scan-residuals"], keep_records=True)
    return root, real, lint([root], options)


@pytest.mark.parametrize("seed", SEEDS)
def test_types_and_programs_are_those_of_a_real_run(runs, seed):
    root, real, report = runs
    record = report.records[str(root / f"mixed{seed}.py")]
    assert record.entries[0].stop is None, mixed_program(seed)
    traced = jax.jit(real[seed]["f"]).trace(*real[seed]["args"]).jaxpr
    expected = real_equations(getattr(traced, "jaxpr", traced))
    assert recorded_equations(record, record.events.equations[-1].bodies[0]) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_residual_bytes_are_those_that_jax_saves(runs, seed):
    real = run_for_real(scan_program(seed))
    _, pullback = jax.vjp(real["f"], *real["args"])
    leaves = jax.tree.leaves(pullback)
    if seed % 2:  # Under jit, a residual that the backward pass never reads is not computed.
        backward = jax.make_jaxpr(lambda pullback: pullback(1.0))(pullback).jaxpr
        leaves = itertools.compress(leaves, dce_jaxpr(backward, [True] * len(backward.outvars))[1])
    kept = {id(leaf): leaf for leaf in leaves if leaf is not real["args"][2]}
    saved = sum(leaf.nbytes for leaf in kept.values() if leaf.shape[:1] == (LENGTH,))
    reported = [f.bytes for f in runs[2].findings if f.path.endswith(f"/scan{seed}.py")]
    assert sum(reported) == saved, scan_program(seed)


def test_arrays_behave_as_in_a_real_run(runs):
    root, real, report = runs
    assert [outcome for outcome in real["uses"] if isinstance(outcome, str)] == []
    assert report.records[str(root / "uses.py")].entries[0].stop is None


def test_the_seeds_give_scans_that_save_different_amounts(runs):
    assert len({finding.bytes for finding in runs[2].findings}) > 3
