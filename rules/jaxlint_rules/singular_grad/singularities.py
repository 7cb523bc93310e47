"""Evaluate a run at the first element of each array, and follow an infinite derivative backward.

An epsilon, a guard on the input and a custom derivative need no special case: under each of them,
nothing infinite reaches a gradient.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from jaxlint.rule import Frame, Graph, Moment, Op, Scope, Value
from jaxlint.rule.dataflow import Program, Replay, is_users
from jaxlint.rule.record import AheadOfTime, Differentiation, Initialisation, LoopCut, Wait

from .elements import Algebra, Element
from .evaluation import exponent_of, first_element

# Later calls of a program get what it computed itself, of which nothing is known.
MOST_CALLS = 3
# Each function, and the points at which it is finite and its derivative is not.
_POINTS = {"acos": (-1, 1), "acosh": (1,), "asin": (-1, 1), "cbrt": (0,), "pow": (0,), "sqrt": (0,)}
# The primitives that make those derivatives infinite.
_POLES = ("div", "integer_pow", "pow", "rsqrt")


class Singularity(NamedTuple):
    op: Op
    moment: Moment
    # None for a norm that is only squared, whose operand is not known.
    point: float | None
    is_on_a_diagonal: bool
    square: Op | None


class Fact(NamedTuple):
    element: Element
    is_random: bool = False
    # The derivative that made the element infinite or NaN.
    cause: Singularity | None = None
    # The root that it is a function of, element by element, and whether that was divided by.
    root: Op | None = None
    is_past_a_pole: bool = False


def singularities(graph: Graph) -> list[Singularity]:
    poles = {op.frames for op in graph.ops if op.calls and op.primitive in _POLES}
    roots = (op for op in graph.ops if op.primitive in _POINTS and op.frames in poles)
    suspects = {op for op in roots if _is_suspect(graph, op)}
    if not suspects:
        return []
    replay = _Evaluation(graph, suspects)
    replay.run()
    return [found for found in replay.found.values() if found.op.frames not in replay.guarded]


def _is_suspect(graph: Graph, op: Op) -> bool:
    if not op.calls_of(Differentiation) or op.calls_of(Initialisation) or not is_users(op):
        return False
    # Most scripts have no other root than that of a variance plus an epsilon.
    maker = graph.origin(op.inputs[0]).producer
    terms = maker.inputs if maker and maker.primitive == "add" and op.primitive == "sqrt" else ()
    return not any(0 < (graph.origin(term).bounds or (0,))[0] < 1 for term in terms)


class _Evaluation(Replay[Fact]):
    def __init__(self, graph: Graph, suspects: set[Op]) -> None:
        super().__init__(graph)
        self.found: dict[Frame, Singularity] = {}
        # Of the roots that a `where` guards a division by. `where-nan-grad` reports those.
        self.guarded: set[tuple[Frame, ...]] = set()
        self._suspects, self._algebra = suspects, Algebra()
        # By stack. JAX gives a derivative's equations that of the function's own.
        self._latest: dict[tuple[Frame, ...], Singularity | None] = {}
        self._calls = Counter[Program | None]()
        cuts = graph.record.observed(LoopCut)
        self._first_cut = min((cut.event for cut in cuts), default=math.inf)
        self._warm_ups = _warm_ups(graph)

    def new(self, value: Value) -> Fact:
        shape, (low, high) = value.type.shape, value.bounds or (0, 1)
        # A larger NumPy array of one value may be a buffer that the dry run has not filled.
        is_trusted = not shape or (len(shape) == 1 and self.event.event < self._first_cut)
        if low == high and is_trusted:
            return Fact(Element(shape, low))
        identity = value.constant and ("constant", value.constant.identity)
        return Fact(self._algebra.unknown(shape, identity))

    def apply(self, op: Op, operands: list[Fact]) -> list[Fact]:
        operands = self._fitted(op.inputs, operands)
        is_random = op.traits.draws or any(operand.is_random for operand in operands)
        results = self._results(op, operands, is_random) if op.outputs else []
        rest = op.outputs[len(results) :]
        return results + [self.new(value)._replace(is_random=is_random) for value in rest]

    def enter(self, scope: Scope, operands: list[Fact]) -> list[Fact]:
        return super().enter(scope, self._fitted(scope.inputs, operands))

    def _fitted(self, values: list[Value], facts: list[Fact]) -> list[Fact]:
        """Under pytest, a program's operands are placeholders of no particular type."""
        return [
            fact if len(fact.element.shape) == len(value.type.shape) else self.new(value)
            for value, fact in zip(values, facts, strict=False)
        ]

    def _results(self, op: Op, operands: list[Fact], is_random: bool) -> list[Fact]:
        if op.scopes:
            return self._through_body(op, operands) if self._is_followed(op) else []
        elements = [operand.element for operand in operands]
        element = first_element(self._algebra, op, elements)
        element = element or self._algebra.unknown(op.outputs[0].type.shape)
        if op in self._suspects and not self._is_a_derivative(op):
            self._latest[op.frames] = self._singularity(op, operands)
        cause = self._pole(op, element) or _inherited_cause(op, operands)
        if cause and op.backward and self._reaches_a_gradient(op):
            self.found.setdefault(cause.op.frames[0], cause)
            cause = None
        return [self._with_root(op, operands, Fact(element, is_random, cause))]

    def _with_root(self, op: Op, operands: list[Fact], fact: Fact) -> Fact:
        if op in self._suspects and self._latest.get(op.frames):
            return fact._replace(root=op)
        rooted = max(operands, key=lambda o: (o.is_past_a_pole, bool(o.root)), default=fact)
        if not rooted.root or op.backward or not (op.traits.elementwise or op.traits.layout):
            return fact
        if op.primitive == "select_n" and rooted.is_past_a_pole:
            self.guarded.add(rooted.root.frames)
        is_pole = op.primitive in (*_POLES, "log") and not math.isfinite(fact.element.number)
        is_pole |= op.primitive == "div" and operands[1].element.value == 0
        return fact._replace(root=rooted.root, is_past_a_pole=rooted.is_past_a_pole or is_pole)

    def _is_a_derivative(self, op: Op) -> bool:
        """That of a power is another power, at the same place."""
        exponent = self.graph.origin(op.inputs[-1]).producer if op.primitive == "pow" else None
        return (
            exponent is not None
            and exponent.primitive in ("select_n", "sub")
            and exponent.frames == op.frames
        )

    def _is_followed(self, op: Op) -> bool:
        if op.parent is not None or not self.event.runs_compiled_code or self.event.calls:
            return True
        self._calls[op.program] += 1
        return self._calls[op.program] <= MOST_CALLS and self.event not in self._warm_ups

    def _through_body(self, op: Op, operands: list[Fact]) -> list[Fact]:
        if op.traits.call:
            return self.enter(op.scopes[0], operands)
        if op.primitive == "cond":
            branch = operands[0].element.value
            if branch not in range(len(op.scopes)):
                return []
            return self.enter(op.scopes[int(operands[0].element.number)], operands[1:])
        # Only the iteration that takes the first row of each sequence is evaluated.
        body = op.scopes[-1]
        constants, carry, sequences = op.loop_parts(operands)
        if op.params.get("reverse"):
            carry = list(map(self.new, body.inputs[len(constants) :][: len(carry)]))
        results = self.enter(body, [*constants, *carry, *map(_first_row, sequences)])
        for fact in results[: len(carry)] if op.backward else ():
            if fact.cause:
                self.found.setdefault(fact.cause.op.frames[0], fact.cause)
        ends = zip(op.outputs, results[: len(carry)], strict=False)
        stacks = zip(op.outputs[len(carry) :], results[len(carry) :], strict=True)
        return [
            *(self.new(value)._replace(is_random=fact.is_random) for value, fact in ends),
            *(_stacked(fact, value) for value, fact in stacks),
        ]

    def _singularity(self, op: Op, operands: list[Fact]) -> Singularity | None:
        element = operands[0].element
        exponent = exponent_of(op, [operand.element for operand in operands])
        if op.primitive == "pow" and not (exponent and 0 < exponent < 1):
            return None
        square = _square_of_norm(self.graph, op)
        if element.value in _POINTS[op.primitive]:
            return Singularity(op, self.moment(op), element.value, bool(element.pinned), square)
        if square and element.value is None and not operands[0].is_random:
            return Singularity(op, self.moment(op), None, False, square)
        return None

    def _pole(self, op: Op, element: Element) -> Singularity | None:
        latest = self._latest.get(op.frames) if op.primitive in _POLES else None
        if latest and latest.point is None:
            return latest if latest.op.outputs[0] in op.inputs else None
        return latest if math.isinf(element.number) else None

    def _reaches_a_gradient(self, op: Op) -> bool:
        """Once it is summed with others or moved, no guard further back can leave it out."""
        if not self.graph.is_live(op):
            return False
        if not (op.traits.elementwise or op.traits.layout):
            return True
        return not any(user.backward for user in self.graph.users(op.outputs[0]))


