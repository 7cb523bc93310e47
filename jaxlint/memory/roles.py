"""Tell parameters, optimiser state and gradients from other arrays, by how they are used.

A gradient is what leaves a backward pass. A parameter goes into the forward pass, and has the
shape of a gradient. Optimiser state outlasts a backward pass, and is then combined with a gradient.
"""

from __future__ import annotations

import bisect
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from jaxlint.graph import Graph, Op, Value
from jaxlint.memory.timeline import Role
from jaxlint.shared.record import Initialisation

_known = weakref.WeakKeyDictionary[Graph, Mapping[Value, Role]]()
_first_versions = weakref.WeakKeyDictionary[Graph, dict[Value, Value]]()
# Whether to cross an equation between two values.
_Test = Callable[[Op], bool]
_Links = defaultdict[Value, list[tuple[Value, Op | None]]]
_Label = TypeVar("_Label")


def roles_in(graph: Graph) -> Mapping[Value, Role]:
    """An array that is none of the three is left out."""
    if graph not in _known:
        _known[graph] = _Flow(graph).roles()
    return _known[graph]


def first_version(graph: Graph, value: Value) -> Value:
    """For a parameter or optimiser state that programs have updated, the array that it began as."""
    if graph not in _first_versions:
        roles, first = roles_in(graph), _first_versions.setdefault(graph, {})
        for step in (op for op in graph.events if op.runs_compiled_code):
            old, new = (_state_among(side, roles) for side in (step.inputs, step.outputs))
            for kind in (kind for kind in new if len(old[kind]) == len(new[kind])):
                first.update(zip(new[kind], [first.get(v, v) for v in old[kind]], strict=True))
    return _first_versions[graph].get(value, value)


def _state_among(values: list[Value], roles: Mapping[Value, Role]) -> Mapping[object, list[Value]]:
    kinds = defaultdict[object, list[Value]](list)
    for value in (value for value in values if roles.get(value) in ("parameter", "optimiser")):
        kinds[value.type, roles[value]].append(value)
    return kinds


