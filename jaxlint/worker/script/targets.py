"""Turn declared calls and jaxtyping annotations into calls with shape-only arguments."""

from __future__ import annotations

import ast
import builtins
import importlib
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp

from ..arrays.host_numpy import views

MakeArray = Callable[[tuple[int, ...], Any], Any]

_DTYPE = re.compile(r"(bf|f|i|u|c)(\d+)")
_DTYPE_FAMILIES = {"bf": "bfloat", "f": "float", "i": "int", "u": "uint", "c": "complex"}
# For an annotation that admits several, the first of these that it admits.
_USUAL_DTYPES = ("float32", "int32", "uint32", "bool", "complex64")
# Guessed sizes are all different, and divisible as head counts and patch sizes need.
_SIZE_STEP = 8


class TargetError(Exception):
    """A target cannot be turned into a call."""


def dtype_named(name: str) -> Any | None:
    if name == "key":
        return jax.eval_shape(jax.random.key, 0).dtype
    match = _DTYPE.fullmatch(name)
    full_name = _DTYPE_FAMILIES[match[1]] + match[2] if match else name
    if (match or name == "bool") and hasattr(jnp, full_name):
        return jnp.dtype(getattr(jnp, full_name))
    return None


@dataclass
class Declared:
    """A Python expression in which `f32[8, 128]` stands for an array."""

    text: str
    namespace: Mapping[str, Any]
    sizes: Mapping[str, int]

    def array_types(self) -> list[Any]:
        """The arrays that the expression spells out."""
        literals = (node for node in ast.walk(ast.parse(self.text)) if _is_array(node))
        make = jax.ShapeDtypeStruct
        return [replace(self, text=ast.unparse(node)).evaluate(make) for node in literals]

    def with_arrays(self, *arrays: Any) -> Any:
        """Evaluate it with `arrays` in the place of those that `array_types` lists."""
        supply = list(arrays)

        def take(shape: tuple[int, ...], dtype: Any) -> Any:
            fits = (i for i, a in enumerate(supply) if (a.shape, a.dtype) == (shape, dtype))
            position = next(fits, None)
            return jnp.zeros(shape, dtype) if position is None else supply.pop(position)

        return self.evaluate(take)

    def evaluate(self, make_array: MakeArray) -> Any:
        def array(dtype: str, shape: Any) -> Any:
            sizes = shape if isinstance(shape, tuple) else (shape,)
            if not all(isinstance(size, int) and size >= 0 for size in sizes):
                raise TargetError(f"{dtype}{list(sizes)} is not a shape")
            return make_array(sizes, dtype_named(dtype))

        tree = _ArrayLiterals().visit(ast.parse(self.text, mode="eval"))
        scope = {"jax": jax, "jnp": jnp, "np": views()["numpy"], **self.sizes, **self.namespace}
        scope["__array"] = array
        for node in ast.walk(tree):
            # A factory may live in a module that the file itself does not import.
            if isinstance(node, ast.Attribute) and (dotted := _dotted_name(node.value)):
                _import_if_unbound(dotted, scope)
        return eval(compile(ast.fix_missing_locations(tree), "<target>", "eval"), scope)


class _ArrayLiterals(ast.NodeTransformer):
    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if _is_array(node):
            dtype = ast.Constant(ast.unparse(node.value))
            return ast.Call(ast.Name("__array", ast.Load()), [dtype, node.slice], [])
        return node


def _is_array(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and dtype_named(ast.unparse(node.value)) is not None


def _dotted_name(node: ast.expr) -> str | None:
    text = ast.unparse(node)
    return text if all(part.isidentifier() for part in text.split(".")) else None


def _import_if_unbound(dotted: str, scope: dict[str, Any]) -> None:
    package = dotted.partition(".")[0]
    if package not in scope and not hasattr(builtins, package):
        try:
            importlib.import_module(dotted)
        except ModuleNotFoundError as error:
            if not f"{dotted}.".startswith(f"{error.name}."):
                raise
        else:
            scope[package] = importlib.import_module(package)


@dataclass
class Annotated:
    """Arguments for a function, built from its jaxtyping annotations."""

    function: Callable[..., Any]
    sizes: Mapping[str, int]
    guessed_sizes: dict[str, int] = field(default_factory=dict)

    def arguments(self) -> inspect.BoundArguments:
        """Each array is a `ShapeDtypeStruct`. Parameters with a default keep it."""
        signature = inspect.signature(self.function)
        scope = getattr(inspect.unwrap(self.function), "__globals__", {})
        bound = signature.bind_partial()
        for name, parameter in signature.parameters.items():
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if parameter.default is parameter.empty and not is_variadic:
                hint = parameter.annotation
                hint = eval(hint, scope) if isinstance(hint, str) else hint
                bound.arguments[name] = self._value(name, hint)
        return bound

    def _value(self, name: str, hint: Any) -> Any:
        if hasattr(hint, "dim_str"):
            return self._array(hint)
        parts = typing.get_args(hint)
        if typing.get_origin(hint) is tuple and ... not in parts:
            return tuple(self._value(name, part) for part in parts)
        if isinstance(hint, type) and issubclass(hint, tuple) and hasattr(hint, "_fields"):
            return hint(*(self._value(name, part) for part in typing.get_type_hints(hint).values()))
        if hint is int and name in self.sizes:
            return self.sizes[name]
        if hint is float:
            return jax.ShapeDtypeStruct((), jnp.float32, weak_type=True)
        if typing.get_origin(hint) not in (list, dict, tuple):
            for alternative in parts:
                if hasattr(alternative, "dim_str"):
                    return self._array(alternative)
        raise TargetError(f"the annotation of `{name}` gives no shape")

    def _array(self, hint: Any) -> Any:
        shape = [size for axis in hint.dim_str.split() for size in self._axis_sizes(axis)]
        admitted = hint.dtypes if isinstance(hint.dtypes, tuple) else _USUAL_DTYPES
        name = next((name for name in _USUAL_DTYPES if name in admitted), admitted[0])
        dtype = dtype_named("key") if name == "prng_key" else jax.dtypes.canonicalize_dtype(name)
        return jax.ShapeDtypeStruct(tuple(shape), dtype)

    def _axis_sizes(self, axis: str) -> list[int]:
        # jaxtyping's modifiers: `#` may broadcast, `*` is many axes, `rows=4` is a label.
        text = axis.rpartition("=")[2].lstrip("#*?")
        if text in ("...", "_", ""):
            return [self._size(text or "...")]
        text = text.replace("{", "(").replace("}", ")")
        try:
            tree = ast.parse(text, mode="eval")
        except SyntaxError:
            return [self._size(text)]
        names = {n.id: self._size(n.id) for n in ast.walk(tree) if isinstance(n, ast.Name)}
        return [int(eval(compile(tree, "<shape>", "eval"), names))]

    def _size(self, name: str) -> int:
        if name in self.sizes:
            return self.sizes[name]
        return self.guessed_sizes.setdefault(name, _SIZE_STEP * (len(self.guessed_sizes) + 2))
