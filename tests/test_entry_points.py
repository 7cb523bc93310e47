"""Scripts as projects write them, and what a user is told when one stops."""

import pytest
import tomli

from jaxlint.cli import main

WIDE = (
    "import jax.numpy as jnp\ndef wide(n):\n    jnp.where(jnp.ones((n, 1)) > 0, jnp.ones(n), 0.)\n"
)
GUARD = "if __name__ == '__main__':\n    "
# Each calls `wide` with the size that its configuration gives: 11.
FILES = {
    "with_argparse/train.py": f"""{WIDE}import argparse, json, os
parser = argparse.ArgumentParser()
parser.add_argument("--config", required=True)
parser.add_argument("output_dir")
args = parser.parse_args()
open(os.path.join(args.output_dir, "log"), "w")
wide(json.load(open(args.config))["n"])
""",
    "with_argparse/config.json": '{"n": 11}',
    "with_absl/train.py": f"""{WIDE}from absl import app, flags
from ml_collections import config_flags
flags.DEFINE_string("workdir", None, "", required=True)
config_flags.DEFINE_config_file("config")
{GUARD}app.run(lambda _: wide(flags.FLAGS.config.n))
""",
    "with_absl/configs/default.py": (
        "import ml_collections\ndef get_config():\n    return ml_collections.ConfigDict({'n': 11})"
    ),
    "with_hydra/train.py": f"""{WIDE}import hydra
@hydra.main(version_base=None, config_path="conf", config_name="base")
def main(config):
    wide(config.model.n)
{GUARD}main()
""",
    "with_hydra/conf/base.yaml": "model:\n  n: 11\n",
    "with_click/train.py": f"""{WIDE}import click
@click.command()
@click.option("--n", default=11)
@click.option("--log-dir", required=True)
def main(n, log_dir):
    wide(n)
{GUARD}main()
""",
    "with_tyro/train.py": f"""{WIDE}import dataclasses, tyro
@dataclasses.dataclass
class Arguments:
    n: int
{GUARD}wide(tyro.cli(Arguments).n)
""",
    "with_src/train.py": f"{WIDE}from package.sizes import N\nwide(N)\n",
    "with_root_paths/train.py": f"{WIDE}wide(int(open('data/size.txt').read()))\n",
    "data/size.txt": "11",
    "src/package/__init__.py": "",
    "src/package/sizes.py": "N = 11",
    "src/package/__main__.py": f"{WIDE}from .sizes import N\nwide(N)\n",
}
LAUNCHED = [
    name.removesuffix(".py") for name in FILES if name.endswith(("train.py", "__main__.py"))
]


@pytest.fixture(scope="module")
def results(lint_scripts):
    return lint_scripts({}, 'scripts = { "with_tyro/train.py" = "--n 11" }', FILES)


@pytest.mark.parametrize("name", LAUNCHED)
def test_entry_point(results, name):
    file, findings = results[name]
    assert (file.status, file.reason) == ("traced", None)
    assert [finding.bytes for finding in findings] == [11 * 11 * 4]


def test_each_stop_comes_with_settings_that_get_further(project):
    project.script(
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--corpus", required=True)
        jnp.ones(len(parser.parse_args().corpus))
        """,
        "flags.py",
    )
    project.script(
        "def load():\n    return np.load('absent.npy')\nx, y = load()\nprint(jnp.sin(x))", "file.py"
    )
    project.script("import absent\nx, y = absent.load().split()\nprint(jnp.sin(x))", "package.py")
    project.script("def double(x, times=2):\n    return jnp.tile(x, times)", "library.py")
    files = {file.path: file for file in project.lint().files}
    assert all(file.status != "traced" for file in files.values())
    assert [files[name].stopped_at.line for name in ("flags.py", "file.py")] == [7, 5]
    assert '"absent.load" = ' in files.pop("package.py").suggestion

    pasted = "\n".join(file.suggestion for file in files.values())
    assert tomli.loads(pasted)["tool"]["jaxlint"]["scripts"] == {"flags.py": "--corpus ..."}
    project.write("pyproject.toml", pasted)
    assert {file.status for file in project.lint(*files).files} == {"traced"}


def test_require_traced(project, capsys):
    project.write("plain.py", "print(1)")
    assert main(["--require-traced"]) == 0
    project.script("jnp.ones(3)")
    assert main(["--no-exec"]) == 0
    assert main(["--no-exec", "--require-traced"]) == 2
    assert "incomplete for script.py" in capsys.readouterr().err


def test_linting_one_file_uses_the_scripts_that_reach_it(project):
    project.configure("")
    project.write("lib/layers.py", WIDE)
    project.write("lib/model.py", "from lib.layers import wide\ndef run():\n    wide(11)\n")
    project.write("train.py", f"{WIDE}from lib import model\n{GUARD}result = model.run(), wide(5)")
    project.write("unrelated.py", "import os, jax\nos._exit(3)  # layers")
    report = project.lint("lib/layers.py")
    assert [(file.path, file.status) for file in report.files] == [("lib/layers.py", "traced")]
    assert [(f.path, f.bytes, f.evidence) for f in report.findings] == [
        ("lib/layers.py", 11 * 11 * 4, "observed")
    ]
