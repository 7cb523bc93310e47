"""Run the project as if its checkpoints were written differently, without editing it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

from ...shared.record import (
    Change,
    CheckpointedBlock,
    CheckpointedScan,
    Frame,
    NamedResiduals,
    RenamedPolicy,
    ReplacedCheckpoint,
)
from .. import patches, run_state
from ..internals import rewriting
from ..patches import Function, Wrapper
from ..project import position

_BLOCK_SCOPE = "jaxlint-block-"


def apply(change: Change) -> None:
    if isinstance(change, CheckpointedScan):
        _wrap_each(rewriting.scan_functions(), _ScanChanger(change).wrap)
    elif isinstance(change, CheckpointedBlock):
        _wrap_each(rewriting.gradient_functions(), functools.partial(_with_blocks, change))
    elif isinstance(change, ReplacedCheckpoint):
        _wrap_each([(jax, "checkpoint"), (jax, "remat")], functools.partial(_replaced, change))
    elif isinstance(change, RenamedPolicy):
        factory = (jax.checkpoint_policies, "save_only_these_names")
        _wrap_each([factory], functools.partial(_renamed, change))
    elif isinstance(change, NamedResiduals):
        _wrap_each([(jax.custom_vjp, "defvjp")], functools.partial(_naming_residuals, change))


def _wrap_each(attributes: list[tuple[Any, str]], wrapper: Wrapper) -> None:
    for owner, name in attributes:
        patches.wrap(owner, name, wrapper)


def _is_called_from(at: Frame) -> bool:
    frames = run_state.current.recorder.project.frames(sys._getframe())
    return bool(frames) and position(frames[0]) == at


def _policy(name: str | None) -> Any:
    return name and getattr(jax.checkpoint_policies, name)


class _ScanChanger:
    def __init__(self, change: CheckpointedScan) -> None:
        self._change, self._is_inside = change, False

    def wrap(self, scan: Function) -> Function:
        def changed(
            f: Function, init: Any, xs: Any = None, length: Any = None, *rest: Any, **options: Any
        ) -> Any:
            if self._is_inside or not _is_called_from(self._change.at):
                return scan(f, init, xs, length, *rest, **options)
            options.update(zip(("reverse", "unroll"), rest, strict=False))
            loop = functools.partial(scan, **options)
            body = jax.checkpoint(f, policy=_policy(self._change.policy))
            self._is_inside = True
            try:
                if chunk := self._change.chunk:
                    return _nested_scan(loop, body, init, xs, length, chunk)
                return loop(body, init, xs, length)
            finally:
                self._is_inside = False

        return changed


def _nested_scan(
    loop: Function, body: Function, carry: Any, xs: Any, length: Any, chunk: int
) -> Any:
    """Only its sizes matter, so in reverse the steps left over may be at the wrong end."""
    length = len(jax.tree.leaves(xs)[0]) if length is None else length
    segments, left_over = divmod(length, chunk)
    whole = segments * chunk
    chunks = jax.tree.map(lambda x: x[:whole].reshape(segments, chunk, *x.shape[1:]), xs)
    segment = jax.checkpoint(lambda carry, xs: loop(body, carry, xs, chunk))
    carry, ys = loop(segment, carry, chunks, segments)
    ys = jax.tree.map(lambda y: y.reshape(whole, *y.shape[2:]), ys)
    if left_over:
        carry, last = loop(body, carry, jax.tree.map(lambda x: x[whole:], xs), left_over)
        ys = jax.tree.map(lambda *parts: jnp.concatenate(parts), ys, last)
    return carry, ys


def _replaced(change: ReplacedCheckpoint, checkpoint: Function) -> Function:
    def changed(fun: Function | None = None, **options: Any) -> Any:
        if fun is None:
            return functools.partial(changed, **options)
        if not _is_called_from(change.at):
            return checkpoint(fun, **options)
        if change.policy is None:
            return fun
        return checkpoint(fun, **{**options, "policy": _policy(change.policy)})

    return changed


def _renamed(change: RenamedPolicy, factory: Function) -> Function:
    def changed(*names: str) -> Any:
        return factory(*[new for n in names for new in (change.new if n == change.old else [n])])

    return changed


def _naming_residuals(change: NamedResiduals, defvjp: Function) -> Function:
    def changed(self: Any, fwd: Function, *args: Any, **kwargs: Any) -> Any:
        @functools.wraps(fwd)
        def naming(*args: Any, **kwargs: Any) -> Any:
            results, residuals = fwd(*args, **kwargs)
            given = set(map(id, jax.tree.leaves((args, kwargs))))
            made = {id(x): x for x in jax.tree.leaves((results, residuals)) if id(x) not in given}
            named = {key: checkpoint_name(x, change.name) for key, x in made.items()}
            return jax.tree.map(lambda x: named.get(id(x), x), (results, residuals))

        is_it = getattr(self, "__name__", None) == change.function
        return defvjp(self, naming if is_it else fwd, *args, **kwargs)

    return changed


def _with_blocks(change: CheckpointedBlock, differentiate: Function) -> Function:
    """Checkpoints go into the jaxpr, where no framework's handling of state is in the way."""

    def changed(fun: Function, *args: Any, **kwargs: Any) -> Any:
        @functools.wraps(fun)
        def checkpointed(*args: Any, **kwargs: Any) -> Any:
            returned = []

            def arrays_returned() -> list[Any]:
                with _scope_for_each(change):
                    returned.append(fun(*args, **kwargs))
                return [x for x in jax.tree.leaves(returned) if isinstance(x, jax.Array)]

            jaxpr = jax.make_jaxpr(arrays_returned)()
            jaxpr = rewriting.checkpoint_scopes(jaxpr, _BLOCK_SCOPE, _policy(change.policy))
            arrays = iter(rewriting.evaluate(jaxpr))
            return jax.tree.map(
                lambda x: next(arrays) if isinstance(x, jax.Array) else x, returned[0]
            )

        return differentiate(checkpointed, *args, **kwargs)

    return changed


@contextlib.contextmanager
def _scope_for_each(block: CheckpointedBlock) -> Iterator[None]:
    """Give each run of a block a named scope of its own, which marks its equations."""
    numbers = itertools.count()

    def on_call(frame: FrameType, _event: str, _arg: Any) -> Callable[..., Any] | None:
        if not _holds(frame.f_code, block):
            return None
        scope, is_open = contextlib.ExitStack(), False

        def on_step(frame: FrameType, event: str, _arg: Any) -> Callable[..., Any]:
            nonlocal is_open
            # A loop goes back to its header between iterations.
            is_inside = event != "return" and block.line <= frame.f_lineno <= block.end_line
            if is_inside and not is_open:
                scope.enter_context(jax.named_scope(f"{_BLOCK_SCOPE}{next(numbers)}"))
            elif is_open and not is_inside:
                scope.close()
            is_open = is_inside
            return on_step

        return on_step

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)


def _holds(code: CodeType, block: CheckpointedBlock) -> bool:
    return (code.co_name, code.co_filename) == (block.function, block.path) and any(
        block.line <= (line or 0) <= block.end_line for _, _, line in code.co_lines()
    )
