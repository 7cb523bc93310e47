"""Correct code that a cut loop, or a coincidence of sizes, once made look hazardous."""

import pytest

STEP = "step = jax.jit(lambda w: w * 0.9)\nw = jnp.ones(())\n"
CLEAN = {
    "leaves_early": f"""{STEP}losses = jnp.zeros(100)
for i in range(500):
    w = step(w)
    losses = losses.at[i].set(w)
    if i + 1 >= 100:
        break
""",
    "offset_set_on_some_turns": f"""{STEP}ring = jnp.zeros(64)
for i in range(1000):
    if i % 64 == 0:
        start = i
    w = step(w)
    ring = ring.at[i - start].set(w)
""",
    "key_set_on_some_turns": """
noisy = lambda w, key: jnp.sum((w * jax.random.normal(key, (3,))) ** 2)
step = jax.jit(lambda w, key: w - jax.grad(noisy)(w, key))
w, key = jnp.ones(3), jax.random.key(0)
for i in range(1002):
    if i % 100 == 0:
        key, sub = jax.random.split(key)
    w = step(w, jax.random.fold_in(sub, i % 100))
""",
    "copy_made_on_some_turns": """
step = jax.jit(lambda w: w * 0.9, donate_argnums=0)
best = w = jnp.ones(4)
for i in range(1, 1051):
    w = step(w)
    if i % 100 == 0:
        best = jnp.copy(w)
print(best + 1)
""",
    "set_on_one_turn": f"""{STEP}for i in range(100):
    w = step(w)
    if i == 50:
        halfway = w
print(w - halfway)
""",
    "target_network": """
step = jax.jit(lambda w, target: w - 0.1 * (w - target))
w, target = jnp.ones((4096, 8192)), jnp.zeros((4096, 8192))
for i in range(1000):
    w = step(w, target)
    if i % 100 == 99:
        target = w
""",
    "buffer_read_on_some_turns": f"""{STEP}import random
buffer = []
for i in range(100_000):
    w = step(w)
    buffer.append(i)
    if i > 0 and i % 5000 == 0:
        batch = random.sample(buffer, 256)
""",
    "length_mask": """
lengths = (jnp.ones((32, 32), int) > 0).sum(-1, keepdims=True)
print(((jnp.arange(32) < lengths) * jnp.ones((32, 32))).mean())
""",
    "sweep_of_sizes": """
square = jax.jit(lambda a: a @ a)
for n in [8, 16, 32, 64, 128, 256, 512, 1024]:
    print(square(jnp.ones((n, n))))
""",
    "short_eager_optimiser": """
import optax
optimiser, w = optax.scale_by_lbfgs(), jnp.ones(4)
state = optimiser.init(w)
for _ in range(16):
    update, state = optimiser.update(2 * w, state, w)
    w = w - update
""",
    "shuffled_alike": """
key = jax.random.key(0)
x = jax.random.permutation(key, jnp.ones((100, 4)))
y = jax.random.permutation(key, jnp.arange(100.0))
jax.jit(jax.grad(lambda w: jnp.mean((x @ w - y) ** 2)))(jnp.ones(4))
""",
    "loop_inside_a_sampler": "print(jax.random.multinomial(jax.random.key(0), 9, jnp.ones(4) / 4))",
    "compilation_timed": f"""{STEP}import timeit
compile_time = timeit.timeit(lambda: step(w), number=1)
""",
}
OTHERS = {
    "random_lengths": """
lengths, step, w = np.random.default_rng(0), jax.jit(lambda w, x: w - x.mean(0)), jnp.ones(4)
for _ in range(500):
    w = step(w, np.ones((lengths.integers(5, 200), 4), "float32"))
""",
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


def test_lengths_that_repeat_now_and_then_still_recompile(results):
    assert [finding.rule for finding in results["random_lengths"][1]] == ["recompile"]


def test_a_script_that_only_waits_is_stopped(results):
    assert "line 7: it waits in a loop" in results["polls"][0].reason
