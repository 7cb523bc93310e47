"""A made-up value stays made up wherever it goes, and is an ordinary value in all else."""

import sys

import pytest

from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.runner.attempts import Attempts

START = """
import copy, json, math, pickle, statistics, types
labels = jax.random.randint(jax.random.key(0), (2_000_000,), 0, 10)
top = labels.max()
"""
# With any other number of rows, the last line would be out of bounds.
USE = "\nprint(jnp.zeros(n)[5])"
SIZES = {
    "list": "sizes = []\nsizes.append(int(top) + 1)\nn = sizes[0]",
    "dictionary": "n = {'rows': top.item() + 1}['rows']",
    "attribute": "n = types.SimpleNamespace(rows=int(top)).rows",
    "logarithm": "n = int(math.log(int(top) + 1, 2)) + 1",
    "fraction": "n = int(0.8 * int(top)) + 1",
    "sum": "total = 0.0\ntotal += int(top)\nn = round(total)",
    "largest": "n = max(2, int(top))",
    "generator": "n = sum(int(top) for _ in range(2))",
    "mean": "n = int(statistics.mean([float(top), 2.0]))",
    "numpy": "n = int(np.asarray(labels[:100]).max()) + 1",
    "numpy_scalar": "n = (np.float32(2) * jax.device_get(top)).astype(int)",
    "numpy_store": "counts = np.zeros(3, int)\ncounts[0] = top\nn = counts.sum() + 1",
    "distinct": "n = len(np.unique(np.asarray(labels[:100])))",
    "large_numpy": "n = np.asarray(labels)[7] + 1",
    "back_through_jax": "n = int(jnp.asarray(int(top)) + 1)",
    "back_through_jit": "n = int(jax.jit(lambda v: v + 1)(float(top)))",
    "chosen_item": "n = [2, 3, 10][top % 3]",
    "branch": "n = 10\nif top < 5:\n    n = 2",
    "local": "def f():\n    n = 10\n    if top < 5:\n        n = 2\n    return n\nn = f()",
    "returned": "def f():\n    if top > 5:\n        return 10\n    return 2\nn = f()",
    "expression": "n = 2 if top < 5 else 10",
    "length": "n = len([0] * int(top))",
    "range": "n = len(list(range(int(top))))",
    "slice": "n = len(np.ones(99)[: int(top)])",
    "arange": "n = jnp.arange(int(top)).size",
    "numpy_size": "n = np.zeros(int(top)).size",
    "one_hot": "n = jax.nn.one_hot(0, int(top)).size",
    "layer": (
        "import flax.linen as nn\nlayer = nn.Dense(int(top))\n"
        "n = layer.init(jax.random.key(0), jnp.ones(3))['params']['bias'].size"
    ),
    "set": "n = len(set(labels[:100].tolist()))",
    "comprehension": "n = len([v for v in labels[:100].tolist() if v >= 0])",
    "filter": "n = 1 + len(list(filter(lambda v: v > 0, labels[:100].tolist())))",
    "copied": "n = pickle.loads(pickle.dumps(copy.deepcopy(int(top))))",
}
HARMLESS = {
    "operand": "jnp.full(3, int(top)) * float(top) + jax.jit(jnp.sin)(float(top))",
    "seed": "jax.random.fold_in(jax.random.key(int(top)), int(top))",
    "text": "import logging\nlogging.warning('%d', top)\nprint('%d' % top, chr(top), f'{top:d}')",
    "type_checks": (
        "from ml_collections import ConfigDict\nconfig = ConfigDict({'loss': float(top)})\n"
        "config.loss = 0.0\nrequire(type(float(top)) is float)"
    ),
    "window": "start = int(top)\nnp.ones(99)[start : start + 8]",
    "index": "jnp.ones(4)[int(top) + 20]",
    "history": "np.array([float(top), int(top)]).mean()",
    "written_out": (
        "import yaml\nrow = {'loss': float(top), 'hits': int(top)}\n"
        "require(json.loads(json.dumps(row)) == yaml.safe_load(yaml.safe_dump(row)))"
    ),
    "types": (
        "loss, hits, fetched = float(top), int(top), np.asarray(labels[:3]).sum()\n"
        "require(isinstance(loss, float) and isinstance(hits, int))\n"
        "require(isinstance(fetched, np.integer) and fetched.dtype == np.int64)\n"
        "require((jnp.ones(3, jnp.bfloat16) * loss).dtype == jnp.bfloat16)\n"
        "require(jnp.asarray(loss > 0).dtype == bool and repr(hits).isdigit())"
    ),
    "computable_size": (
        "x = jnp.ones(3)\nfor factor in [1] * 16:\n    x = x * factor + 0 - 0\n"
        "require(jnp.zeros(int(x.sum())).shape == (3,))"
    ),
}
REQUIRE = "def require(fact):\n    assert isinstance(fact, int)\n    1 / int(str(fact) == 'True')\n"


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = {name: START + text + USE for name, text in SIZES.items()}
    return lint_scripts(
        scripts | {name: f"{START}{REQUIRE}{text}\nn = 3{USE}" for name, text in HARMLESS.items()}
    )


@pytest.mark.parametrize("name", SIZES)
def test_a_size_that_stems_from_a_made_up_value_supports_no_finding(results, name):
    file, findings = results[name]
    assert [finding.rule for finding in findings] == ["unchecked"]
    assert "made" in file.reason


@pytest.mark.parametrize("name", HARMLESS)
def test_a_made_up_value_that_sets_no_size_withholds_nothing(results, name):
    file, findings = results[name]
    assert (file.reason, [finding.rule for finding in findings]) == (None, ["out-of-bounds-index"])


@pytest.mark.parametrize(
    ("body", "runs_again"), [("logging.info(text)", False), ("jnp.ones(3).sum()", True)]
)
def test_a_side_that_only_logs_and_exits_needs_no_other_run(
    project, workers, monkeypatch, body, runs_again
):
    log = f"def log(text):\n    {body}\ninfo = log"
    project.write("logs.py", f"import logging, jax.numpy as jnp\n{log}")
    abort = "import sys, logs\nif np.isnan(top):\n    logs.log(f'NaN')\n    sys.exit(1)\ntop + 1"
    project.script(START + abort)
    runs, add = [], Attempts.add
    monkeypatch.setattr(Attempts, "add", lambda self, run: runs.append(run) or add(self, run))
    report = lint(["script.py"], Options(python=sys.executable), workers=workers)
    assert (report.findings, len(runs) > 1) == ([], runs_again)


@pytest.mark.parametrize("call", ["scale(x, rate=2, sparse=False)", "scale(x)"])
def test_a_wrong_keyword_is_not_put_down_to_a_made_up_size(project, call):
    scale = "def scale(x, *, rate):\n    return x * rate"
    project.script(f"{START}{scale}\nx = jnp.zeros(int(top))\njnp.sin({call})")
    report = project.lint("script.py")
    assert report.files[0].stop.kind == "error"
    assert "scale()" in report.files[0].reason and "perhaps" not in report.files[0].reason


def test_two_ways_to_fail_on_one_made_up_size_are_one_finding(project):
    ways = """
x = jnp.ones(int(top) + 2)
if top == 0:
    x @ jnp.ones(1)
else:
    x.reshape(1)
jnp.sin(x)
"""
    project.script(START + ways)
    (finding,) = project.lint("script.py").findings
    assert finding.rule == "unchecked" and "made up at script.py:8" in finding.message
