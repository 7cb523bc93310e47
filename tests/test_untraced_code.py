"""Code that no run reaches: tried at guessed shapes, or judged from its source alone."""

import re

import pytest

LIBRARY = """
import equinox as eqx
import flax.linen as nn
import haiku as hk

def elu(x, key, num_copies):
    return jnp.maximum(x, np.zeros(x.shape))  # input-sized-constant

class Linen(nn.Module):
    features: int
    @nn.compact
    def __call__(self, x, train):
        return nn.Dense(self.features)(x * np.ones(x.shape))  # input-sized-constant

class Haiku(hk.Module):
    def __call__(self, x):
        return hk.Linear(3)(jnp.where(x > 0, x, np.zeros(x.shape)))  # where-broadcast

class Equinox(eqx.Module):
    gain: jax.Array
    def __init__(self, size: int, *, key):
        self.gain = jax.random.normal(key, (size,))
    def __call__(self, x):
        return self.gain * x + np.full(x.shape, 2.0)  # input-sized-constant

def square_only_at_one_rank(x):
    return x + jnp.asarray(np.eye(x.shape[-1]))

def large_only_if_the_guess_is_right(x):
    step = lambda c, _: (jnp.sin(c), None)
    return jax.grad(lambda x: jax.lax.scan(step, x, length=10**7)[0].sum())(x)

def never_returns(x):
    while jnp.ndim(x):
        pass
"""
STOPS_EARLY = """
print(open("absent.txt"))
def later(x):
    return jnp.maximum(x, np.zeros(x.shape))  # input-sized-constant
"""
CALLED_EAGERLY = """
def shift(x):
    return jnp.maximum(x, np.zeros(x.shape))
"""
ENDS_EARLY = """
def descend(x, steps):
    for _ in range(steps):
        x = x - jax.grad(jnp.sin)(x)
    return x
print(descend(1.0, int("3")))
"""

STEPS = """
import functools
import jax as J
from jax import value_and_grad

def loss(p):
    return p**2

def step(p):
    return p - J.grad(loss)(p)  # unjitted-grad

def jitted_elsewhere(p):
    return p - J.grad(loss)(p)

@functools.partial(J.jit, static_argnums=1)
def decorated(p, n):
    for _ in range(100):
        p = p - J.grad(loss)(p)

def make_step():
    slope = value_and_grad(J.jit(loss))
    return lambda p: slope(p)  # unjitted-grad

class Trainer:
    def __init__(self):
        self.fast = J.jit(self.gradient)
    def gradient(self, p):
        return J.grad(loss)(p)
    def slow(self, p):
        return J.vjp(loss, p)  # unjitted-grad
    def fit(self, loader):
        for batch in loader:
            self.fast(batch), self.slow(batch)

def few(p, steps=3):
    for _ in range(steps):
        J.grad(loss)(p)

def may_be_jitted_by_a_user(p):
    for _ in range(100):
        J.grad(loss)(p)

def reports_as_it_goes(p, steps):
    for _ in range(steps):
        print(J.grad(loss)(p))  # unjitted-grad
"""
TRAIN = """
import steps
from absl import app
from steps import Trainer, decorated, few, jitted_elsewhere, loss, make_step
from somewhere import compile_it

EPOCHS = 5
fast, made = jax.jit(jitted_elsewhere), make_step()

@compile_it
def unknown_wrapper(p):
    return jax.grad(loss)(p)

def main(_):
    for epoch in range(EPOCHS):
        for _ in range(2 * EPOCHS):
            steps.step(1.0), fast(1.0), made(1.0), decorated(1.0, 2), unknown_wrapper(1.0)
            if epoch == 0:
                jax.grad(loss)(1.0)
        jax.lax.scan(lambda p, _: (jax.grad(loss)(p), None), 1.0, length=99)
    for _ in range(1000):
        if abs(jax.grad(loss)(1.0)) < 1:
            break
    for rate in (0.1, 0.2):
        jax.grad(loss)(rate)
    few(1.0)
    Trainer().fit(None)

app.run(main)
"""
OTHER_RULES = """
from jax.ad_checkpoint import checkpoint_name

def helper(x):
    origin = np.zeros(x.shape)  # input-sized-constant
    return jnp.maximum(x, origin)

def host_only(x):
    return x + np.zeros(x.shape)

@jax.jit
def block(x):
    jax.pure_callback(lambda x: x + np.ones(x.shape), np.zeros(x.shape).shape, x)
    return jnp.where(x > 0, helper(x), 0), jnp.where(x > 0, x, np.ones(x.shape))  # where-broadcast

@jax.checkpoint  # ineffective-remat
def loss(x):
    return checkpoint_name(x, "hidden").sum()

jnp.where(jnp.ones(3))
jax.jit(jax.grad(loss))
jax.grad(jax.checkpoint(helper, policy=jax.checkpoint_policies.save_only_these_names("hidden")))
jax.checkpoint_policies.save_only_these_names("hiden")  # ineffective-remat
"""


def marked(project):
    return [
        (path.name, number, match[1])
        for path in sorted(project.root.glob("*.py"))
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if (match := re.search(r"# ([a-z-]+)$", line))
    ]


def check(project, report, evidence):
    assert report.notices == []
    assert [(f.path, f.line, f.rule) for f in report.findings] == marked(project)
    assert {(f.evidence, f.bytes) for f in report.findings} == {(evidence, None)}


def test_guessed_shapes_support_only_what_holds_at_every_shape(project):
    project.script(LIBRARY, "library.py")
    project.script(STOPS_EARLY, "stops_early.py")
    report = project.lint()
    check(project, report, "inferred")
    assert [file.status for file in report.files] == ["partial", "partial"]
    assert report.files[0].gradients == 0


@pytest.mark.parametrize("files", [{"steps.py": STEPS, "train.py": TRAIN}, {"a.py": OTHER_RULES}])
def test_the_source_alone(project, files):
    for name, text in files.items():
        project.script(text, name)
    check(project, project.lint(execute=False), "source")


def test_weaker_evidence_never_contradicts_a_trace(project):
    project.script(CALLED_EAGERLY, "library.py")
    project.script(ENDS_EARLY, "ends_early.py")
    assert [f.evidence for f in project.lint(execute=False).findings] == ["source"]
    assert [f.evidence for f in project.lint().findings] == ["inferred"]
    project.script("from library import shift\nshift(jnp.ones(3))", "main.py")
    assert project.lint().findings == []
