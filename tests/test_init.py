"""`jaxlint init`, and the settings that are offered for what it cannot find."""

import sys

import pytest
import tomli

from jaxlint.cli import main
from jaxlint.config.writing import with_settings
from test_launch import NEEDS_DEVICES, NEEDS_ROWS

ADDED = {"devices": 8, "scripts": {"Train.py": "--name 'a \"b\"'"}}
TRAINS = "@jax.jit\ndef step(x):\n    return jnp.sin(x)\n"


@pytest.mark.parametrize(
    "text",
    [
        "",
        '[project]\nname = "café"  # Mine.',
        "\ufeff[tool.ruff]\r\nx = 1\r\n\r\n# The build.\r\n[build-system]\r\n",
        '[tool.jaxlint]\nignore = [ "a" ]  # Why.\n\n[tool.ruff]\nx = 1\n',
        '[tool.JaxLint.scripts]\n"a.py" = ""\n[project]\n[tool.JaxLint.sizes]\nn = 1\n',
        '[tool.jaxlint.scripts]\n"a.py" = ""\n',
        "[tool.jaxlint.sizes]\nn = 1\n",
        "[tool]\njaxlint.ignore = []\nruff.x = 1\n",
        '[tool.jaxlint]\nscripts."a.py" = ""\nignore = []\n',
        "[tool]\njaxlint = { ignore = [] }\n",
        "tool = { ruff = {} }\n",
    ],
)
def test_settings_are_added_and_nothing_else_changes(text):
    written = with_settings(text.encode(), ADDED).decode()
    expected = tomli.loads(text.lstrip("\ufeff"))
    tools = expected.setdefault("tool", {})
    table = tools.setdefault("JaxLint" if "JaxLint" in text else "jaxlint", {})
    table.update(devices=8, scripts={**table.get("scripts", {}), **ADDED["scripts"]})
    assert tomli.loads(written.lstrip("\ufeff")) == expected
    characters = iter(written)
    assert all(character in characters for character in text), "only insertions"
    assert written.count("\r") in (0, written.count("\n"))
    assert with_settings(written.encode(), {"devices": 2}).decode() == written


def test_init_writes_what_worked_and_says_what_is_left(project, capsys):
    project.script(NEEDS_ROWS + NEEDS_DEVICES, "train.py")
    project.script(NEEDS_ROWS.replace("required=True", "default=2"), "toy.py")
    project.script(NEEDS_ROWS.replace("required=True", "default=2"), "outdated.py")
    project.script("jnp.sin(np.load('absent.npy'))", "data.py")
    project.write("README.md", "python toy.py --rows 64\npython outdated.py --gone 1")
    project.write("jobs/big.sbatch", "#SBATCH --gres=gpu:h100:12\nsrun python train.py --rows 8")
    file = project.write("pyproject.toml", "# Mine.\n[tool.ruff]\n")
    assert main(["init", "--python", sys.executable]) == 0
    assert file.read_text() == (
        "# Mine.\n[tool.ruff]\n\n[tool.jaxlint]\ndevices = 12\n\n"
        '[tool.jaxlint.scripts]\n"toy.py" = "--rows 64"\n"train.py" = "--rows 8"\n'
    )
    out = capsys.readouterr().out
    assert "traced: train.py, as jobs/big.sbatch:2 runs it" in out
    assert "left for you: data.py: the script stopped at line 4" in out
    assert "Traced 3 of 4 scripts." in out


@pytest.mark.parametrize("content", [b"[tool\n", "[project]".encode("utf-16"), b"tool = 1\n"])
def test_init_leaves_a_broken_file_alone(project, capsys, content):
    (project.root / "pyproject.toml").write_bytes(content)
    assert main(["init"]) == 2
    assert "pyproject.toml: " in capsys.readouterr().err
    assert (project.root / "pyproject.toml").read_bytes() == content


def test_no_write(project, capsys):
    assert main(["init", "--no-write", "--devices", "2"]) == 0
    assert "devices = 2" in capsys.readouterr().out
    assert not list(project.root.iterdir())


def test_a_remedy_names_the_loader_and_has_the_form_that_its_caller_needs(lint_scripts):
    load = "def load():\n    return pickle.load(open('absent', 'rb'))\n"
    scripts = {
        "inline": "import absent\ndef train():\n    return step(absent.read()['x'])\ntrain()",
        "pair": load + "def train():\n    x, y = load()\n    return step(x)\ntrain()",
        "batches": load + "for batch in load():\n    step(batch['image'])",
        "trainer": "def train():\n    return step(pickle.load(open('absent', 'rb')))\ntrain()",
    }
    library = (
        "import jax.numpy as jnp\nimport jax\n"
        "def mix(key, x, n_heads):\n    return jnp.tile(x, n_heads)\n"
        "def save_model(epoch):\n    open(f'{epoch}/x', 'w').write(jax.device_get(epoch))\n"
    )
    scripts = {name: "import pickle\n" + TRAINS + text for name, text in scripts.items()}
    results = lint_scripts(scripts, files={"library.py": library})
    offered = {n: f.suggestion and f.suggestion.splitlines()[1] for n, (f, _) in results.items()}
    assert offered == {
        "inline": '"absent.read" = "{\'x\': f32[1000, 8]}"',
        "pair": '"pair.load" = "f32[1000, 8], f32[1000, 8]"',
        "batches": '"batches.load" = "repeat({\'image\': f32[1000, 8]})"',
        "trainer": None,
        "library": '"library.py" = ["mix(key=key[()], x=f32[8], n_heads=8)"]',
    }
