"""What the record says about a script, and that it says the same wherever the script lies."""

import sys

import pytest

from jaxlint.runner.workers import Workers
from jaxlint.shared.record import Job, Mesh, PartitionSpec, comparable

FUNCTIONS = """
import jax, jax.numpy as jnp

key, x = jax.random.key(0), jnp.ones((4, 4))
jax.random.bernoulli(key), jax.random.permutation(key, 4), jax.random.randint(key, (), 0, 3)
jnp.einsum("ij,jk", x, x), x @ x, jnp.dot(x, x), x**x, jnp.linalg.norm(x), x.sum()
jax.jit(jax.grad(lambda y: jax.random.uniform(key, minval=y)))(0.5)

@jax.jit
def _normal(x):
    return x

@jax.jit
def outer(x):
    return x

_normal(x), outer(x), jax.jit(jax.random.gumbel)(key)
"""

SHARDED = """
import jax, jax.numpy as jnp
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)
mesh = jax.make_mesh((2, 2), ("data", "model"), axis_types=(AxisType.Auto,) * 2)

def block(x):
    gathered = jax.lax.all_gather(x, "model", axis=1, tiled=True)
    shifted = jax.lax.ppermute(gathered, "data", [(0, 1), (1, 0)]) + jax.lax.axis_index("data")
    return jax.lax.psum(shifted.sum(axis=0), ("data", "model"))

@jax.jit
def step(x):
    x = jax.lax.with_sharding_constraint(x, NamedSharding(mesh, P("data", P.UNCONSTRAINED)))
    return jax.shard_map(block, mesh=mesh, in_specs=P("data", "model"), out_specs=P())(x)

step(jax.device_put(jnp.ones((8, 4)), NamedSharding(mesh, P("data"))))
"""

PLACED = """
import jax, jax.numpy as jnp
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)
auto = jax.make_mesh((4,), ("rows",), axis_types=(AxisType.Auto,))
explicit = jax.make_mesh((4,), ("data",), axis_types=(AxisType.Explicit,))

@jax.jit
def offload(x):
    return jax.device_put(jnp.sin(x), jax.memory.Space.Host)

jnp.cos(jax.device_put(jnp.ones(8), NamedSharding(auto, P("rows"))))
jnp.tanh(jax.device_put(jnp.ones(8), NamedSharding(auto, P(), memory_kind="pinned_host")))
with jax.set_mesh(explicit):
    offload(jax.device_put(jnp.ones(8), P("data")))
"""

CONSTANTS_AND_BRANCHES = """
import functools
import jax, jax.numpy as jnp, numpy as np

table, weights = np.arange(4096.0), jnp.ones(4096)

class Settings:
    pass

@functools.partial(jax.jit, static_argnums=1)
def step(x, settings):
    return jnp.take(x * table + weights, jnp.arange(4096), fill_value=np.nan)

x = jax.random.normal(jax.random.key(0), (4096,))
for _ in range(100):
    x = step(x, Settings())
x = jax.jit(lambda x: x - weights)(x)
if x.sum() > 0:
    x = jnp.exp(x)
else:
    x = jnp.log(x)
"""

STOPPED = """
import os
import jax.numpy as jnp

try:
    open(os.path.join(os.path.dirname(__file__), "weights.bin"))
except OSError:
    pass
jnp.ones(3) @ jnp.ones(4)
"""

SCRIPTS = {
    "functions": FUNCTIONS,
    "sharded": SHARDED,
    "placed": PLACED,
    "branches": CONSTANTS_AND_BRANCHES,
    "stopped": STOPPED,
}


def dry_run(workers, root):
    for name, text in SCRIPTS.items():
        (root / f"{name}.py").write_text(text)
    jobs = [Job(str(root / f"{name}.py"), str(root), as_script=True) for name in SCRIPTS]
    outcomes = workers.run_all(sys.executable, jobs)
    assert not workers.self_test_failures
    records = {name: outcome.record for name, outcome in zip(SCRIPTS, outcomes, strict=True)}
    (records["other way"],) = outcomes[list(SCRIPTS).index("branches")].other_ways
    return records


@pytest.fixture(scope="module")
def records(workers, tmp_path_factory):
    return dry_run(workers, tmp_path_factory.mktemp("here").resolve())


