"""Turn jaxprs into the record's bodies, each one once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ..record import Body, Constant, Equation
from . import internals
from .parameters import bounds_of, plain_params

if TYPE_CHECKING:
    from .recorder import Recorder


class BodyReader:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.bodies: list[Body] = []
        self.fingerprints: list[int] = []
        # Holds each jaxpr, so that its id is never given to another.
        self._body_of_jaxpr: dict[int, tuple[int, Any]] = {}

    def read(self, jaxpr: Any) -> int:
        """Its position in `bodies`."""
        if id(jaxpr) not in self._body_of_jaxpr:
            body = self._read_jaxpr(jaxpr)
            self.bodies.append(body)
            self.fingerprints.append(self._fingerprint(body))
            self._body_of_jaxpr[id(jaxpr)] = (len(self.bodies) - 1, jaxpr)
        return self._body_of_jaxpr[id(jaxpr)][0]

    def _fingerprint(self, body: Body) -> int:
        """The same for two traces of the same code on the same types."""
        steps = [
            (equation.primitive, equation.site, *[self.fingerprints[b] for b in equation.bodies])
            for equation in body.equations
        ]
        return hash((body.types, *steps))

    def _read_jaxpr(self, closed: Any) -> Body:
        jaxpr, values = internals.open_jaxpr(closed)
        numbers: dict[Any, int] = {}
        types: list[int] = []
        constants: list[Constant] = []
        held: dict[int, Any] = {}

        def number(atom: Any) -> int:
            literal = internals.is_literal(atom)
            key = id(atom) if literal else atom
            if key not in numbers:
                numbers[key] = len(types)
                types.append(self._recorder.type_of(atom.aval))
                if literal:
                    held[numbers[key]] = atom.val
                    if atom.aval.shape:
                        constants.append(self._constant(numbers[key], atom.val))
            return numbers[key]

        for variable, value in zip(jaxpr.constvars, values, strict=False):
            constants.append(self._constant(number(variable), value))
            held[number(variable)] = value
        # Where a jaxpr holds no values for its constants, they are its first operands.
        inputs = tuple(map(number, [*jaxpr.constvars[len(values) :], *jaxpr.invars]))
        equations = []
        for eqn in jaxpr.eqns:
            name = eqn.primitive.name
            equation = Equation(
                name,
                inputs=tuple(map(number, eqn.invars)),
                outputs=tuple(map(number, eqn.outvars)),
                site=0,
                bodies=tuple(map(self.read, internals.sub_jaxprs(eqn.primitive, eqn.params))),
                params=plain_params(name, eqn.params, self._recorder.policies),
                effectful=bool(eqn.effects),
            )
            self._recorder.add_source(equation, eqn.source_info, inside_jaxpr=True)
            equations.append(equation)
        outputs = tuple(map(number, jaxpr.outvars))
        name, file = internals.definition_of(jaxpr)
        # JAX compiles an eager primitive alone, under its name and perhaps the user's traceback.
        is_primitive = [(e.primitive, e.bodies) for e in equations] == [(name, ())]
        wraps_users = not is_primitive and any(map(self._is_users, equations))
        by_jax = file.startswith(internals.JAX_FOLDER) and not wraps_users
        return Body(
            name,
            tuple(types),
            inputs,
            outputs,
            tuple(constants),
            tuple(equations),
            by_jax,
            bounds=tuple([(v, *found) for v, x in held.items() if (found := bounds_of(x))]),
            captured=tuple([(v, x.jaxlint_variable) for v, x in held.items() if is_made(x)]),
            parameters=() if by_jax else internals.parameter_names(jaxpr, len(inputs)),
        )

    def _is_users(self, equation: Equation) -> bool:
        nested = (inner for body in equation.bodies for inner in self.bodies[body].equations)
        return bool(self._recorder.frames_at(equation.site)) or any(map(self._is_users, nested))

    def _constant(self, variable: int, value: Any) -> Constant:
        value = internals.host_value(value)
        if not isinstance(value, np.ndarray):
            return Constant(variable, id(value), False, getattr(value, "jaxlint_site", None))
        return Constant(variable, id(value), True, *self._recorder.host_origins.find(value))


def is_made(value: Any) -> bool:
    """Whether this is one of the dry run's arrays. A stub would claim to have any attribute."""
    return isinstance(value, jax.Array) and hasattr(value, "jaxlint_variable")
