"""Compute the true value of a small array, if Python asks for it and it comes cheaply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..record import Equation
from . import internals
from .arrays import ShapeOnlyArray
from .hollow import is_hollow

LARGEST_ARRAY = 1 << 20
MOST_ELEMENTS_TOUCHED = 1 << 26
ASSUMED_WHILE_TRIPS = 100
# These only move a value, so they need no compiler.
_COPIES = frozenset({"stage", "device_put", "copy"})
_STATEFUL = frozenset({"new_ref", "get", "swap", "addupdate", "freeze"})


@dataclass(eq=False)
class Recipe:
    """How to compute the results of one event."""

    primitive: Any
    args: Sequence[Any]
    params: dict[str, Any]
    ingredients: list[Recipe]
    position: int
    equations: int
    results: list[Any] | None = None


class Values:
    def __init__(self) -> None:
        self._recipes = 0
        self._stale: list[range] = []
        # Each entry holds its jaxpr, so that the id is never given to another.
        self._jaxpr_costs: dict[int, tuple[tuple[int, float], Any]] = {}

    @property
    def position(self) -> int:
        return self._recipes

    def mark_stale(self, since: int) -> None:
        """A loop was cut: what it computed is not what the whole loop would have."""
        self._stale.append(range(since, self._recipes))

    def recipe(
        self,
        primitive: Any,
        args: Sequence[Any],
        params: dict[str, Any],
        event: Equation,
        types: Sequence[Any],
    ) -> Recipe | None:
        if primitive.name in _STATEFUL or any(_elements(t) > LARGEST_ARRAY for t in types):
            return None
        jaxprs = internals.sub_jaxprs(primitive, params) if event.bodies else []
        constants = [value for jaxpr in jaxprs for value in internals.open_jaxpr(jaxpr)[1]]
        ingredients = []
        for value in (*args, *constants):
            if isinstance(value, ShapeOnlyArray):
                if value.recipe is None:
                    return None
                ingredients.append(value.recipe[0])
            elif _elements(value) > LARGEST_ARRAY or is_hollow(value):
                return None
        equations, work = self._cost(primitive, params)
        if work > MOST_ELEMENTS_TOUCHED:
            return None
        self._recipes += 1
        # The script may go on to change a NumPy array in place.
        kept = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
        equations = 0 if primitive.name in _COPIES else equations
        return Recipe(primitive, kept, params, ingredients, self._recipes - 1, equations)

    def compute(self, array: ShapeOnlyArray, budget: int) -> Any | None:
        """The value, unless it is unknown or would take more than `budget` equations."""
        steps = self._steps(array.recipe[0], budget) if array.recipe else None
        if steps is None:
            return None
        try:
            with internals.real_execution():
                for step in steps:
                    args = [_computed(arg) for arg in step.args]
                    if step.primitive.name in _COPIES:
                        step.results = args
                    else:
                        step.results = internals.execute(
                            step.primitive, args, step.params, _computed
                        )
                return np.asarray(_computed(array), array.dtype)
        except Exception:
            # Such as a kernel for another platform. The script has not failed.
            array.recipe = None
            return None

    def _steps(self, goal: Recipe, budget: int) -> list[Recipe] | None:
        seen, pending = {goal}, [goal]
        while pending:
            recipe = pending.pop()
            if any(recipe.position in stale for stale in self._stale):
                return None
            if recipe.results is None:
                budget -= recipe.equations
                if budget < 0:
                    return None
                fresh = set(recipe.ingredients) - seen
                seen |= fresh
                pending += fresh
        return sorted((r for r in seen if r.results is None), key=lambda r: r.position)

    def _cost(self, primitive: Any, params: dict[str, Any]) -> tuple[int, float]:
        """Equations to compile, and elements to touch."""
        costs = [self._jaxpr_cost(jaxpr) for jaxpr in internals.sub_jaxprs(primitive, params)]
        trips = {"scan": params.get("length"), "while": ASSUMED_WHILE_TRIPS}.get(primitive.name, 1)
        work = sum(work for _, work in costs) * trips if isinstance(trips, int) else np.inf
        return max(1, sum(equations for equations, _ in costs)), work

    def _jaxpr_cost(self, closed: Any) -> tuple[int, float]:
        if id(closed) not in self._jaxpr_costs:
            jaxpr, _ = internals.open_jaxpr(closed)
            equations, work = 0, np.inf if jaxpr.effects else 0.0
            for eqn in jaxpr.eqns:
                inner_equations, inner_work = self._cost(eqn.primitive, eqn.params)
                equations += inner_equations
                work += inner_work + sum(_elements(result.aval) for result in eqn.outvars)
            self._jaxpr_costs[id(closed)] = ((equations, work), closed)
        return self._jaxpr_costs[id(closed)][0]


def _computed(value: Any) -> Any:
    if not isinstance(value, ShapeOnlyArray):
        return value
    assert value.recipe is not None
    recipe, index = value.recipe
    assert recipe.results is not None
    return recipe.results[index]


def _elements(value: Any) -> float:
    size = getattr(value, "size", 1)
    return size if isinstance(size, int) else np.inf
