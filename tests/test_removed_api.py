"""The table of removals against the installed packages, and whose version counts."""

import importlib
import inspect
import runpy
import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.fixes.session import Session
from jaxlint.shared import removals

TABLE = removals.table()
OLD = "import jax\nf = jax.tree_map\n"


def look_up(dotted):
    first, *rest = dotted.split(".")
    value = importlib.import_module(first)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for count, part in enumerate(rest, start=1):
            found = getattr(value, part, None)
            module = ".".join([first, *rest[:count]])
            value = importlib.import_module(module) if found is None else found
    return value


def is_there(removal):
    try:
        value = look_up(removal.name)
    except ImportError:
        return False
    if removal.setting:
        return removal.setting in jax.config.values
    parameter = removal.keyword and inspect.signature(value).parameters.get(removal.keyword)
    return not removal.keyword or bool(parameter and parameter.kind != parameter.POSITIONAL_ONLY)


def is_gone(removal):
    number = importlib.import_module(removal.package).__version__
    return removal.applies_to(removals.Version(number, removals.INSTALLED))


def test_the_table_agrees_with_what_is_installed():
    # These keep the parameter, only to reject its use.
    rejected = ("(kind=)", "(concrete=)")
    wrong = [r.what for r in TABLE.values() if is_there(r) == is_gone(r)]
    assert [what for what in wrong if not what.endswith(rejected)] == []


def test_each_replacement_exists():
    for removal in filter(is_gone, TABLE.values()):
        for name in removals.names_in(removal.replacement):
            look_up(name)
        if removal.keyword and removal.replacement not in ("", removals.LEAVE_OUT):
            assert removal.replacement in inspect.signature(look_up(removal.name)).parameters


def environment(project, name, version):
    project.write(f"{name}/bin/python", "not to be run")
    project.write(f"{name}/lib/python3.10/site-packages/jax/__init__.py", "")
    project.write(f"{name}/lib/python3.10/site-packages/jax-{version}.dist-info/METADATA", "")


@pytest.fixture
def reported(project, monkeypatch):
    """Whether `jax.tree_map` is, with no environment active. It went in 0.6.0."""
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", str(project.root))
    project.write("old.py", OLD)
    return lambda **options: bool(lint(["old.py"], Options(execute=False, **options)).findings)


@pytest.mark.parametrize(
    ("name", "text", "is_reported"),
    [
        ("requirements.txt", "jax==0.5.3", False),
        ("requirements.txt", "jax==0.6.0", True),
        ("requirements.txt", "\ufeffjax[cuda12] == 0.4.30  # jax==0.7\r\nnumpy\r\n", False),
        ("requirements.txt", "jax>=0.4.1", True),
        ("requirements.txt", "jax>=0.4.1, <0.8", False),
        ("requirements.txt", "jax<0.5", False),
        ("requirements.txt", "# jax==0.4.1\njaxtyping==0.2.0\npure-jax==0.1\njax", True),
        ("environment.yml", "dependencies:\n  - conda-forge::jax=0.4.20\n", False),
        ("pyproject.toml", '[project]\ndependencies = ["jax~=0.4.30"]', False),
        ("pyproject.toml", '[tool.poetry.dependencies]\njax = "^0.4.30"', False),
        ("pyproject.toml", '[tool.poetry.dependencies]\njax = "0.4.30"', False),
        ("uv.lock", '[[package]]\nname = "jax"\nversion = "0.5.3"\n', False),
        ("uv.lock", '[[package]]\nname = "jax"\nversion = "0.10.2"\n', True),
    ],
)
def test_a_pin_counts_without_an_environment(project, reported, name, text, is_reported):
    assert reported()
    project.write(name, text)
    assert reported() == is_reported


def test_pins_saved_as_utf_16(project, reported):
    Path("requirements.txt").write_text("jax==0.5.3\r\n", encoding="utf-16")
    assert not reported()


def test_what_is_installed_comes_before_a_pin(project, reported):
    project.write("requirements.txt", "jax==0.5.3")
    assert reported(python=sys.executable)
    environment(project, ".venv", "0.6.2")
    assert reported()
    project.write("requirements.txt", "jax==0.6.2")
    environment(project, "other", "0.4.38")
    assert not reported(python="other")


def test_a_run_in_jaxlints_own_environment_heeds_the_pin(project, reported):
    project.write("script.py", OLD + "print(f(abs, jax.numpy.ones(3)))\n")
    for pin, rules in (("jax==0.6.0", ["removed-api"]), ("jax==0.5.3", [])):
        project.write("requirements.txt", pin)
        report = lint(["script.py"], Options())
        assert [finding.rule for finding in report.findings] == rules
        assert report.files[0].status == "traced"


