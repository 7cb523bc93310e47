"""What happens to files when they are fixed, and when that goes wrong."""

import errno
import os
import signal
import subprocess
import sys

import pytest

from jaxlint import fixes
from jaxlint.cli import fixing
from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.fixes import session

SAFE = "relu = jax.jit(lambda x: jnp.maximum(x, np.zeros(x.shape)))\nrelu(jnp.ones((64, 64)))\n"
UNSAFE = "slope = jax.grad(jnp.sin)\nfor step in range(30):\n    slope(1.0)\n"


@pytest.fixture
def fix(project, workers):
    def fix(*paths, write=True, unsafe=False, diff=False, **options):
        options = Options(python=sys.executable, **options)
        return fixing.run(paths or ["."], options, workers, write=write, unsafe=unsafe, diff=diff)

    return fix


def test_unsafe_fixes_need_their_flag_and_a_second_run_does_nothing(project, fix, capsys):
    script = project.script(SAFE + UNSAFE, "real/train.py")
    script.chmod(0o750)
    (link := project.root / "link.py").symlink_to(script)
    assert [finding.rule for finding in fix("link.py").findings] == ["unjitted-grad"]
    assert "--unsafe-fixes would try to jit `slope`" in capsys.readouterr().err
    assert "jnp.zeros" in script.read_text() and "jax.jit(jax.grad" not in script.read_text()
    assert fix("link.py", unsafe=True).findings == []
    assert link.is_symlink() and script.stat().st_mode & 0o777 == 0o750
    before = project.snapshot()
    assert fix("link.py", unsafe=True).findings == []
    assert project.snapshot() == before


def test_diff_writes_nothing_and_applies(project, fix, capfdbinary):
    script = project.script(SAFE, "my script.py")
    script.write_bytes(original := script.read_bytes().rstrip().replace(b"\n", b"\r\n"))
    before = project.snapshot()
    assert len(fix(write=False, diff=True).findings) == 1
    assert project.snapshot() == before
    subprocess.run(["git", "apply"], input=capfdbinary.readouterr().out, check=True)
    assert script.read_bytes() == original.replace(b"np.zeros", b"jnp.zeros")


def test_library_is_rechecked_through_every_script_that_reaches_it(project, fix, capsys):
    library = project.script(
        "slope = jax.grad(lambda x, n: x * n if n else x)\n"
        "def descend(x, n):\n    return [slope(x, n) for _ in range(30)]\n",
        "library.py",
    )
    project.script("import library\nlibrary.descend(1.0, 2)\n", "static.py")
    other = project.script("import library\nlibrary.descend(1.0, jnp.ones(()))\n", "array.py")
    original = library.read_text()
    assert len(fix("library.py", unsafe=True).findings) == 1
    assert library.read_text() == original
    assert "the dry run then stops" in capsys.readouterr().err
    other.unlink()
    assert fix("library.py", unsafe=True).findings == []
    assert "static_argnums=1" in library.read_text()


def test_finding_is_told_from_another_with_the_same_code(project, fix):
    loop = "for step in range(30):\n    jax.grad(f)(1.0)\n"
    script = project.script(f"f = lambda x: float(x > 0) * x\n{loop}f = jnp.sin\n{loop}")
    assert [finding.line for finding in fix(unsafe=True).findings] == [6]
    assert script.read_text().endswith("    f_grad(1.0)\n")


def test_finding_without_a_trace_gets_no_edit(project, fix):
    project.script(UNSAFE)
    before = project.snapshot()
    report = fix(unsafe=True, execute=False)
    assert len(report.findings) == 1 and project.snapshot() == before
    assert report.notices == [
        "1 finding was not fixed: a fix is re-checked by a dry run, and --no-exec was given"
    ]


def test_fix_answers_to_rules_that_are_not_selected(project, fix, capsys):
    project.script(
        "table = np.ones((4096, 4096), 'float32')\n"
        "def loss(w):\n    return (w @ table).sum()\n"
        + UNSAFE.replace("jnp.sin", "loss").replace("1.0", "jnp.ones(4096)")
    )
    before = project.snapshot()
    fix(unsafe=True, select=["unjitted-grad"])
    assert project.snapshot() == before
    assert "it brings a new finding (input-sized-constant" in capsys.readouterr().err


def test_files_that_cannot_be_replaced_are_left_and_the_rest_fixed(project, fix, monkeypatch):
    names = ("edited", "full", "good", "linked", "locked")
    paths = {name: project.script(SAFE, f"{name}.py") for name in names}
    original = paths["good"].read_text()
    paths["locked"].chmod(0o444)
    os.link(paths["linked"], project.root / "linked.txt")
    attempt, fsync, current = session.attempt, os.fsync, []

    def edit_meanwhile(finding, *rest):
        current.append(finding.path)
        if finding.path == "edited.py":
            paths["edited"].write_text(original + "# Mine.\n")
        return attempt(finding, *rest)

    def fill_the_disk(descriptor):
        if current[-1:] == ["full.py"]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(session, "attempt", edit_meanwhile)
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    assert fix().errors == [
        "edited.py was not fixed: it changed while its fixes were being checked",
        "full.py was not fixed: No space left on device",
        "linked.py was not fixed: it has hard links, which replacing it would break",
        "locked.py was not fixed: it is read-only",
    ]
    assert {path.name: path.read_text() for path in project.root.iterdir()} == {
        **dict.fromkeys(["full.py", "linked.py", "linked.txt", "locked.py"], original),
        "edited.py": original + "# Mine.\n",
        "good.py": original.replace("np.zeros", "jnp.zeros"),
    }


def test_interrupt_during_a_write_waits_for_it_to_be_reported(project, fix, monkeypatch, capsys):
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    script = project.script(SAFE)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        fix(use_cache=False)
    said = capsys.readouterr().err
    assert "fixed[input-sized-constant] script.py" in said and "interrupted" in said
    assert "jnp.zeros" in script.read_text() and list(project.root.iterdir()) == [script]


def test_kill_during_a_write_leaves_the_file_whole(project):
    path = project.write("script.py", "old")
    code = (
        "import os, pathlib; from jaxlint.fixes import writing\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "writing.replace(pathlib.Path('script.py'), b'old', b'new')"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert path.read_text() == "old" and list(project.root.glob("*.py")) == [path]


def test_editor_gets_rechecked_alternatives_for_an_unsaved_file(project, workers):
    script = project.script("")
    where = "jax.jit(lambda x: jnp.where(x > 0, x, np.zeros(x.shape)))(jnp.ones((8, 8)))\r\n"
    text = script.read_text() + where
    options = Options(python=sys.executable, contents={script: text.encode()})
    before = project.snapshot()
    (finding,) = lint([script], options, workers=workers).findings
    assert fixes.has_candidate(finding, options)
    assert [
        (a.title, a.risk is None, a.texts) for a in fixes.alternatives(finding, options, workers)
    ] == [
        ("pass a scalar", False, {script: text.replace("np.zeros(x.shape)", "0.0")}),
        ("give the array no axes", True, {script: text.replace("x.shape", "()")}),
    ]
    assert fixes.alternatives(finding, Options(python=sys.executable), workers) == []
    assert project.snapshot() == before


def test_proposing_does_not_load_libcst():
    code = (
        "import importlib, sys; from jaxlint import registry; from jaxlint.fixes import proposing\n"
        "for name in filter(proposing.has_fixes, registry.rule_names()):\n"
        "    importlib.import_module(registry.rule_packages()[name] + '.fix')\n"
        "sys.exit('libcst' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