def _inherited_cause(op: Op, operands: list[Fact]) -> Singularity | None:
    if op.primitive == "select_n":
        test, *cases = operands
        is_known = test.element.value in range(len(cases))
        return cases[int(test.element.number)].cause if is_known else None
    return next((operand.cause for operand in operands if operand.cause), None)


def _first_row(fact: Fact) -> Fact:
    shape = fact.element.shape
    return fact._replace(element=fact.element.moved(shape[1:], range(1, len(shape))))


def _stacked(fact: Fact, stack: Value) -> Fact:
    row = fact.element.moved(stack.type.shape, [None, *range(len(fact.element.shape))])
    return fact._replace(element=Element(row.shape, row.number, row.factors, row.pinned | {0}))


def _square_of_norm(graph: Graph, root: Op) -> Op | None:
    """The equation that squares the root of a sum, if nothing else uses that."""
    total = graph.origin(root.inputs[0]).producer
    if (
        root.primitive != "sqrt"
        or not total
        or total.primitive not in ("reduce_sum", "dot_general")
    ):
        return None
    users = [u for u in graph.users(root.outputs[0]) if not u.backward and u.frames != root.frames]
    square = next((user for user in users if _is_square(graph, user)), None)
    return square if square and all(user.frames == square.frames for user in users) else None


def _is_square(graph: Graph, op: Op) -> bool:
    if op.primitive == "pow":
        return graph.origin(op.inputs[1]).bounds == (2, 2)
    return op.primitive == "square" or op.params.get("exponent") == 2


def _warm_ups(graph: Graph) -> set[Op]:
    """Calls that only compile: nothing takes their results, and the work is done elsewhere."""
    read = {value for event in graph.events for value in event.arrays_read}
    fetched = (wait.variable for wait in graph.record.observed(Wait) if wait.fetches)
    read.update(graph.array(variable) for variable in fetched if variable is not None)
    last = {event.program: event for event in graph.events}
    unread = (event for event in graph.events if read.isdisjoint(event.outputs))
    ahead = {seen.event for seen in graph.record.observed(AheadOfTime)}
    return {
        event
        for event in unread
        if event.event in ahead or last[event.program].frames != event.frames
    }
