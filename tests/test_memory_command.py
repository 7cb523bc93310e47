"""`jaxlint memory` with a commit to compare with, an argument to fit, or advice to try."""

import contextlib
import json
import re
import sys

import pytest

from conftest import git
from jaxlint.cli import memory as command
from jaxlint.engine import measuring
from jaxlint.engine.memory_run import MemoryRun
from jaxlint.report.memory import markdown
from test_memory import MiB, memory

MODEL = """
def layer(x, w):
    return x + jnp.tanh(x @ w) @ w.T, None
def loss(ws, x):
    return jax.lax.scan(jax.checkpoint(layer), x, ws)[0].sum()
"""
TRAIN = """
import model, sys
rows = int(open("rows.txt").read()) * len(sys.argv)
def evaluate(x):
    return x.sum()
jax.jit(evaluate)(jnp.ones(8))
jax.jit(jax.grad(model.loss))(jnp.ones((24, 64, 1024)), jnp.ones((rows, 64)))
"""


@pytest.fixture(autouse=True)
def _warm_workers(monkeypatch, workers):
    monkeypatch.setattr(command, "Workers", lambda: contextlib.nullcontext(workers))


@pytest.fixture
def committed(project):
    project.script(MODEL, "model.py")
    project.script(TRAIN, "train.py")
    project.write(".gitignore", "rows.txt\n")
    project.write("rows.txt", "4096")
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "First")
    return project


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def compared(*arguments):
    status, out, _ = memory("--against", "HEAD", "--output-format=json", *arguments)
    return status, json.loads(out)["comparison"]


def test_a_dropped_checkpoint_is_reported_at_the_models_line(committed):
    edit(committed.root / "model.py", "jax.checkpoint(layer)", "layer")
    edit(committed.root / "model.py", "def layer", "# Two more\n# lines.\ndef layer")
    git("add", "model.py")
    before = committed.snapshot()
    status, out, _ = memory("train.py", "--against", "HEAD")
    assert status == 1
    assert out.startswith("A peak has grown by more than 10% since HEAD\n")
    assert re.search(r"`loss` at train.py:9: .*\n +\+\d+\.\d MiB  model.py:7  return x \+", out)
    assert "evaluate" not in out
    assert committed.snapshot() == before
    committed.script("jnp.ones(1 << 28)", "untracked.py")
    status, out, _ = memory(".", "--against=HEAD", "--max-growth=9000%", "--output-format=markdown")
    assert status == 0
    assert out.startswith("### No peak has grown by more than 9000% since `HEAD`\n")
    assert "| `untracked.py` |  | 1.0 GiB | new |" in out
    assert re.search(r"\| `model.py:7` \| \+\d+\.\d MiB \| `return x \+", out)


def test_programs_are_matched_across_renamed_files_and_functions(committed):
    root = committed.root
    (root / "train.py").rename(root / "fit.py")
    (root / "model.py").rename(root / "network.py")
    edit(root / "fit.py", "import model", "\n\nimport network as model")
    edit(root / "fit.py", "model.loss", "model.objective")
    edit(root / "network.py", "def loss", "def objective")
    edit(root / "fit.py", "jax.jit(evaluate)(jnp.ones(8))\n", "")
    edit(root / "fit.py", "64)))\n", "64)))\njax.jit(lambda: jnp.ones(1 << 20))()\n")
    status, comparison = compared("fit.py", "--", "twice")
    (file,) = comparison["files"]
    assert (status, file["path_before"], file["before"]) == (0, "train.py", file["after"])
    programs = {p["name"]: p for p in file["programs"] if p["kind"] == "program"}
    assert programs["objective"]["before"] == programs["objective"]["after"]
    assert programs["objective"]["lines"] == []
    assert programs["evaluate"]["after"] is programs["<lambda>"]["before"] is None


def test_the_commits_side_is_cached_until_untracked_data_changes(committed, monkeypatch):
    runs, reports = [], MemoryRun.reports
    monkeypatch.setattr(MemoryRun, "reports", lambda *given: runs.append(1) or reports(*given))
    edit(committed.root / "train.py", "(24,", "(25,")
    (first,) = compared("train.py")[1]["files"]
    edit(committed.root / "model.py", "jax.checkpoint(layer)", "layer")
    (second,) = compared("train.py")[1]["files"]
    assert (len(runs), second["before"]) == (3, first["before"])
    committed.write("rows.txt", "8192")
    (third,) = compared("train.py")[1]["files"]
    assert len(runs) == 5 and third["before"] > 1.5 * first["before"]


