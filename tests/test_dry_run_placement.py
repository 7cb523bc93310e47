"""Random programs on four devices, from fixed seeds, dry-run and run for real."""

import json
import os
import random
import subprocess
import sys

import pytest

from conftest import PREAMBLE
from jaxlint.engine.measuring import Request
from jaxlint.engine.memory_run import MemoryRun
from jaxlint.engine.options import Options

SEEDS = range(4)
START = f"""{PREAMBLE}from jax.experimental import multihost_utils
mesh = jax.make_mesh((2, 2), ("a", "b"), axis_types=(jax.sharding.AxisType.KIND,) * 2)
def on(*spec, **memory):
    return jax.NamedSharding(mesh, jax.P(*spec), **memory)
def shards_of(x):
    return [shard.data for shard in x.addressable_shards]
def where(x):
    devices = sorted(device.id for device in x.devices())
    shard = list(x.sharding.shard_shape(x.shape))
    return [str(jax.typeof(x)), shard, x.sharding.memory_kind, devices]
shape = (1024, 512)
"""
SPECS = ["'a'", "None, 'b'", "'a', 'b'", "('a', 'b')", "None"]
# Each gives an array of `shape` on the whole mesh.
STEPS = [
    "jax.device_put({x}, on({spec}))",
    "jax.device_put({x}, {x}.sharding)",
    "jax.device_put(np.ones(shape, np.float32), on({spec}))",
    "jax.device_put(jax.device_put({x}, on({spec}, memory_kind='pinned_host')), on({spec}))",
    "jnp.zeros_like({x})",
    "jnp.empty_like({x})",
    "jnp.full_like({x}, 2, jnp.bfloat16)",
    "jnp.ones(shape, device=on({spec}))",
    "{x} * 2",
    "{x}.astype(jnp.float16)",
    "jnp.copy({x})",
    "jax.jit(jnp.sin, out_shardings=on({spec}))({x})",
    "jax.jit(lambda v: v + 1, donate_argnums=0)({x} + 1)",
    "jax.jit(lambda v: v - 1).lower({x}).compile()({x})",
    "(jax.jit(lambda v: v * 3).lower({x}).compile(), {x})[1]",
    "jax.make_array_from_callback(shape, on({spec}), np.ones(shape, np.float32).__getitem__)",
    "jax.make_array_from_process_local_data(on({spec}), np.ones(shape, np.float32))",
    "jax.make_array_from_single_device_arrays(shape, {x}.sharding, shards_of({x}))",
    "jax.make_array_from_single_device_arrays(shape, on(('a', 'b')), "
    "[jax.device_put(np.ones((256, 512), np.float32), d) for d in mesh.devices.flat])",
    "multihost_utils.host_local_array_to_global_array("
    "np.ones(shape, np.float32), mesh, jax.P({spec}))",
]
# These are kept, and no step uses them.
ASIDES = [
    "jax.device_put({x}, on({spec}, memory_kind='pinned_host'))",
    "jax.device_put(np.ones(shape, np.float32), jax.devices()[3])",
    "jax.device_put(np.ones((64, 512), np.float32), jax.devices()[1])",
    "v0.addressable_data(1)",
    "multihost_utils.global_array_to_host_local_array({x}, mesh, {x}.sharding.spec)",
]
# The bytes on the fullest device, with each buffer once.
HELD = """
buffers = {
    (shard.device.id, shard.data.unsafe_buffer_pointer()): shard.data.nbytes
    for x in arrays if x.sharding.memory_kind == "device" for shard in x.addressable_shards
}
held = max(sum(n for (d, _), n in buffers.items() if d == device) for device in range(4))
"""


def program(seed):
    """The seeds share the steps out, so that each is taken under both kinds of axis."""
    rng, names = random.Random(seed), ["v0"]
    steps = random.Random(seed // 2).sample(STEPS, len(STEPS))[seed % 2 :: 2]
    lines = [START.replace("KIND", "Explicit" if seed & 2 else "Auto")]
    lines += ["jax.set_mesh(mesh)"] if seed & 2 else []
    lines.append("v0 = jax.device_put(np.ones(shape, np.float32), on('a'))")
    for step in steps:
        made = step.format(x=rng.choice(names), spec=rng.choice(SPECS))
        names.append(f"v{len(names)}")
        lines.append(f"{names[-1]} = {made}")
    asides = [aside.format(x=rng.choice(names), spec=rng.choice(SPECS)) for aside in ASIDES]
    lines.append(f"arrays = [{', '.join(names + asides)}]")
    lines += ["seen = list(map(where, arrays))", f"del {', '.join(names)}"]
    lines.append(f"del arrays[{rng.randint(1, 2)}:{len(names)}:3]")
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def runs(tmp_path_factory, workers):
    root = tmp_path_factory.mktemp("placement").resolve()
    driver = (
        "import json, sys, jax\nfor text in json.load(sys.stdin):\n"
        "    with jax.set_mesh(None):\n        exec(text, names := {})\n"
        "    print(json.dumps([names['seen'], names['held']]))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", driver],
        input=json.dumps([program(seed) + HELD for seed in SEEDS]).encode(),
        env={**os.environ, "JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"},
    )
    real = dict(zip(SEEDS, map(json.loads, printed.splitlines()), strict=True))
    for seed, (seen, _) in real.items():
        (root / f"placed{seed}.py").write_text(
            f"{program(seed)}for index, (got, real) in enumerate(zip(seen, {seen})):\n"
            "    if got != real:\n        raise ValueError(index, got, real)\n"
            "def probe(x):\n    return x + 1\n"
            "jax.jit(probe)(jax.device_put(np.ones(4, np.float32), on()))\n"
        )
    reports = MemoryRun(
        [root], Options(python=sys.executable, devices=4), Request(), workers
    ).reports()
    return real, {os.path.basename(report.path): report for report in reports}


@pytest.mark.parametrize("seed", SEEDS)
def test_arrays_are_placed_and_counted_as_in_a_real_run(runs, seed):
    real, reports = runs
    report = reports[f"placed{seed}.py"]
    assert report.reason is None, program(seed)
    probe = next(section for section in report.sections if section.name == "probe")
    assert probe.held == real[seed][1], program(seed)


def test_what_a_script_keeps_on_the_cpu_is_not_on_its_accelerator(project, workers):
    project.script(
        """
        cpu = jax.devices("cpu")[0]
        assert (cpu.platform, jax.devices()[0].platform) == ("cpu", "gpu")
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            made, first = jnp.ones(1 << 28), jax.jit(lambda: jnp.ones((256, 1 << 20)))()[0]
        doubled = jax.device_put(np.zeros(1 << 28, np.float32), cpu) * 2
        moved = jax.device_put(first, jax.devices()[0])
        jnp.sin(moved)
        assert int(jax.device_put(jnp.arange(4), cpu).sum()) == 6
        """
    )
    options = Options(python=sys.executable, accelerator="h100")
    (report,) = MemoryRun(["script.py"], options, Request(), workers).reports()
    assert report.reason is None
    assert report.total == pytest.approx(8 << 20, abs=1024)
