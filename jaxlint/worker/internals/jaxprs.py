"""Reading jaxprs."""

from __future__ import annotations

import functools
import re
import sys
import weakref
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

import numpy as np

from .. import patches
from ..patches import Function
from .access import JAX_FOLDER, private

_definitions: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


class _JitName(str):
    definition = ""


def keep_definitions() -> None:
    """A JAX whose transformations forget where a jit was defined still passes its name on."""

    def wrapper(infer: Function) -> Function:
        def naming(*args: Any) -> Any:
            found, arguments = infer(*args)
            if type(found.params["name"]) is str and found.params["jaxpr"].jaxpr.debug_info:
                name = found.params["name"] = _JitName(found.params["name"])
                name.definition = found.params["jaxpr"].jaxpr.debug_info.func_src_info or ""
            return found, arguments

        return naming

    if not hasattr(private("core"), "DebugInfo"):
        patches.wrap(private("pjit"), "_infer_params", wrapper)


def current_source_info() -> Any:
    return private("source_info_util").current()


def stack_of(traceback: Any) -> Iterator[tuple[CodeType, int]]:
    """Each frame's code and instruction offset, innermost first."""
    return zip(*traceback.raw_frames(), strict=True)


def starts_jit_trace(code: CodeType) -> bool:
    """Frames beyond this one belong to whichever call happened to fill jit's cache."""
    return code.co_name == "_infer_params" and code.co_filename.startswith(JAX_FOLDER)


def is_staging() -> bool:
    """Whether what runs now goes into a jaxpr. Eager `grad` and `vmap` trace, but do not stage."""
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_name.startswith("trace_to_jaxpr"):
        frame = frame.f_back
    return frame is not None


def scope_names(source_info: Any) -> list[str]:
    return [entry.name for entry in source_info.name_stack.stack]


def sub_jaxprs(primitive: Any, params: dict[str, Any]) -> list[Any]:
    """The jaxprs among a primitive's parameters. A while loop's test comes first."""
    if primitive.name == "while":
        return [params["cond_jaxpr"], params["body_jaxpr"]]
    if isinstance(name := params.get("name"), _JitName):
        _definitions[open_jaxpr(params["jaxpr"])[0]] = name.definition
    found: list[Any] = []
    for value in params.values():
        if isinstance(value, _jaxpr_types()):
            found.append(value)
        elif isinstance(value, tuple) and value and isinstance(value[0], _jaxpr_types()):
            found += [item for item in value if isinstance(item, _jaxpr_types())]
    return found


def with_other_inputs(jaxpr: Any, **changes: Any) -> Any:
    """An older JAX insists that a jaxpr has a name for each input, or for none."""
    names = {} if hasattr(private("core"), "DebugInfo") else {"debug_info": None}
    return jaxpr.replace(**changes, **names)


def close_jaxpr(jaxpr: Any) -> Any:
    """For a jaxpr that has no constants."""
    return _jaxpr_types()[1](jaxpr, ())


@functools.cache
def _jaxpr_types() -> tuple[type, ...]:
    core = private("core")  # `jax.extend` would import all of Pallas.
    return (core.Jaxpr, getattr(core, "ClosedJaxpr", core.Jaxpr))


def open_jaxpr(jaxpr: Any) -> tuple[Any, Sequence[Any]]:
    """A jaxpr, closed or not, as its equations' holder and its constants."""
    return getattr(jaxpr, "jaxpr", jaxpr), getattr(jaxpr, "consts", ())


def is_literal(atom: Any) -> bool:
    return type(atom).__name__ == "Literal"


def definition_of(jaxpr: Any) -> tuple[str, str]:
    """The name of the traced function, and the file that defines it."""
    written = getattr(jaxpr.debug_info, "func_src_info", None) or _definitions.get(jaxpr, "")
    name, _, place = written.partition(" at ")
    return name, place.rpartition(":")[0]


def input_names(jaxpr: Any) -> tuple[str, ...]:
    """Such as `params["w"]`."""
    names = getattr(open_jaxpr(jaxpr)[0].debug_info, "arg_names", None)
    return tuple(name or "" for name in names or ())


def parameter_names(jaxpr: Any, inputs: int) -> tuple[str, ...]:
    """For each input, the parameter that it is a leaf of. JAX puts those that it adds first."""
    names = [re.split(r"[.\[]", path, maxsplit=1)[0] for path in input_names(jaxpr)]
    return ("",) * (inputs - len(names)) + tuple(names) if 0 < len(names) <= inputs else ()


def scan_layout(params: dict[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are loop constants, and how many are the carry."""
    if "num_carry" in params:
        return params["num_consts"], params["num_carry"]
    constants, carry, _ = params["ft_in"].unpack()
    return len(constants), len(carry)


def names_in_policy(policy: Any) -> tuple[str, ...]:
    """What `save_only_these_names` was given, for a policy made before it could be watched."""
    names = getattr(policy, "saveable_names", None)
    if getattr(policy, "__qualname__", "").startswith("save_only_these_names."):
        names = policy.__closure__[0].cell_contents
    return tuple(sorted(map(str, names or ())))


def host_value(value: Any) -> Any:
    """Some versions of JAX wrap a NumPy array in an object that is not one."""
    is_wrapped = type(value).__name__ == "TypedNdArray" and not isinstance(value, np.ndarray)
    return value.val if is_wrapped else value


def is_extended_dtype(value: Any) -> bool:
    """Such as that of a key."""
    return any(kind.__name__ == "ExtendedDType" for kind in type(value).__mro__)
