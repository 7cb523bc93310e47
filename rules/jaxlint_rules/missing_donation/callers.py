"""What the source says about a call of a jitted step."""

import ast
from typing import NamedTuple

from jaxlint.rule import Context, Frame
from jaxlint.rule.syntax import (
    Function,
    SourceFile,
    last_name,
    loops_around,
    resolved_callee_at,
    statement_at,
    syntax_at,
)

_KEEPERS = frozenset({"append", "appendleft", "dict", "insert", "put"})


class Jit(NamedTuple):
    """The decorator or call that compiles a function, and the parameters that it sees."""

    at: Frame
    parameters: list[str]


def jit_of(context: Context, frame: Frame) -> Jit | None:
    callee = resolved_callee_at(context.sources, frame)
    if callee is None or callee.kinds[:1] != ["jit"]:
        return None
    jit = next(wrapper.at for wrapper in callee.wrappers if wrapper.kind == "jit")
    function = callee.definition.node if callee.definition else None
    parameters = []
    # Another wrapper, such as `partial`, may shift the positions.
    if isinstance(function, Function) and len(callee.wrappers) == 1:
        parameters = [p.arg for p in (*function.args.posonlyargs, *function.args.args)]
    return Jit(jit.source.frame_of(jit.node), parameters)


def may_be_kept(context: Context, frame: Frame, not_state: list[int]) -> bool:
    """Whether the loop stores the state or reads the old one, if only on skipped iterations.

    Each argument of the call may be state, except for those at the positions in `not_state`.
    """
    source, call = context.sources[frame.path], syntax_at(context.sources, frame)
    loops, statement = loops_around(context.sources, frame), statement_at(context.sources, frame)
    if not loops or not isinstance(call, ast.Call) or statement is None:
        return False
    arguments = [argument for i, argument in enumerate(call.args) if i not in not_state]
    state = _names([*arguments, *(keyword.value for keyword in call.keywords)])
    uses: list[ast.expr] = source.nodes_in(loops[-1], ast.Name, ast.Attribute)
    uses = [node for node in uses if not isinstance(getattr(node, "ctx", None), ast.Store)]
    # In `new = step(old); ...; old = new`, both are the state, and `old` is stale in between.
    for handover in source.nodes_in(loops[-1], ast.Assign):
        is_sometimes = isinstance(source.parents[handover], ast.If)
        if is_sometimes and _names([handover.value]) & state - _names(handover.targets):
            return True  # A second name for it, such as a target network's.
        stale = _names(handover.targets) & state
        if stale and _names([handover.value]) & _names(getattr(statement, "targets", [])):
            state |= _names([handover.value])
            between = range((statement.end_lineno or 0) + 1, handover.lineno)
            if any(use.lineno in between and ast.unparse(use) in stale for use in uses):
                return True
    holders = [call, *(use for use in uses if ast.unparse(use) in state)]
    return any(_is_stored(source, node, state, node is call) for node in holders)


def _names(nodes: list[ast.expr]) -> set[str]:
    parts = (part for node in nodes for part in getattr(node, "elts", [node]))
    return {ast.unparse(part) for part in parts if isinstance(part, ast.Name | ast.Attribute)}


def _is_stored(source: SourceFile, node: ast.AST, state: set[str], is_result: bool) -> bool:
    for outer in source.enclosing(node):
        if isinstance(outer, ast.Attribute) and outer.attr != "params":
            return False
        if isinstance(outer, ast.Call):
            return last_name(outer.func) in _KEEPERS
        if isinstance(outer, ast.Assign):
            # Handing the state from one argument to another, as leapfrog does, keeps nothing.
            is_indexed = any(isinstance(target, ast.Subscript) for target in outer.targets)
            return is_indexed or not (is_result or _names(outer.targets) <= state)
        if not isinstance(outer, ast.Attribute | ast.Dict | ast.List | ast.Tuple | ast.keyword):
            return isinstance(outer, ast.Yield)
    return False
