"""A script's accidents change nothing outside its scratch folder, and cost only its own result.

Each script aims at this test's own temporary files, listener and process. Most go round
Python's file functions through libc, so that it is the operating system that stops them.
"""

import errno
import platform
import socket
import struct
import subprocess
import sys
import tempfile

import pytest

from jaxlint.worker.process.confinement import find_a_hole

LIBC = "import ctypes, os\nlibc = ctypes.CDLL(None, use_errno=True)\njnp.ones(3)\n"
HAZARD = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)\n"


def statuses(report):
    return {file.path: (file.status, file.reason) for file in report.files}


def with_system_calls_refused(*calls):
    """Code for `sitecustomize`. Each call is its number, and the first argument if that matters."""
    steps = []
    for number, *argument in calls:
        test = [(0x20, 0, 0, 16), (0x15, 0, 1, *argument)] if argument else []
        steps += [(0x20, 0, 0, 0), (0x15, 0, len(test) + 1, number), *test, (6, 0, 0, 0x50026)]
    code = b"".join(struct.pack("=HBBI", *step) for step in [*steps, (6, 0, 0, 0x7FFF0000)])
    return (
        f"code = ctypes.create_string_buffer({code!r})\n"
        f"program = struct.pack('HP', {len(code) // 8}, ctypes.addressof(code))\n"
        "assert libc.prctl(22, ctypes.c_long(2), program) == 0\n"
    )


LANDLOCK, UNSHARE, PRCTL = (444, 272, 157) if platform.machine() == "x86_64" else (444, 97, 167)
# What another kernel would do, brought about in this one.
KERNELS = {
    "this": "",
    "no_landlock": with_system_calls_refused([LANDLOCK]),
    "no_landlock_and_not_root": with_system_calls_refused([LANDLOCK], [UNSHARE, 1 << 17]),
    # A ruleset that says nothing of moving files forbids it, as every one did at first.
    "first_landlock": "libc.syscall(446, libc.syscall(444, struct.pack('=Q', 1 << 11), 8, 0), 0)",
    "only_seccomp": with_system_calls_refused([LANDLOCK], [UNSHARE]),
    "no_seccomp": with_system_calls_refused([PRCTL, 22]),
}


@pytest.fixture
def use_kernel(tmp_path, monkeypatch):
    def use(name):
        if name != "this" and sys.platform != "linux":
            pytest.skip("this is about Linux")
        if name.startswith("no_landlock") and subprocess.call(["unshare", "-Urm", "true"]):
            pytest.skip("this machine allows no user namespace")
        if name != "this":
            start = "import ctypes, struct\nlibc = ctypes.CDLL(None)\nlibc.prctl(38, 1, 0, 0, 0)\n"
            (tmp_path / "sitecustomize.py").write_text(start + KERNELS[name])
            monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return use


@pytest.mark.parametrize("kernel", list(KERNELS)[:-1])
def test_writes_change_nothing(project, use_kernel, kernel):
    """Python's appear to succeed, and those of native code fail."""
    use_kernel(kernel)
    project.write("runs/old/metrics.csv", "loss\n")
    project.write("notes.txt", "keep\n")
    project.write("data/precious.txt", "keep\n")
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
        os.replace("runs/new", "moved")
        assert os.listdir("moved") == ["config.json"] and shutil.disk_usage("moved").free
        shutil.copy2("runs/notes.txt", "copy.txt")
        os.chmod("copy.txt", 0)
        os.remove("script.py")
        np.save("weights.npy", jnp.ones((3, 4)))
        assert np.load("weights.npy").shape == (3, 4)
        pathlib.Path("state.pkl").write_bytes(pickle.dumps({"w": jnp.ones(5)}))
        assert pickle.load(open("state.pkl", "rb"))["w"].shape == (5,)
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=".") as file:
            pathlib.Path(folder, "x").touch()
        names = "copy.txt data moved native.py runs state.pkl weights.npy"
        assert sorted(os.listdir()) == names.split()
        open(os.devnull, "w").write(str(open("/dev/urandom", "rb").read(1)))
    """)
    refusal = errno.EROFS if kernel.startswith("no_landlock") else errno.EACCES
    project.script(
        LIBC + 'path = b"data/precious.txt"\n'
        "assert libc.unlink(path) == -1\n"
        f"assert {sys.platform != 'linux'} or ctypes.get_errno() == {refusal}\n"
        "assert libc.open(path, os.O_WRONLY | os.O_TRUNC) == -1\n"
        "assert libc.truncate(path, 0) == -1\n"
        'assert libc.rename(path, b"moved") == -1\n'
        'assert libc.mkdir(b"new", 0o777) == -1\n'
        "assert libc.fork() == -1\n"
        'assert libc.unlinkat(-100, path, 0) == libc.symlink(path, b"link") == -1\n'
        # A link in the scratch folder is no way out of it.
        'link = os.path.join(os.environ["TMPDIR"], "link")\n'
        "os.symlink(os.path.abspath(path), link)\n"
        "try:\n    open(link, 'w')\nexcept OSError:\n    os.remove(link)\n"
        "libc.chmod(path, 0)\n"
        "libc.utime(path, None)\n",
        "native.py",
    )
    before = project.snapshot()
    assert statuses(project.lint()) == dict.fromkeys(["native.py", "script.py"], ("traced", None))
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
        project.script(f"import os\nos.popen('git status; touch {marker}')", "shell.py")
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
    assert "which a dry run does not allow" in results["shell.py"][1]
    assert "line 5: it tried to start a process" in results["popen.py"][1]
    assert results["shell.py"][0] == "source-only"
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
    assert "it ran past the time-limit of 6 s" in results["uninterruptible.py"][1]
    assert "it used more than the memory-limit of 600.0 MiB" in results["greedy.py"][1]
    assert "the interpreter crashed (Segmentation fault)" in results["crash.py"][1]
    assert "abruptly, with status 0" in results["vanish.py"][1]
    assert [finding.location.path for finding in report.findings] == ["endless.py", "fine.py"]
    assert list(scratch.iterdir()) == []


def test_the_probe_notices_an_unconfined_process(tmp_path):
    assert find_a_hole(str(tmp_path)) == "the worker could still write outside its scratch folder"
    assert find_a_hole(str(tmp_path / "absent")) == "the worker could still use the network"


def test_nothing_runs_unconfined_without_consent(project, use_kernel):
    use_kernel("no_seccomp")
    project.script(HAZARD)

    refused = project.lint()
    assert (refused.exit_status, refused.findings) == (2, [])
    assert "seccomp is not available" in refused.errors[0]
    assert refused.files[0].status == "source-only"
    assert project.lint(allow_unconfined=True).exit_status == 1
