"""What a call into a library gives, which functions it calls back, and which values it needs."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from jaxlint.edits.proofs import known
from jaxlint.edits.proofs.values import (
    ARRAY,
    COMPUTED,
    CONTAINER,
    NOTHING,
    NUMPY,
    PYTHON,
    UNKNOWN,
    Arguments,
    Data,
    Defined,
    Instance,
    Library,
    Made,
    Values,
    operated_on,
    union,
)
from jaxlint.shared import libraries

if TYPE_CHECKING:
    from jaxlint.edits.proofs.inference import Inference

_INITS = frozenset({"flax.linen.Module.init", "made.init"})
_APPLIES = frozenset({"flax.linen.Module.apply", "made.apply"})
_OF_LAYERS = frozenset(f"made.{name}" for name in known.LAYER_METHODS)
_PLAIN_INITIALIZERS = frozenset({"ones", "zeros"})
_COMMAND_LINE = frozenset({"argparse.ArgumentParser", "method.parse_args"})
_PURE = frozenset().union(
    *(known.ARRAY_ARGUMENTS, known.ARRAY_METHODS, known.CONTAINER_METHODS, known.NUMPY),
    *(known.PYTHON, known.MEASURES, known.ARITHMETIC, known.COMPARING, known.COLLECTING),
    *(known.CONTROL_FLOW, known.TRANSFORMATIONS, known.MARKERS, known.PARTIALS, known.LAYERS),
    *(known.PARAMETERS, _INITS, _APPLIES, _OF_LAYERS),
)


def named(name: str) -> Values:
    return PYTHON if name in known.NUMBERS else Values({Library(name)})


def is_pure(name: str) -> bool:
    """Apart from the functions that it is given."""
    return name in _PURE or libraries.is_within(name, known.INITIALIZERS)


def result(
    inference: Inference, callee: Library | Made, arguments: Arguments, site: ast.AST
) -> Values:
    if isinstance(callee, Made):
        return _result_of_made(inference, callee, arguments, site)
    name, first = callee.name, arguments.at(0)
    if callee.receiver and name in _INITS | _APPLIES:
        passed = arguments.after(1, "mutable", "rng", "rngs")
        if name == "made.apply":  # Haiku's may or may not take a key.
            passed = Arguments(rest=passed.all)
        target = UNKNOWN if "method" in passed.keywords else Values({callee.receiver})
        inference.call(target, passed, site)
        return COMPUTED
    if name in known.CONTROL_FLOW:
        inference.call(arguments.at(*known.CONTROL_FLOW[name]), Arguments(rest=COMPUTED), site)
        return COMPUTED
    if name in known.PARAMETERS:
        initializer = arguments.at(*known.PARAMETERS[name])
        is_flax = name.startswith("flax.")
        passed = Arguments((ARRAY,)).then(arguments.after(2)) if is_flax else Arguments(rest=PYTHON)
        return _initialize(inference, initializer, passed, site)
    if name in known.MARKERS:
        return first
    if libraries.is_within(name, known.INITIALIZERS):
        is_plain = name.rpartition(".")[2] in _PLAIN_INITIALIZERS
        return ARRAY if is_plain else Values({Made(name, site)})
    if name in known.TRANSFORMATIONS and not (arguments.positional or arguments.rest):
        # `jit(static_argnums=0)` waits for its function.
        return inference.make("functools.partial", Arguments((named(name),)).then(arguments), site)
    if name in known.TRANSFORMATIONS | known.PARTIALS or name in known.LAYERS:
        return inference.make(name, arguments, site)
    if name in known.COMPARING:
        inference.call(arguments.at("key"), Arguments((first,)), site)
        return arguments.all
    return _data_from(name, arguments)


def _data_from(name: str, arguments: Arguments) -> Values:
    first = arguments.at(0)
    if name in known.ARRAY_ARGUMENTS or name in _OF_LAYERS:
        return ARRAY
    if name in known.NUMPY:
        return NUMPY
    if name in known.PYTHON | known.MEASURES | _COMMAND_LINE:
        return PYTHON
    if name in known.COLLECTING:
        return CONTAINER | arguments.all | (PYTHON if name == "builtins.enumerate" else NOTHING)
    if name in known.CONTAINER_METHODS:
        return arguments.all | PYTHON
    if name in known.ARITHMETIC:
        return operated_on(arguments.all)
    is_update = name.removeprefix("method.") in known.UPDATES
    return operated_on(first) if is_update or name in known.ARRAY_METHODS else UNKNOWN


def _result_of_made(
    inference: Inference, made: Made, arguments: Arguments, site: ast.AST
) -> Values:
    if libraries.is_within(made.maker, known.INITIALIZERS):
        return ARRAY
    given = inference.made_from[made]
    if made.maker in known.PARTIALS:
        return inference.call(given.at(0), given.after(1).then(arguments), site)
    if made.maker in known.LAYERS:
        parts = [given.after(known.LAYERS[made.maker], *given.keywords).all]
        for keyword, values in given.keywords.items():
            if keyword.endswith("_init"):
                passed = Arguments((ARRAY,) if made.maker.startswith("flax.") else (), rest=PYTHON)
                _initialize(inference, values - PYTHON, passed, site)
            elif keyword not in known.LAYER_SETTINGS:
                parts.append(values)
        inference.call(union(parts) - PYTHON, Arguments((ARRAY,), arguments.keywords), site)
        return ARRAY
    inference.call(given.at("policy") - PYTHON - _policies(given), Arguments(), site)
    results = inference.call(given.at(0), arguments, site)
    is_class = any(isinstance(f, Defined) and isinstance(f.node, ast.ClassDef) for f in given.at(0))
    return Values(r for r in results if isinstance(r, Instance | Made)) | (
        results if is_class else ARRAY if results == ARRAY else COMPUTED
    )


def _policies(given: Arguments) -> Values:
    named = (value for value in given.at("policy") if isinstance(value, Library))
    return Values(v for v in named if v.name.startswith("jax.checkpoint_policies."))


def _initialize(
    inference: Inference, initializers: Values, arguments: Arguments, site: ast.AST
) -> Values:
    """A parameter that is no JAX array is one once a jit has returned it."""
    if not inference.call(initializers, arguments, site) <= ARRAY:
        inference.call(UNKNOWN, arguments, site)
    return ARRAY


def values_needed(callee: Library | Made, arguments: Arguments) -> Values:
    """The arguments that cannot be tracers."""
    name = callee.name if isinstance(callee, Library) else callee.maker
    if isinstance(callee, Made) and name in known.LAYERS:
        count = 3 if "Attention" in name or "Cell" in name or name.endswith(("LSTM", "GRU")) else 1
    elif isinstance(callee, Made) or name in known.PARTIALS | _INITS | _APPLIES | _OF_LAYERS:
        return NOTHING  # They pass them on.
    elif name in known.MEASURES | known.ARITHMETIC | known.COLLECTING or name in known.CONTROL_FLOW:
        return arguments.at("length") if name.endswith("scan") else NOTHING
    elif libraries.is_within(name, known.INITIALIZERS):
        count = 1 if name.rpartition(".")[2] in _PLAIN_INITIALIZERS else 0
    elif name.startswith("method."):
        is_of_arrays = name in ("method.clip", "method.dot") or name not in _PURE
        count = 2 if is_of_arrays and Data.NUMPY not in arguments.at(0) else 1
    elif name == "jax.numpy.where" and len(arguments.positional) == 1:
        count = 0  # It is `nonzero`.
    else:
        count = known.ARRAY_ARGUMENTS.get(name, 0)
    return arguments.after(count, *known.ARRAY_KEYWORDS).all
