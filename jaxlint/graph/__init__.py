"""The one way to read a dry run: its dataflow graph, behind typed queries."""

from jaxlint.graph.nodes import Moment, Op, Program, Scope, Value
from jaxlint.graph.queries import Graph
from jaxlint.graph.replay import Replay

__all__ = ["Graph", "Moment", "Op", "Program", "Replay", "Scope", "Value"]
