"""Put a call under jit: which arguments are static, and where the jit is made."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxlint.edits import state
from jaxlint.edits.edit import Edit
from jaxlint.edits.proposals import Subject
from jaxlint.source import scopes
from jaxlint.source.file import root_name
from jaxlint.source.syntax import Loop

JIT = "jax.jit"
# It finds the static arguments itself.
FILTER_JIT = "equinox.filter_jit"
MOST_GUESSES = 3
_SETTINGS = ("args", "cfg", "config", "conf", "flags", "hparams", "opts", "options", "settings")
_MODELS = ("fn", "func", "model", "module", "net", "network", "optim", "optimizer", "opt", "tx")


@dataclass(frozen=True)
class Argument:
    """`key` is its position, or its name."""

    key: int | str
    # True or False where the source shows it, and None where it has to be tried.
    is_static: bool | None
    looks_static: bool = False


def arguments_of(subject: Subject, call: ast.Call) -> list[Argument]:
    """Those after a `*` are left out, since their positions are not known."""
    starred = (i for i, value in enumerate(call.args) if isinstance(value, ast.Starred))
    keyed: list[tuple[int | str, ast.expr]] = list(enumerate(call.args[: next(starred, None)]))
    keyed += [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg]
    return [describe(subject, key, [value]) for key, value in keyed]


def describe(subject: Subject, key: int | str, values: Sequence[ast.expr]) -> Argument:
    """An argument, from the expressions that are passed for it."""
    verdicts = {_is_static(subject, value) for value in values} - {None}
    roots = (root_name(value) for value in values)
    names = [str(key), *(root.id for root in roots if root)]
    endings = {name.lower().rpartition("_")[2] for name in names}
    is_flag = any(name.startswith(("is_", "use_", "train", "determ")) for name in names[:1])
    looks_static = is_flag or not endings.isdisjoint(_SETTINGS + _MODELS)
    return Argument(key, verdicts.pop() if len(verdicts) == 1 else None, looks_static)


def static_guesses(arguments: Sequence[Argument]) -> Iterator[list[int | str]]:
    """Which arguments to make static, likeliest first. Only the first set rests on no guess."""
    known = [argument.key for argument in arguments if argument.is_static]
    unknown = [argument for argument in arguments if argument.is_static is None]
    likely = [argument.key for argument in unknown if argument.looks_static]
    others = [argument.key for argument in reversed(unknown) if not argument.looks_static]
    guesses = [likely] if likely else []
    if len(likely) > 1:
        guesses += [[key] for key in likely]
    guesses += [[*likely, key] for key in others]
    for guess in [[], *guesses[:MOST_GUESSES]]:
        yield [argument.key for argument in arguments if argument.key in (*known, *guess)]


def static_options(arguments: Sequence[Argument], jit: str = JIT) -> list[list[str]]:
    """The options to try `jit` with."""
    return [[]] if jit == FILTER_JIT else list(map(as_options, static_guesses(arguments)))


def as_options(static: Sequence[int | str]) -> list[str]:
    return [
        *keys_option("static_argnums", [key for key in static if isinstance(key, int)]),
        *keys_option("static_argnames", [key for key in static if isinstance(key, str)]),
    ]


def keys_option(option: str, keys: Sequence[int | str]) -> list[str]:
    return [f"{option}={as_literal(keys)}"] if keys else []


def policy_option(edit: Edit, policy: str | None, at: ast.AST) -> list[str]:
    """For a checkpoint. The policy is named as in `jax.checkpoint_policies`."""
    return [f"policy={edit.name(f'jax.checkpoint_policies.{policy}', at)}"] if policy else []


def as_literal(keys: Sequence[int | str]) -> str:
    listed = ", ".join(json.dumps(key, ensure_ascii=False) for key in keys)
    return listed if len(keys) == 1 else f"({listed})"


def places_above(subject: Subject, node: ast.AST, names: Sequence[ast.Name]) -> Iterator[ast.stmt]:
    """Statements before which code from `node` that reads `names` means the same, outermost first.

    Each is a loop or a function that `node` is in, so that what goes before it is made less often.
    """
    source = subject.source
    for outer in reversed(list(source.enclosing(node))):
        if isinstance(outer, Loop | ast.FunctionDef | ast.ClassDef):
            place = scopes.statement_of(source, outer)
            in_class = isinstance(next(scopes.scopes_around(source, place)), ast.ClassDef)
            if not in_class and all(_is_ready(subject, name, place) for name in names):
                yield place


def jit_above(
    edit: Edit, call: ast.Call, place: ast.stmt, jit: str, options: Sequence[str], name: str
) -> tuple[Edit, str]:
    """Compile what `call` calls before `place`. Also returns the name that it gets."""
    name = edit.fresh_name(name)
    compiled = f"{edit.name(jit, place)}({', '.join([edit.keep(call.func), *options])})"
    return edit.insert_before(place, f"{name} = {compiled}").replace(call.func, name), name


def jit_for(subject: Subject, *nodes: ast.AST) -> str:
    """The jit of the framework whose transformations some code uses."""
    parts = (part for node in nodes for part in ast.walk(node))
    names = {subject.source.qualified_name(part) or "" for part in parts}
    if any(name.startswith("flax.nnx.") and "grad" in name for name in names):
        return "flax.nnx.jit"
    return FILTER_JIT if any(name.startswith("equinox.filter_") for name in names) else JIT


def can_be_closed_over(subject: Subject, name: ast.Name, place: ast.stmt) -> bool:
    """Whether a jit made before `place` would see the value that `name` has where it stands."""
    source = subject.source
    is_same = scopes.scope_of(source, name) is scopes.scope_binding(source, name.id, place)
    return is_same and state.is_settled(source, name, place)


def _is_ready(subject: Subject, name: ast.Name, place: ast.stmt) -> bool:
    source = subject.source
    # A function runs after the module that it is in has defined everything.
    is_outer = name.id not in scopes.bindings(next(scopes.scopes_around(source, place)))
    bound = scopes.bindings_of(source, name)
    is_defined = is_outer or all(scopes.start_of(b) < scopes.start_of(place) for b in bound)
    return is_defined and can_be_closed_over(subject, name, place)


def _is_static(subject: Subject, node: ast.expr) -> bool | None:
    value = subject.value_of(node)
    if isinstance(node, ast.Name) and state.mutations(subject.source, node):
        return False  # jit would not notice the change.
    if isinstance(node, ast.Name) and len(scopes.bindings_of(subject.source, node)) > 1:
        return None
    if isinstance(value, ast.Constant):
        return isinstance(value.value, bool | int | str)
    if isinstance(value, ast.FunctionDef | ast.ClassDef):
        return True
    if isinstance(value, ast.Lambda):
        return False  # It is new each time, so it would compile each time.
    if isinstance(value, ast.Tuple) and value.elts:
        return all(_is_static(subject, part) for part in value.elts) or None
    if isinstance(value, ast.Attribute) and value.attr == "shape":
        return True
    maker = subject.source.qualified_name(value.func) if isinstance(value, ast.Call) else None
    return False if maker and maker.startswith(("jax.numpy.", "jax.random.", "numpy.")) else None
