"""The hook judges the commit. `test_installation.py` has it installed by pre-commit."""

import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys

import pytest
import yaml

from conftest import GIT, git
from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.errors import JaxlintError
from pages import CHECKOUT

HOOK = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())[0]
# A finding unless the shape is (64,).
LOSS = "jnp.mean((jnp.ones(shape) - jnp.ones(64)) ** 2)"
OLD = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"
RIGHT, WRONG = "[64]", "[64, 1]"


def commit():
    git("add", "-A")
    git("commit", "-m", "Work")


@pytest.fixture
def hook(project, workers, monkeypatch):
    """Stage everything, and give the file and rule of each finding that blocks the commit."""
    git("init", "-b", "main")
    monkeypatch.setenv("PRE_COMMIT", "1")

    def hook(*passed, **options):
        git("add", "-A")
        staged = git("diff", "--staged", "--name-only", "-z", "--diff-filter=d").split("\0")[:-1]
        passed = passed or [name for name in staged if not os.path.islink(name)]
        before, workers.ran = project.snapshot(), []
        options = Options(python=sys.executable, **options)
        report = lint([*shlex.split(HOOK["entry"])[1:], *passed], options, workers=workers)
        assert (report.errors, project.snapshot()) == ([], before)
        return [(finding.path, finding.rule) for finding in report.findings]

    return hook


@pytest.mark.parametrize(
    ("shape", "name", "text"),
    [
        ("__import__('sizes').SHAPE", "sizes.py", "SHAPE = {}"),
        ("__import__('runpy').run_path('c/sizes.py')['SHAPE']", "c/sizes.py", "SHAPE = {}"),
        ("__import__('yaml').safe_load(open('c/a b.yaml'))", "c/a b.yaml", "{}"),
        ("json.load(open('NOTES.md'))", "NOTES.md", "{}"),
    ],
)
def test_only_what_the_commit_causes_blocks_it(project, hook, shape, name, text):
    project.script(f"import json\n{OLD}\nshape = {shape}\n{LOSS}", "train.py")
    project.script(OLD, "other.py")
    project.write(name, text.format(RIGHT))
    commit()
    project.write(name, text.format(WRONG))
    assert hook() == [("train.py", "outer-broadcast")]
    project.write(name, text.format(f"{RIGHT} "))
    assert hook() == []


def test_a_touched_file_answers_for_all_its_findings(project, hook):
    project.script(f"def table():\n    return {OLD}", "lib.py")
    project.script("import lib\nlib.table()", "a.py")
    assert hook() == [("lib.py", "where-broadcast")]  # A first commit.
    commit()
    project.script("import lib\nlib.table()", "b.py")
    assert hook() == []
    git("rm", "-f", "b.py")
    git("mv", "a.py", "c.py")
    assert hook() == []
    assert hook("c.py", "lib.py") == [("lib.py", "where-broadcast")]


def test_a_finding_that_grows_is_new(project, hook):
    project.script("from sizes import n\njnp.where(jnp.ones((n, 1)) > 0, jnp.ones(n), 0.0)")
    project.write("sizes.py", "n = 100")
    commit()
    project.write("sizes.py", "n = 110")
    assert hook() == []
    project.write("sizes.py", "n = 120")
    assert hook() == [("script.py", "where-broadcast")]


def test_added_and_deleted_files_count(project, hook):
    project.script(f"""
        import glob, json
        {OLD}
        try:
            from extra.sizes import shape
        except ImportError:
            shape = {WRONG}
        for name in glob.glob("overrides/*"):
            shape = json.load(open(name))
        {LOSS}
    """)
    project.write("extra/sizes.py", f"shape = {RIGHT}")
    commit()
    project.write("overrides/a.json", WRONG)
    assert hook() == [("script.py", "outer-broadcast")]
    shutil.rmtree("overrides")
    shutil.rmtree("extra")
    assert hook() == [("script.py", "outer-broadcast")]


def test_stops_and_shape_errors_block_only_the_commit_that_causes_them(project, hook):
    project.script("import sizes\njnp.ones(sizes.n) @ jnp.ones(3)", "a.py")
    project.script("import sizes\nopen(sizes.name)\njax.grad(jnp.sin)(1.0)", "b.py")
    project.write("sizes.py", "n, name = 3, 'sizes.py'")
    commit()
    project.write("sizes.py", "n, name = 4, 'absent.txt'")
    assert hook() == [("a.py", "shape-error"), ("b.py", "unchecked")]
    commit()
    project.write("sizes.py", "n, name = 4, 'absent.txt'  # A comment.")
    assert hook() == []


def test_a_merge_answers_for_neither_parents_findings(project, hook):
    project.script(f"from sizes import shape\n{LOSS}")
    project.write("sizes.py", f"shape = {RIGHT}")
    commit()
    git("switch", "-c", "other")
    project.write("sizes.py", f"shape = {WRONG}")
    commit()
    git("switch", "main")
    git("merge", "--no-ff", "--no-commit", "other")
    assert hook() == []