class _Flow:
    """Links between arrays of one size. A link with no equation passes one into a call or loop."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # A program that runs again has the roles of its first run.
        self._repeats = [op for op in graph.events if op.runs_compiled_code and not op.scopes]
        repeats = set(self._repeats)
        self._ops = [op for op in graph.ops if op not in repeats]
        self._earlier, self._later = _Links(list), _Links(list)
        self._entered_at: dict[Value, int] = {}
        for op in self._ops:
            for earlier, later in self._links(op):
                crossed = None if op.scopes else op
                self._earlier[later].append((earlier, crossed))
                self._later[earlier].append((later, crossed))
            self._entered_at.update((v, op.order) for scope in op.scopes for v in scope.inputs)

    def _links(self, op: Op) -> Iterator[tuple[Value, Value]]:
        if not op.scopes:
            yield from _same_size(op)
            return
        inner = (v for scope in op.scopes for v in (*scope.inputs, *scope.constants))
        for later in filter(_is_float, (*inner, *op.outputs)):
            yield from ((earlier, later) for earlier in self._graph.passed_from(later))

    def roles(self) -> dict[Value, Role]:
        ends = self._gradients_that_leave()
        updates = self._reach(ends, self._later, lambda op: not op.gradient)
        found: dict[Value, Role] = {}
        summed = self._reach(ends, self._earlier, lambda op: op.backward and op.traits.linear)
        found.update(dict.fromkeys(summed, "gradient"))
        self._spread(found, _only_moves)
        found.update(dict.fromkeys(self._parameters(ends, updates), "parameter"))
        self._spread(found, _only_moves)
        for value, role in self._state(updates, found):
            for same in self._reach([value], self._earlier, _only_moves):
                found.setdefault(same, role)
        # A new value is of the same kind as the nearest that it is computed from.
        self._spread(found, lambda op: not op.gradient and self._is_elementwise(op))
        for call in (op for op in self._graph.events if op.scopes and op.runs_compiled_code):
            for weight in self._reach(self._weights(call, found), self._earlier, _only_moves):
                found.setdefault(weight, "parameter")
        self._spread(found, _only_moves)
        for op in self._repeats:
            first = self._graph.first_run(op)
            for own, same in zip(op.inputs + op.outputs, first.inputs + first.outputs, strict=True):
                if same in found:
                    found.setdefault(own, found[same])
        return found

    def _gradients_that_leave(self) -> list[Value]:
        outside = [op for op in self._ops if not op.gradient]
        read = [value for op in outside if not op.scopes for value in op.inputs]
        read += [value for op in outside for scope in op.scopes for value in scope.outputs]
        used = {value for op in self._graph.events for value in op.inputs}
        read += [v for op in self._graph.events if op.backward for v in op.outputs if v not in used]
        same = self._reach(filter(_is_float, read), self._earlier, lambda _: False)
        return [value for value in same if value.producer and value.producer.backward]

    def _parameters(self, ends: list[Value], updates: Mapping[Value, None]) -> Iterator[Value]:
        shapes = {value.type.shape for value in ends}
        inside = (op for op in self._ops if op.gradient)
        given = (v for op in inside for v in op.inputs if v.type.shape in shapes and _is_float(v))
        sources = (v for v in given if not (p := self._graph.source(v).producer) or not p.gradient)
        inits = self._graph.calls(Initialisation)
        made = (self._graph.array(variable) for call in inits for variable in call.variables)

        def is_before_the_forward_pass(op: Op) -> bool:
            is_update = op.outputs[0] in updates and not op.traits.layout
            return self._is_elementwise(op) and not is_update and not op.gradient

        found = self._reach([*sources, *made], self._earlier, is_before_the_forward_pass)
        return (value for value in found if not (value.producer and value.producer.backward))

    def _state(
        self, updates: Mapping[Value, None], found: Mapping[Value, Role]
    ) -> list[tuple[Value, Role]]:
        backward = sorted(op.order for op in self._ops if op.backward)
        state: list[tuple[Value, Role]] = []
        combined = self._reach(
            updates, self._earlier, lambda op: not op.gradient and self._is_elementwise(op)
        )
        for value in (value for value in combined if value not in found):
            source = self._graph.source(value)
            born = source.producer.order if source.producer else self._entered_at.get(source, -1)
            for op in (op for _, op in self._later.get(value, ()) if op and not op.gradient):
                if bisect.bisect(backward, born) < bisect.bisect(backward, op.order):
                    is_added = self._graph.primitive_of(op) == "add"
                    is_sum = is_added and any(found.get(v) == "gradient" for v in op.inputs)
                    state.append((value, "gradient" if is_sum else "optimiser"))
        return state

    def _weights(self, call: Op, found: Mapping[Value, Role]) -> list[Value]:
        """With no gradient to tell: the arguments that multiply what the program has computed.

        An argument of the function that is mostly such weights is a tree of parameters.
        """
        scope = call.scopes[0]
        returned = {value.type for value in scope.outputs}
        free = [v for v in scope.inputs if v not in found and v.type not in returned]
        given = {value: value for value in filter(_is_float, free)}
        self._spread(given, _only_moves)
        # What multiplies another argument may be a weight or an input, and so has no vote.
        votes: dict[Value, int] = {}
        for op in (op for op in call.nested() if op.traits.contraction and not op.backward):
            stored = [given[value] for value in op.inputs if value in given]
            if not any(value in found for value in op.inputs):
                votes.update((v, max(votes.get(v, 0), 2 - len(stored))) for v in stored)
        holders = dict(zip(scope.inputs, scope.body.parameters, strict=False))
        balance = Counter[str]()
        for value, holder in holders.items():
            balance[holder] += value.type.nbytes * votes.get(value, -1)
        return [v for v in free if votes.get(v) or (holders.get(v) and balance[holders[v]] > 0)]

    def _is_elementwise(self, op: Op) -> bool:
        last = self._graph.first_run(op).scopes if op.program else ()
        traits = last[0].ops[-1].traits if last and last[0].ops else op.traits
        return traits.elementwise or traits.linear

    def _spread(self, found: dict[Value, _Label], crosses: _Test) -> None:
        """Breadth first, so that the nearest decides. To be passed on is no distance."""
        pending = deque(found)
        while pending:
            value = pending.popleft()
            for later, op in self._later.get(value, ()):
                if later not in found and (op is None or crosses(op)):
                    found[later] = found[value]
                    (pending.append if op else pending.appendleft)(later)

    def _reach(self, start: Iterable[Value], links: _Links, crosses: _Test) -> dict[Value, None]:
        seen = dict.fromkeys(start)
        pending = list(seen)
        while pending:
            for value, op in links.get(pending.pop(), ()):
                if value not in seen and (op is None or crosses(op)):
                    seen[value] = None
                    pending.append(value)
        return seen


def _same_size(op: Op) -> Iterator[tuple[Value, Value]]:
    for later in filter(_is_float, op.outputs):
        yield from ((v, later) for v in op.inputs if v.type.size == later.type.size > 1)


def _only_moves(op: Op) -> bool:
    return op.traits.layout


def _is_float(value: Value) -> bool:
    return value.type.dtype.startswith(("f", "bf", "c"))
