"""The project's calls into sources of data: record what they give, or answer from a recording."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sized
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, NamedTuple

from ...shared import libraries
from ...shared.places import JAXLINT_FOLDER, STANDARD_LIBRARY, is_installed
from ...shared.shapes_file import NAME, BadRecording, Entries
from .. import run_state
from ..script.setbacks import Setbacks
from ..standins.stubs import Stub, StubUsedAsData
from .descriptions import Kept, Undescribable
from .keys import ANYTHING, digest, is_own
from .objects import SourceObject, is_instance, is_recorded_only, objects_in, real_of
from .results import Results, find, finished, name_of

# A replay needs what these hold, so they are read where it runs, like code.
_SETTINGS = (".cfg", ".gin", ".ini", ".ipynb", ".py", ".pyc", ".toml", ".yaml", ".yml")
LARGEST_JSON_SETTINGS = 1 << 16
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/", JAXLINT_FOLDER, STANDARD_LIBRARY)
_ONLY_CONVERT = ("convert_element_type", "copy", "device_put")
_OF_STAND_INS = __package__.rpartition(".")[0] + ".standins"
_LOOK_AT_THEIR_CALLER = ("builtins", "collections", "inspect", "sys", "typing")
_LISTS = {"os.listdir", "os.scandir"}


class Sources:
    def __init__(self, recording: Entries | None, setbacks: Setbacks) -> None:
        """Without a recording, it makes one."""
        self._results, self._setbacks = Results(recording is None, SourceObject), setbacks
        self._calls: Entries = dict(recording["calls"]) if recording else {}
        self._names = {name_of(key) for key in self._calls}
        self._packages: set[str] = set()
        # How many reads of data no entry of a project's function stands for.
        self._reads = 0
        self.note_source = self._results.keys.note_source
        if recording is None:
            sys.addaudithook(self._audit)

    def recording(self) -> Entries:
        return {"packages": sorted(self._packages), "calls": finished(self._calls)}

    def callee(self, given: Any, name: str, text: str) -> Any:
        """Instrumented code passes each callee through here, with its name and the call's text."""
        if given is isinstance:
            return is_instance
        if self._results.is_within_source or type(given) is SourceObject:
            return given
        if not (self._results.is_recording or name in self._names):
            return given
        is_carried = type(given) is functools.partial and _module_of(given.func).endswith(
            "carrying"
        )
        call = _Call(given, given.args[0] if is_carried else given, name, text)
        if not self._results.is_recording:
            return functools.partial(self._replay, call)
        package = _package_of(call.function)
        is_plain = package in _LOOK_AT_THEIR_CALLER or libraries.is_of_jax(package)
        if is_plain or type(given) is Stub:
            return given
        return functools.partial(self._record, call)

    def _key(self, call: _Call, args: Any, kwargs: Any) -> str:
        code = call.function if is_own(call.function) else None
        key = call.name + self._results.keys.of_call(code, args, kwargs)
        # A library's constant cannot be told by its value, where that library is missing.
        return f"{key} as {digest(call.text)}" if ANYTHING in key.replace("seed=...", "") else key

    def _record(self, call: _Call, /, *args: Any, **kwargs: Any) -> Any:
        recorder, function = run_state.current.recorder, call.function
        package = _package_of(function)
        reads, entries = self._reads, len(self._calls)
        events, transformations = len(recorder.events), len(recorder.calls)
        if _is_source(function, package, objects_in((args, kwargs))):
            key = self._key(call, args, kwargs)
            with self._results.within_source():
                value = call.run(*real_of(args), **real_of(kwargs))
            self._packages.update(filter(_is_source_package, _packages_of(function)))
        else:
            # These may read in native code.
            self._reads += package in libraries.ARRAY_PACKAGES and any(map(_is_data, args[:1]))
            value = call.run(*args, **kwargs)
            if self._reads == reads or value is None:
                return value
            key = ""
        computes = any(event.primitive not in _ONLY_CONVERT for event in recorder.events[events:])
        if computes or len(recorder.calls) > transformations:
            self._reads = reads
            return value
        inner = list(self._calls)[entries:]
        try:
            key = key or self._key(call, args, kwargs)
            value = self._results.add(self._calls, key, value, "", Kept.SIZES)
        except Undescribable:
            return value
        if is_own(function):  # It stands for the calls that it made.
            self._reads = reads
            for other in inner:
                self._calls.pop(other, None)
        return value

    def _replay(self, call: _Call, /, *args: Any, **kwargs: Any) -> Any:
        key, function = self._key(call, args, kwargs), call.function
        bases = function.__mro__ if isinstance(function, type) else [function]
        found, lacked = find(self._calls, key), self._setbacks.lacked
        if not (any(map(_is_stand_in, bases)) or is_recorded_only((args, kwargs))):
            try:
                with run_state.current.guesses.sizes.refused(), self._results.within_source():
                    value = call.run(*real_of(args), **real_of(kwargs))
                # A search of an absent folder comes back empty, and a stub accepts any call.
                is_short = self._setbacks.lacked > lacked and (found or _has_a_void(value))
                if not (is_short or type(value) is Stub):
                    return self._results.add(self._calls, key, value, "", Kept.SIZES)
            except Undescribable:
                return value
            except Exception as error:
                is_for_want = isinstance(error, OSError | ImportError | StubUsedAsData)
                if not (found or is_for_want or self._setbacks.lacked > lacked):
                    raise
        if found is None:
            changed = "its arguments or its code" if is_own(function) else "its arguments"
            stale = f"the entry for `{call.name}` in {NAME} is stale, as {changed} have changed"
            raise BadRecording(stale)
        return self._results.replay(self._calls, found)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            self._reads += 1
        elif event in _LISTS or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            is_import = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
            self._reads += not is_import and _is_data(arguments[0], is_folder=event in _LISTS)


