"""An exception's way through the project's code and the libraries'."""

from __future__ import annotations

import ast
import builtins
import dis
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import CodeType, FrameType
from typing import Any, NamedTuple, TextIO

from ...shared import libraries, privacy
from ...shared.places import JAXLINT_FOLDER
from ...shared.record import Frame
from .. import internals
from ..project import Project, live_frames, locate
from .syntax import syntax_of

LONGEST_MESSAGE = 200
# These call a function on the leaves of a pytree, and trace nothing.
_ONLY_CALL = ("<genexpr>", "map", "map_with_path", "tree_map", "tree_map_with_path")
_TYPE_NAMES = {*dir(builtins), "NoneType", "function", "module", "numpy", "ndarray", "Array"}


class Step(NamedTuple):
    """A frame, and the instruction that it was at."""

    frame: FrameType
    offset: int

    @property
    def code(self) -> CodeType:
        return self.frame.f_code

    @property
    def package(self) -> str:
        return str(self.frame.f_globals.get("__name__")).partition(".")[0]

    @property
    def is_raise(self) -> bool:
        return dis.opname[self.code.co_code[self.offset]] == "RAISE_VARARGS"


class Traceback:
    def __init__(self, error: BaseException, project: Project, callers: Sequence[Step] = ()):
        """`callers` lead to the frame that caught `error`. All steps are outermost first."""
        self.error, self.project = error, project
        self.steps = [*callers, *steps_of(error)]
        self.own = [step for step in self.steps if project.owns(step.code.co_filename)]
        self.stack = tuple(locate(step.code, step.offset) for step in reversed(self.own))

    @property
    def at(self) -> Frame | None:
        return self.stack[0] if self.stack else None

    @cached_property
    def beyond(self) -> list[Step]:
        """The steps past the project's innermost."""
        return self.steps[self.steps.index(self.own[-1]) + 1 :] if self.own else self.steps

    @property
    def in_libraries(self) -> list[Step]:
        return [s for s in self.beyond if not s.code.co_filename.startswith(JAXLINT_FOLDER)]

    @property
    def is_raised_by_project(self) -> bool:
        return bool(self.own) and self.own[-1].is_raise

    def chain(self) -> Iterator[Traceback]:
        """This, and then each exception that it only passes on in other words."""
        link, seen = self, {id(self.error)}
        while True:
            yield link
            error = link.error
            reason = getattr(error, "reason", None)  # As urllib wraps an error.
            inner = reason if isinstance(reason, OSError) else error.__cause__ or error.__context__
            if inner is None or id(inner) in seen:
                return
            seen.add(id(inner))
            frames = [step.frame for step in link.steps]
            handler = inner.__traceback__ and inner.__traceback__.tb_frame
            callers = link.steps[: frames.index(handler)] if handler in frames else link.steps
            is_own_handler = handler is not None and self.project.owns(handler.f_code.co_filename)
            is_passed_on = isinstance(error, SystemExit) or link.is_raised_by_project
            if is_own_handler and not is_passed_on:
                return  # The handler took another way, and that failed.
            link = Traceback(inner, self.project, callers)

    def show(self, file: TextIO | None) -> None:
        """As Python would, but without the worker's frames that lead to the project's."""
        entry = self.error.__traceback__
        while (
            entry and entry.tb_next and entry.tb_frame.f_code.co_filename.startswith(JAXLINT_FOLDER)
        ):
            entry = entry.tb_next
        sys.stdout.flush()
        traceback.print_exception(type(self.error), self.error, entry, file=file)

    @cached_property
    def public_words(self) -> set[str]:
        """What the source already shows to anyone who can read the report."""
        paths = {step.code.co_filename for step in self.steps}
        text = "".join(line for path in paths for line in linecache.getlines(path))
        return privacy.words_of(text) | _TYPE_NAMES

    def worded(self, message: str, longest: int = LONGEST_MESSAGE) -> str:
        """The first lines of a message, without the data and the variables that went into it."""
        message = " ".join(message.strip().partition("\n\n")[0].split()[:longest])
        message = message.replace(self.project.root + "/", "").replace("ShapeOnlyArray", "Array")
        message = re.sub(r"(?<!\.)[.:]$", "", message)
        if self.is_raised_by_project or isinstance(self.error, SystemExit):
            message = privacy.only_words_of(message, self.public_words)
        elif isinstance(self.error, AttributeError | ImportError | NameError):
            message = privacy.without_variables(message, self.public_words)
        else:
            message = privacy.without_data(message, self.public_words)
        return message if len(message) <= longest else message[: longest - 3] + "..."

    @cached_property
    def expression(self) -> ast.AST | None:
        """What failed in the project: an expression, or the test that led to a `raise`."""
        if (at := self.at) is None:
            return None
        try:
            nodes = syntax_of(at.path).parents
        except (SyntaxError, ValueError):
            return None
        found: ast.AST | None = None
        gives_up = self.is_raised_by_project or isinstance(self.error, SystemExit)
        for node in nodes:  # Outer nodes come first.
            if gives_up and isinstance(node, ast.If | ast.Assert):
                found = node.test if node.lineno <= at.line <= (node.end_lineno or 0) else found
            elif not gives_up and isinstance(node, ast.expr) and found is None:
                ends_there = (node.end_lineno, node.end_col_offset) == (at.end_line, at.end_column)
                starts_there = (node.lineno, node.col_offset) == (at.line, at.column)
                is_method_call = isinstance(node, ast.Call) and node.lineno < at.line
                found = node if ends_there and (starts_there or is_method_call) else None
        return found

    def value_of(self, node: ast.AST) -> Any:
        """A name or an attribute in the project's innermost frame, without running any code."""
        frame = self.own[-1].frame
        if isinstance(node, ast.Name):
            return frame.f_locals.get(node.id, frame.f_globals.get(node.id))
        if isinstance(node, ast.Attribute):
            try:
                return object.__getattribute__(self.value_of(node.value), "__dict__").get(node.attr)
            except AttributeError:
                return None
        return None

    def arguments(self, step: Step) -> list[Any]:
        code, variables = step.code, step.frame.f_locals
        starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(
            code.co_flags & inspect.CO_VARKEYWORDS
        )
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
        return [variables[name] for name in names if name in variables]


def steps_of(error: BaseException) -> list[Step]:
    steps, entry = [], error.__traceback__
    while entry is not None:
        steps.append(Step(entry.tb_frame, entry.tb_lasti))
        entry = entry.tb_next
    return steps


def steps_to(frame: FrameType | None) -> list[Step]:
    """The live stack, outermost first."""
    return [Step(each, each.f_lasti) for each in live_frames(frame)][::-1]


def is_tracing(steps: Sequence[Step], project: Project) -> bool:
    """Whether JAX or a framework is running one of the project's functions."""
    own = [i for i, step in enumerate(steps) if project.owns(step.code.co_filename)]
    return any(
        step.package in libraries.JAX_PACKAGES and step.code.co_name not in _ONLY_CALL
        for step in (steps[own[0] : own[-1]] if own else ())
    )


def is_jax_or_framework(step: Step) -> bool:
    is_jax = step.code.co_filename.startswith(internals.JAX_FOLDER)
    return is_jax or step.package in libraries.FRAMEWORKS or step.package == "jaxtyping"
