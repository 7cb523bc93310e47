"""Where code would fail for a name or an argument that was removed, use the replacement."""

from __future__ import annotations

import builtins
import contextlib
import dis
import importlib
import itertools
import sys
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType
from typing import Any

from ...shared import removals
from ...shared.record import RemovedUse
from ...shared.removals import Removal
from .. import patches, run_state
from ..observers.timing import sighting
from ..patches import Function
from ..project import outside_caller, position
from ..standins.stubs import may_have_imported
from .syntax import syntax_of

_ERRORS_OF = {
    "LOAD_ATTR": ("AttributeError",),
    "LOAD_METHOD": ("AttributeError",),
    "IMPORT_FROM": ("ImportError",),
    "IMPORT_NAME": ("ImportError", "ModuleNotFoundError"),
}


def install() -> None:
    """Nothing is replaced until the real thing has failed, so no version number is consulted."""
    waiting: dict[str, list[Removal]] = {}
    for removal in removals.table().values():
        *modules, _ = itertools.accumulate(removal.name.split("."), "{}.{}".format)
        for module in modules:
            waiting.setdefault(module, [])
        waiting[modules[-1]].append(removal)
    real_import = builtins.__import__

    def patch_what_is_imported() -> None:
        for name in waiting.keys() & sys.modules.keys():
            module = sys.modules[name]
            # A module that is still being imported may yet define its own `__getattr__`.
            if not getattr(module.__spec__, "_initializing", False):
                _supply_names(module)
                for function in {removal.name for removal in waiting.pop(name) if removal.keyword}:
                    _accept_keywords(module, function)

    def import_or_replace(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if level or name.partition(".")[0] not in removals.PACKAGES:
            return real_import(name, globals, locals, fromlist, level)
        try:
            return real_import(name, globals, locals, fromlist, level)
        except ModuleNotFoundError as error:
            if not ("." in (error.name or "") and _has_replacements(name) and _would_fail()):
                raise
            return _replacement_of(name) if fromlist else real_import(name.partition(".")[0])
        finally:
            patch_what_is_imported()

    patches.assign(builtins, "__import__", import_or_replace)
    patches.wrap(sys.modules["jax"].config, "update", _accepting_settings)
    patch_what_is_imported()


def frozen(variables: Any) -> Any:
    """What `.unfreeze()` is called on. Flax's `init` used to return a `FrozenDict`."""
    is_plain = type(variables) is dict and "flax.linen" in sys.modules
    if not is_plain or _is_handled(outside_caller(), ("AttributeError",)):
        return variables
    _note(removals.table()["flax.linen.Module.init(...).unfreeze"])
    return sys.modules["flax.core"].freeze(variables)


def _supply_names(module: ModuleType) -> None:
    own: Callable[[str], Any] | None = vars(module).get("__getattr__")

    def attribute(name: str) -> Any:
        try:
            if own:
                return own(name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        except AttributeError:
            dotted = f"{module.__name__}.{name}"
            is_own = run_state.current.recorder.project.owns(outside_caller().f_code.co_filename)
            is_unimported = is_own and "__path__" in vars(module) and may_have_imported(dotted)
            if not ((is_unimported or _has_replacements(dotted)) and _would_fail()):
                raise
        removal = removals.table().get(dotted)
        if not (removal and removal.replacement):
            with contextlib.suppress(ImportError):  # It may be a module that nothing has imported.
                return __import__(dotted, fromlist=["__name__"])  # This way, its hooks are set.
        return _replacement_of(dotted)

    vars(module)["__getattr__"] = attribute


def _has_replacements(dotted: str) -> bool:
    """For the name itself, or for something in it."""
    return any(
        removal.replacement and (what == dotted or what.startswith(f"{dotted}."))
        for what, removal in removals.table().items()
    )


def _would_fail() -> bool:
    """Code that tests for a name, with `hasattr` or a `try`, must get the true answer."""
    frame = outside_caller()
    errors = _ERRORS_OF.get(dis.opname[frame.f_code.co_code[frame.f_lasti]])
    return errors is not None and not _is_handled(frame, errors)


def _is_handled(frame: FrameType, errors: tuple[str, ...]) -> bool:
    syntax = syntax_of(frame.f_code.co_filename)
    node = syntax.node_at(position(frame))
    return node is not None and removals.is_ready_for_absence(syntax.enclosing(node), errors)


def _replacement_of(dotted: str) -> Any:
    removal = removals.table().get(dotted)
    if removal and removal.replacement:
        _note(removal)
        return _evaluate(removal.replacement)
    _supply_names(remains := ModuleType(dotted))
    return remains


def _evaluate(replacement: str) -> Any:
    packages = {}
    for dotted in removals.names_in(replacement):
        package, *rest = dotted.split(".")
        value = packages[package] = importlib.import_module(package)
        for part in rest:
            if not hasattr(value, part):
                importlib.import_module(f"{value.__name__}.{part}")
            value = getattr(value, part)
    return eval(replacement, packages)


def _accept_keywords(module: ModuleType, dotted: str) -> None:
    name = dotted.rpartition(".")[2]
    changes = [r for r in removals.table().values() if r.name == dotted and r.replacement]
    if changes and name in vars(module):
        patches.wrap(module, name, lambda function: _accepting_keywords(function, changes))
        vars(module)[name].__module__ = module.__name__  # So that it can still be pickled.


def _accepting_keywords(function: Function, changes: Sequence[Removal]) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            used = [removal for removal in changes if removal.keyword in kwargs]
            if not any(removal.keyword in str(error) for removal in used):
                raise
        for removal in used:
            _note(removal)
            value = kwargs.pop(removal.keyword)
            if removal.replacement != removals.LEAVE_OUT:
                kwargs[removal.replacement] = value
        return function(*args, **kwargs)

    return call


def _accepting_settings(update: Function) -> Function:
    def call(name: str, val: Any) -> None:
        try:
            update(name, val)
        except AttributeError:
            removal = removals.table().get(f'jax.config.update("{name}")')
            if not removal or _is_handled(outside_caller(), ("AttributeError",)):
                raise
            _note(removal)

    return call


def _note(removal: Removal) -> None:
    recorder = run_state.current.recorder
    caller = outside_caller()
    is_own = recorder.project.owns(caller.f_code.co_filename)
    package = None if is_own else caller.f_globals.get("__name__", "?").partition(".")[0]
    use = RemovedUse(*sighting(recorder), removal.what, package)
    if patches.is_first((RemovedUse, use.site, use.what)):
        recorder.observations.append(use)
