"""The graph's queries, on programs that JAX really traced."""

import sys

import pytest

from jaxlint.graph import Graph
from jaxlint.runner.workers import Workers
from jaxlint.shared.record import Job, Outcome, RecordError, decode, encode

SCRIPT = """
import jax, jax.numpy as jnp
from jax import lax

def pair(a, b):
    return jnp.cos(a), jnp.tan(b)

with_jvp = jax.custom_jvp(pair)
with_jvp.defjvp(lambda p, t: (pair(*p), t))
with_vjp = jax.custom_vjp(pair)
with_vjp.defvjp(lambda *p: (pair(*p), None), lambda _, g: g)
mesh = jax.make_mesh((1,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
for name, wrapped in {
    "jit": jax.jit(pair),
    "scan": lambda *p: lax.scan(lambda c, _: (pair(*c), None), p, length=3)[0],
    "while": lambda *p: lax.while_loop(lambda c: c[0][0] > 0, lambda c: pair(*c), p),
    "cond": lambda *p: lax.cond(p[0][0] > 0, pair, lambda *p: p, *p),
    "remat": jax.checkpoint(pair),
    "custom_jvp": with_jvp,
    "custom_vjp": with_vjp,
    "shard_map": jax.shard_map(pair, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i")),
    "pmap": jax.pmap(pair),
    "vmap": jax.vmap(pair),
}.items():
    def program(x):
        return jnp.exp(wrapped(jnp.sin(x), jnp.log(x))[0])
    program.__name__ = "through_" + name
    jax.jit(program)(jnp.ones(1))

@jax.jit
def swapped(x):
    swap = lambda c, _: (c[::-1], None)
    return lax.scan(swap, (jnp.sin(x), jnp.log(x)), length=3)[0][0]

swapped(jnp.ones(1))
"""
WRAPPERS = "jit scan while cond remat custom_jvp custom_vjp shard_map pmap vmap".split()


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    path = tmp_path_factory.mktemp("graph").resolve() / "script.py"
    path.write_text(SCRIPT)
    with Workers() as workers:
        job = Job(str(path), str(path.parent), as_script=True)
        ((_, outcome),) = workers.run(sys.executable, [job])
    assert outcome.record.entries[0].stop is None
    return outcome


def ops_of(graph, name):
    (event,) = [event for event in graph.events if event.params.get("name") == name]
    return {op.primitive: op for op in event.nested()}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_dataflow_is_followed_result_by_result(outcome, wrapper):
    graph = Graph(outcome.record)
    ops = ops_of(graph, f"through_{wrapper}")
    live = {name for name in ("sin", "cos", "exp", "log", "tan") if graph.is_live(ops[name])}
    assert live == {"sin", "cos", "exp"}
    assert {ops["sin"], ops["cos"]} <= graph.upstream([ops["exp"]])
    assert ops["tan"] in graph.downstream([ops["log"]])
    assert (ops["cos"].frames[0].line, ops["cos"].frames[0].function) == (6, "pair")


def test_a_value_is_live_through_a_later_turn_of_a_loop(outcome):
    graph = Graph(outcome.record)
    assert graph.is_live(ops_of(graph, "swapped")["log"])


def test_provenance_crosses_calls(outcome):
    graph = Graph(outcome.record)
    ops = ops_of(graph, "through_jit")
    assert graph.origin(ops["exp"].inputs[0]).producer is ops["cos"]
    assert graph.readers(ops["sin"].outputs[0]) == [ops["cos"]]


def test_a_record_survives_the_journey_and_damage_is_noticed(outcome):
    text = encode(outcome)
    assert encode(decode(text, Outcome)) == text
    for damaged in (text[:-9], text.replace("[1,", "[2,", 1), text.replace("Equation", "Eq"), "3"):
        with pytest.raises(RecordError):
            decode(damaged, Outcome)