def equations(record):
    assert record.entries[0].stop is None
    return [equation for body in (record.events, *record.bodies) for equation in body.equations]


def test_jax_functions_go_by_their_public_names(records):
    functions = {e.params.get("function") for e in equations(records["functions"])}
    samplers = ("bernoulli", "permutation", "randint", "uniform")
    assert functions >= {f"jax.random.{name}" for name in samplers}
    others = ("einsum", "matmul", "dot", "power", "linalg.norm", "sum")
    assert functions >= {f"jax.numpy.{name}" for name in others}


def test_the_users_jits_are_not_taken_for_jax_functions(records):
    last = [event.params for event in records["functions"].events.equations[-3:]]
    assert [params["name"] for params in last] == ["_normal", "outer", "gumbel"]
    assert not any("function" in params for params in last)


def test_collectives_have_their_mesh_axes(records):
    axes = {e.primitive: e.params.get("mesh_axes") for e in equations(records["sharded"])}
    assert axes["all_gather"] == ("model",)
    assert axes["ppermute"] == axes["axis_index"] == ("data",)
    assert axes["psum_invariant"] == ("data", "model")
    assert axes["reduce_sum"] is None


def test_every_plain_parameter_arrives(records):
    params = {e.primitive: e.params for e in equations(records["sharded"])}
    mesh = Mesh(("data", "model"), (2, 2), ("Auto", "Auto"))
    gather = {"all_gather_dimension": 1, "axis_size": 2, "tiled": True, "axis_index_groups": None}
    assert params["all_gather"].items() >= gather.items()
    assert params["ppermute"]["perm"] == ((0, 1), (1, 0))
    assert params["psum_invariant"]["axes"] == ("data", "model")
    assert params["reduce_sum"]["axes"] == (0,)
    assert params["shard_map"]["mesh"] == mesh
    assert params["shard_map"]["in_specs"] == (PartitionSpec((("data",), ("model",))),)
    constraint = params["sharding_constraint"]["sharding"]
    assert (constraint.mesh, constraint.spec.partitions) == (mesh, (("data",), None))
    assert params["convert_element_type"]["new_dtype"] == "f32"
    (take,) = [e.params for e in equations(records["branches"]) if e.primitive == "gather"][:1]
    assert take["mode"] == "FILL_OR_DROP"
    assert dict(take["dimension_numbers"])["start_index_map"] == take["axes"] == (0,)


def test_types_have_their_placement_and_compare_without_it(records):
    record = records["placed"]
    events = {event.params.get("name"): event for event in record.events.equations}
    split, on_host = (
        record.types[record.events.types[events[name].inputs[0]]] for name in ("cos", "tanh")
    )
    assert (split.sharding.spec.partitions, split.memory_kind) == ((("rows",),), "device")
    assert (on_host.sharding.spec.partitions, on_host.memory_kind) == ((), "pinned_host")
    assert split == on_host and hash(split) == hash(on_host)
    body = record.bodies[events["offload"].bodies[0]]
    given, returned = (record.types[body.types[v]] for v in (*body.inputs, *body.outputs))
    assert given.sharding.spec.partitions == (("data",),)
    assert (given.memory_kind, returned.memory_kind) == ("device", "pinned_host")
    assert record.meshes == (Mesh(("rows",), (4,), ("Auto",)), Mesh(("data",), (4,), ("Explicit",)))
    assert not records["functions"].meshes


def test_the_record_is_the_same_in_another_folder(records, tmp_path):
    root = tmp_path.resolve() / 'a "déjà vu" \\ folder'
    root.mkdir()
    with Workers() as workers:  # Another process, so that ids differ.
        moved = dry_run(workers, root)
    for name, record in records.items():
        assert comparable(record) == comparable(moved[name]), name
    assert moved["stopped"].entries[0].stop.at.path == str(root / "stopped.py")
    assert any(str(root) in c for name in ("branches", "other way") for c in moved[name].choices)
    assert comparable(records["branches"]) != comparable(records["other way"])


def test_an_array_that_two_programs_hold_has_one_identity(records):
    held = [constant for body in records["branches"].bodies for constant in body.constants]
    on_device = [constant.identity for constant in held if not constant.on_host]
    assert len(on_device) > 1 and len(set(on_device)) == 1
    assert on_device[0] not in [constant.identity for constant in held if constant.on_host]
