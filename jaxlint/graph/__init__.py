"""The dataflow graph of a dry run: networkx behind typed queries."""

from jaxlint.graph.nodes import Op, Scope, Value
from jaxlint.graph.queries import Graph

__all__ = ["Graph", "Op", "Scope", "Value"]
