"""Scripts that check, by their own assertions, that the dry run behaves as JAX would."""

import pytest

# Unlike `assert`, which a dry run excuses after a cut loop or a made-up value.
REQUIRE = "def require(fact):\n    if not fact:\n        raise ValueError('not so')\n"

FAITHFUL = {
    "huge_arrays": """
x = jnp.ones((10**6, 10**6))
y = jax.jit(lambda x: x @ x.T)(x).astype(jnp.bfloat16).block_until_ready()
require(isinstance(y, jax.Array) and y.nbytes == 2 * 10**12 and len(y) == 10**6)
print(y, f"{y.mean():.3f}", float(y.sum()), y[0, 0].item(), jax.device_get(y).shape)
""",
    "small_values_are_true": """
sizes = jnp.arange(5) ** 2
require(jnp.zeros(int(sizes.sum())).shape == (30,))
require(sizes[sizes > 3].shape == (3,) and jnp.unique(jnp.array([1, 1, 2])).shape == (2,))
require(jnp.zeros(int(jax.jit(lambda i: sizes[i])(3))).shape == (9,))
require([10, 20, 30][jnp.argmax(jnp.array([0.0, 5.0, 1.0]))] == 20)
if jax.random.uniform(jax.random.key(0)) < 0.9:  # It is 0.9477.
    raise ValueError
""",
    "weak_types_and_keys": """
require((jnp.ones(3, jnp.bfloat16) * jnp.asarray(2.0)).dtype == jnp.bfloat16)
first, *rest = jax.random.split(jax.random.key(0), 4)
raw = jax.random.key_data(first)
require(len(rest) == 3 and raw.shape == (2,) and jax.random.wrap_key_data(raw).shape == ())
require(str(jax.random.key_impl(first)) == str(jax.random.key_impl(jax.random.key(1))))
""",
    "huge_numpy_data": """
data = np.random.default_rng(0).normal(size=(10**6, 4096)).astype(np.float32)
data = (data - data.mean(axis=0)) / np.std(data)
data[:, 0] = 1
shuffled = np.concatenate([data, np.zeros((10**6, 4096), np.float32)])[np.arange(2 * 10**6)]
require(jnp.asarray(shuffled).shape == (2 * 10**6, 4096) and shuffled.dtype == np.float32)
require((data @ np.random.randn(4096)).shape == (10**6,))
""",
    "sharding": """
import os
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
mesh = jax.make_mesh((8,), ("data",), axis_types=(jax.sharding.AxisType.Explicit,))
jax.set_mesh(mesh)
x = jax.device_put(np.ones((16, 4)), jax.P("data"))
y = jax.shard_map(lambda b: jax.lax.psum(b, "data"), out_specs=jax.P())(x * 2)
require((x + 1).sharding.spec[0] == "data" and y.shape == (2, 4))
require(x.addressable_shards[0].data.shape == (2, 4) and len(list(x)) == 16)
""",
    "ahead_of_time": """
table = jnp.ones((3, 3))
lowered = jax.jit(lambda x, n: x @ table * n, static_argnums=1).lower(table, 2)
require(lowered.compile()(table).shape == (3, 3) and "dot_general" in lowered.as_text())
""",
    "references_and_threads": """
from concurrent.futures import ThreadPoolExecutor
counter = jax.new_ref(jnp.zeros(3))
counter[0] += 1
require(ThreadPoolExecutor().submit(lambda: counter[...] * 2).result().shape == (3,))
""",
    "accelerator_settings": """
jax.config.update("jax_platforms", "tpu")
jax.distributed.initialize()
require(jax.device_put(jnp.ones(3), jax.devices("gpu")[0]).shape == (3,))
""",
    "endless_training": """
step = jax.jit(lambda x: x + 1)
x, losses = jnp.ones((4096, 4096)), []
for i in range(10**9):
    x = step(x)
require(i == 10**9 - 1)
for _ in range(500):
    losses.append(step(x).sum())
require(jnp.stack(losses).shape == (500,))
while True:
    x = step(x)
""",
    "loops_that_build_run_whole": """
layers, blocks, total = [], {}, 0
for i in range(48):
    layers.append(jax.random.normal(jax.random.key(i), (8, 8)))
    blocks[i] = jnp.zeros(8)
for i in range(10_000):
    total += i
def traced(x):
    visits = 0
    for layer in layers:
        x, visits = x @ layer, visits + 1
    require(visits == 48)
    return x.sum()
jax.jit(traced)(jnp.ones(8))
jax.grad(traced)(jnp.ones(8))
def generated():
    for i in range(100):
        yield jax.jit(traced)(jnp.ones(8))
require(len(blocks) == 48 and total == 49_995_000 and len(list(generated())) == 100)
""",
    "unlike_turns_are_not_skipped": """
seen = set()
for width in [8, 8, 8, 64, 8, 8]:
    seen.add(jax.jit(lambda x: x + 1)(jnp.ones(width)).shape)
for function in iter([jnp.sin, jnp.cos, jnp.tan, jnp.exp, jnp.log]):
    jax.jit(lambda x: function(x))(1.0)
require(len(seen) == 2 and function is jnp.log)
""",
    "loop_syntax_keeps_its_meaning": """
for i in range(3):
    jnp.ones(3)
    if i == 1:
        break
else:
    raise ValueError
while (i := i + 1) < 4:
    continue
else:
    i *= 10
require(i == 40)
""",
    "checks_on_made_up_values": """
loss = jnp.ones((4096, 4096)).mean()
assert not jnp.isnan(loss) and float(loss) < 0.01
np.testing.assert_allclose(loss, 0.0)
if jnp.isnan(loss):
    raise ValueError("diverged")
if not jax.device_get(loss > 0):
    raise ValueError("diverged")
if jnp.isfinite(loss):
    print("fine")
else:
    raise ValueError("diverged")
""",
    "plots_and_trackers": """
import matplotlib.pyplot as plt
import wandb
from flax.training import checkpoints, train_state
from tqdm.auto import tqdm
from some_absent_logger import Logger, timed
figure, (left, middle, right) = plt.subplots(1, 3)
with wandb.init(project="x") as run, Logger("runs"):
    for row in (bar := tqdm(jnp.ones((4, 2)))):
        bar.set_description("x")
        left.plot(row)
@timed
def shape():
    return row.shape
require(shape() == (2,) and checkpoints.restore_checkpoint("x", 3) == 3)
require(isinstance(train_state.TrainState, type))
try:
    import another_absent_package
except ImportError:
    another_absent_package = None
require(another_absent_package is None)
""",
    "primitive_with_a_jaxpr_among_other_things": """
import jax.extend
import equinox.internal as eqxi
carry = eqxi.while_loop(lambda c: c < 3, lambda c: c + 1, 0.0, max_steps=4, kind="checkpointed")
opaque = jax.extend.core.Primitive("opaque")
opaque.def_abstract_eval(lambda x, **_: x)
opaque.bind(carry, parts=(jax.make_jaxpr(jnp.sin)(1.0), object()))
""",
    "threads_left_waiting_by_a_cut_loop": """
import queue, threading, time
batches, step, done = queue.Queue(maxsize=1), jax.jit(lambda x: x + 1), []
producer = threading.Thread(target=lambda: [batches.put(np.ones(3)) for _ in range(100)])
producer.start()
for _ in range(100):
    step(batches.get())
producer.join()
sleeper = threading.Thread(target=lambda: done.append(time.sleep(0.3)))
sleeper.start()
sleeper.join()
require(done)
""",
    "many_fetched_arrays": """
step = jax.jit(lambda x: x + 1)
frames = jax.device_get([step(jnp.ones((2048, 1024))) for _ in range(4)]) * 1000
require(np.stack([np.array(frame) for frame in frames]).nbytes > 2**34)
require(np.array(frames).shape == (4000, 2048, 1024) and np.vstack(frames).shape[0] == 8_192_000)
""",
    "huge_shards": """
sharding = jax.sharding.SingleDeviceSharding(jax.devices()[0])
data = np.zeros((10**6, 10**6), np.float32)
require(jax.make_array_from_callback(data.shape, sharding, data.__getitem__).shape == data.shape)
""",
    "clean_exit": "jnp.ones(3)\nraise SystemExit(0)",
}

