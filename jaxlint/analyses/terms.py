"""Find the formula for one element of each value of the graph.

Equal formulas are one object, so a value that is computed twice, or again under remat, is known.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from jaxlint.graph import Graph, Op, Value
from jaxlint.graph.primitives import Traits, traits_of


@dataclass(eq=False, slots=True)
class Term:
    # A primitive, or "number" or "unknown".
    kind: str
    operands: tuple[Term, ...]
    # The number's value. For any other term, an arbitrary one to use if its own is not known.
    number: float
    elements: int
    is_boolean: bool
    is_constant: bool

    @property
    def traits(self) -> Traits:
        return traits_of(self.kind)


class Terms:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._of_value: dict[Value, Term] = {}
        self._by_structure: dict[Hashable, Term] = {}
        programs = (e for e in graph.events if not e.calls and graph.calls_users_jit(e))
        self._arguments = {value for event in programs for value in event.inputs}

    def of(self, value: Value) -> Term:
        known, pending = self._of_value, [value]
        while pending:
            parts = self._parts(pending[-1]) if pending[-1] not in known else []
            if missing := [part for part in parts if part not in known]:
                pending += missing
            elif (latest := pending.pop()) not in known:
                term = self._combine(latest, [known[part] for part in parts])
                # A program's next call may be given something else.
                is_variable = term.is_constant and latest in self._arguments
                known[latest] = self._unknown(latest) if is_variable else term
        return known[value]

    def maker(self, term: Term, within: Value) -> Op | None:
        """The equation that computes a term on the way to a value."""
        pending, seen = [within], {within}
        for value in pending:
            parts = self._parts(value)
            if self.of(value) is term and all(self.of(part) is not term for part in parts):
                return value.producer
            pending += [part for part in parts if part not in seen]
            seen.update(parts)
        return None

    def _parts(self, value: Value) -> list[Value]:
        op = value.producer
        source = self._graph.source(value)
        # Under pytest, a program's operands are placeholders of no particular type.
        if source is not value and source.type.dtype == value.type.dtype:
            return [source]
        if op is None or not _is_followed(op):
            return []
        if op.traits.keeps_formula:
            return [op.inputs[op.outputs.index(value)]]
        return op.inputs

    def _combine(self, value: Value, parts: list[Term]) -> Term:
        op = value.producer
        if parts and (op is None or op.scopes or op.traits.keeps_formula):
            return parts[0]
        is_single = all(size <= 1 for size in value.type.shape)
        if is_single and value.bounds and value.bounds[0] == value.bounds[1]:
            return self._number(value.bounds[0])
        if op is None or not _is_followed(op):
            return self._unknown(value)
        if op.primitive == "integer_pow":
            return self._term("pow", value, (parts[0], self._number(op.params["exponent"])))
        if op.primitive == "dot_general" and parts[0] is parts[1]:
            return self._term("reduce_sum", value, (self._term("square", value, (parts[0],)),))
        if op.primitive == "argmax":  # How `jnp.select` finds the first test that holds.
            tests = parts[0].operands if parts[0].traits.joins else ()
            is_choice = tests and parts[0].is_boolean
            return self._term("argmax", value, tests) if is_choice else self._unknown(value)
        is_shaped = op.traits.picks or op.traits.reduction
        detail = (value.type.shape, *op.params.values()) if is_shaped else None
        return self._term(op.primitive, value, tuple(parts), detail)

    def _unknown(self, value: Value) -> Term:
        return self._term("unknown", value, (), value)

    def _number(self, number: float) -> Term:
        return self._by_structure.setdefault(
            float(number), Term("number", (), float(number), 1, False, True)
        )

    def _term(
        self, kind: str, like: Value, operands: tuple[Term, ...], detail: Hashable = None
    ) -> Term:
        key = (kind, operands, detail)
        if key not in self._by_structure:
            # Steps of the golden ratio spread these evenly, and never repeat.
            arbitrary = 0.3 + 0.6 * (len(self._by_structure) * 0.6180339887 % 1)
            elements, is_boolean = like.type.size, like.type.dtype == "bool"
            is_constant = traits_of(kind).evaluable and all(part.is_constant for part in operands)
            self._by_structure[key] = Term(
                kind, operands, arbitrary, elements, is_boolean, is_constant
            )
        return self._by_structure[key]


def _is_followed(op: Op) -> bool:
    traits = op.traits
    return traits.evaluable or traits.picks or traits.keeps_formula or op.primitive == "integer_pow"
