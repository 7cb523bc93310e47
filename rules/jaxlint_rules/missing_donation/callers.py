"""What the source says about a call of a jitted step."""

import ast
from dataclasses import dataclass

from jaxlint.analyses.surroundings import loops_around, syntax_at
from jaxlint.rule import Context, Frame
from jaxlint.source.callables import Expression, Resolver
from jaxlint.source.file import Function, SourceFile, last_name

_KEEPERS = frozenset({"append", "appendleft", "dict", "insert", "put"})


@dataclass(frozen=True)
class Jit:
    """The decorator or call that compiles a function, and the parameters that it sees."""

    at: Frame
    parameters: list[str]


def jit_of(context: Context, frame: Frame) -> Jit | None:
    source, call = context.sources[frame.path], syntax_at(context.sources, frame)
    resolver = Resolver(context.sources, context.sources.package_root(source.path))
    callee = resolver.resolve(Expression(source, call.func)) if isinstance(call, ast.Call) else None
    if callee is None or callee.kinds[:1] != ["jit"]:
        return None
    jit = next(wrapper.at for wrapper in callee.wrappers if wrapper.kind == "jit")
    function = callee.definition.node if callee.definition else None
    parameters = []
    # Another wrapper, such as `partial`, may shift the positions.
    if isinstance(function, Function) and len(callee.wrappers) == 1:
        parameters = [p.arg for p in (*function.args.posonlyargs, *function.args.args)]
    return Jit(jit.source.frame_of(jit.node), parameters)


def may_be_kept(context: Context, frame: Frame) -> bool:
    """Whether the loop saves the state anywhere, if only on turns that the dry run did not see."""
    source, call = context.sources[frame.path], syntax_at(context.sources, frame)
    loops = loops_around(context.sources, frame)
    if not loops or not isinstance(call, ast.Call):
        return False
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    passed = {ast.unparse(a) for a in arguments if isinstance(a, ast.Name | ast.Attribute)}
    return any(
        ast.unparse(node) in passed and _is_stored(source, node, passed)
        for node in ast.walk(loops[-1])
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
    )


def _is_stored(source: SourceFile, node: ast.AST, passed: set[str]) -> bool:
    for outer in source.enclosing(node):
        if isinstance(outer, ast.Attribute) and outer.attr != "params":
            return False
        if isinstance(outer, ast.Call):
            return last_name(outer.func) in _KEEPERS
        if isinstance(outer, ast.Assign):
            # Handing the state from one argument to another, as leapfrog does, keeps nothing.
            targets = (e for target in outer.targets for e in getattr(target, "elts", [target]))
            return not passed.issuperset(map(ast.unparse, targets))
        if not isinstance(outer, ast.Attribute | ast.Dict | ast.List | ast.Tuple | ast.keyword):
            return isinstance(outer, ast.Yield)
    return False
