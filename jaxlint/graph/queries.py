"""Questions about a run: what ran where, what is live, and where a value comes from and goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from jaxlint.graph.build import Builder, Link, Node
from jaxlint.graph.nodes import Moment, Op, Value
from jaxlint.shared.record import Call, Frame, LoopCut, Record, Sighting, Site

if TYPE_CHECKING:
    import networkx

_Call = TypeVar("_Call", bound=Call)
# A loop of unknown length counts as this long.
ASSUMED_ITERATIONS = 1000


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
        self._first_runs = {op.program: op for op in reversed(self.events) if op.scopes}
        self._flow: networkx.DiGraph[Node] = networkx.DiGraph()
        self._flow.add_nodes_from(built.ops)
        self._flow.add_edges_from((a, b, {"link": link}) for a, b, link in built.edges)

    def site(self, index: int) -> Site:
        """Where a call or an observation was made, given its `site`."""
        return self.record.sites[index]

    def stack(self, site: int | None) -> tuple[Frame, ...]:
        """The project's frames at a site, innermost first."""
        return () if site is None else self.site(site).frames

    def moment(self, sighting: Sighting) -> Moment:
        return Moment(sighting.event, self.stack(sighting.site), sighting.entry)

    def array(self, variable: int) -> Value:
        """The eager array that a call or an observation names."""
        return self._variables[variable]

    @cached_property
    def stacks(self) -> list[tuple[Frame, ...]]:
        """All of the project's at which anything was recorded."""
        return [site.frames for site in self.record.sites if site.frames]

    @cached_property
    def paths(self) -> list[str]:
        """The files that those stacks go through, sorted."""
        return sorted({frame.path for stack in self.stacks for frame in stack})

    def events_of(self, entry: int) -> range:
        """The positions of the events of the entry at a position."""
        starts = [later.start for later in self.record.entries[entry : entry + 2]]
        return range(starts[0], starts[1] if len(starts) > 1 else len(self.events))

    def repeats(self, cuts: Iterable[LoopCut] | None = None) -> Mapping[int, int]:
        """How often each event happens in a real run. Given `cuts`, only those loops count."""
        counts = defaultdict[int, int](lambda: 1)
        for cut in self.record.observed(LoopCut) if cuts is None else cuts:
            for event in range(cut.first_event, cut.event):
                counts[event] *= ASSUMED_ITERATIONS if cut.skipped is None else cut.skipped + 1
        return counts

    def calls(self, kind: type[_Call]) -> list[_Call]:
        return [call for call in self.record.calls if isinstance(call, kind)]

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

    def downstream(
        self, nodes: Iterable[Node], passes: Callable[[Node], bool] = lambda node: True
    ) -> set[Node]:
        """`nodes` and all that is computed from them, going on from those that `passes` allows."""
        return self._reach(nodes, lambda n: self._flow.successors(n) if passes(n) else ())

    def readers(self, value: Value) -> list[Op]:
        """The live equations that compute with a value, wherever it is passed or reshaped.

        A loop counts as the reader of its carry and of what it steps through.
        """

        def onward(node: Node) -> Iterable[Node]:
            if isinstance(node, Value):
                return self._linked(node, Link.DATA, Link.SAME)
            return node.outputs if node.traits.layout else ()

        ops = (node for node in self._reach([value], onward) if isinstance(node, Op))
        computing = (op for op in ops if not op.traits.layout)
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
                sources = self._passed(value, Link.SAME)
            elif op.scopes and op.primitive != "while":
                position = op.outputs.index(value)
                results = [self.origin(scope.outputs[position]) for scope in op.scopes]
                # The branches that did not make a residual return zeros in its place.
                return max(results, key=lambda result: result.type.nbytes)
            elif op.traits.layout and len(op.inputs) == 1:
                sources = op.inputs
            else:
                sources = []
            if not sources:
                return value
            value = sources[0]

    def passed_from(self, value: Value) -> list[Value]:
        """What a value is on the other side of a call, a branch, a loop or a closure."""
        return [value.captured] if value.captured else self._passed(value, Link.SAME, Link.LOOP)

    def source(self, value: Value) -> Value:
        """Follow `passed_from` for as long as it has one answer."""
        while len(passed := self.passed_from(value)) == 1:
            value = passed[0]
        return value

    def users(self, value: Value) -> list[Op]:
        """The equations without a body that take a value as it is, wherever it is passed."""
        links = (Link.DATA, Link.SAME, Link.LOOP)
        nodes = self._reach([value], lambda n: self._linked(n, *links) if type(n) is Value else ())
        ops = (node for node in nodes if isinstance(node, Op) and not node.scopes)
        return sorted(ops, key=lambda op: op.order)

    def first_run(self, event: Op) -> Op:
        """The event that has the scopes of this one, which lacks them if its program ran before."""
        return event if event.scopes else self._first_runs.get(event.program, event)

    def calls_users_jit(self, event: Op) -> bool:
        """Whether an event calls a jitted function that is not one of JAX's own."""
        scopes = self.first_run(event).scopes if event.primitive == "jit" else ()
        return any(not scope.body.defined_by_jax for scope in scopes)

    def parameter_of(self, event: Op, position: int) -> str | None:
        """The parameter of the jitted function that holds an operand."""
        scopes = self.first_run(event).scopes
        names = scopes[0].body.parameters if scopes else ()
        return names[position] if names and names[position] else None

    def primitive_of(self, op: Op) -> str:
        """For an eager call of one of JAX's functions, the primitive that gives its result."""
        scopes = self.first_run(op).scopes if op.primitive == "jit" and op.parent is None else []
        is_jaxs = scopes and scopes[0].body.defined_by_jax and scopes[0].ops
        return scopes[0].ops[-1].primitive if is_jaxs else op.primitive

    def _passed(self, value: Value, *links: Link) -> list[Value]:
        edges = self._flow.pred[value].items() if value in self._flow else ()
        return [node for node, edge in edges if edge["link"] in links and isinstance(node, Value)]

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
