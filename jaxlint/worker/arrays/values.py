"""Compute the true value of a small array, if Python asks for it and it comes cheaply."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import internals
from .shape_only import ShapeOnlyArray
from .shape_only_numpy import is_shape_only

LARGEST_ARRAY = 1 << 20
MOST_ELEMENTS_TOUCHED = 1 << 26
# A counter is a scalar, or one for each device.
LARGEST_COUNTER = 64
ASSUMED_WHILE_TRIPS = 100
# These only move a value, so they need no compiler.
_COPIES = frozenset({"stage", "device_put", "copy"})
_COUNTING_TYPES = tuple(map(np.dtype, ("int32", "int64", "uint32")))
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


@dataclass(eq=False)
class Counter:
    """A small integer result of a jit that is too large to run. It may need little of that jit."""

    jaxpr: Any
    index: int
    # None for each that is not at hand.
    args: Sequence[Any]
    position: int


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
        jaxprs: Sequence[Any],
        types: Sequence[Any],
    ) -> Recipe | None:
        if primitive.name in _STATEFUL or any(_elements(t) > LARGEST_ARRAY for t in types):
            return None
        constants = [value for jaxpr in jaxprs for value in internals.open_jaxpr(jaxpr)[1]]
        return self._recipe(primitive, args, params, constants, self._next_position())

    def note_counters(self, args: Sequence[Any], params: dict[str, Any], results: Any) -> None:
        """For a jit with no recipe. Which operands a result needs is found only if it is read."""
        kept, position = None, self._next_position()
        for index, result in enumerate(results):
            is_array = isinstance(result, ShapeOnlyArray)
            if is_array and result.size <= LARGEST_COUNTER and result.dtype in _COUNTING_TYPES:
                kept = kept or list(map(_small_twin, args))
                result.counter = Counter(params["jaxpr"], index, kept, position)

    def _next_position(self) -> int:
        self._recipes += 1
        return self._recipes - 1

    def _has_recipe(self, array: ShapeOnlyArray) -> bool:
        if (counter := array.counter) and not any(counter.position in s for s in self._stale):
            array.counter = None
            jaxpr, constants, is_used = internals.only_result(counter.jaxpr, counter.index)
            args = [*constants, *itertools.compress(counter.args, is_used)]
            if all(arg is not None for arg in args):
                recipe = self._recipe(None, args, {"jaxpr": jaxpr}, (), counter.position)
                array.recipe = (recipe, 0) if recipe else None
        return array.recipe is not None

    def _recipe(
        self,
        primitive: Any,
        args: Sequence[Any],
        params: dict[str, Any],
        constants: Sequence[Any],
        position: int,
    ) -> Recipe | None:
        """With no `primitive`, it is for the jaxpr in `params`."""
        ingredients = []
        for value in (*args, *constants):
            if isinstance(value, ShapeOnlyArray):
                if not self._has_recipe(value):
                    return None
                assert value.recipe is not None
                ingredients.append(value.recipe[0])
            elif _elements(value) > LARGEST_ARRAY or is_shape_only(value):
                return None
        equations, work = (
            self._cost(primitive, params) if primitive else self._jaxpr_cost(params["jaxpr"])
        )
        if work > MOST_ELEMENTS_TOUCHED:
            return None
        # The script may go on to change a NumPy array in place.
        kept = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
        equations = 0 if primitive and primitive.name in _COPIES else equations
        return Recipe(primitive, kept, params, ingredients, position, equations)

    def compute(self, array: ShapeOnlyArray, budget: int) -> Any | None:
        """The value, unless it is unknown or would take more than `budget` equations."""
        steps = self._steps(array, budget)
        if steps is None:
            return None
        try:
            with internals.real_execution():
                for step in steps:
                    args = [_computed(arg) for arg in step.args]
                    if step.primitive is None:
                        step.results = internals.evaluate(step.params["jaxpr"], args)
                    elif step.primitive.name in _COPIES:
                        step.results = args
                    elif step.primitive.name == "slice" and isinstance(args[0].dtype, np.dtype):
                        step.results = [_sliced(args[0], step.params)]
                    else:
                        step.results = internals.execute(
                            step.primitive, args, step.params, _computed
                        )
                return np.asarray(_computed(array), array.dtype)
        except Exception:
            # Such as a kernel for another platform. The script has not failed.
            array.recipe = None
            return None

    def can_compute(self, array: ShapeOnlyArray, budget: int) -> bool:
        return self._steps(array, budget) is not None

    def _steps(self, array: ShapeOnlyArray, budget: int) -> list[Recipe] | None:
        if not (self._has_recipe(array) and array.recipe):
            return None
        seen, pending = {array.recipe[0]}, [array.recipe[0]]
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


def _small_twin(value: Any) -> Any:
    """One that does not keep the script's own array alive."""
    if _elements(value) > LARGEST_COUNTER:
        return None
    if not isinstance(value, ShapeOnlyArray):
        return value.copy() if isinstance(value, np.ndarray) else value
    twin = ShapeOnlyArray(value.aval, value.jaxlint_variable, recipe=value.recipe)
    twin.counter = value.counter
    return twin


def _sliced(value: Any, params: dict[str, Any]) -> Any:
    """JAX would compile a program for each row that Python goes through."""
    strides = params["strides"] or itertools.repeat(1)
    ranges = map(slice, params["start_indices"], params["limit_indices"], strides)
    return np.asarray(value)[tuple(ranges)]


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
