"""The results of the calls that have one key, in the order in which they came."""

from __future__ import annotations

import collections
import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ...shared.shapes_file import NAME, BadRecording
from .. import run_state
from ..standins import surveys
from .descriptions import Kept, blank, describe, form, weight, with_objects
from .keys import Keys, digest

# Results that keep changing are cut down to this many runs of like ones, with the largest.
MOST_RUNS = 8
# The calls of one function or method that are kept, with different arguments.
MOST_KEYS = 64
_AS_BEFORE = "as in turn"
_NUMBER = re.compile(r"(?<=[(= ])-?\d+(\.\d+)?(e-?\d+)?(?=[,)])(?![^\[]*\])")

# A script's entries, or the uses of one object.
Table = dict[str, Any]


class Results:
    def __init__(self, is_recording: bool, wrap: Callable[..., Any]) -> None:
        """`wrap` makes an object from these results, a description and perhaps a real value."""
        self.is_recording, self.keys, self._wrap = is_recording, Keys(), wrap
        self._replayed = collections.Counter[tuple[int, str]]()
        self._thread = threading.local()

    @property
    def is_within_source(self) -> bool:
        return getattr(self._thread, "is_within", False)

    @contextlib.contextmanager
    def within_source(self) -> Iterator[None]:
        """What the project's code does for a library meanwhile is part of that library's result."""
        outer, self._thread.is_within = self.is_within_source, True
        try:
            yield
        finally:
            self._thread.is_within = outer

    def add(self, table: Table, key: str, value: Any, label: str, kept: Kept) -> Any:
        """Returns the value for the project to use. Raises `Undescribable`."""
        description = describe(value, self.keys, digest((label, key)), kept)
        if self.is_recording and (key in table or len(similar(table, key)) < MOST_KEYS):
            description = _append(table, key, description)
        elif (found := find(table, key)) is not None:
            # Its objects may yet need what was recorded of them.
            known = (known for _, known in _runs(table[found]) if form(known) == form(description))
            description = next(known, description)
        return with_objects(value, description, lambda real, node: self._wrap(self, node, real))

    def replay(self, table: Table, key: str) -> Any:
        try:
            entry, position = table[key], self._replayed[id(table), key]
            self._replayed[id(table), key] += 1
            runs = _runs(entry)
            position %= sum(times for times, _ in runs)
            description = next(d for times, d in runs if (position := position - times) < 0)
            if _differ_in_size(runs) and entry.get("irregular") and key != "next":
                largest = max((d for _, d in runs), key=weight)
                description = run_state.current.guesses.sizes.either(description, largest)
            if _differ_in_size(runs) and entry.get("largest unknown"):
                surveys.admit_gaps()
            return blank(description, self.keys, lambda node: self._wrap(self, node))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise BadRecording(f"the entry for `{name_of(key)}` in {NAME} is damaged") from None


def _runs(entry: Any) -> list[Any]:
    is_sequence = isinstance(entry, dict) and "in turn" in entry
    runs = entry["in turn"] if is_sequence else [[1, entry]]
    return [[run[0], runs[run[2]][1] if run[1] == _AS_BEFORE else run[1]] for run in runs]


def _differ_in_size(runs: list[Any]) -> bool:
    forms = {form(description) for _, description in runs}
    return len({re.sub(r"\d+", "", each) for each in forms}) < len(forms)


def _append(table: Table, key: str, description: Any) -> Any:
    """Returns the description that is kept, which like results share."""
    entry = table.get(key)
    if entry is None:
        table[key] = {"in turn": [[1, description]]}
        return description
    runs = entry["in turn"]
    if type(description) is int and runs[0][1] != description:
        # A number that changes is no size.
        description, runs[:] = "int", [[1, "int"]]
    description = next((d for _, d in runs if form(d) == form(description)), description)
    if runs[-1][1] is description:
        runs[-1][0] += 1
    elif len(runs) < MOST_RUNS:
        runs.append([1, description])
    else:
        entry["irregular"] = True
        if weight(description) > max(weight(d) for _, d in runs):
            runs[1] = [1, description]
    return description


def finished(table: Table) -> Table:
    """As it is saved. Calls that differ only in numbers, and in no result, are one entry."""

    def tidy(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(tidy, part))
        if not isinstance(part, dict):
            return part
        if len(runs := part.get("in turn", ())) == 1:
            return tidy(runs[0][1])
        if runs:
            kinds = [description for _, description in runs]
            shown = [
                [times, tidy(kind)]
                if kinds.index(kind) == n
                else [times, _AS_BEFORE, kinds.index(kind)]
                for n, (times, kind) in enumerate(runs)
            ]
            return part | {"in turn": shown}
        return (
            finished(part)
            if "id" in part and "object" in part
            else {k: tidy(v) for k, v in part.items()}
        )

    entries = {key: tidy(entry) for key, entry in table.items()}
    groups = collections.defaultdict[str, list[str]](list)
    for key in entries:
        groups[_NUMBER.sub("number", key)].append(key)
    for general, keys in groups.items():
        results = {repr(entries[key]) for key in keys}
        if len(keys) > 2 and len(results) == 1:
            result = entries[keys[0]]
            entries = {k: v for k, v in entries.items() if k not in keys} | {general: result}
    return entries


def find(table: Table, key: str) -> str | None:
    return next((k for k in (key, _NUMBER.sub("number", key)) if k in table), None)


def similar(table: Table, key: str) -> list[str]:
    start = name_of(key) + "("
    return [other for other in table if other.startswith(start)]


def name_of(key: str) -> str:
    return key.partition("(")[0]
