"""What a loop keeps is counted, though the dry run skips most of its iterations."""

import contextlib
import gc
import json

import jax
import jax.numpy as jnp
import pytest

from conftest import Project
from test_memory import GiB, MiB, memory

START = """
import collections
step = jax.jit(lambda u: u + 1)
u, kept, named = jnp.ones(SIZE), [], {}
class Log:
    def keep(self, row):
        self.last = (getattr(self, "last", None), [row])
log = Log()
"""


def loop(body, before="", after=""):
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    return f"{before}\nfor t in range(STEPS):\n    u = step(u)\n{lines}{after}\n"


STEPS = 100_000
# Each script, and the arrays of a MiB that it holds at its peak.
KNOWN = {
    "named": (loop("named[t] = {'u': u, 'v': -u}"), 2 * STEPS),
    "by_a_method": (loop("log.keep(u)"), STEPS),
    "every_tenth": (loop("if t % 10 == 9: kept.append(u)"), STEPS // 10),
    "after_a_burn_in": (loop("if t >= 30_000: kept.append(u)"), STEPS - 30_000),
    "seldom": (loop("if t % 2000 == 1999: kept.append(u)"), STEPS // 2000),
    "program_after_a_warm_up": (
        loop("if t > 5000: jax.jit(jnp.tile, static_argnums=1)(u, 99)"),
        100,
    ),
    "program_on_an_unknown_branch": (
        "if step(jnp.ones(1 << 21))[0] > 0:\n step(u)\n"
        "else:\n jax.jit(lambda v: jnp.tile(v, 99))(u)",
        100,
    ),
    "counted_by_a_while": ("t = 0\nwhile t < STEPS:\n u = step(u); kept.append(u); t += 1", STEPS),
    "nested": (
        "for _ in range(STEPS // 100):\n for _ in range(100):\n  u = step(u); kept.append(u)",
        STEPS,
    ),
    "each_epoch": (
        "for _ in range(STEPS // 100):\n kept.append(u)\n for _ in range(100): u = step(u)",
        STEPS // 100,
    ),
    "concatenated": (loop("rows = jnp.concatenate([rows, u])", "rows = u"), 2 * STEPS),
    "stacked": (loop("kept.append(u)", after="trajectory = jnp.stack(kept)"), 2 * STEPS),
    "stopped_at_the_end": ("u = step(u); open('absent.csv')", 2),
    "window": (loop("kept.append(u); if len(kept) > 50: kept.pop(0)"), 52),
    "long_ring": (loop("named[t % 10_000] = u"), 10_001),
    "cleared": (loop("kept.append(u); if t % 70 == 69: kept.clear()"), 70),
    "long_queue": (
        loop("queue.append((t, u))", "queue = collections.deque(maxlen=STEPS // 2)"),
        STEPS // 2,
    ),
    "ring": (loop("ring[t % 9000] = u", "ring = [None] * 9000"), 9000),
    "queued_and_listed": (
        loop("queue.append(u); kept.append(u)", "queue = collections.deque(maxlen=STEPS // 2)"),
        STEPS,
    ),
    "on_the_host": (loop("kept.append(jax.device_get(u))"), 2),
    "best_so_far": (loop("if t % 1000 == 999: best = u"), 3),
    "window_in_each_epoch": (
        "for _ in range(STEPS // 100):\n kept = []\n for _ in range(100):\n"
        "  u = step(u); kept = kept[-9:] + [u]",
        11,
    ),
    "losses": (loop("kept.append(u.sum())", after="jnp.stack(kept).mean()"), 2),
    "endless_losses": ("while True:\n u = step(u); kept.append(u.sum())", 2),
}
UNKNOWN = {
    "endless": ("while True:\n u = step(u); kept.append(u)", "whose length is not known"),
    "lengths_from_a_generator": (
        "for n in (n for n in range(1, STEPS)):\n jax.jit(lambda v: v[:, None] * v)(np.ones(n))\n"
        " for _ in range(8): u = step(u)",
        "sizes were still changing",
    ),
    "pile_given_to_a_program": (
        loop("kept.append(u[:999])", after="jax.jit(lambda v: v @ v.T)(jnp.stack(kept))"),
        "is given arrays that grow",
    ),
    "sized_by_a_value": ("step(u); step(jnp.ones(int(jnp.ones(1 << 21).sum())))", "made up"),
    "stopped_before_more": ("step(u); open('absent.csv'); jnp.tile(u, 99999)", "was not traced"),
    "stopped_in_a_loop": (loop("kept.append(u); open('absent/log', 'w')"), "absent/log"),
}


def sized(text, size, steps):
    return (START + text).replace("SIZE", str(size)).replace("STEPS", str(steps))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("loops").resolve())
    for name, (text, _) in (KNOWN | UNKNOWN).items():
        project.script(sized(text, MiB // 4, STEPS), f"{name}.py")
    with contextlib.chdir(project.root):
        _, out, _ = memory(".", "--output-format=json", "--budget=20GiB")
    return {file["path"].removesuffix(".py"): file for file in json.loads(out)["files"]}


@pytest.mark.parametrize("name", KNOWN)
def test_the_peak_is_that_of_the_whole_loop(files, name):
    nbytes = KNOWN[name][1] * MiB
    assert files[name]["total"] == pytest.approx(nbytes, rel=0.01, abs=2 * MiB)
    assert files[name]["fits"] is (nbytes <= 20 * GiB)


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_peak_that_is_not_known_is_not_within_the_budget(files, name):
    file = files[name]
    assert (file["fits"], file["incomplete"]) == (None, True)
    assert 0 < file["at_least"] < 20 * GiB
    assert any(UNKNOWN[name][1] in doubt["reason"] for doubt in file["doubts"])


def test_the_table_and_the_page_say_what_is_known_and_why(project):
    project.script(sized(UNKNOWN["endless"][0], MiB // 4, STEPS))
    status, out, _ = memory("script.py", "--budget=20GiB", "--html=page.html")
    assert status == 2
    for text in (out, (project.root / "page.html").read_text()):
        assert "peak at least" in text and "is within" not in text
        assert "not known: script.py:11: arrays pile up in this loop" in text


def test_the_rule_counts_a_pile_and_does_not_pass_an_endless_one(lint_scripts):
    texts = {"listed": loop("kept.append(u)"), "endless": UNKNOWN["endless"][0]}
    scripts = {name: sized(text, MiB // 4, STEPS) for name, text in texts.items()}
    results = lint_scripts(scripts, 'memory-budget = "20GiB"')
    rules = {name: [finding.rule for finding in found] for name, (_, found) in results.items()}
    assert rules == {"listed": ["memory-budget"], "endless": ["unchecked"]}
    assert results["listed"][1][0].bytes == pytest.approx(STEPS * MiB, rel=0.01)


@pytest.mark.parametrize("name", ["named", "every_tenth", "nested", "window", "long_queue"])
def test_a_real_run_holds_as_many(files, name):
    steps, size = 2000, 8
    gc.collect()
    before = sum(array.nbytes for array in jax.live_arrays())
    scope = {"jax": jax, "jnp": jnp}
    exec(sized(KNOWN[name][0], size, steps), scope)
    held = (sum(array.nbytes for array in jax.live_arrays()) - before) / (4 * size)
    scope.clear()
    scale = 1 if name == "window" else STEPS / steps
    assert held * scale == pytest.approx(files[name]["total"] / MiB, rel=0.05)
