"""Which fixes the source proves safe. Nothing is run: the finding is put on a call."""

import ast
import importlib

import pytest

from jaxlint.edits import Subject
from jaxlint.findings import Finding, Related
from jaxlint.source.callables import Resolver
from jaxlint.source.sources import Sources

FACTS = {"calls": 1, "made_while_tracing": True}


def risks(project, rule, called, code, facts=FACTS, **files):
    for name, text in files.items():
        project.script(text, f"{name}.py")
    path, sources = project.script(code), Sources()
    source = sources[path]

    def places(*names):
        return [source.locate(source.frame_of(call)) for call in source.calls_of(*names)]

    fills = tuple(Related(place, "") for place in places("zeros", "ones", "full", "zeros_like"))
    place = max(places(called), key=lambda place: place.order)
    finding = Finding(rule, "warning", place, "", None, "observed", related=fills, facts=facts)
    resolver = Resolver(sources, project.root)
    subject = Subject(finding, source, resolver, lambda: project.root.glob("*.py"))
    assert isinstance(subject.node, ast.Call)
    fixes = importlib.import_module(f"jaxlint_rules.{rule}.fix").propose(subject)
    return [fix.risk for fix in fixes]


def check(risk, doubt):
    assert risk is None if doubt is None else doubt in (risk or "safe"), risk


def scan(statement, before="", after=""):
    return f"""{before}
def loss(w, given):
    def body(h, t):
        {statement}
        return h, None
    return jax.lax.scan(body, w, jnp.arange(9.0))
{after}"""


LOG = "def log(h):\n    jax.debug.print('{}', h)\n"
CELL = "class Cell:\n    def __call__(self, h):\n        return self.step(h)\n"
CELL += "    def step(self, h):\n        return jnp.sin(h)\n"
LOUD = "class Loud(Cell):\n    def step(self, h):\n        jax.debug.print('')\n"
SCANS = {
    "arithmetic": (scan("h = h.at[0].add(jnp.sin(w * t).sum()) / given.rate"), None),
    "flag": (scan("h = jnp.sin(h) if '-s' in sys.argv else h", "import sys"), None),
    "helper": (scan("h = f(h)", "@jax.jit\ndef f(h):\n    return jax.vmap(jnp.sin)(h)"), None),
    "recursion": (scan("f(h, 3)", "def f(h, n):\n    return f(h, n - 1) if n else h"), None),
    "factory": (scan("f(h)", "def make(g):\n    return lambda h: g(h)\nf = make(jnp.sin)"), None),
    "own list": (scan("parts = []; parts.append(h); h = jnp.stack(parts)"), None),
    "object": (scan("cell(h)", CELL + "cell = Cell()"), None),
    "nested loop": (scan("jax.lax.fori_loop(0, 3, lambda i, h: h * w[i], h)"), None),
    "callback": (scan("jax.debug.callback(print, h)"), "`jax.debug.callback` at script.py:6"),
    "callee": (scan("log(h)", LOG), "jax.debug.print"),
    "alias": (scan("f(h)", LOG + "f = log if given else jnp.sin"), "jax.debug.print"),
    "default": (scan("f(h)", LOG + "def f(h, g=log):\n    g(h)"), "jax.debug.print"),
    "partial": (
        scan("f(h)", LOG + "import functools\nf = functools.partial(lambda g, h: g(h), log)"),
        "jax.debug.print",
    ),
    "branch": (scan("jax.lax.cond(t > 0, log, lambda h: None, h)", LOG), "jax.debug.print"),
    "leaves": (scan("jax.tree.map(given, h)"), "not known to be pure"),
    "parameter": (scan("given(h)"), "`given`"),
    "method of a parameter": (scan("given.record(h)"), "`given.record`"),
    "shadowed module": (scan("jnp.sin(h)").replace("given", "jnp"), "`jnp.sin`"),
    "shadowed builtin": (scan("abs(h)", LOG + "abs = log"), "jax.debug.print"),
    "star import": (scan("abs(h)", "from elsewhere import *"), "not known"),
    "patched": (scan("jnp.sin(h)", LOG, "if given:\n    jnp.sin = log"), "`jnp.sin`"),
    "rebound": (
        scan("f(h)", LOG + "f = jnp.sin\ndef debug():\n    global f\n    f = log"),
        "callbacks",
    ),
    "registry": (scan("[f(h) for f in hooks]", LOG + "hooks = []\nhooks.append(log)"), "callbacks"),
    "aliased registry": (scan("hooks[0](h)", "hooks = [jnp.sin]\nregister(hooks)"), "`hooks"),
    "subclass": (scan("cell(h)", CELL + LOUD + "cell = Loud() if given else Cell()"), "debug"),
    "unknown base": (scan("cell(h)", CELL.replace("Cell", "Cell(Base)") + "cell = Cell()"), "cell"),
    "property": (
        scan("given.rate", "class C:\n    @property\n    def rate(self):\n        print()"),
        "`print`",
    ),
    "operator": (scan("given * h", "class C:\n    def __mul__(s, h):\n        print()"), "`print`"),
    "decorator": (scan("f(h)", "@jax.custom_vjp\ndef f(h):\n    return h"), "`f`"),
    "state": (scan("seen.append(1)", "seen = []"), "`seen"),
    "variable of a new function": (scan("h * rate", "rate = 1", "rate = 2"), None),
    "variable of a kept function": (
        "def f(x):\n    return x * rate\nfor rate in (1, 2):\n    jax.lax.scan(f, 0.0)",
        "`rate` at script.py:5 may change",
    ),
    "decorator with options": (
        scan("f(h)", "@jax.jit(inline=True)\ndef f(h):\n    return h"),
        None,
    ),
    "reference": (scan("h = given[...]", "ref = jax.new_ref(0.0)"), "references"),
    "bound method": (
        "class Model:\n    def step(self, h, t):\n        return h, None\n"
        "    def run(self, h):\n        return jax.lax.scan(self.step, h, length=9)",
        "`self.step`",
    ),
}
LIFTED = """
import flax.linen as nn
class Cell(nn.Module):
    act: object = nn.relu
    @nn.compact
    def __call__(self, h, x):
        return self.act(nn.Dense(4)(h)), None
def run(given):
    cells = nn.scan(Cell, %s)
    return %s
"""
SCANS |= {
    "named module": (LIFTED % ("in_axes=1", "cells(name='a')"), None),
    "one unnamed module": (LIFTED % ("in_axes=1", "cells(name='a'), cells()"), "another name"),
    "name that may be None": (LIFTED % ("in_axes=1", "cells(name=given)"), "another name"),
    "field": (LIFTED % ("in_axes=1", "cells(given, name='a')"), "`self.act`"),
    "broadcast": (LIFTED % ("in_axes=nn.broadcast", "cells(name='a')"), "become tracers"),
}


