"""Tell antithetic sampling, which draws the same noise again in order to mirror it."""

import math

from jaxlint.rule import Graph, Op, Value
from jaxlint.rule.dataflow import Term, Terms, traits_of

from .key_history import Use
from .keys import Reuse

MOST_STEPS = 8


def is_antithetic(graph: Graph, reuse: Reuse) -> bool:
    """Whether two like draws get opposite signs, about the same centre or about none."""
    first, second = reuse.first, reuse.second
    if _are_given_signs(*(graph.events[use.moment.event] for use in (first, second))):
        return True
    samplers = {use.op.params.get("name") for use in (first, second)}
    if len(samplers) > 1 or None in samplers:
        return False
    terms, draws = Terms(graph), [result_of(graph, use) for use in (first, second)]
    (sign, centre), (other_sign, other_centre) = (_offset(graph, terms, draw) for draw in draws)
    # The mirror image of a uniform draw is `1 - u`.
    is_about_one = any(term and term.number == 1 for term in (centre, other_centre))
    is_complement = is_about_one and first.op.function == "jax.random.uniform"
    is_mirrored = sign != other_sign and (centre is other_centre or is_complement)
    return is_mirrored and draws[0].type == draws[1].type


def _are_given_signs(call: Op, other: Op) -> bool:
    """Whether one call is passed 1 where the other is passed -1."""
    pairs = ({a.bounds, b.bounds} for a, b in zip(call.inputs, other.inputs, strict=False))
    return any(pair == {(1, 1), (-1, -1)} for pair in pairs)


def result_of(graph: Graph, use: Use) -> Value:
    event = graph.events[use.moment.event]
    return (event if graph.first_run(event) is use.op else use.op).outputs[0]


def _offset(graph: Graph, terms: Terms, noise: Value) -> tuple[float, Term | None]:
    """The sign that noise gets as it is scaled, and what it is then added to."""
    sign = 1.0
    for _ in range(MOST_STEPS):
        op = next((op for op in graph.users(noise) if not op.backward), None)
        if op is None:
            break
        primitive = graph.primitive_of(op)
        others = [value for value in op.inputs if graph.source(value) is not graph.source(noise)]
        if primitive in ("add", "sub") and others:
            is_subtracted = primitive == "sub" and op.inputs[0] is others[0]
            return -sign if is_subtracted else sign, terms.of(others[0])
        if not traits_of(primitive).scales:
            break
        for factor in map(terms.of, others):
            sign *= -1 if factor.kind == "neg" else math.copysign(1, factor.number)
        sign, noise = -sign if primitive == "neg" else sign, op.outputs[0]
    return sign, None