class _Call(NamedTuple):
    # What to call, which may be a wrapper of jaxlint's, and the function that the project named.
    run: Any
    function: Any
    name: str
    text: str


def _has_a_void(value: Any, depth: int = 3) -> bool:
    if type(value) is Stub:
        return True
    if isinstance(value, Sized) and getattr(value, "shape", None) != () and len(value) == 0:
        return True
    parts = vars(value) if is_own(type(value)) and hasattr(value, "__dict__") else value
    parts = parts.values() if isinstance(parts, dict) else parts if type(parts) is tuple else ()
    return depth > 0 and any(_has_a_void(part, depth - 1) for part in parts)


def _is_stand_in(function: Any) -> bool:
    module = _module_of(function)
    return type(function) is Stub or (module.startswith(_OF_STAND_INS) and "files" not in module)


def _is_data(path: Any, is_folder: bool = False) -> bool:
    if not isinstance(path, str | os.PathLike) or type(path) is Stub:
        return False
    name = os.path.abspath(path) + (os.sep if is_folder else "")
    is_own_output = name.startswith(os.path.dirname(os.environ["TMPDIR"]))
    if is_own_output and not run_state.current.job.may_download:
        return False
    is_in_project = run_state.current.recorder.project.owns(name)
    if (
        is_installed(name)
        or name.endswith(_SETTINGS)
        or (name.startswith(_SYSTEM) and not is_in_project)
    ):
        return False
    if is_folder:
        return os.path.abspath(path) not in map(os.path.abspath, sys.path)
    is_file = os.path.isfile(name)
    return is_file and not (
        name.endswith(".json") and os.path.getsize(name) < LARGEST_JSON_SETTINGS
    )


def _module_of(function: Any) -> str:
    if type(function) is Stub:
        return ""
    if type(function) is BuiltinFunctionType:
        return function.__module__ or type(function.__self__).__module__
    is_named = isinstance(function, type | FunctionType | MethodType)
    return str((function if is_named else type(function)).__module__)


def _package_of(function: Any) -> str:
    module = _module_of(function)
    if module.startswith(_OF_STAND_INS.removesuffix("standins")):
        readers = {"files": "numpy", "host_numpy": "numpy", "overlay": "io"}
        return readers.get(module.rpartition(".")[2], "builtins")
    return libraries.package_of(module)


def _packages_of(function: Any) -> list[str]:
    """A project's data set or wrapper is a source if its base is."""
    return list(map(_package_of, function.__mro__ if isinstance(function, type) else [function]))


def _is_source(function: Any, package: str, objects: list[SourceObject]) -> bool:
    if any(map(_is_source_package, _packages_of(function))):
        return True
    if not objects or is_own(function):
        return False
    is_given_a_file = any("IOBase" in each.node_of()["object"] for each in objects)
    return is_given_a_file or (package in libraries.ARRAY_PACKAGES and package != "numpy")


@functools.cache
def _is_source_package(package: str) -> bool:
    """Any installed package may be a simulator, unless it is known or is built on JAX."""
    if package in libraries.SOURCES:
        return True
    module = sys.modules.get(package)
    path = getattr(module, "__file__", None) or JAXLINT_FOLDER
    if package in libraries.NO_SOURCES or package in sys.stdlib_module_names:
        return False
    if path.startswith(JAXLINT_FOLDER) or run_state.current.recorder.project.owns(path):
        return False
    parts = [m for name, m in list(sys.modules.items()) if libraries.package_of(name) == package]
    return not any("jax" in vars(part) or "jnp" in vars(part) for part in parts if part)
