import os
import pickle
import py_compile
import subprocess
import sys
import sysconfig
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from jaxlint.cli import printouts
from jaxlint.engine.cache import Cache
from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.findings import Anchor
from jaxlint.report import json_format
from jaxlint.shared.dependencies import Dependencies, digest

TABLE = "jnp.where(jnp.ones((n, 1)) > 0, jnp.ones(n), 0.0)"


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
        ("int(open(file='n.txt').read())", {"n.txt": "10"}, {"n.txt": "11"}),
        ("int(io.FileIO('n.txt').read())", {"n.txt": "10"}, {"n.txt": "11"}),
        ("int(np.fromfile('n.txt', sep=' ')[0])", {"n.txt": "10"}, {"n.txt": "11"}),
        ("runpy.run_path('c/m.py')['n']", {"c/m.py": "n = 10"}, {"c/m.py": "n = 11"}),
        ("int(pkgutil.get_data('c', 'n'))", {"c/__init__.py": "", "c/n": "10"}, {"c/n": "11"}),
        (
            "int((importlib.resources.files('c') / 'n').read_text())",
            {"c/__init__.py": "", "c/n": "10"},
            {"c/n": "11"},
        ),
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
    modules = "io, os, pathlib, pkgutil, runpy, sys"
    project.script(f"import importlib.resources, {modules}\nn = {size}\n{TABLE}")
    for files, side in ((before, 10), (after, 11)):
        for name, text in files.items():
            project.write(name, text)
        assert check() == (["script.py"], [side])
        assert check() == ([], [side])


@pytest.mark.parametrize(
    "time",
    [
        "os.path.getmtime('d/f')",
        "pathlib.Path('d/f').stat().st_mtime",
        "next(os.scandir('d')).stat().st_mtime",
        "os.fstat((file := open('d/f')).fileno()).st_mtime",
    ],
)
def test_a_files_times_count_if_they_are_asked_for(project, check, time):
    project.script(f"import os, pathlib\nn = int({time})\n{TABLE}", "a.py")
    project.script(f"import pathlib\nn = 19 + pathlib.Path('d/f').is_file()\n{TABLE}", "b.py")
    os.utime(project.write("d/f", ""), (10, 10))
    assert check() == (["a.py", "b.py"], [10, 20])
    os.utime("d/f", (11, 11))
    assert check() == (["a.py"], [11, 20])


def test_a_module_loaded_by_path_counts_though_its_bytecode_is_read(project, check):
    project.script(f"""
        import importlib.util
        spec = importlib.util.spec_from_file_location("m", "c/m.py")
        spec.loader.exec_module(m := importlib.util.module_from_spec(spec))
        n = m.n
        {TABLE}
    """)
    py_compile.compile(project.write("c/m.py", "n = 10"))
    assert check() == (["script.py"], [10])
    project.write("c/m.py", "n = 100")
    assert check() == (["script.py"], [100])


@pytest.mark.parametrize(
    ("code", "is_kept"),
    [
        ("import sqlite3; sqlite3.connect('a.db')", False),
        ("import tensorstore", False),
        ("import ctypes; ctypes.CDLL(np._core._multiarray_umath.__file__)", False),
        ("import threadpoolctl; assert threadpoolctl.threadpool_info()", True),
        ("import importlib; importlib.import_module('matplotlib.pyplot')", True),
        ("import sqlite3; sqlite3.connect(':memory:')", True),
        ("import flax.linen, optax, scipy.special, yaml", True),
    ],
)
def test_a_run_is_kept_only_if_its_reads_can_be_seen(project, check, code, is_kept):
    project.write("a.db", "")
    project.script(f"{code}\nn = 10\n{TABLE}")
    assert [check() for _ in range(2)][1] == ([] if is_kept else ["script.py"], [10])


def test_an_edit_inside_an_installed_package_counts(project, check):
    project.script(f"import sys\nsys.path.append('site-packages')\nfrom p.m import n\n{TABLE}")
    project.write("site-packages/p/__init__.py", "")
    for side in (10, 11):
        project.write("site-packages/p/m.py", f"n = {side}")
        assert check() == (["script.py"], [side])
        assert check() == ([], [side])


