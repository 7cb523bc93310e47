"""Hooks in other libraries, which can only be set once the script has imported them."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from ...shared.record import Initialisation
from .. import internals, patches, run_state
from ..patches import Function, Wrapper
from ..recording import layers
from ..recording.transformations import variables_of
from ..standins import downloads
from . import command_lines

# A module, the path to an attribute in it, and what to wrap that in.
Hook = tuple[str, str, Wrapper]


def watch(hooks: Sequence[Hook]) -> None:
    """Set those of `hooks` whose modules have been imported by now."""
    for module, path, wrapper in hooks:
        if (owner := sys.modules.get(module)) is None:
            continue
        *parents, name = path.split(".")
        for parent in parents:
            owner = getattr(owner, parent, None)
        if owner is not None and name in vars(owner) and patches.is_first((module, path)):
            patches.wrap(owner, name, wrapper)


@contextlib.contextmanager
def _initialising(framework: str) -> Iterator[Initialisation]:
    current = run_state.current
    call = Initialisation(current.recorder.here(), framework, not internals.is_staging())
    with current.recorder.tagged(current.recorder.add_call(call)), current.loops.uncut():
        yield call


def _flax_init(make_init: Function) -> Function:
    def watched(init: Function, *args: Any, **kwargs: Any) -> Any:
        with _initialising("Flax") as call:
            output, variables = init(*args, **kwargs)
        call.variables = variables_of(jax.tree.leaves(variables))
        return output, variables

    def make(*args: Any, **kwargs: Any) -> Function:
        init = make_init(*args, **kwargs)
        return functools.wraps(init)(lambda *args, **kwargs: watched(init, *args, **kwargs))

    return make


def _haiku_context(new_context: Function) -> Function:
    @contextlib.contextmanager
    def initialising(**options: Any) -> Iterator[Any]:
        with _initialising("Haiku") as call, new_context(**options) as context:
            yield context
            collected = (context.collect_params(), context.collect_initial_state())
            call.variables = variables_of(jax.tree.leaves(collected))

    def watched(**options: Any) -> Any:
        # Only `init` starts with no parameters.
        return (initialising if options.get("params") is None else new_context)(**options)

    return watched


def _lenient_comparison(compare: Function) -> Function:
    """A library's assertion has no reason to fail a script over values that the dry run made up."""

    def lenient(*args: Any, **kwargs: Any) -> None:
        try:
            compare(*args, **kwargs)
        except AssertionError:
            if not (run_state.current.guesses.made_up or run_state.current.loops.cuts):
                raise

    return lenient


INITIALISERS: list[Hook] = [
    ("flax.core", "init", _flax_init),
    ("haiku._src.base", "new_context", _haiku_context),
]
FOR_SCRIPTS: list[Hook] = [
    *INITIALISERS,
    ("equinox._module._module", "_ModuleMeta.__call__", layers.equinox_constructor),
    ("flax.nnx.pytreelib", "PytreeMeta.__call__", layers.nnx_constructor),
    ("absl.flags", "FlagValues.__call__", command_lines.absl_flags),
    ("argparse", "ArgumentParser.parse_known_args", command_lines.argparse_parser),
    ("click", "Command.parse_args", command_lines.click_command),
    ("jax.experimental.multihost_utils", "assert_equal", _lenient_comparison),
    # Nobody sees the picture, and to render it can take minutes.
    ("matplotlib.figure", "Figure.draw", lambda _draw: lambda *args, **kwargs: None),
    ("numpy.testing._private.utils", "assert_array_compare", _lenient_comparison),
    ("urllib.request", "urlopen", downloads.urlopen),
    ("urllib.request", "urlretrieve", downloads.urlretrieve),
]
