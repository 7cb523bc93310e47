"""Random small programs, from fixed seeds, dry-run and run for real."""

import random
import sys

import jax
import pytest
from jax.extend.core import jaxprs_in_params

from conftest import PREAMBLE
from jaxlint.engine import Options, lint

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
    (root / "pyproject.toml").write_text("[tool.jaxlint]\nthresholds.scan-residuals.bytes = 1")
    for seed in SEEDS:
        real[seed] = run_for_real(text := mixed_program(seed))
        check = f"if seen != {real[seed]['seen']}:\n    raise ValueError(seen)\n"
        (root / f"mixed{seed}.py").write_text(text + check)
        gradient = "jax.jit(jax.grad(f, (0, 1, 2)))" if seed % 2 else "jax.grad(f, (0, 1, 2))"
        (root / f"scan{seed}.py").write_text(f"{scan_program(seed)}{gradient}(*args)\n")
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
    kept = {id(leaf): leaf for leaf in jax.tree.leaves(pullback) if leaf is not real["args"][2]}
    saved = sum(leaf.nbytes for leaf in kept.values() if leaf.shape[:1] == (LENGTH,))
    reported = [f.bytes for f in runs[2].findings if f.path.endswith(f"/scan{seed}.py")]
    assert sum(reported) == saved, scan_program(seed)


def test_the_seeds_give_scans_that_save_different_amounts(runs):
    assert len({finding.bytes for finding in runs[2].findings}) > 3