@pytest.mark.parametrize("name", SCANS)
def test_checkpoint_of_a_body(project, name):
    code, doubt = SCANS[name]
    check(risks(project, "scan_residuals", "scan", code)[0], doubt)


@pytest.mark.parametrize(
    ("helpers", "user", "doubt"),
    [
        ("def f(h):\n    return jnp.sin(h)", "", None),
        (LOG + "f = log", "", "at helpers.py:5"),
        ("f = jnp.sin", "import script, helpers\nhelpers.f = print", "`helpers.f`"),
        (
            "hooks = [jnp.sin]\ndef f(h):\n    hooks[-1](h)",
            "import script\nfrom helpers import hooks as known\nknown.append(print)",
            "`hooks[-1]`",
        ),
        ("f = jnp.sin", "import helpers as unrelated\nunrelated.g = print", None),
    ],
)
def test_other_files_are_followed(project, helpers, user, doubt):
    code = scan("helpers.f(h)", "import helpers")
    check(risks(project, "scan_residuals", "scan", code, helpers=helpers, user=user)[0], doubt)


def init(statement="pass", call="Net().init(key, x)", use="print(sorted(variables))"):
    return f"""
import sys, flax.linen as nn
class Net(nn.Module):
    width: int = 4
    other: object = None
    @nn.compact
    def __call__(self, x, train=False):
        {statement}
        return nn.Dense(self.width * 2, kernel_init=nn.initializers.normal(0.1))(x)
def build(key, given):
    x = jnp.ones((8, 2))
    variables = {call}
    {use}
"""


INITS = {
    "plain": (init(), None),
    "constant flag": (init("x = 2 * x if train else x", "Net().init(key, x, train=True)"), None),
    "width from a caller": (init(call="Net(given.width).init(key, x)"), None),
    "shapes": (init("x = x.reshape(-1, int(np.prod(x.shape[1:])))[:, : self.width]"), None),
    "layers": (init("x = nn.Sequential([nn.Dense(n) for n in (2, 3)] + [nn.relu])(x)"), None),
    "parameter": (init("self.param('w', lambda k, s: jax.random.normal(k, s), (2,))"), None),
    "used by JAX": (init(use="return jax.tree.map(jnp.shape, variables['params'])"), None),
    "flag from a caller": (init(call="Net().init(key, x, given)"), "`given` is not known"),
    "float": (init(call="Net().init(key, x, 0.5)"), "`0.5` is not known"),
    "NumPy input": (init(call="Net().init(key, np.ones(2))"), "not known to be a JAX array"),
    "dictionary input": (init(call="Net().init(key, {'b': x, 'a': x})"), "not known to be a JAX"),
    "starred": (init(call="Net().init(key, *given)"), "does not show"),
    "other method": (init(call="Net().init(key, x, method='encode')"), "not known to be pure"),
    "model from a caller": (init(call="given.init(key, x)"), "`given.init`"),
    "submodule from a caller": (init("self.other(x)", "Net(other=given).init(key, x)"), "other"),
    "test of a value": (init("assert '-c' not in sys.argv or x.max() < 9"), "tracer lacks"),
    "conversion": (init("self.other and float(x.mean())"), "tracer lacks"),
    "mask": (init("self.other and x[x > 0]"), "tracer lacks"),
    "size from JAX": (init("self.other and nn.Dense(jnp.prod(jnp.array(x.shape)))"), "lacks"),
    "NumPy on a value": (init("self.other and np.tanh(x)"), "tracer lacks"),
    "print": (init("print(x)"), "`print`"),
    "NumPy parameter": (init("self.param('w', lambda key: np.ones(2))"), "self.param"),
    "callback in a layer": (init("nn.Dense(2, dot_general=print)(x)"), "not known to be pure"),
    "keys in order": (init(use="print(list(variables['params']))"), "order of the keys"),
    "values in order": (init(use="first, *_ = variables['params'].values()"), "order of the keys"),
    "unpacked keys": (init(use="first, *_ = variables['params']"), "order of the keys"),
    "unpacked pair": (init(use="first, second = variables['params']"), "order of the keys"),
}


