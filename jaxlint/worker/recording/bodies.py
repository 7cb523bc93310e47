"""Turn jaxprs into the record's bodies, each one once."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ...shared.phrases import error_line
from ...shared.record import Body, Constant, Equation, Stop
from .. import internals
from .parameters import bounds_of

if TYPE_CHECKING:
    from .recorder import Recorder


class BodyReader:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.bodies: list[Body] = []
        self.fingerprints: list[int] = []
        self._placed_types: list[tuple[int, ...]] = []
        # By the id of each constant, which its jaxpr keeps alive.
        self._identities: dict[int, int] = {}
        # Holds each jaxpr, so that its id is never given to another.
        self._body_of_jaxpr: dict[int, tuple[int, Any]] = {}
        internals.forget_constants()

    def read(self, jaxpr: Any) -> int:
        """Its position in `bodies`."""
        if id(jaxpr) not in self._body_of_jaxpr:
            body, placed_types = self._read_jaxpr(jaxpr)
            self._placed_types.append(placed_types)
            self.bodies.append(body)
            self.fingerprints.append(self._fingerprint(body))
            self._body_of_jaxpr[id(jaxpr)] = (len(self.bodies) - 1, jaxpr)
        return self._body_of_jaxpr[id(jaxpr)][0]

    def with_placements(self) -> tuple[Body, ...]:
        pairs = zip(self.bodies, self._placed_types, strict=False)
        return tuple([replace(body, types=types) for body, types in pairs])

    def _fingerprint(self, body: Body) -> int:
        """The same for two traces of the same code on the same types."""
        steps = [
            (equation.primitive, equation.site, *[self.fingerprints[b] for b in equation.bodies])
            for equation in body.equations
        ]
        return hash((body.types, *steps))

    def _read_jaxpr(self, closed: Any) -> tuple[Body, tuple[int, ...]]:
        jaxpr, values = internals.open_jaxpr(closed)
        numbers: dict[Any, int] = {}
        types: list[tuple[int, int]] = []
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
                params=self._recorder.parameters.read(name, eqn.params),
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
        body = Body(
            name,
            tuple([unplaced for unplaced, _ in types]),
            inputs,
            outputs,
            tuple(constants),
            tuple(equations),
            by_jax,
            bounds=tuple([(v, *found) for v, x in held.items() if (found := bounds_of(x))]),
            captured=tuple([(v, x.jaxlint_variable) for v, x in held.items() if is_made(x)]),
            parameters=() if by_jax else internals.parameter_names(jaxpr, len(inputs)),
        )
        return body, tuple([placed for _, placed in types])

    def _is_users(self, equation: Equation) -> bool:
        nested = (inner for body in equation.bodies for inner in self.bodies[body].equations)
        return bool(self._recorder.frames_at(equation.site)) or any(map(self._is_users, nested))

    def _constant(self, variable: int, value: Any) -> Constant:
        value = internals.host_value(value)
        self._try_constant(getattr(value, "nbytes", 0))
        identity = self._identities.setdefault(id(value), len(self._identities))
        if not isinstance(value, np.ndarray):
            return Constant(variable, identity, False, getattr(value, "jaxlint_site", None))
        return Constant(variable, identity, True, *self._recorder.host_origins.find(value))

    def _try_constant(self, nbytes: int) -> None:
        try:
            internals.try_constant(nbytes)
        except Exception as error:
            recorder, reason = self._recorder, error_line(error)
            cause = f"what JAX {jax.__version__} does with constants is not known ({reason})"
            at = next(iter(recorder.frames_at(recorder.here())), None)
            recorder.passed_over.append(Stop(cause, at, kind="unsupported-jax"))


def is_made(value: Any) -> bool:
    """Whether this is one of the dry run's arrays. A stub would claim to have any attribute."""
    return isinstance(value, jax.Array) and hasattr(value, "jaxlint_variable")
