import os
import pickle
import subprocess
import sys
import sysconfig
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jaxlint.cache import Cache
from jaxlint.cli import printouts
from jaxlint.engine import Options, lint
from jaxlint.findings import Anchor
from jaxlint.inputs import Inputs, digest
from jaxlint.report import json_format
from jaxlint.runner.workers import Workers

TABLE = "jnp.where(jnp.ones((n, 1)) > 0, jnp.ones(n), 0.0)"


class Counting(Workers):
    def run(self, python, jobs):
        self.ran += [Path(job.path).name for job in jobs]
        return super().run(python, jobs)


@pytest.fixture(scope="module")
def workers():
    with Counting() as workers:
        yield workers


@pytest.fixture
def check(project, workers):
    """Lint, and return the files that were run and the side of each table that was reported."""

    def check(*paths, **options):
        workers.ran = []
        command = [*paths, repr(options)]
        recalled = printouts.recall(command)
        options = Options(**{"python": sys.executable, **options})
        report = lint(paths or ["."], options, workers=workers)
        printout = printouts.Printout(json_format.render(report), [], [], report.exit_status)
        printouts.keep(command, printout, report)
        if recalled:
            assert (recalled, workers.ran) == (printout, [])
        return sorted(workers.ran), [int((f.bytes / 4) ** 0.5) for f in report.findings]

    return check


def test_only_what_changed_runs_again(project, check):
    project.write("sizes.py", "n = 10")
    project.script(f"from sizes import n\n{TABLE}", "a.py")
    project.script(f"n = 20\n{TABLE}", "b.py")
    assert check() == (["a.py", "b.py"], [10, 20])
    assert check() == ([], [10, 20])
    assert check("b.py") == ([], [20])

    before = os.stat("sizes.py")
    project.write("sizes.py", "n = 11")
    os.utime("sizes.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert check() == (["a.py"], [11, 20])
    project.script(f"n = 30\n{TABLE}", "c.py")
    assert check() == (["c.py"], [11, 20, 30])
    os.remove("b.py")
    assert check() == ([], [11, 30])
    assert check(use_cache=False) == (["a.py", "c.py"], [11, 30])
    project.configure("time-limit = 99")
    assert check() == (["a.py", "c.py"], [11, 30])


@pytest.mark.parametrize(
    ("size", "before", "after"),
    [
        ("int(open('n.txt').read())", {"n.txt": "10"}, {"n.txt": "11"}),
        ("10 + os.path.exists('flag')", {}, {"flag": ""}),
        ("9 + len(os.listdir('data'))", {"data/a": ""}, {"data/b": ""}),
        ("9 + len(list(pathlib.Path('data').glob('*')))", {"data/a": ""}, {"data/b": ""}),
        ("importlib.import_module('m').n", {"m.py": "n = 10"}, {"m.py": "n = 11"}),
        ("importlib.import_module('m').n", {"src/m.py": "n = 10"}, {"m.py": "n = 11"}),
        ("importlib.import_module('m').n", {"m.py": "n = 10"}, {"m/__init__.py": "n = 11"}),
        (
            "sys.path.append('../x') or __import__('m').n",
            {"../x/m.py": "n = 10"},
            {"../x/m.py": "n = 11"},
        ),
    ],
)
def test_no_change_is_missed(project, check, size, before, after):
    project.script(f"import importlib, os, pathlib, sys\nn = {size}\n{TABLE}")
    for files, side in ((before, 10), (after, 11)):
        for name, text in files.items():
            project.write(name, text)
        assert check() == (["script.py"], [side])
        assert check() == ([], [side])


def test_variables_count_if_they_are_read_or_are_jaxs(project, check, monkeypatch):
    project.script(f"import os\nn = int(os.environb.get(b'SIDE', 10))\n{TABLE}")
    assert check() == (["script.py"], [10])
    monkeypatch.setenv("UNRELATED", "1")
    assert check() == ([], [10])
    for name in ("SIDE", "JAX_DEFAULT_MATMUL_PRECISION"):
        monkeypatch.setenv(name, "11")
        assert check()[0] == ["script.py"]


def test_a_new_variable_counts_if_all_are_read(project, check, monkeypatch):
    project.script(f"import os\nn = int(dict(os.environ).get('SIDE', 10))\n{TABLE}")
    assert check() == (["script.py"], [10])
    monkeypatch.setenv("SIDE", "11")
    # A warm worker has the variables that it started with.
    assert [finding.bytes for finding in project.lint().findings] == [11 * 11 * 4]


def test_a_zip_file_and_a_wrapper_of_python_count(project, check, monkeypatch):
    project.script(f"import sys\nsys.path.append('lib.zip')\nfrom m import n\n{TABLE}")
    for side in (10, 11):
        with zipfile.ZipFile("lib.zip", "w") as archive:
            archive.writestr("m.py", f"n = {side}")
        assert check() == (["script.py"], [side])
    for comment in ("one", "other"):
        project.write("wrapper", f'#!/bin/sh\nexec "{sys.executable}" "$@" # {comment}').chmod(
            0o755
        )
        assert check(python="./wrapper")[0] == ["script.py"]


def test_links_and_kinds_of_entry_count(tmp_path):
    def signatures():
        return Inputs().note(tmp_path / "link"), Inputs().note(f"{tmp_path}/")

    (tmp_path / "link").symlink_to("a")
    (tmp_path / "entry").touch()
    before = signatures()
    for name in ("link", "entry"):
        (tmp_path / name).unlink()
    (tmp_path / "link").symlink_to("b")
    (tmp_path / "entry").mkdir()
    assert set(before).isdisjoint(signatures())


def test_a_new_version_of_a_package_counts(project, check):
    venv.create(project.root / ".venv")
    (packages,) = project.root.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "thing-1.dist-info").mkdir()
    project.script("jnp.ones(3)")
    assert [check(python=".venv")[0] for _ in range(2)] == [["script.py"], []]
    (packages / "thing-1.dist-info").rename(packages / "thing-2.dist-info")
    assert check(python=".venv")[0] == ["script.py"]