STOPPED = {
    "exception": ("jnp.ones(3)\njnp.ones(3) @ jnp.ones(4)", "partial", "line 5: TypeError"),
    "true_assertion": ("assert jnp.ones(3).ndim == 4", "partial", "line 4: AssertionError"),
    "stub_as_array": ("import absent\njnp.asarray(absent.load())", "source-only", "`absent.load`"),
    "stub_as_size": ("import absent\nnp.zeros(absent.n)", "source-only", "`absent.n`"),
    "stub_as_image": ("import absent\nabsent.f().__array_interface__", "source-only", "`absent.f`"),
    "absent_framework": ("import jraph\njraph.batch()", "source-only", "`jraph` is not installed"),
    "absent_launcher": ("import absent\nabsent.run(jnp.ones)", "source-only", "calls `absent`"),
    "swallowed_main": (
        "import absent\ndef main():\n    jnp.ones(4)\njnp.ones(3)\nabsent.run(main)",
        "partial",
        "`main` is left for `absent` to call",
    ),
    "only_definitions": ("A = jnp.ones(3)\ndef f(x): return x", "source-only", "nothing calls"),
}

WIDE = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"
MADE_UP = "x = jnp.ones((4096, 4096))\n"
GUESSED = {
    "size": f"{MADE_UP}n = int(x.sum())\njnp.zeros(n)\n{WIDE}",
    "mask": f"{MADE_UP}x[0][x[0] > 0]\n{WIDE}",
    "value_after_a_cut_loop": (
        "n, step = jnp.int32(0), jax.jit(lambda n: n + 1)\nfor _ in range(99):\n    n = step(n)\n"
        f"jnp.zeros(int(n))\n{WIDE}"
    ),
}
TRUSTED = {
    "branch": f"{MADE_UP}if x.sum() > 0:\n    pass\nelse:\n    {WIDE}",
    "branch_through_a_name": f"{MADE_UP}loss = float(x.sum())\nif loss > 0.5:\n    {WIDE}",
    "branch_on_a_missing_package": f"import absent\nif absent.flag:\n    {WIDE}",
    "before_the_guess": f"{WIDE}\n{MADE_UP}jnp.zeros(int(x.sum()))",
    "after_printing": f"{MADE_UP}hits = int(x.sum())\nprint(hits, f'{{hits / 2}}')\n{WIDE}",
    "after_a_guard": f"{MADE_UP}if jnp.isnan(x).any():\n    print('nan')\n{WIDE}",
    "after_tracking_the_best": (
        f"{MADE_UP}best = 9.0\nif x.sum() < best:\n    best = x.sum()\nprint(best)\n{WIDE}"
    ),
    "after_rolling": f"{MADE_UP}jnp.roll(x, x[0].argmax())\n{WIDE}",
    "after_indexing": f"{MADE_UP}x[x[0].argmax()] ** x.sum().astype(int)\n{WIDE}",
}
X64 = f"import os\nos.environ['JAX_ENABLE_X64'] = '1'\nimport jax.numpy as jnp\n{WIDE}\n"


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = {name: REQUIRE + text for name, text in FAITHFUL.items()}
    scripts |= {name: text for name, (text, _, _) in STOPPED.items()} | GUESSED | TRUSTED
    scripts["x64_too_late"] = X64
    scripts["eager_gradients"] = (
        "f = lambda x: jnp.sin(x) * x\nfor _ in range(30):\n"
        "    jax.grad(f)(1.0)\n    jax.grad(jax.jit(f))(1.0)"
    )
    scripts["counts"] = "f = jax.jit(jax.hessian(jnp.sin))\nfor x in (1.0, 2.0):\n    f(x)"
    files = {
        "x64.py": X64,
        "app/__init__.py": "",
        "app/model.py": f"import jax.numpy as jnp\ndef f():\n    {WIDE}\n",
        "app/train.py": "from .model import f\nif __name__ == '__main__':\n    f()\n",
        "local/datasets.py": "SIZE = 3\n",
        "local/run.py": "import datasets, jax\njax.numpy.ones(datasets.SIZE)\n",
    }
    return lint_scripts(scripts, files=files)


