"""Recognise JAX's and the frameworks' complaints about shapes, dtypes and pytrees."""

from __future__ import annotations

import ast
import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from ...shared.places import JAXLINT_FOLDER
from ...shared.record import Frame, Operand, Rejection
from ..internals import staging
from ..recording.array_types import array_type
from ..recording.recorder import Recorder
from ..script.tracebacks import Traceback, is_jax_or_framework

MOST_OPERANDS = 4
LONGEST_MESSAGE = 400
_ABOUT_TYPES = re.compile(
    r"shape|dimension|\baxis|\baxes|\brank\b|ndim|\bsizes?\b|broadcast|dtype|pytree|tree structure"
    r"|\bindices\b|indexer|scalar-output|\b(float|bfloat|int|uint|complex)\d+\b|key mismatch"
    r"|arity mismatch|node type mismatch|Expected (dict|list|tuple|None)|same structure|subscript"
    r"|equal types|different (types|lengths)|same length|\d-?d (array|input)",
    re.IGNORECASE,
)
# What the CPU, or a script's one device, cannot do is no fault in the shapes.
_ABOUT_THE_MACHINE = re.compile(
    r"device|mesh|shard|backend|platform|\b(cudnn|cpu|tpu)", re.IGNORECASE
)


def is_rejection(traceback: Traceback) -> bool:
    error = traceback.error
    is_of_flax = type(error).__module__ == "flax.errors"
    is_of_types = isinstance(error, AssertionError | IndexError | TypeError | ValueError)
    if not (is_of_types or is_of_flax) or not traceback.own:
        return False
    message = str(error)
    is_by_jax = any(map(is_jax_or_framework, traceback.in_libraries))
    is_of_worker = traceback.steps[-1].code.co_filename.startswith(JAXLINT_FOLDER)
    is_about_types = _ABOUT_TYPES.search(message) and not _ABOUT_THE_MACHINE.search(message)
    # A call with the wrong arguments names them, and one may well be called `shape`.
    is_bad_call = re.search(r"\(\) (got an unexpected|got multiple|missing \d|takes )", message)
    return bool(is_by_jax and is_about_types and not is_of_worker and not is_bad_call)


def describe(traceback: Traceback, recorder: Recorder) -> Rejection:
    site = recorder.site_of((step.code, step.offset) for step in reversed(traceback.steps))
    operands = list(_operands(traceback, recorder))
    text = re.sub(r"\s+", "", str(traceback.error))
    if len(operands) > MOST_OPERANDS:  # A pytree, of which the message names the leaves at fault.
        sizes = [o.type.partition("[")[2].rstrip("]") for o in operands]
        named = (f"({size}" in text or f"[{size}]" in text for size in sizes)
        operands = list(itertools.compress(operands, named))[:MOST_OPERANDS]
    # The particulars often follow in a paragraph of their own, and then advice and links.
    said = re.split(r"\n\s*(?:Revise |The error occurred)|\(?https?://", str(traceback.error))[0]
    message = traceback.worded(" ".join(said.split()), LONGEST_MESSAGE)
    return Rejection(
        len(recorder.events), site, len(recorder.entries) - 1, message, tuple(operands)
    )


def _operands(traceback: Traceback, recorder: Recorder) -> Iterator[Operand]:
    arrays: dict[int, Any] = {}
    for step in traceback.beyond:
        arrays = arrays or {id(array): array for array in _arrays_in(traceback.arguments(step))}
    node = traceback.expression
    parts = (
        [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)] if node else []
    )
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        parts[0] = node.func.value
    for array in arrays.values():
        part = next((part for part in parts if traceback.value_of(part) is array), None)
        name = ast.unparse(part) if part else None
        yield Operand(str(array_type(array)), name, _maker(array, traceback, recorder))


def _arrays_in(values: Any) -> list[Any]:
    with contextlib.suppress(Exception):  # A pytree that is half built may not flatten.
        leaves = jax.tree.leaves(values)
        return [leaf for leaf in leaves if isinstance(leaf, jax.Array | np.ndarray)]
    return []


def _maker(array: Any, traceback: Traceback, recorder: Recorder) -> Frame | None:
    """The expression that computed an array, or that a traced function's argument came from."""
    if staging.is_tracer(array):
        frames = recorder.project.site(staging.stack_that_made(array)).frames
        if frames and frames[0] not in traceback.stack:
            return frames[0]
        given = (a for step in traceback.steps for a in _arrays_in(traceback.arguments(step)))
        alike = {
            id(other): other
            for other in given
            if not staging.is_tracer(other) and array_type(other) == array_type(array)
        }
        if len(alike) != 1:
            return frames[0] if frames else None
        (array,) = alike.values()
    site = getattr(array, "jaxlint_site", None)
    return next(iter(recorder.frames_at(site)), None) if site is not None else None