@pytest.mark.parametrize("name", INITS)
def test_jit_of_an_init(project, name):
    code, doubt = INITS[name]
    check(risks(project, "unjitted_init", "init", code)[0], doubt)


def test_a_result_that_another_file_can_take(project):
    code = init(use="return variables")
    check(risks(project, "unjitted_init", "init", code)[0], None)
    user = "from script import build"
    check(risks(project, "unjitted_init", "init", code, user=user)[0], "order of the keys")


@pytest.mark.parametrize(
    ("body", "doubt"),
    [
        ("return jnp.where(x > 0, x, np.zeros(x.shape, x.dtype))", None),
        ("return jnp.where(x > 0, 1.0, -np.inf * np.ones(x.shape))", None),
        ("u = np.full(x.shape, 0.5); return jnp.where(y, x, (2 * u).astype(x.dtype))", None),
        ("u = np.ones(x.shape); return jnp.where(y, x, u / u.size)", "shape"),
        ("u = np.ones(x.shape); return jnp.where(y, x, x @ u + 1)", "shape"),
        ("u = v = np.ones(x.shape); return jnp.where(y, x, u), v", "shape"),
        ("u = np.ones(x.shape); x = x[y]; return jnp.where(y, x, u)", "shape"),
        ("return jnp.where(y, x, np.full(x.shape, y))", "shape"),
        ("return jnp.where(y, y, np.ones(x.shape))", "shape"),
        ("jnp = y; return jnp.where(y, x, np.ones(x.shape))", "shape"),
        ("return jnp.where(y, x, np.zeros_like(y))", "NumPy"),
    ],
)
def test_array_with_no_axes(project, body, doubt):
    scalar, array = risks(project, "where_broadcast", "where", f"def f(x, y):\n    {body}")
    assert scalar is not None
    check(array, doubt)


@pytest.mark.parametrize(
    ("body", "doubt"),
    [
        ("z = np.zeros(x.shape, x.dtype); return jnp.maximum(x, z)", None),
        ("return jnp.repeat(x, np.zeros(x.shape, int))", "tracer"),
        ("return jax.tree.map(y, np.zeros(x.shape))", "tracer"),
        ("z = np.zeros(x.shape); z[0] = 1; return jnp.maximum(x, z)", "tracer"),
        ("z = y.z = np.zeros(x.shape); return jnp.maximum(x, z)", "tracer"),
        ("global z; z = np.zeros(x.shape); return jnp.maximum(x, z)", "tracer"),
        ("return jnp.maximum(x, np.zeros(x.shape, np.float64))", "32 bits"),
    ],
)
def test_fill_built_with_jax(project, body, doubt):
    check(risks(project, "input_sized_constant", "zeros", f"def f(x, y):\n    {body}")[0], doubt)


@pytest.mark.parametrize(
    ("turn", "use", "doubt"),
    [
        ("jnp.tanh(x @ w)", "jax.jit(jax.grad(loss))", None),
        ("jnp.tanh(x @ w)", "jax.grad(loss)", "no longer made into tracers"),
        ("jnp.tanh(x @ w)", "jax.jit(loss), whole", "all who call it"),
        ("log(x) or x", "jax.jit(loss)", "jax.debug.print"),
        ("(x[0] @ w, 1)", "jax.jit(loss)", "Python values"),
    ],
)
def test_checkpoint_moved_into_a_loop(project, turn, use, doubt):
    code = f"def whole(ws, x):\n    for w in ws:\n        x = {turn}\n    return x\n"
    code += f"loss = jax.checkpoint(whole)\n{LOG}{use}"
    block = {"is_loop": True, "line": 6, "path": str(project.root / "script.py"), "policy": None}
    facts = {"kind": "whole", "before": 1, "extra_flops": 0, "blocks": [block]}
    check(risks(project, "ineffective_remat", "checkpoint", code, facts)[0], doubt)


@pytest.mark.parametrize(("body", "doubt"), [("jnp.sin", None), ("log", "jax.debug.print")])
def test_policy(project, body, doubt):
    facts = {"kind": "whole", "before": 1, "extra_flops": 0, "policy": "dots_saveable"}
    code = f"{LOG}loss = jax.checkpoint(lambda x: {body}(x))"
    check(risks(project, "ineffective_remat", "checkpoint", code, facts)[0], doubt)
