import sys
import venv

import pytest

from jaxlint.errors import JaxlintError
from jaxlint.runner.interpreter import choose_interpreter


def environment(folder, has_jax=True):
    python = folder / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\nexit {int(not has_jax)}\n")
    python.chmod(0o755)
    return str(python)


def test_the_order_of_choice(project, tmp_path, monkeypatch):
    def chosen(requested=None):
        return choose_interpreter(requested, project.root)

    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    environment(tmp_path / "bare", has_jax=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/bare/bin:{tmp_path}/system/bin")
    assert chosen() == sys.executable
    assert environment(tmp_path / "system") == chosen()
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    assert environment(tmp_path / "conda") == chosen()
    local = environment(project.root / ".venv")
    assert local == chosen()
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert environment(tmp_path / "active") == chosen()
    assert environment(tmp_path / "given") == chosen(str(tmp_path / "given"))
    (tmp_path / "active" / ".install_state_v2").touch()
    assert local == chosen()


def test_an_interpreter_without_jax_is_an_error(project):
    venv.create(project.root / "bare")
    project.script("jnp.ones(3)")
    with pytest.raises(JaxlintError, match=r"has no usable JAX .*No module named 'jax'"):
        project.lint(python="bare")
