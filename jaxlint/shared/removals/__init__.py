"""What JAX, Flax and Optax no longer have, read from `table.txt`."""

from __future__ import annotations

import ast
import functools
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

PACKAGES = {"jax": "JAX", "flax": "Flax", "optax": "Optax"}
LEAVE_OUT = "-"
INSTALLED = "is installed"
# A longer `try` that catches everything is no test for a name: it reports whatever went wrong.
_LONGEST_TEST = 3


class Version(NamedTuple):
    number: str
    # How it is known to be the project's: `INSTALLED`, or "is what requirements.txt pins".
    source: str


class Removal(NamedTuple):
    # As the table writes it, which is `name` with the keyword or the setting, if there is one.
    what: str
    name: str
    keyword: str
    setting: str
    version: str
    replacement: str
    remark: str

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]

    def applies_to(self, version: Version) -> bool:
        return numbers_of(version.number) >= numbers_of(self.version)


def numbers_of(version: str) -> tuple[int, ...]:
    numbers = map(int, re.findall(r"\d+", re.split(r"[^\d.]", version)[0]))
    return (*numbers, 0, 0, 0)[:3]


@functools.cache
def table() -> dict[str, Removal]:
    """By `what`."""
    with open(os.path.join(os.path.dirname(__file__), "table.txt"), encoding="utf-8") as file:
        rows = [line.split("|") for line in file if line.strip() and not line.startswith("#")]
    removals = {}
    for row in rows:
        what, version, replacement, remark = [*map(str.strip, row), ""][:4]
        name, _, argument = what.partition("(") if what.endswith(")") else (what, "", "")
        keyword, _, setting = argument.rstrip('=")').partition('"')
        removals[what] = Removal(what, name, keyword, setting, version, replacement, remark)
    return removals


def names_in(replacement: str) -> list[str]:
    """The dotted names that it needs to have imported."""
    return re.findall(r"\b(?:jax|flax|optax|math|contextlib)(?:\.\w+)+", replacement)


def is_ready_for_absence(enclosing: Iterable[ast.AST], errors: tuple[str, ...]) -> bool:
    """Whether code handles one of `errors` at a node. `enclosing` is it and those around it."""
    inner = None
    for node in enclosing:
        if isinstance(node, ast.FunctionDef | ast.Lambda) and inner is not node.args:
            return False
        if isinstance(node, ast.Try) and inner in node.body:
            handlers = [h for h in node.handlers if not isinstance(h.body[-1], ast.Raise)]
            caught = " ".join(ast.unparse(h.type) if h.type else "Exception" for h in handlers)
        elif isinstance(node, ast.With) and inner in node.body:
            managers = (ast.unparse(item.context_expr) for item in node.items)
            caught = " ".join(
                text for text in managers if re.search(r"\b(suppress|raises)\(", text)
            )
        else:
            inner = node
            continue
        broad = ("Exception", "BaseException") if len(node.body) <= _LONGEST_TEST else ()
        if not set(re.findall(r"\w+", caught)).isdisjoint((*errors, *broad)):
            return True
        inner = node
    return False