def test_a_package_that_uses_an_old_name(project, tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "oldgym.py").write_text(
        "import jax\ntry:\n    from jax import linear_util\nexcept ImportError:\n"
        "    linear_util = None\nassert not linear_util\n"
        "def reset(state):\n    return jax.tree_map(abs, state)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(packages))
    project.write("model.py", "import jax\nsize = lambda tree: len(jax.tree_leaves(tree))\n")
    project.script("import model, oldgym\nmodel.size(oldgym.reset(jnp.ones(3)))")
    report = project.lint("script.py")
    assert [(f.path, f.line, f.message.partition(",")[0]) for f in report.findings] == [
        ("model.py", 2, "`jax.tree_leaves` was removed in JAX 0.6.0"),
        ("script.py", 5, "`oldgym` uses `jax.tree_map`"),
    ]
    assert report.files[0].status == "traced"


def test_fixed_code_computes_what_the_old_names_did(project, workers):
    path = project.script("""
        from jax import (
            tree_flatten,
            tree_multimap,
            tree_unflatten as rebuild,
        )
        from jax.ops import index, index_add
        from jax.lib import xla_bridge
        import jax.experimental.stax

        jax.config.update("jax_array", True)
        # This comment stays.
        jax.config.update("jax_enable_memories", True)
        calls = []
        def noted(value):
            calls.append(value)
            return value
        x = np.array([[3.0, 1.0], [2.0, 4.0]])
        leaves, structure = tree_flatten({"a": 1})
        results = [
            tree_multimap(max, rebuild(structure, leaves), {"a": 2})["a"],
            index_add(x, index[:, noted(0)], y=noted(10)),
            jnp.msort(x),
            jnp.in1d(x, jnp.array([1.0])),
            2 * jax.lax.tie_in(x, 1 + 2),
            jnp.NINF**2,
            jnp.clip(x, a_min=2, a_max=3),
            jnp.sort(x, kind="stable"),
            jax.device_put_replicated({"x": x}, jax.devices()[:1])["x"],
            jax.device_put_sharded([x], jax.devices()[:1]),
            xla_bridge.get_backend().platform == jax.default_backend(),
            callable(jax.experimental.stax.serial),
        ]
        """)
    options = Options(python=sys.executable, execute=False)
    session = Session(options, workers, write=True, unsafe=True, on_fixed=lambda _: None)
    assert session.run([path])[1].findings == []
    assert "# This comment stays." in path.read_text()
    ran = runpy.run_path(str(path))
    x = ran["x"].tolist()
    assert [np.asarray(result).tolist() for result in ran["results"]] == [
        *(2, [[13, 1], [12, 4]], [[2, 1], [3, 4]], [False, True, False, False], 6, np.inf),
        *([[3, 2], [2, 3]], [[1, 3], [2, 4]], [x], [x], True, True),
    ]
    assert ran["calls"] == [0, 10]


@pytest.mark.parametrize(
    "code",
    [
        "jax.lax.tie_in(print(1), 2)",
        "jax.ops.index_add(y=print(1), x=print(2), idx=0)",
        "jax.ops.index_add(x, 0, 1, unique_indices=True)",
        "jnp.clip(x, a_min=0, min=1)",
        "isinstance(x, jax.random.KeyArray)",
    ],
)
def test_no_safe_fix_where_the_result_could_differ(project, workers, code):
    path = project.script(code)
    options = Options(python=sys.executable, execute=False)
    session = Session(options, workers, write=False, unsafe=False, on_fixed=lambda _: None)
    assert len(session.run([path])[1].findings) == 1
    assert not session.contents


@pytest.mark.parametrize(
    ("before", "test", "is_reported"),
    [
        ("inversion = True", "inversion", True),
        ("use_jax = True", "use_jax", True),
        ("from compat import DEBUG_JAX", "DEBUG_JAX", True),
        ("old = jax.__version__ < '0.5'", "old", False),
        ("from importlib.metadata import version as v", "v('jax') < '0.5'", False),
        ("from typing import TYPE_CHECKING", "TYPE_CHECKING", False),
        ("try: import jax.tree; old = False\nexcept ImportError: old = True", "old", False),
        ("old = False\nif jax.__version__ < '0.5': old = True", "old", False),
        ("from compat import OLD", "OLD", False),
        ("from .compat import OLD", "OLD", False),
        ("import compat", "compat.OLD", False),
        ("import compat", "compat.is_old()", False),
    ],
)
def test_a_condition_excuses_by_what_it_tests(project, before, test, is_reported):
    project.write(
        "compat.py",
        "import jax\nDEBUG_JAX = True\nOLD = hasattr(jax, 'tree_map')\ndef is_old(): return OLD",
    )
    project.script(f"{before}\nif {test}:\n    f = jax.tree_map")
    rules = [finding.rule for finding in project.lint(execute=False).findings]
    assert rules == ["removed-api"] * is_reported
