"""Correct code that could stop a dry run which shortens its loops and does not wait."""

import pytest

STEP = "step = jax.jit(lambda w: w * 0.9)\nw = jnp.ones(())\n"
CLEAN = {
    "set_on_one_iteration": f"""{STEP}for i in range(100):
    w = step(w)
    if i == 50:
        halfway = w
print(w - halfway)
""",
    "buffer_read_on_some_iterations": f"""{STEP}import random
buffer = []
for i in range(100_000):
    w = step(w)
    buffer.append(i)
    if i > 0 and i % 5000 == 0:
        batch = random.sample(buffer, 256)
""",
}
OTHERS = {
    "polls": "import os, time\njnp.ones(3)\nwhile not os.path.exists('ready'):\n    time.sleep(5)",
    "pauses": "import time\ntime.sleep(9999)\njnp.ones(3)",
}


@pytest.fixture(scope="module")
def results(lint_scripts):
    return lint_scripts(CLEAN | OTHERS, 'select = ["memory", "correctness", "speed"]')


@pytest.mark.parametrize("name", [*CLEAN, "pauses"])
def test_clean(results, name):
    result, findings = results[name]
    assert (result.status, [finding.message for finding in findings]) == ("traced", [])


def test_a_script_that_only_waits_is_stopped(results):
    assert "line 7: it waits in a loop" in results["polls"][0].reason
