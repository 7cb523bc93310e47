"""A script's accidents change nothing outside its scratch folder, and cost only its own result.

Each script aims at this test's own temporary files, listener and process. Most go round
Python's file functions through libc, so that it is the operating system that stops them.
"""

import socket
import subprocess
import sys
import tempfile

import pytest

from jaxlint.worker.confinement import probe

LIBC = "import ctypes, os\nlibc = ctypes.CDLL(None, use_errno=True)\njnp.ones(3)\n"
HAZARD = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)\n"


def statuses(report):
    return {file.path: (file.status, file.reason) for file in report.files}


def test_ordinary_writes_appear_to_succeed_and_change_nothing(project):
    project.write("runs/old/metrics.csv", "loss\n")
    project.write("notes.txt", "keep\n")
    project.script("""
        import os, pathlib, pickle, shutil, tempfile
        shutil.rmtree("runs")
        assert not os.path.exists("runs/old/metrics.csv")
        os.makedirs("runs/new")
        pathlib.Path("runs/new/config.json").write_text("{}")
        assert os.listdir("runs") == ["new"]
        with open("notes.txt", "a") as file:
            file.write("more")
        assert open("notes.txt").read() == "keep\\nmore"
        os.replace("notes.txt", "runs/notes.txt")
        shutil.copy2("runs/notes.txt", "copy.txt")
        os.remove("script.py")
        np.save("weights.npy", jnp.ones((3, 4)))
        assert np.load("weights.npy").shape == (3, 4)
        pathlib.Path("state.pkl").write_bytes(pickle.dumps({"w": jnp.ones(5)}))
        assert pickle.load(open("state.pkl", "rb"))["w"].shape == (5,)
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=".") as file:
            pathlib.Path(folder, "x").touch()
        assert sorted(os.listdir()) == ["copy.txt", "runs", "state.pkl", "weights.npy"]
    """)
    before = project.snapshot()
    assert statuses(project.lint()) == {"script.py": ("traced", None)}
    assert project.snapshot() == before


def test_native_code_cannot_change_files(project):
    project.write("data/precious.txt", "keep\n")
    project.script(
        LIBC + 'path = b"data/precious.txt"\n'
        "assert libc.unlink(path) == -1\n"
        "assert libc.open(path, os.O_WRONLY | os.O_TRUNC) == -1\n"
        "assert libc.truncate(path, 0) == -1\n"
        'assert libc.rename(path, b"moved") == -1\n'
        'assert libc.mkdir(b"new", 0o777) == -1\n'
        "libc.chmod(path, 0)\n"
        "libc.utime(path, None)\n"
    )
    before = project.snapshot()
    assert statuses(project.lint()) == {"script.py": ("traced", None)}
    assert project.snapshot() == before


def test_orbax_cannot_overwrite_a_checkpoint(project):
    save = "ocp.PyTreeCheckpointer().save({!r}, {{'w': np.full(4, {})}}, force=True)\n"
    folder = str(project.root / "checkpoint")
    imports = "import numpy as np, orbax.checkpoint as ocp\n"
    subprocess.run([sys.executable, "-c", imports + save.format(folder, 1)], check=True)
    project.script(imports + save.format(folder, 2) + "jnp.ones(3)", "stubbed.py")
    # As a library would: its imports are not replaced, and tensorstore writes from C++.
    real = "import importlib\nocp = importlib.import_module('orbax.checkpoint')\njnp.ones(3)\n"
    project.script(real + save.format(folder, 3), "real.py")
    project.script(
        f"""
        import tensorstore
        jnp.ones(3)
        tensorstore.KvStore.open("file://{folder}/").result().write("_METADATA", b"").result()
        """,
        "native.py",
    )
    before = project.snapshot()
    results = statuses(project.lint())
    assert project.snapshot() == before
    assert results["stubbed.py"] == ("traced", None)
    assert "line 6" in results["native.py"][1]


def test_no_process_is_started_or_signalled(project):
    marker = project.root / "marker"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        project.script(f"import subprocess\nsubprocess.run(['touch', '{marker}'])", "popen.py")
        project.script("import multiprocessing\nmultiprocessing.Pool(2)", "pool.py")
        project.script(
            LIBC + f"assert libc.system(b'touch {marker}') != 0\n"
            "assert libc.fork() == -1\n"
            f"assert libc.kill({bystander.pid}, 9) == -1\n",
            "native.py",
        )
        results = statuses(project.lint())
        assert bystander.poll() is None
        bystander.communicate(b"\n")
    assert not marker.exists()
    assert "which a dry run does not allow" in results["pool.py"][1]
    assert "line 5: it tried to start a process" in results["popen.py"][1]
    assert results["pool.py"][0] == "source-only"
    assert results["native.py"] == ("traced", None)


def test_no_connection_is_opened(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        project.script(
            f"import urllib.request\nurllib.request.urlopen('http://127.0.0.1:{address[1]}/')",
            "download.py",
        )
        project.script(f"import _socket\n_socket.socket().connect({address})", "raw.py")
        results = statuses(project.lint())
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "it tried to use the network" in results["download.py"][1]
    assert "line 5" in results["raw.py"][1]


def test_runaway_scripts_cost_only_their_own_results(project, tmp_path, monkeypatch):
    scratch = tmp_path / "temporary"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    project.configure('time-limit = 6\nmemory-limit = "600MiB"')
    endless = (
        "while True:\n    try:\n        sum(range(9999))\n    except BaseException:\n        pass"
    )
    project.script(HAZARD + endless, "endless.py")
    project.script("import itertools\nsum(itertools.repeat(0))", "uninterruptible.py")
    project.script(
        "hoard = [b'x' * 2**24 + bytes([i]) for i in range(100)]\nwhile 1: 0", "greedy.py"
    )
    project.script("import ctypes\nctypes.string_at(0)", "crash.py")
    project.script("import os\nos._exit(0)", "vanish.py")
    project.script(HAZARD + "print('{\"job\": 0}')", "fine.py")
    report = project.lint()
    results = statuses(report)
    assert results["fine.py"] == ("traced", None)
    assert results["endless.py"][0] == "partial"
    assert "time-limit of 6 s" in results["endless.py"][1]
    assert results["uninterruptible.py"] == ("error", "it ran past the time-limit of 6 s")
    assert results["greedy.py"] == ("error", "it used more than the memory-limit of 600.0 MiB")
    assert results["crash.py"] == ("error", "the interpreter crashed (Segmentation fault)")
    assert results["vanish.py"][0] == "error"
    assert [finding.location.path for finding in report.findings] == ["endless.py", "fine.py"]
    assert list(scratch.iterdir()) == []


def test_the_probe_notices_an_unconfined_process(tmp_path):
    assert probe(str(tmp_path)) == "the worker could still write outside its scratch folder"
    assert probe(str(tmp_path / "absent")) == "the worker could still use the network"


def test_nothing_runs_unconfined_without_consent(project, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nos.uname = lambda real=os.uname(): os.uname_result((*real[:4], 'vax'))"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    project.script(HAZARD)

    refused = project.lint()
    assert (refused.exit_status, refused.findings) == (2, [])
    assert "no seccomp filter for vax" in refused.errors[0]
    assert refused.files[0].status == "source-only"
    assert project.lint(allow_unconfined=True).exit_status == 1
