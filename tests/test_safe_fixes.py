"""Generated programs do the same after `--fix` as before, also under a flag that no dry run saw."""

import contextlib
import io
import random
import runpy
import sys

import jax
import numpy as np
import pytest

from conftest import Project
from jaxlint.cli import main

SEED = 12
SETTINGS = """
thresholds.unjitted-init.bytes = 4096
thresholds.scan-residuals.bytes = "32KiB"
thresholds.input-sized-constant.bytes = 4096
"""
START = 'import sys\nflag, seen = "--flag" in sys.argv, []\n'


def scan(rng, statement):
    """The statement is reached in one of several ways, and perhaps only under the flag."""
    if rng.random() < 0.5:
        statement = f"{statement} if flag else None"
    place = rng.choice(["inline", "function", "override"])
    call = {"inline": statement, "function": "note(h, t)", "override": "hooks.note(h, t)"}[place]
    loop = rng.choice(
        [
            "jax.lax.scan(lambda h, t: (step(h, t), None), w, jnp.arange(64.0))[0]",
            "jax.lax.fori_loop(0, 64, lambda i, h: step(h, i * 1.0), w)",
        ]
    )
    return f"""
from jax.experimental import io_callback
def note(h, t):
    {statement}
class Quiet:
    def note(self, h, t):
        pass
class Loud(Quiet):
    def note(self, h, t):
        note(h, t)
hooks = Loud() if flag else Quiet()
def loss(w):
    def step(h, t):
        {call}
        return h + jnp.{rng.choice(["sin", "cos"])}(w - t)
    return {loop}.sum()
result = jax.jit(jax.grad(loss))(jnp.ones(256))
"""


def where(rng, branch):
    fill = rng.choice(["np.ones(x.shape, x.dtype)", "np.full(x.shape, 2, x.dtype)"])
    named = f"u = {fill}" if "u" in branch else "pass"
    other = "jnp.eye(8, dtype=bool)" if "*" not in branch else "jnp.eye(8, dtype='bfloat16')"
    return f"""
@jax.jit
def f(x):
    {named}
    return jnp.where(x > 0, x, {branch})
result = f({other} if flag else jnp.eye(8))
"""


def constant(rng, use):
    return f"""
@jax.jit
def f(x):
    u = np.{rng.choice(["zeros", "ones"])}(x.shape, x.dtype)
    return {use} if flag else jnp.{rng.choice(["maximum", "add"])}(x, u)
result = f(jnp.eye(64) - 0.5)
"""


def init(rng, parts):
    argument, statement, use = parts
    return f"""
import flax.linen as nn
class Net(nn.Module):
    @nn.compact
    def __call__(self, x, option):
        h = nn.Dense({rng.choice([4, 6])}, name="stem")(x)
        {statement}
        return nn.Dense(2, name="head")(h)
variables = Net().init(jax.random.key({rng.randrange(9)}), jnp.ones((512, 2)), {argument})
result = {use}
"""


NORM = "h = nn.LayerNorm()(h) if option is True else h"
LEAVES = "jax.tree.leaves(variables)"
# For each kind of program, the variations. Those before the None are harmless.
KINDS = {
    scan: [
        "jnp.tanh(h)",
        "jax.vmap(jnp.exp)(h)",
        None,
        "jax.debug.callback(lambda t: seen.append(float(t)), t)",
        "io_callback(lambda t: seen.append(float(t)), None, t) if flag else None",
        "jax.lax.cond(t > 60, lambda: jax.debug.callback(lambda: seen.append(1)), lambda: None)",
    ],
    where: ["np.zeros(x.shape, x.dtype)", "u", "-u * 3", None, "u / u.size", "u * u.sum()"],
    constant: [
        "jnp.minimum(u, x)",
        None,
        "jax.tree.map(np.count_nonzero, u)",
        "jnp.argwhere(u).sum()",
    ],
    init: [
        ("True", NORM, LEAVES),
        ("3", "h = nn.Dense(option)(h) if flag else h", LEAVES),
        None,
        ("flag", NORM, LEAVES),
        ("8 if flag else None", "h = nn.Dense(option)(h) if option is not None else h", LEAVES),
        ("None", "flag and seen.append(float(h.mean()))", LEAVES),
        ("None", "pass", "list(variables['params'].values())[0]"),
    ],
}


def generate():
    rng = random.Random(SEED)
    for kind, variations in KINDS.items():
        for index, variation in enumerate(variations):
            for copy in range(2 if kind is scan else 1) if variation else ():
                is_harmless = index < variations.index(None)
                yield f"{kind.__name__}_{index}_{copy}", (START + kind(rng, variation), is_harmless)


PROGRAMS = dict(generate())


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("generated").resolve())
    project.configure(SETTINGS)
    paths = {name: project.script(code, f"{name}.py") for name, (code, _) in PROGRAMS.items()}
    before = {name: path.read_text() for name, path in paths.items()}
    said = io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stderr(said):
        patch.chdir(project.root)
        main(["--fix", "--python", sys.executable])
    return {n: (before[n], path.read_text(), said.getvalue()) for n, path in paths.items()}


def behaviour(path, text, arguments, monkeypatch):
    path.write_text(text)
    monkeypatch.setattr(sys, "argv", [str(path), *arguments])
    names = runpy.run_path(str(path), run_name="__main__")
    leaves, tree = jax.tree.flatten(jax.block_until_ready(names["result"]))
    jax.effects_barrier()
    return leaves, (tree, [jax.typeof(leaf) for leaf in leaves], sorted(names["seen"]))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_safe_fix_changes_no_result(texts, name, tmp_path, monkeypatch):
    before, after, said = texts[name]
    if after == before:
        assert not PROGRAMS[name][1], f"a harmless program was not fixed:\n{before}"
        assert f" {name}.py:" in said, f"the program has no finding to fix:\n{before}"
        return
    for arguments in ([], ["--flag"]):
        (old, old_facts), (new, new_facts) = (
            behaviour(tmp_path / "run.py", text, arguments, monkeypatch) for text in (before, after)
        )
        assert new_facts == old_facts, after
        for expected, found in zip(old, new, strict=True):
            np.testing.assert_allclose(
                np.asarray(found, float), np.asarray(expected, float), 1e-4, 1e-6, err_msg=after
            )
