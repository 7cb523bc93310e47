"""Whatever goes wrong: a message and no traceback, and no process or folder left behind."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

HAZARD = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)\n"
ENDLESS = "import threading\nthreading.Event().wait()\n"
# PR_CAPBSET_DROP of the two capabilities that let root read anything.
OBEY_PERMISSIONS = "for bit in (1, 2): ctypes.CDLL(None).prctl(24, bit, 0, 0, 0)"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "temporary").mkdir()
    return tmp_path / "temporary"


@pytest.fixture
def start(project, scratch):
    def start(*arguments, first="", **options):
        # Not `preexec_fn`, which can hang in a process that has JAX's threads.
        launch = f"import ctypes, os, resource, signal, sys\n{first}\n"
        launch += "os.execv(sys.argv[1], sys.argv[1:])"
        command = [sys.executable, "-c", launch, sys.executable, "-m", "jaxlint"]
        command += ["--python", sys.executable, *arguments]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return subprocess.Popen(command, env={**os.environ, "TMPDIR": str(scratch)}, **options)

    return start


def workers(scratch):
    """The fork server and its children, which have the scratch folder on their command lines."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [int(file.parent.name)] * (bytes(scratch) in file.read_bytes())
    return sorted(found)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("running", [1, 2], ids=["importing", "tracing"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(project, start, scratch, number, running):
    project.script(ENDLESS)
    before = project.snapshot()
    process = start(first="signal.signal(signal.SIGINT, signal.SIG_DFL)")
    until(lambda: len(workers(scratch)) >= running)
    process.send_signal(number)
    assert process.communicate() == ("", "")
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    until(lambda: not workers(scratch))
    assert (list(scratch.iterdir()), project.snapshot()) == ([], before)


def test_a_killed_fork_server_costs_only_the_files_that_were_running(project, start, scratch):
    width = min(8, len(os.sched_getaffinity(0)))
    for n in range(width):
        project.script(ENDLESS, f"a{n}.py")
    project.script(HAZARD, "z.py")
    process = start("--output-format", "json")
    until(lambda: len(workers(scratch)) > width)
    os.kill(
        int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGKILL
    )
    report = json.loads(process.communicate()[0])
    assert [file["status"] for file in report["files"]] == ["error"] * width + ["traced"]
    assert "worker was lost" in report["files"][0]["reason"]
    assert [f["rule"] == "unchecked" for f in report["findings"]] == [True] * width + [False]
    assert (workers(scratch), list(scratch.iterdir())) == ([], [])


def test_a_closed_or_full_output(project, start):
    project.write("broken.py", "def (")
    reader, writer = os.pipe()
    os.close(reader)
    process = start(stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 2)
    with open("/dev/full", "w") as full:
        process = start(stdout=full)
    assert process.communicate()[1] == "jaxlint: error: [Errno 28] No space left on device\n"
    assert process.returncode == 2


def test_a_disk_with_no_room_for_a_result(project, start):
    project.script(HAZARD)
    project.script("for _ in range(99):\n    jax.grad(jnp.sin)(1.0)", "loop.py")
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))"
    process = start(first=f"{limit}; os.environ['PYTHONDONTWRITEBYTECODE'] = '1'")
    out, err = process.communicate()
    assert "failed: loop.py, script.py: its result could not be written" in out
    assert ("warning[unjitted-grad]" in out, err) == (True, "")


@pytest.mark.parametrize("in_git", [False, True])
def test_a_read_only_checkout_with_unreadable_parts(project, start, in_git):
    if in_git:
        subprocess.run(["git", "init", "-q"], check=True)
    project.script(HAZARD, "listed/inside.py").parent.chmod(0o444)
    project.script(HAZARD)
    project.script(HAZARD, "secret.py").chmod(0)
    project.script(HAZARD, "locked/inside.py").parent.chmod(0)
    project.root.chmod(0o555)
    process = start("--output-format", "concise", first=OBEY_PERMISSIONS)
    out, err = process.communicate()
    assert (process.returncode, out.startswith("script.py:4:1: warning")) == (2, True)
    assert err.splitlines() == [
        "jaxlint: error: listed/inside.py: Permission denied",
        "jaxlint: error: locked: Permission denied",
        "jaxlint: error: secret.py: Permission denied",
    ]