def test_no_variables_value_is_stored(project, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLINT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("KEY", secret := "not-a-real-key")
    dependencies = Dependencies()
    dependencies.note("$KEY"), dependencies.note(f"/runs/{secret}")
    Cache().store("key", Anchor(secret), dependencies.signatures.items())
    (entry,) = tmp_path.glob("cache/*.jaxlint")
    assert secret.encode() not in entry.read_bytes()
    assert Cache().load("key", Anchor, Dependencies()) == Anchor(secret)
    monkeypatch.setenv("KEY", secret.upper())
    assert Cache().load("key", Anchor, Dependencies()) is None


def test_variables_count_if_they_are_read_or_are_jaxs(project, check, monkeypatch):
    project.script(f"import os\nn = int(os.environb.get(b'SIDE', 10))\n{TABLE}")
    assert check() == (["script.py"], [10])
    monkeypatch.setenv("UNRELATED", "1")
    assert check() == ([], [10])
    for name in ("SIDE", "JAX_DEFAULT_MATMUL_PRECISION"):
        monkeypatch.setenv(name, "11")
        assert check()[0] == ["script.py"]


@pytest.mark.parametrize(
    "copying",
    [
        '(variables := os.environ.copy()).pop("GIT_DIR", None)',
        'variables = os.environ.copy(); variables.pop("GIT_DIR", None)',
    ],
)
def test_a_copy_of_the_variables_for_a_command_is_no_reading_of_them(
    project, check, monkeypatch, copying
):
    project.script(f"""
        import os, subprocess
        {copying}
        subprocess.run(["git", "describe"], env=variables, capture_output=True)
        n = int(variables.get("SIDE", 10))
        {TABLE}
    """)
    assert check() == (["script.py"], [10])
    monkeypatch.setenv("UNRELATED", "1")
    assert check() == ([], [10])
    monkeypatch.setenv("SIDE", "11")
    assert check()[0] == ["script.py"]


@pytest.mark.parametrize(
    "use",
    [
        "yaml.safe_dump({'variables': os.environ.copy()})",
        "variables = os.environ.copy()\nvariables['A'] = ''\nyaml.safe_dump(variables)",
        "exec('variables = os.environ.copy()')\nyaml.safe_dump(variables)",
        "yaml.safe_dump(variables := os.environ.copy())",
        "(variables := os.environ.copy()).pop('A', None)\nyaml.safe_dump(variables)",
        "import start\nyaml.safe_dump(start.VARIABLES)",
        "class Run:\n    variables = os.environ.copy()\nyaml.safe_dump(Run.variables)",
    ],
)
def test_a_copy_of_the_variables_that_is_passed_on_is_a_true_dict(project, check, use):
    project.write("start.py", "import os\nVARIABLES = os.environ.copy()")
    project.script(f"import os, yaml\n{use}\nn = 10\n{TABLE}")
    assert check() == (["script.py"], [10])


def test_a_run_that_reads_a_folder_named_by_a_variable_is_kept(project, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLINT_CACHE_DIR", str(cache := tmp_path / "cache"))
    monkeypatch.setenv("DATA", str(project.write("private-data/side", "10").resolve().parent))
    project.script(f"import os\nn = int(open(os.environ['DATA'] + '/side').read())\n{TABLE}")
    assert project.lint("script.py").dependencies
    entries = [entry.read_bytes() for entry in cache.glob("*.jaxlint")]
    assert entries and not any(os.environb[b"DATA"] in entry for entry in entries)


@pytest.mark.parametrize(
    "variables",
    ["dict(os.environ)", "{**os.environ.copy()}", "json.loads(json.dumps(os.environ.copy()))"],
)
def test_a_new_variable_counts_if_all_are_read(project, check, monkeypatch, variables):
    project.script(f"import json, os\nn = int({variables}.get('SIDE', 10))\n{TABLE}")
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
        return Dependencies().note(tmp_path / "link"), Dependencies().note(f"{tmp_path}/")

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
    entry.write_bytes(digest(content).encode() + b"\n\n" + content)
    assert Cache().load("key", object, Dependencies()) is None
    assert not (tmp_path / "sprung").exists()


def test_readers_never_see_half_of_a_write():
    values = [Anchor(str(n), "x" * 200_000) for n in range(4)]
    Cache().store("shared", values[0], [])

    def write_and_read(value):
        cache = Cache()
        return [
            cache.store("shared", value, []) or cache.load("shared", Anchor, Dependencies())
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
    assert not imported & {"jax", "libcst", "networkx", "pygls", "jaxlint.engine.pipeline"}
    assert project.snapshot() == before