def test_a_link_that_points_elsewhere_counts(project, hook):
    project.script(f"import json\n{OLD}\nshape = json.load(open('chosen.json'))\n{LOSS}")
    project.write("right.json", RIGHT)
    project.write("wrong.json", WRONG)
    os.symlink("right.json", "chosen.json")
    commit()
    os.remove("chosen.json")
    os.symlink("wrong.json", "chosen.json")
    assert hook() == [("script.py", "outer-broadcast")]


def test_a_submodule_counts(project, hook):
    project.script(f"{OLD}\nfrom inner.sizes import shape\n{LOSS}")
    git("init", "inner")
    for shape in (RIGHT, WRONG):
        project.write("inner/sizes.py", f"shape = {shape}")
        git("-C", "inner", "add", ".")
        git("-C", "inner", "commit", "-m", "Work")
        if shape == RIGHT:
            commit()
    assert hook(os.devnull) == [("script.py", "outer-broadcast")]


def test_a_file_that_native_code_reads_counts(project, hook):
    query = "sqlite3.connect('a' + '.db').execute('pragma user_version').fetchone()[0]"
    project.script(f"import sqlite3\nshape = [64, 1][:{query}]\n{LOSS}")
    sqlite3.connect("a.db").execute("pragma user_version = 1").connection.close()
    commit()
    sqlite3.connect("a.db").execute("pragma user_version = 2").connection.close()
    assert hook() == [("script.py", "outer-broadcast")]


def test_settings_count(project, hook, workers):
    project.script(f"import sys\n{OLD}\nshape = [64, *map(int, sys.argv[1:])]\n{LOSS}")
    project.configure("no-such-setting = 1")
    commit()
    project.configure("")
    assert hook() == []
    commit()
    project.configure('scripts = {"script.py" = ["1"]}')
    assert hook() == [("script.py", "outer-broadcast")]


def test_scripts_that_a_commit_cannot_affect_do_not_run(project, hook, workers):
    project.script(f"# See README.md, or 'https://example.invalid/README.md'.\n{OLD}")
    project.write("setup.py", "open('README.md')")
    commit()
    project.write("README.md", "Words")
    assert (hook(), workers.ran) == ([], [])
    project.write("unused.yaml", "")
    assert (hook(), workers.ran) == ([], ["script.py"])  # Only a run shows what it reads.
    project.write("unused.yaml", "a: 1")
    assert (hook(), workers.ran) == ([], [])
    with pytest.raises(JaxlintError, match="no such file"):
        hook("mistyped.py")


def test_each_part_of_a_split_list_is_judged_against_the_whole_parent(project, hook):
    project.script(
        f"from rows import m\nfrom columns import n\nshape = [64, 1][:max(m, n)]\n{LOSS}"
    )
    project.write("rows.py", "m = 1")
    project.write("columns.py", "n = 1")
    commit()
    project.write("rows.py", "m = 2")
    project.write("columns.py", "n = 2")
    assert hook("rows.py") == hook("columns.py") == [("script.py", "outer-broadcast")]


def test_a_library_is_checked_through_every_script(project, workers):
    project.script(f"def loss(shape):\n    return {LOSS}", "lib.py")
    for name in "abcde":
        project.script(f"import lib\nlib.loss({WRONG if name == 'e' else RIGHT})", f"{name}.py")
    report = lint(["lib.py"], Options(python=sys.executable), workers=workers)
    assert [finding.rule for finding in report.findings] == ["outer-broadcast"]


def test_with_git_and_pre_commit(project, tmp_path, monkeypatch):
    def run(*command):
        done = subprocess.run(command, capture_output=True, text=True)
        said = done.stdout + done.stderr
        return done.returncode, [r for r in ("where", "outer") if f"[{r}-broadcast]" in said]

    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    pre_commit = (sys.executable, "-m", "pre_commit")
    entry = f"{shlex.quote(sys.executable)} -m {HOOK['entry']}"
    hook = {**HOOK, "language": "system", "entry": entry, "args": ["--python", sys.executable]}
    project.write(
        ".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})
    )
    found = "json.load(open('a.json')) if os.path.exists('a.json')"
    project.script(f"import json, os\n{OLD}\nshape = {found} else {WRONG}\n{LOSS}")
    project.write("a.json", RIGHT)
    git("init")
    commit()
    run(*pre_commit, "install")
    assert run(*GIT, "commit", "--allow-empty", "-m", "Nothing") == (0, [])
    os.remove("a.json")
    assert run(*GIT, "commit", "-am", "Delete") == (1, ["outer"])
    git("commit", "--no-verify", "-am", "Delete")
    assert run(*pre_commit, "run", "--from-ref", "HEAD~", "--to-ref", "HEAD") == (1, ["outer"])
    assert run(*pre_commit, "run", "--all-files") == (1, ["where", "outer"])