def test_a_commit_that_cannot_be_measured_is_no_pass(committed):
    edit(committed.root / "train.py", "import model", "raise OSError('broken')\nimport model")
    git("commit", "-qam", "Break it")
    git("checkout", "-q", "HEAD~", "--", "train.py")
    status, out, err = memory("train.py", "--against", "HEAD")
    assert status == 2
    assert out.startswith("It is not known") and "at HEAD" in err and "broken" in err


def test_an_unknown_revision_has_its_cause(committed, tmp_path):
    git("commit", "-qm", "Second", "--allow-empty")
    git("clone", "-q", "--depth=1", committed.root.as_uri(), str(tmp_path / "shallow"))
    (tmp_path / "loose.py").write_text("import jax")
    for path, revision, cause in [
        ("train.py", "mian", "git knows no commit `mian`\n"),
        ("train.py", "--output=x", "git knows no commit"),
        (tmp_path / "shallow/train.py", "HEAD~", "shallow clone"),
        (tmp_path / "loose.py", "HEAD", "not a git repository"),
    ]:
        status, _, err = memory(str(path), f"--against={revision}")
        assert status == 2 and cause in err


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<img src=x> @me *a*", "`<img src=x> @me *a*`"),
        ("a|`b`\\", "<code>a&#124;&#96;b&#96;&#92;</code>"),
        ("a\n# b", "`a\N{REPLACEMENT CHARACTER}# b`"),
    ],
)
def test_a_users_text_stays_text_in_markdown(text, shown):
    assert markdown.code(text) == shown


def test_the_largest_value_of_a_scripts_argument(project):
    project.script(
        """
        import sys
        assert sys.argv[2] == "{other}"
        rows = int(sys.argv[1].removeprefix("rows="))
        jax.jit(lambda x: jnp.tanh(x))(jnp.ones((rows, 1 << 18)))
        """
    )
    fit = ["script.py", "--fit=rows", "--multiple-of=4", "--budget=210MiB"]
    status, out, _ = memory(*fit, "--output-format=json", "--", "rows={rows}", "{other}")
    (file,) = json.loads(out)["files"]
    assert (status, file["fit"]["value"], file["total"]) == (0, 104, 208 * MiB)
    status, _, err = memory(*fit, "--", "rows={rows}", "wrong")
    assert status == 2 and "with rows = 32: it stopped: AssertionError" in err


def test_the_figures_come_before_the_advice_is_tried(project, monkeypatch):
    monkeypatch.setattr(measuring, "advise", lambda *_: (repr(sys.stdout.getvalue()), None))
    project.script("jnp.ones(1 << 20)")
    status, out, _ = memory("script.py", "--budget=1MiB")
    assert status == 1 and out.startswith("script.py: does not fit: peak 4.0 MiB\n")
    assert "'script.py: does not fit" in out.splitlines()[-1]


def test_a_named_file_with_no_figure_is_no_pass(project):
    project.script("jnp.ones(1 << 20)")
    project.script(MODEL, "model.py")
    assert memory(".")[0] == 0
    status, _, err = memory("script.py", "model.py")
    assert status == 2 and "model.py could not be measured" in err


def test_collectives_and_shardings_in_each_format(committed):
    script = committed.script(
        """
        rows = jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices()), ("a|b",)), jax.P("a|b"))
        def smallest(x):
            return jnp.sin(x)
        jax.jit(smallest)(jax.device_put(np.zeros(1 << 24, np.float32), rows))
        """
    )
    git("add", "-A")
    git("commit", "-qm", "Shard")
    edit(script, "jnp.sin(x)", "jnp.sort(x)")
    status, out, _ = memory("script.py", "--devices=4", "--against=HEAD", "--html=page.html")
    assert status == 1
    assert re.search(r"in each call: 0 B -> 64.0 MiB.*\n +\+64.0 MiB  script.py:6  all-gather", out)
    page = (committed.root / "page.html").read_text()
    assert '"cells":["all-gather","over a|b","added by XLA"]' in page and "by P('a|b')" in page
    _, out, _ = memory("script.py", "--devices=4", "--output-format=markdown")
    assert "| all-gather | 64.0 MiB | <code>over a&#124;b</code> | added by XLA |" in out
    assert "a|b" not in out
