"""A script's arguments and devices: given, or found in what its authors wrote down."""

import json
import random
import sys

import pytest

from jaxlint.cli import main
from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.runner.launch_commands import commands_for
from jaxlint.shared.dependencies import Dependencies

NEEDS_ROWS = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--rows", type=int, required=True)
parser.add_argument("--table")
args = parser.parse_args()
if args.table:
    open(args.table).close()
jax.grad(lambda w: (jnp.ones((args.rows, 4)) @ w).sum())(jnp.ones(4))
"""
NEEDS_DEVICES = """
mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(-1, 6), ("replica", "data"))
jax.grad(jnp.sum)(jnp.ones(4))
"""


def found(project, script="src/train.py"):
    path = project.write(script, "") if not (project.root / script).exists() else script
    commands = commands_for(project.root / path, project.root, Dependencies())
    return [" ".join(command.arguments) for command in commands]


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        (
            "README.md",
            "$ A=1 python3 -u src/train.py \\\n  --a 1 \\ \n  --b=2 # x",
            ["--a 1 --b=2"],
        ),
        ("README.md", "Run `python src/train.py --a 1`, then `ls -l`.", ["--a 1"]),
        ("README.rst", "  python -m src.train a.b=[1,2] +c=d > log 2>&1 &", ["a.b=[1,2] +c=d"]),
        ("README.md", "uv run src/train.py --a 1 [--b B] ... | tee log", ["--a 1"]),
        ("README.md", "python src/train.py --a <my data> --b 1", ["--b 1", "--a my_data --b 1"]),
        ("README.md", "ssh host 'python ~/repo/src/train.py --a 1' --b", ["--a 1"]),
        ("README.md", "python src/train.py --help\nsrc/pretrain.py --a\nSee src/train.py --b", []),
        (
            "README.md",
            "python src/train.py --mode=eval\npython src/train.py --a",
            ["--a", "--mode=eval"],
        ),
        (
            "jobs/a.slurm",
            'N=4\nD="x y"\nsrun python src/train.py -n $N --d "${D}" "$@"',
            ["-n 4 --d x y"],
        ),
        ("jobs/a.sh", "for s in {3..9}; do python ../src/train.py --s $s; done", ["--s 3"]),
        (
            "jobs/a.sh",
            "cd src\nB=${1:-8}\n$PYTHON train.py --b=$B --c=$2",
            ["--b=8", "--b=8 --c=arg2"],
        ),
        ("a.sh", 'A=(\n --a 1 \n # no\n --b 2\n)\npython src/train.py "${A[@]}"', ["--a 1 --b 2"]),
        ("a.sh", 'A="--a 1"\nA+=" --b 2"\nS=src/train.py\npython $S $A', ["--a 1 --b 2"]),
        (
            "a.sh",
            "K=hunter2\npython src/train.py --api-key $K --a",
            ["--a", "--api-key secret --a"],
        ),
        ("a.sh", "python src/train.py --a $PATH --b", ["--b", "--a PATH --b"]),
        ("Makefile", "B ?= 8\nall:\n\tpython src/train.py --b $(B)", ["--b 8"]),
        ("src/train.py", '"""Usage:\n  python train.py --a 1\n"""', ["--a 1"]),
        ("other/README.md", "python train.py --a 1", []),
    ],
)
def test_commands_are_read_as_text(project, file, text, expected):
    project.write("other/train.py", "")
    project.write("src/train.py", "")
    (project.root / file).parent.mkdir(exist_ok=True)
    (project.root / file).write_text(text)
    assert found(project) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_readme_as_windows_saves_it(project, encoding):
    text = "python src/train.py \\\r\n --a 1\r\ncafé\r\n"
    (project.root / "README.md").write_bytes(text.encode(encoding))
    assert found(project) == ["--a 1"]


def test_any_text_can_be_read(project):
    pieces = [
        *"\"'`\\$(){}<>[]|;&#= \n",
        "python src/train.py ",
        "--a",
        "A=",
        "$A",
        "for A in ",
        "cd ",
    ]
    rng = random.Random(0)
    for _ in range(300):
        project.write("README.md", "".join(rng.choices(pieces, k=40)))
        assert not any("\0" in arguments for arguments in found(project))


@pytest.fixture
def check(project, workers):
    def run(*paths, **options):
        return lint(paths, Options(python=sys.executable, **options), workers=workers)

    return run


def test_the_first_command_that_works_is_used_and_named(project, check):
    project.script(NEEDS_ROWS, "src/train.py")
    project.write("tables/a.txt", "")
    text = "python src/train.py --rows <N>\npython src/train.py --old 1\n"
    project.write("README.md", text + "python src/train.py --rows 8 --table tables/a.txt")
    (file,) = check("src/train.py").files
    assert (file.status, file.gradients) == ("traced", 1)
    assert str(file.launch) == "with `--rows 8 --table tables/a.txt`, from README.md:3"


def test_documents_are_dependencies_of_the_cache(project, check):
    project.script(NEEDS_ROWS, "train.py")
    assert check("train.py").files[0].stop.kind == "missing-arguments"
    for rows in ("8", "16"):
        project.write("jobs/run.sh", f"python train.py --rows {rows}")
        assert check("train.py").files[0].launch.arguments == ("--rows", rows)


def test_what_the_user_gave_is_never_replaced(project, check):
    project.script(NEEDS_ROWS, "train.py")
    project.write("README.md", "python train.py --rows 8")
    project.configure('scripts."train.py" = ""')
    (file,) = check("train.py").files
    assert (file.stop.kind, file.launch) == ("missing-arguments", None)


def test_a_script_gets_the_fewest_devices_that_it_accepts(project, check):
    project.script(NEEDS_DEVICES, "train.py")
    (file,) = check("train.py").files
    assert (file.status, file.launch.devices) == ("traced", 6)
    assert check("train.py", devices=4).files[0].stop.kind == "too-few-devices"
    project.configure("devices = 12")
    (file,) = check("train.py").files
    assert (file.status, file.launch) == ("traced", None)


def test_arguments_follow_two_dashes_and_their_paths_are_the_users(project, capsys):
    project.script(NEEDS_ROWS, "src/train.py")
    project.write("tables/a.txt", "")
    command = ["src/train.py", "--python", sys.executable, "--output-format", "json", "--"]
    assert main([*command, "--rows", "8", "--table", "tables/a.txt"]) == 0
    assert json.loads(capsys.readouterr().out)["files"][0]["gradients"] == 1
    assert main([*command, "--rows", "many"]) == 1


@pytest.mark.parametrize("words", [[".", "--", "x"], ["--", "--rows", "8"]])
def test_arguments_need_a_script(project, capsys, words):
    with pytest.raises(SystemExit):
        main(words)
    assert "name the script before `--`" in capsys.readouterr().err
