"""Tell an error of the script's from one that the dry run may have brought about."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from jaxlint.analyses import loaders
from jaxlint.analyses.certainty import guess_behind
from jaxlint.analyses.surroundings import statement_at, syntax_at
from jaxlint.graph import Moment
from jaxlint.shared.record import Frame, LoopCut, Record, Stop
from jaxlint.shared.stop_kinds import KINDS
from jaxlint.source import flow, scopes
from jaxlint.source.file import SourceFile, last_name
from jaxlint.source.sources import Sources

_GROWS = ("add", "append", "appendleft", "extend", "insert", "put", "setdefault")
_JOINS = ("append", "concat", "concatenate", "hstack", "stack", "vstack")
_MAY_FOLLOW = ("error", "exit", "shape-error")
_COUNTS_DEVICES = ("device_count", "devices", "local_device_count", "local_devices")


def stop_of(record: Record, position: int, sources: Sources) -> Stop | None:
    """The stop that ended an entry, with jaxlint's own kind where it may be jaxlint's doing."""
    stop = record.entries[position].stop
    return stop and attributed(stop, record, position, sources)


def attributed(stop: Stop, record: Record, position: int, sources: Sources) -> Stop:
    """`position` is that of the entry during which it happened."""
    if stop.subject and KINDS[stop.kind].setting == "returns":
        return replace(stop, subject=loaders.at_fault(stop, sources, Path(record.root)))
    if stop.event is None or stop.is_about_names or stop.kind not in _MAY_FOLLOW:
        return stop
    if guess := guess_behind(record, Moment(stop.event, stop.stack, position)):
        place = sources.locate(guess.at).without_column
        cause = f"{stop.cause}, perhaps only because of what the dry run made up at {place}"
        return replace(stop, cause=cause, kind="made-up-value", guess=guess.at)
    start = record.entries[position].start
    loops = {cut.loop for cut in record.observed(LoopCut) if start <= cut.event <= stop.event}
    is_lookup = stop.cause.startswith(("IndexError", "KeyError", "NameError", "UnboundLocalError"))
    seeds = {name for loop in loops for name in _filled_by(sources, loop, record, is_lookup)}
    if seeds and _reads(stop, seeds, sources, loops):
        cause = f"{stop.cause}, perhaps only because the dry run cut a loop short"
        return replace(stop, cause=cause, kind="skipped-iteration")
    if stop.kind == "shape-error" and _reads(stop, set(_COUNTS_DEVICES), sources, ()):
        cause = f"{stop.cause}, perhaps only because a dry run has one device"
        return replace(stop, cause=cause, kind="too-few-devices")
    return stop


def _filled_by(sources: Sources, frame: Frame, record: Record, any_store: bool) -> Iterator[str]:
    """The variables and attributes whose size or count depends on how often a loop has run."""
    source = sources[frame.path]
    loop: ast.AST = statement_at(sources, frame) or source.tree
    called = {last_name(call.func) for call in ast.walk(loop) if isinstance(call, ast.Call)}
    paths = {frame.path, *(f.path for site in record.sites for f in site.frames)}
    functions = [f for path in paths for f in sources[path].nodes(ast.FunctionDef)]
    for code in (loop, *(function for function in functions if function.name in called)):
        own = set() if code is loop else _locals_of(code)
        for part in ast.walk(code):
            names = _grown(part)
            if any_store and code is loop and isinstance(getattr(part, "ctx", None), ast.Store):
                names = [part]
            yield from (name for name in map(_variable, names) if name and name not in own)


def _locals_of(function: ast.AST) -> set[str]:
    """Those of the scopes inside it too. A parameter's object is the caller's."""
    by_scope = (scopes.bindings(n) for n in ast.walk(function) if isinstance(n, scopes.Scope))
    bound = (node for names in by_scope for nodes in names.values() for node in nodes)
    return {node.id for node in bound if isinstance(node, ast.Name)}


def _grown(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_module = last_name(node.func.value) in ("jnp", "np", "numpy")
        return [node.func.value] if node.func.attr in _GROWS and not is_module else []
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return [node.value]
    if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Mult):
        return [node.target]
    if isinstance(node, ast.Assign):  # Such as `n = n + 1` and `rows = concatenate([rows, row])`.
        value = node.value
        joins = isinstance(value, ast.Call) and last_name(value.func) in _JOINS
        adds = isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add)
        if joins or adds or isinstance(value, ast.List | ast.Tuple | ast.Subscript):
            return [target for target in node.targets if _variable(target) in _names(value)]
    return []


def _reads(stop: Stop, seeds: set[str], sources: Sources, loops: Iterable[Frame]) -> bool:
    """Whether a statement on a stop's stack uses one of these names, or what was made of one."""
    names = set(seeds)
    files = [sources[path] for path in {frame.path for frame in (*stop.stack, *loops)}]
    steps = [step for source in files for step in _derivations(source)]
    while new := {name for made, used in steps if used & names for name in made} - names:
        names |= new
    for frame in stop.stack:
        node = syntax_at(sources, frame)
        if isinstance(node, ast.Raise):  # What decided it is the test around it.
            node = getattr(sources[frame.path].parents[node], "test", node)
        # A call that is still running has returned nothing yet.
        is_running = isinstance(node, ast.Call) and frame is not stop.stack[0]
        parts = (
            [*node.args, *node.keywords] if isinstance(node, ast.Call) and is_running else [node]
        )
        if node is None or any(_names(part) & names for part in parts if part):
            return True
    return False


def _derivations(source: SourceFile) -> Iterator[tuple[set[str], set[str]]]:
    """The names that each assignment or function gives a value, and those that it reads for it."""
    for node in source.nodes(ast.Assign):
        stored = (n for t in node.targets for n in ast.walk(t))
        made = {
            _variable(n) or "" for n in stored if isinstance(getattr(n, "ctx", None), ast.Store)
        }
        # A step that is given a counter returns state of the shapes that it had.
        used = _names(node.value)
        if not (made & used and isinstance(node.value, ast.Call) and source.loops_around(node)):
            yield made, used
    for function in source.nodes(ast.FunctionDef):
        yield {function.name}, {n for value in flow.returns_of(function) for n in _names(value)}


def _names(node: ast.AST) -> set[str]:
    return {name for part in ast.walk(node) if (name := last_name(part))}


def _variable(node: ast.AST) -> str | None:
    while isinstance(node, ast.Subscript):
        node = node.value
    return last_name(node)
