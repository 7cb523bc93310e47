"""Collect what a dry run does into a `Record`."""

from __future__ import annotations

import collections
import contextlib
import itertools
import sys
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import CodeType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import jax

from ...shared.record import (
    ArgumentRead,
    ArrayType,
    Body,
    Call,
    CutLists,
    Entry,
    Equation,
    Frame,
    Guess,
    Observation,
    PolicyNames,
    Record,
    Sharding,
    Site,
    Stop,
)
from .. import internals
from ..project import Project, live_frames
from .array_types import Shardings, array_type
from .bodies import BodyReader, is_made
from .host_origins import HostOrigins
from .parameters import Parameters, bounds_of

if TYPE_CHECKING:
    from ..script.branches import Branches

# Calls mark their equations through JAX's name stack, which every transformation carries along.
TAG = "jaxlint:"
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
    branches: Branches

    def __init__(self, project: Project) -> None:
        self.project = project
        self.entries: list[Entry] = []
        self.events: list[Equation] = []
        self.calls: list[Call] = []
        self.guesses: list[Guess] = []
        self.observations: list[Observation] = []
        self.passed_over: list[Stop] = []
        self.checkpoint_names: dict[str, None] = {}
        self.missing_packages: tuple[str, ...] = ()
        self.policies: dict[Any, tuple[PolicyNames, ...]] = {}
        self.host_origins = HostOrigins()
        # Each distinct combination of primitive, place and types that has run eagerly.
        self.programs: set[Hashable] = set()
        # For each shape, how many events there had been when it first appeared.
        self.first_events: dict[tuple[int, ...], int] = {}
        self._sites, self._shardings = Table[Site](), Shardings()
        self.parameters = Parameters(self.policies, self._shardings)
        # Equal types may differ in placement, so that is part of the key.
        self._types = Table[tuple[ArrayType, Sharding | None, str]]()
        # The run compares types without their placement, which joins them in `finish`.
        self._variable_types: list[int] = []
        self._placed_types: list[int] = []
        self._bounds: list[tuple[int, float, float]] = []
        self._arguments: set[int] = set()
        self._type_of_aval: dict[Any, tuple[int, int]] = {}
        self._type_of_placement: dict[tuple[int, Any], int] = {}
        self._site_of_traceback: dict[tuple[Any, bool], int] = {}
        self._reader = BodyReader(self)
        self._lock = threading.RLock()

    @property
    def bodies(self) -> list[Body]:
        return self._reader.bodies

    def finish(self) -> Record:
        types, bounds = tuple(self._placed_types), tuple(self._bounds)
        return Record(
            root=self.project.root,
            entries=tuple(self.entries),
            events=Body("run", types, equations=tuple(self.events), bounds=bounds),
            bodies=self._reader.with_placements(),
            sites=tuple(self._sites.items),
            types=tuple([found for found, *_ in self._types.items]),
            meshes=tuple(self._shardings.meshes),
            calls=tuple(self.calls),
            guesses=tuple(self.guesses),
            checkpoint_names=tuple(self.checkpoint_names),
            missing_packages=self.missing_packages,
            jax_version=jax.__version__,
            embeds_constants=internals.embeds_constants(),
            observations=tuple(self.observations),
            passed_over=(*self.passed_over, *self.branches.passed_over()),
            ways_taken=self.branches.ways_taken(),
            choices=self.branches.choices,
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
        self.entries, self.events, self.guesses, self.observations = [], [], [], []
        self.passed_over = []
        self.branches.start_afresh()
        self._reader = BodyReader(self)

    @contextlib.contextmanager
    def discarding(self) -> Iterator[None]:
        """What runs meanwhile is no evidence of anything, and leaves no events."""
        events, guesses, seen = len(self.events), len(self.guesses), len(self.observations)
        try:
            with self.branches.disregarded():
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
                bodies=tuple([self._reader.read(jaxpr) for jaxpr in jaxprs]),
                params=self.parameters.read(name, params or {}),
            )
            self.add_source(event, internals.current_source_info(), inside_jaxpr=False)
            types = [self._variable_types[v] for v in event.inputs + event.outputs]
            bodies = [self._reader.fingerprints[body] for body in event.bodies]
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
        self.events.append(
            Equation("target", inputs, outputs, nowhere, bodies=(self._reader.read(jaxpr),))
        )
        self.host_origins.end_of_trace()

    def note_read(self, array: Any) -> None:
        """Python needs an array's buffer, which no event shows."""
        if array.jaxlint_variable in self._arguments or array.is_deleted():
            read = ArgumentRead(len(self.events), self.here(), array.jaxlint_variable)
            self.observations.append(read)

    def note_cut(self, lists: Sequence[list[Any]]) -> None:
        """A loop that appends to these has been cut, and they have been padded if they could be."""
        repeated: set[int] = set()
        for items in lists:
            counts = collections.Counter(map(id, items))
            padding = {id(item): item for item in items if counts[id(item)] > 1}
            leaves = jax.tree.leaves(list(padding.values()))
            repeated.update(leaf.jaxlint_variable for leaf in leaves if is_made(leaf))
        if lists:
            longest, variables = max(map(len, lists)), tuple(sorted(repeated))
            self.observations.append(CutLists(len(self.events), longest, variables))

    def new_variable(self, aval: Any) -> int:
        with self._lock:
            unplaced, placed = self.type_of(aval)
            self._variable_types.append(unplaced)
            self._placed_types.append(placed)
            return len(self._variable_types) - 1

    def note_placement(self, variable: int, sharding: Any) -> None:
        """Where an eager array is, which its type may not show. None if it is not committed."""
        if sharding is not None:
            key = (self._variable_types[variable], sharding)
            if key not in self._type_of_placement:
                unplaced = self._types.items[key[0]][0]
                self._type_of_placement[key] = self._add_type(
                    self._shardings.placed(unplaced, sharding, "device")
                )
            self._placed_types[variable] = self._type_of_placement[key]

    def variable_of(self, value: Any) -> int:
        known: int | None = getattr(value, "jaxlint_variable", None)
        if known is not None:
            self.note_placement(known, getattr(value, "placement", None))
            return known
        variable = self.new_variable(internals.typeof(value))
        if bounds := bounds_of(value):
            self._bounds.append((variable, *bounds))
        return variable

    def add_source(self, equation: Equation, source_info: Any, inside_jaxpr: bool) -> None:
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

    def type_of(self, aval: Any) -> tuple[int, int]:
        """Its position without its placement, and with it."""
        if (known := self._type_of_aval.get(aval)) is None:
            unplaced, sharding = array_type(aval), getattr(aval, "sharding", None)
            placed = self._shardings.placed(unplaced, sharding, internals.memory_kind(aval))
            known = self._type_of_aval[aval] = (self._add_type(unplaced), self._add_type(placed))
        return known

    def _add_type(self, found: ArrayType) -> int:
        self.first_events.setdefault(found.shape, len(self.events))
        return self._types.add((found, found.sharding, found.memory_kind))
