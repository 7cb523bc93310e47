"""On random programs, `use-after-donation` reports the arrays that real JAX deletes."""

import random
import subprocess
import sys

PROGRAMS = 50
START = """
import warnings
warnings.simplefilter("ignore")
jax.config.update("jax_num_cpu_devices", 4)
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("d",))
split, whole = jax.NamedSharding(mesh, jax.P("d")), jax.NamedSharding(mesh, jax.P())
first = jax.devices()[0]
def read(array):
    array.sum()
"""
# To read a deleted buffer that another array shared can crash the process.
REAL_READ = """
def read(array):
    if array.is_deleted() or any(shard.data.is_deleted() for shard in array.addressable_shards):
        print(sys._getframe(1).f_lineno)
"""
ALIASES = [
    "a",
    "jax.device_put(a)",
    "jax.device_put(a, {place})",
    "jax.device_put(a, {place}, may_alias=False)",
    "jax.device_put(jax.device_put(a, {place}), {place})",
    "jax.lax.stop_gradient(a)",
    "jax.jit(lambda x: x)(a)",
    "jnp.asarray(a)",
    "jnp.array(a)",
    "a.reshape(8)",
    "a[:]",
]
RESULTS = [
    "x + y",
    "x + 1, y + 1",
    "y + 1",
    "(x * 2, y + 1)[1]",
    "jax.jit(lambda x, y: y * 2)(x, y)",
    "x.astype('int32'), y.astype('bfloat16')",
    "x.astype('int32'), y + 1",
    "jnp.tile(x + y, 2)",
    "x, y",
]


def program(rng):
    place = rng.choice(["first", "split", "whole"])
    start = rng.choice(["jnp.ones(8) * 2", f"jax.device_put(np.ones(8, 'f'), {place}) * 2"])
    options = [f"donate_argnums={rng.choice([0, 1, (0, 1)])}"]
    options += ["keep_unused=True"] * (rng.random() < 0.2)
    if place != "first":
        options += [f"in_shardings={place}"] * (rng.random() < 0.5)
        options += [f"out_shardings={rng.choice(['split', 'whole'])}"] * ("in_sh" in options[-1])
    given = rng.sample([rng.choice("ab"), "c"], 2)
    return [
        f"a, c = {start}, {start}",
        f"b = {rng.choice(ALIASES).format(place=place)}",
        f"jax.jit(lambda x, y: ({rng.choice(RESULTS)}), {', '.join(options)})({', '.join(given)})",
        f"read({rng.choice('abc')})",
    ]


def test_findings_agree_with_real_runs(project):
    rng = random.Random(0)
    lines = [line for _ in range(PROGRAMS) for line in program(rng)]
    path = project.script(START + "\n".join(lines))
    text = path.read_text()
    code = f"import sys\nexec({REAL_READ!r})\nexec({text.replace('def read', 'def unused')!r})"
    real = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    deleted = set(map(int, real.stdout.split()))
    report = project.lint(select=["use-after-donation"])
    assert report.files[0].status == "traced"
    wrong = deleted ^ {finding.line for finding in report.findings}
    assert not [(n in deleted, text.split("\n")[n - 4 : n]) for n in sorted(wrong)]
    assert PROGRAMS / 5 < len(deleted) < PROGRAMS * 4 / 5