@pytest.mark.parametrize("name", FAITHFUL)
def test_script_runs_to_its_end(results, name):
    file, _ = results[name]
    assert (file.status, file.reason) == ("traced", None)


@pytest.mark.parametrize("name", STOPPED)
def test_a_script_that_stops_is_never_called_traced(results, name):
    file, _ = results[name]
    _, status, reason = STOPPED[name]
    assert file.status == status
    assert reason in file.reason


@pytest.mark.parametrize("name", GUESSED)
def test_a_made_up_value_supports_no_finding(results, name):
    file, findings = results[name]
    assert (file.status, [finding.rule for finding in findings]) == ("partial", ["unchecked"])
    assert file.stop.kind == "made-up-value"


@pytest.mark.parametrize("name", TRUSTED)
def test_a_made_up_value_that_decides_nothing_withholds_nothing(results, name):
    file, findings = results[name]
    assert (file.status, len(findings)) == ("traced", 1)


def test_settings_made_before_importing_jax_take_effect(results):
    assert [finding.bytes for finding in results["x64"][1]] == [9 * 9 * 8]
    assert [finding.bytes for finding in results["x64_too_late"][1]] == [9 * 9 * 4]


def test_a_finding_belongs_to_the_module_that_holds_it(results):
    model, findings = results["app/model"]
    assert (model.status, results["app/train"][0].status) == ("traced", "traced")
    assert [finding.origin for finding in findings] == ["from the call at app/train.py:3"]


def test_a_project_module_is_not_mistaken_for_a_data_library(results):
    assert results["local/run"][0].status == "traced"


def test_programs_and_gradients_are_counted_once(results):
    file, _ = results["counts"]
    assert (file.programs, file.gradients) == (1, 1)


def test_jax_numpy_functions_are_not_taken_for_the_users_jit(results):
    plain, jitted = results["eager_gradients"][1]
    assert plain.note is None
    assert "a jit inside the gradient" in jitted.note


@pytest.mark.parametrize("by_variable", [False, True])
def test_experimental_checkpoints_are_not_passed_in_silence(project, monkeypatch, by_variable):
    if by_variable:
        monkeypatch.setenv("JAX_REMAT3", "1")
    setting = "" if by_variable else "jax.config.update('jax_remat3', True)"
    project.script(f"{setting}\njax.checkpoint(jnp.sin)(1.0)\n{WIDE}")
    report = project.lint()
    assert [finding.rule for finding in report.findings] == ["unchecked", "where-broadcast"]
    assert "`jax_remat3`" in report.files[0].reason


def test_a_stop_that_a_cut_loop_may_have_caused_says_so(project):
    project.script("""
        step, seen = jax.jit(lambda x: x + 1), {}
        for i in range(100_000):
            seen[i] = step(1.0)
        print(seen[500])
    """)
    (file,) = project.lint().files
    assert file.reason.endswith("KeyError: 500, perhaps only because the dry run cut a loop short")
