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

    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "UV_PROJECT_ENVIRONMENT"):
        monkeypatch.delenv(variable, raising=False)
    environment(tmp_path / "bare", has_jax=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/bare/bin:{tmp_path}/system/bin")
    assert chosen() == sys.executable
    assert environment(tmp_path / "system") == chosen()
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "bare"))
    environment(project.root / ".pixi/envs/docs", has_jax=False)
    assert chosen() == f"{tmp_path}/system/bin/python"
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    for folder in ("../conda", ".pixi/envs/cuda", ".pixi/envs/default", "venv"):
        assert environment((project.root / folder).resolve()) == chosen()
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda/envs/work"))
    assert environment(tmp_path / "conda/envs/work") == chosen()
    assert environment(project.root / ".venv") == chosen()
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", "by-uv")
    local = environment(project.root / "by-uv")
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


def test_a_shim_is_asked_from_the_project_which_interpreter_it_stands_for(project, monkeypatch):
    shim = project.write("../shims/python", '#!/bin/sh\nexec "$(cat .python-version)" "$@"\n')
    shim.chmod(0o755)
    project.write(".python-version", sys.executable)
    project.write("importlib.py", "raise SystemExit(1)")
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", f"{shim.parent}:/usr/bin:/bin")
    monkeypatch.setattr(sys, "executable", (real := sys.executable) + "-of-jaxlint")
    assert choose_interpreter(None, project.root) == real
    assert choose_interpreter("python", project.root) == real


def test_an_interpreter_that_never_answers_is_an_error(project, monkeypatch):
    monkeypatch.setattr("jaxlint.runner.connection.SECONDS_TO_START", 0.2)
    (wrapper := project.write("stuck", "#!/bin/sh\nsleep 600\n")).chmod(0o755)
    project.script("jnp.ones(3)")
    with pytest.raises(JaxlintError, match="stuck did not start: it gave no answer"):
        project.lint(python=str(wrapper))
