"""Collect what a dry run does into a `Record`."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import sys
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import CodeType
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from ..record import (
    ArgumentRead,
    ArrayType,
    Body,
    Call,
    Constant,
    CutLists,
    Entry,
    Equation,
    Frame,
    Guess,
    Observation,
    PolicyNames,
    Record,
    Site,
)
from . import internals
from .host_origins import HostOrigins
from .parameters import bounds_of, plain_params
from .project import Project, live_frames

# Calls mark their equations through JAX's name stack, which every transformation carries along.
TAG = "jaxlint:"
_SHORT_DTYPES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}
_Item = TypeVar("_Item")


class Table(Generic[_Item]):
    """A list without duplicates, whose items are referred to by position."""

    def __init__(self) -> None:
        self.items: list[_Item] = []
        self._positions: dict[_Item, int] = {}

    def add(self, item: _Item) -> int:
        position = self._positions.setdefault(item, len(self.items))
        if position == len(self.items):
            self.items.append(item)
        return position


class Recorder:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.entries: list[Entry] = []
        self.events: list[Equation] = []
        self.bodies: list[Body] = []
        self.calls: list[Call] = []
        self.guesses: list[Guess] = []
        self.observations: list[Observation] = []
        self.checkpoint_names: dict[str, None] = {}
        self.missing_packages: tuple[str, ...] = ()
        self.policies: dict[Any, tuple[PolicyNames, ...]] = {}
        self.host_origins = HostOrigins()
        # Each distinct combination of primitive, place and types that has run eagerly.
        self.programs: set[Hashable] = set()
        self._sites, self._types = Table[Site](), Table[ArrayType]()
        self._variable_types: list[int] = []
        self._bounds: list[tuple[int, float, float]] = []
        self._arguments: set[int] = set()
        self._type_of_aval: dict[Any, int] = {}
        self._site_of_traceback: dict[tuple[Any, bool], int] = {}
        # Holds each jaxpr, so that its id is never given to another.
        self._body_of_jaxpr: dict[int, tuple[int, Any]] = {}
        self._fingerprints: list[int] = []
        self._lock = threading.RLock()

    def finish(self) -> Record:
        types, bounds = tuple(self._variable_types), tuple(self._bounds)
        return Record(
            entries=tuple(self.entries),
            events=Body("run", types, equations=tuple(self.events), bounds=bounds),
            bodies=tuple(self.bodies),
            sites=tuple(self._sites.items),
            types=tuple(self._types.items),
            calls=tuple(self.calls),
            guesses=tuple(self.guesses),
            checkpoint_names=tuple(self.checkpoint_names),
            missing_packages=self.missing_packages,
            jax_version=jax.__version__,
            embeds_constants=internals.embeds_constants(),
            observations=tuple(self.observations),
        )

    def functions_seen(self) -> set[tuple[str, str]]:
        return {(f.path, f.function) for site in self._sites.items for f in site.frames}

    def frames_at(self, site: int) -> tuple[Frame, ...]:
        return self._sites.items[site].frames

    def lines_seen(self, path: str) -> set[int]:
        sites = self._sites.items
        return {frame.line for site in sites for frame in site.frames if frame.path == path}

    def start_afresh(self) -> None:
        """Begin another record. Calls and sites stay, since cached jaxprs refer to them."""
        self.entries, self.events, self.bodies, self.guesses = [], [], [], []
        self._body_of_jaxpr, self._fingerprints, self.observations = {}, [], []

    @contextlib.contextmanager
    def discarding(self) -> Iterator[None]:
        """What runs meanwhile is no evidence of anything, and leaves no events."""
        events, guesses, seen = len(self.events), len(self.guesses), len(self.observations)
        try:
            yield
        finally:
            del self.events[events:], self.guesses[guesses:], self.observations[seen:]

    def here(self) -> int:
        return self.site_of((f.f_code, f.f_lasti) for f in live_frames(sys._getframe(1)))

    def site_of(self, stack: Iterable[tuple[CodeType, int]]) -> int:
        return self._sites.add(self.project.site(stack))

    def add_call(self, call: Call) -> int:
        with self._lock:
            self.calls.append(call)
            return len(self.calls) - 1

    def tagged(self, call: int) -> AbstractContextManager[Any]:
        scope: AbstractContextManager[Any] = jax.named_scope(f"{TAG}{call}")
        return scope

    def add_event(
        self,
        name: str,
        inputs: Sequence[Any],
        result_types: Sequence[Any],
        jaxprs: Sequence[Any] = (),
        params: dict[str, Any] | None = None,
    ) -> Equation:
        """Note an eager operation. Inputs are arrays; those not made by an event count as new."""
        with self._lock:
            event = Equation(
                name,
                inputs=tuple([self.variable_of(value) for value in inputs]),
                outputs=tuple([self.new_variable(aval) for aval in result_types]),
                site=0,
                bodies=tuple([self.body(jaxpr) for jaxpr in jaxprs]),
                params=plain_params(name, params or {}, self.policies),
            )
            self._add_source(event, internals.current_source_info(), inside_jaxpr=False)
            types = [self._variable_types[v] for v in event.inputs + event.outputs]
            bodies = [self._fingerprints[body] for body in event.bodies]
            self.programs.add((name, event.site, *types, *bodies))
            self.events.append(event)
            if name == "jit" and not self.bodies[event.bodies[0]].defined_by_jax:
                self._arguments.update(event.inputs)
            self.host_origins.end_of_trace()
            return event

    def add_target(self, jaxpr: Any) -> None:
        """Note a function that jaxlint traced itself. This needs none of the dry run's hooks."""
        inputs = tuple(map(self.new_variable, jaxpr.in_avals))
        outputs = tuple(map(self.new_variable, jaxpr.out_avals))
        nowhere = self._sites.add(Site(()))
        self.events.append(Equation("target", inputs, outputs, nowhere, bodies=(self.body(jaxpr),)))
        self.host_origins.end_of_trace()

    def note_read(self, array: Any) -> None:
        """Python needs an array's buffer, which no event shows."""
        if array.jaxlint_variable in self._arguments:
            read = ArgumentRead(len(self.events), self.here(), array.jaxlint_variable)
            self.observations.append(read)

    def note_cut(self, lists: Sequence[list[Any]]) -> None:
        """A loop that appends to these has been cut, and they have been padded if they could be."""
        repeated: set[int] = set()
        for items in lists:
            counts = collections.Counter(map(id, items))
            padding = {id(item): item for item in items if counts[id(item)] > 1}
            leaves = jax.tree.leaves(list(padding.values()))
            repeated.update(leaf.jaxlint_variable for leaf in leaves if _is_made(leaf))
        if lists:
            longest, variables = max(map(len, lists)), tuple(sorted(repeated))
            self.observations.append(CutLists(len(self.events), longest, variables))

    def new_variable(self, aval: Any) -> int:
        with self._lock:
            self._variable_types.append(self._type(aval))
            return len(self._variable_types) - 1

    def variable_of(self, value: Any) -> int:
        known: int | None = getattr(value, "jaxlint_variable", None)
        if known is not None:
            return known
        variable = self.new_variable(internals.typeof(value))
        if bounds := bounds_of(value):
            self._bounds.append((variable, *bounds))
        return variable

    def body(self, jaxpr: Any) -> int:
        if id(jaxpr) not in self._body_of_jaxpr:
            body = self._read_jaxpr(jaxpr)
            self.bodies.append(body)
            self._fingerprints.append(self._fingerprint(body))
            self._body_of_jaxpr[id(jaxpr)] = (len(self.bodies) - 1, jaxpr)
        return self._body_of_jaxpr[id(jaxpr)][0]

    def _fingerprint(self, body: Body) -> int:
        """The same for two traces of the same code on the same types."""
        steps = [
            (equation.primitive, equation.site, *[self._fingerprints[b] for b in equation.bodies])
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
                types.append(self._type(atom.aval))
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
                bodies=tuple(map(self.body, internals.sub_jaxprs(eqn.primitive, eqn.params))),
                params=plain_params(name, eqn.params, self.policies),
                effectful=bool(eqn.effects),
            )
            self._add_source(equation, eqn.source_info, inside_jaxpr=True)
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
            captured=tuple([(v, x.jaxlint_variable) for v, x in held.items() if _is_made(x)]),
            parameters=() if by_jax else internals.parameter_names(jaxpr, len(inputs)),
        )

    def _is_users(self, equation: Equation) -> bool:
        nested = (inner for body in equation.bodies for inner in self.bodies[body].equations)
        return bool(self._sites.items[equation.site].frames) or any(map(self._is_users, nested))

    def _constant(self, variable: int, value: Any) -> Constant:
        value = internals.host_value(value)
        if not isinstance(value, np.ndarray):
            return Constant(variable, id(value), False, getattr(value, "jaxlint_site", None))
        return Constant(variable, id(value), True, *self.host_origins.find(value))

    def _add_source(self, equation: Equation, source_info: Any, inside_jaxpr: bool) -> None:
        key = (source_info.traceback, inside_jaxpr)
        if key not in self._site_of_traceback:
            stack = internals.stack_of(source_info.traceback) if source_info.traceback else iter(())
            if inside_jaxpr:
                stack = itertools.takewhile(lambda f: not internals.starts_jit_trace(f[0]), stack)
            self._site_of_traceback[key] = self._sites.add(self.project.site(stack))
        equation.site = self._site_of_traceback[key]
        if scopes := internals.scope_names(source_info):
            tags = (int(name[len(TAG) :]) for name in scopes if name.startswith(TAG))
            equation.calls = tuple(dict.fromkeys(tags))
            equation.transposes = scopes.count("transpose")
            equation.recomputed = "rematted_computation" in scopes

    def _type(self, aval: Any) -> int:
        if aval not in self._type_of_aval:
            self._type_of_aval[aval] = self._types.add(array_type(aval))
        return self._type_of_aval[aval]


def _is_made(value: Any) -> bool:
    """Whether this is one of the dry run's arrays. A stub would claim to have any attribute."""
    return isinstance(value, jax.Array) and hasattr(value, "jaxlint_variable")


def array_type(array: Any) -> ArrayType:
    """The type of anything with a shape and a dtype. Symbolic sizes count as 0."""
    if not hasattr(array, "dtype"):
        return ArrayType("token", (), 0)
    shape = tuple(int(n) if isinstance(n, int | np.integer) else 0 for n in array.shape)
    name = "float0" if array.dtype == jax.dtypes.float0 else str(array.dtype)
    for long, short in _SHORT_DTYPES.items():
        if name.startswith(long):
            name = short + name.removeprefix(long)
            break
    return ArrayType(name, shape, math.prod(shape) * getattr(array.dtype, "itemsize", 0))
