"""Questions about dataflow: what is live, what reads a value, and where one comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from jaxlint.graph import primitives
from jaxlint.graph.build import Builder, Link, Node
from jaxlint.graph.nodes import Op, Value
from jaxlint.record import Call, Record, Site

if TYPE_CHECKING:
    import networkx

_Call = TypeVar("_Call", bound=Call)


class Graph:
    """Values and equations are nodes, and edges run the way that data flows.

    An equation with a body has no edges out. Its operands lead to the body's inputs and the
    body's outputs to its results, so that each result depends only on what it really needs.
    """

    def __init__(self, record: Record) -> None:
        import networkx  # Slow to import, and not needed until a worker has finished.

        built = Builder(record)
        self.record = record
        self.ops, self.events = built.ops, built.events
        self._variables, self._effects = built.variables, built.effects
        self._flow: networkx.DiGraph[Node] = networkx.DiGraph()
        self._flow.add_nodes_from(built.ops)
        self._flow.add_edges_from((a, b, {"link": link}) for a, b, link in built.edges)

    def site(self, index: int) -> Site:
        return self.record.sites[index]

    def eager_values(self, variables: Iterable[int]) -> set[Value]:
        return {self._variables[variable] for variable in variables}

    def ops_by_call(self, kind: type[_Call]) -> dict[_Call, list[Op]]:
        """The equations that stem from each call of one kind, in program order."""
        groups: defaultdict[_Call, list[Op]] = defaultdict(list)
        for op in self.ops:
            for call in op.calls_of(kind) if op.calls else ():
                groups[call].append(op)
        return groups

    def is_live(self, node: Node) -> bool:
        """False for dead code, which the compiler removes. All that runs eagerly is live."""
        if isinstance(node, Op) and node.scopes:
            return any(value in self._live for value in node.outputs)
        return node in self._live

    @cached_property
    def _live(self) -> set[Node]:
        results = [value for op in self.ops if op.eager for value in op.outputs]
        return self.upstream([*results, *self._effects])

    def upstream(self, nodes: Iterable[Node], stop_at: Collection[Node] = ()) -> set[Node]:
        """`nodes` and all that they are computed from."""
        return self._reach(nodes, lambda n: () if n in stop_at else self._flow.predecessors(n))

    def downstream(self, nodes: Iterable[Node]) -> set[Node]:
        """`nodes` and all that is computed from them."""
        return self._reach(nodes, self._flow.successors)

    def readers(self, value: Value) -> list[Op]:
        """The live equations that compute with a value, wherever it is passed or reshaped.

        A loop counts as the reader of its carry and of what it steps through.
        """

        def onward(node: Node) -> Iterable[Node]:
            if isinstance(node, Value):
                return self._linked(node, Link.DATA, Link.SAME)
            return node.outputs if node.primitive in primitives.LAYOUT else ()

        ops = (node for node in self._reach([value], onward) if isinstance(node, Op))
        computing = (op for op in ops if op.primitive not in primitives.LAYOUT)
        return sorted(filter(self.is_live, computing), key=lambda op: op.order)

    def copies(self, value: Value) -> set[Value]:
        """A value, and those outside it that are the same array, past the end of a call."""
        same = self._reach([value], lambda node: self._linked(node, Link.SAME))
        return {node for node in same if isinstance(node, Value)}

    def origin(self, value: Value) -> Value:
        """The value as first computed, before it was passed, stacked or reshaped."""
        while True:
            op = value.producer
            if op is None:
                passed = self._flow.pred[value].items() if value in self._flow else ()
                sources = [n for n, edge in passed if edge["link"] is Link.SAME]
            elif op.scopes and op.primitive != "while":
                position = op.outputs.index(value)
                results = [self.origin(scope.outputs[position]) for scope in op.scopes]
                # The branches that did not make a residual return zeros in its place.
                return max(results, key=lambda result: result.type.nbytes)
            elif op.primitive in primitives.LAYOUT and len(op.inputs) == 1:
                sources = list(op.inputs)
            else:
                sources = []
            if not sources or not isinstance(sources[0], Value):
                return value
            value = sources[0]

    def passed_from(self, value: Value) -> list[Value]:
        """What a value is on the other side of a call, a branch, a loop or a closure."""
        if value.captured is not None:
            return [value.captured]
        edges = self._flow.pred[value].items() if value in self._flow else ()
        passed = (node for node, edge in edges if edge["link"] in (Link.SAME, Link.LOOP))
        return [node for node in passed if isinstance(node, Value)]

    def source(self, value: Value) -> Value:
        """Follow `passed_from` for as long as it has one answer."""
        while len(passed := self.passed_from(value)) == 1:
            value = passed[0]
        return value

    def users(self, value: Value) -> list[Op]:
        """The equations without a body that take a value as it is, wherever it is passed."""

        def onward(node: Node) -> Iterable[Node]:
            return (
                self._linked(node, Link.DATA, Link.SAME, Link.LOOP) if type(node) is Value else ()
            )

        ops = (node for node in self._reach([value], onward) if isinstance(node, Op))
        return sorted((op for op in ops if not op.scopes), key=lambda op: op.order)

    def first_run(self, event: Op) -> Op:
        """The event that has the scopes of this one, which lacks them if its program ran before."""
        if event.scopes:
            return event
        return self._first_runs.get(self.record.events.equations[event.event].bodies, event)

    @cached_property
    def _first_runs(self) -> dict[tuple[int, ...], Op]:
        equations = self.record.events.equations
        return {equations[op.event].bodies: op for op in reversed(self.events) if op.scopes}

    def _linked(self, node: Node, *links: Link) -> list[Node]:
        return [target for target, edge in self._flow.succ[node].items() if edge["link"] in links]

    def _reach(self, start: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> set[Node]:
        # networkx's own searches take one source, and would go over shared parts once for each.
        seen = set(start)
        pending = [node for node in seen if node in self._flow]
        while pending:
            for node in step(pending.pop()):
                if node not in seen:
                    seen.add(node)
                    pending.append(node)
        return seen
