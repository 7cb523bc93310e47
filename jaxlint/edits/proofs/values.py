"""All that an expression may be, whichever way the branches go and whoever calls the code.

The order of statements is ignored, and the calls of one function are taken together. A container
counts as all that it holds. What cannot be followed is `UNKNOWN`, and is never left out.
"""

from __future__ import annotations

import ast
import enum
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from jaxlint.source.file import Function, SourceFile


class Data(enum.Enum):
    PYTHON = enum.auto()
    NUMPY = enum.auto()
    ARRAY = enum.auto()
    # Anything that JAX may have computed, such as a pytree of tracers.
    COMPUTED = enum.auto()
    CONTAINER = enum.auto()
    UNKNOWN = enum.auto()


@dataclass(frozen=True)
class Library:
    """Something outside the project, by its qualified name. A method has a `receiver`."""

    name: str
    receiver: Instance | Made | None = None


@dataclass(frozen=True)
class Defined:
    """A function, class or module of the project. A method has a `receiver`."""

    source: SourceFile
    node: Function | ast.ClassDef | ast.Module
    receiver: Instance | None = None


@dataclass(frozen=True)
class Instance:
    source: SourceFile
    node: ast.ClassDef


@dataclass(frozen=True)
class Made:
    """The layer or function that a library's `maker` returned at `site`."""

    maker: str
    site: ast.AST


Value = Data | Library | Defined | Instance | Made
Values = frozenset[Value]


def union(parts: Iterable[Values]) -> Values:
    return frozenset().union(*parts)


NOTHING = Values()
PYTHON, NUMPY, ARRAY, COMPUTED, CONTAINER, UNKNOWN = (Values({kind}) for kind in Data)
FROM_JAX = ARRAY | COMPUTED


@dataclass(frozen=True)
class Arguments:
    positional: tuple[Values, ...] = ()
    keywords: Mapping[str, Values] = field(default_factory=dict)
    # What `*` and `**` give, which may land on any parameter.
    rest: Values = NOTHING

    @property
    def all(self) -> Values:
        return union([*self.positional, *self.keywords.values(), self.rest])

    def at(self, *keys: int | str) -> Values:
        given = dict[int | str, Values]([*enumerate(self.positional), *self.keywords.items()])
        return union(given.get(key, NOTHING) for key in keys) | self.rest

    def after(self, count: int, *without: str) -> Arguments:
        keywords = {name: values for name, values in self.keywords.items() if name not in without}
        return Arguments(self.positional[count:], keywords, self.rest)

    def merged(self, other: Arguments) -> Arguments:
        """What either call passes."""
        pairs = itertools.zip_longest(self.positional, other.positional, fillvalue=NOTHING)
        keywords = {
            name: self.keywords.get(name, NOTHING) | other.keywords.get(name, NOTHING)
            for name in {**self.keywords, **other.keywords}
        }
        return Arguments(tuple(map(union, pairs)), keywords, self.rest | other.rest)

    def then(self, other: Arguments) -> Arguments:
        keywords = {**self.keywords, **other.keywords}
        if self.rest:
            return Arguments(self.positional, keywords, union([self.rest, other.all]))
        return Arguments(self.positional + other.positional, keywords, other.rest)


def operated_on(*operands: Values) -> Values:
    """The result of arithmetic. On a value that is not known, it may be JAX that does it."""
    if not all(operands):
        return NOTHING
    if ARRAY in operands:
        return ARRAY
    return union(
        Values({value}) if isinstance(value, Data) and value is not Data.UNKNOWN else COMPUTED
        for value in union(operands)
    )