def test_a_run_that_waited_until_its_time_was_up_is_not_kept(project, check):
    project.configure("time-limit = 0.3")
    project.script("import threading\nthreading.Event().wait()")
    assert [check()[0] for _ in range(2)] == [["script.py"]] * 2


def test_a_damaged_or_unwritable_cache_costs_only_time(project, check, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLINT_CACHE_DIR", str(tmp_path / "cache"))
    project.script(f"n = 10\n{TABLE}")
    check()
    for damage in (lambda old: old[: len(old) // 2], lambda old: old.replace(b"400", b"900")):
        for entry in (tmp_path / "cache").glob("*.jaxlint"):
            entry.write_bytes(damage(entry.read_bytes()))
        assert check() == (["script.py"], [10])
        assert check() == ([], [10])
    monkeypatch.setenv("JAXLINT_CACHE_DIR", str(project.root / "script.py" / "cache"))
    assert check() == (["script.py"], [10])


def test_an_entry_cannot_run_code(tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    monkeypatch.setenv("JAXLINT_CACHE_DIR", str(tmp_path))
    Cache().store("key", Anchor(), [])
    (entry,) = tmp_path.glob("*.jaxlint")
    content = pickle.dumps(([], Trap()))
    entry.write_bytes(digest(content).encode() + b"\n" + content)
    assert Cache().load("key", object, Inputs()) is None
    assert not (tmp_path / "sprung").exists()


def test_readers_never_see_half_of_a_write():
    values = [Anchor(str(n), "x" * 200_000) for n in range(4)]
    Cache().store("shared", values[0], [])

    def write_and_read(value):
        cache = Cache()
        return [
            cache.store("shared", value, []) or cache.load("shared", Anchor, Inputs())
            for _ in range(25)
        ]

    with ThreadPoolExecutor(4) as pool:
        assert {seen for run in pool.map(write_and_read, values) for seen in run} <= set(values)


def test_a_cached_run_imports_nothing_heavy_and_leaves_the_project_alone(project):
    project.script(f"n = 10\n{TABLE}")
    before = project.snapshot()
    command = [sys.executable, "-X", "importtime", "-m", "jaxlint", "--python", sys.executable]
    first, second = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert (second.returncode, second.stdout) == (1, first.stdout)
    assert "networkx" in first.stderr
    imported = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    assert not imported & {"jax", "libcst", "networkx", "pygls", "jaxlint.engine"}
    assert project.snapshot() == before
