"""What a script does around its training step, and that must not keep a dry run from it."""

import pytest

STEP = "\njax.grad(jnp.sum)(jnp.ones(4))\n"
LARGE_STATE = """
@jax.jit
def init(key, start):
    inner = jax.jit(lambda key: (start + 2, jax.random.normal(key, (32000, 1024))))
    return dict(zip(("step", "table"), inner(key)))

@jax.jit
def update(state):
    return dict(step=state["step"] + 1, table=state["table"] * 2, most=state["table"].argmax())

state = update(init(jax.random.key(0), 4))
"""
# Each ends by making an array whose size is right only if the values before it were.
TRUE = {
    "counter": LARGE_STATE + "size = int(state['step'] + 0)",
    "run_id": """
import json, os, pathlib, mlflow, wandb
run = wandb.init(config={"width": 3})
wandb.config.update({"depth": 4}, allow_val_change=True)
pathlib.Path("id").write_text(wandb.util.generate_id())
json.dumps({"id": run.id, "name": "-".join([wandb.run.name, mlflow.start_run().info.run_id])})
assert os.path.join("runs", run.name, "log").startswith("runs/")
size = run.config.width + wandb.config["depth"]
""",
    "version": """
import absent_gym, wandb
assert int(wandb.__version__.split(".")[0]) >= 0
size = int(absent_gym.__version__.split(".")[1])
""",
    "stated_object": """
import absent_gym
space = absent_gym.make()
assert isinstance(space, absent_gym.Discrete) and not isinstance(jnp.ones(1), absent_gym.Box)
size = space.n
""",
    "imported_by_a_stub": """
import absent_gym
jax.experimental.multihost_utils.assert_equal(jax.random.normal(jax.random.key(0), (99, 99)))
size = 7
""",
    "stated_class": """
import dataclasses
@dataclasses.dataclass
class Corpus:
    width: int
size = Corpus(6).rows
""",
    "element_spec": """
import tensorflow as tf
rows = tf.data.Dataset.from_tensor_slices({"x": np.ones((9, 7), "float32")})
ids = tf.strings.to_hash_bucket_fast(tf.constant(["a", "b", "c"]), 10)
assert tuple(tf.bitcast(ids, tf.int32).shape) == (3, 2)
spec = rows.batch(2, drop_remainder=True).element_spec["x"]
size = jnp.zeros(spec.shape, spec.dtype.as_numpy_dtype).shape[1]
""",
    "long_loop": """
rows, norms, total = np.ones((20_000_000, 17), "float32"), np.zeros(20_000_000), 0.0
for i in range(len(rows) - 1):
    norms[i] = np.linalg.norm(rows[i + 1] - rows[i]) > 1e-6
    total += rows[i].sum()
size = 7
""",
    "long_list": """
squares = []
for i in range(700_000):
    squares.append(i * i)
size = len(squares) // 100_000
""",
    "long_loop_sets_a_size": """
ends, count = np.zeros(140_000), 0
for i in range(140_000):
    if i % 20_000 == 19_999:
        ends[i] = 1
        count += 1
size = count
""",
    "long_loop_fills_a_mask": """
ends = np.zeros(140_000)
for i in range(140_000):
    ends[i] = i % 20_000 == 19_999
size = len(np.nonzero(ends)[0])
""",
}
UNFREEZES = """import flax.linen as nn, flax.core
variables = nn.Dense(2).init(jax.random.key(0), jnp.ones(2))
flax.core.freeze(flax.core.unfreeze(variables)).unfreeze()
assert type(variables["params"].unfreeze()) is dict
"""
STATED = 'returns = {"absent_gym.make" = "namespace(n=7)", Corpus = "namespace(rows=width + 1)"}'
SIZED = "\njnp.ones(size).reshape(7)" + STEP


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = {name: text + SIZED for name, text in TRUE.items()}
    scripts["no_counter"] = LARGE_STATE + "size = int(state['most'])" + SIZED
    scripts["unfreeze"] = UNFREEZES + STEP
    return lint_scripts(
        scripts,
        STATED,
        files={"requirements.txt": "absent-gym==0.7.1"},
    )


@pytest.mark.parametrize("name", TRUE)
def test_it_is_traced_at_its_true_sizes(results, name):
    file, findings = results[name]
    assert (file.status, file.reason, file.gradients, findings) == ("traced", None, 1, [])


def test_unfreezing_a_plain_dictionary_is_reported_and_the_run_goes_on(results):
    file, (finding,) = results["unfreeze"]
    assert (file.status, file.gradients) == ("traced", 1)
    assert (finding.rule, finding.line) == ("removed-api", 7)


@pytest.mark.parametrize("call", ["jnp.dot(a, b)", "model.dot(b)", "model.weights @ b"])
def test_a_long_loop_with_rare_jax_work_is_not_taken_for_numpy(project, call):
    project.script(f"""
        class Model:
            weights = jnp.ones((3, 4))
            def dot(self, x):
                return self.weights @ x
        a, b, model, total = np.ones((3, 4)), np.ones((5, 6)), Model(), 0.0
        for i in range(200_000):
            if i % 1000 == 999:
                total += float(({call}).sum())
    """)
    report = project.lint()
    assert report.files[0].status != "traced"
    assert [finding.rule for finding in report.findings] in (["shape-error"], ["unchecked"])


def test_an_integer_that_needs_the_large_arrays_stays_made_up(results):
    assert results["no_counter"][0].stop.kind == "made-up-value"
