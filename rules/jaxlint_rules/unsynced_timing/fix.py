import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, scopes
from jaxlint.edits.proofs import purity
from jaxlint.rule import Frame
from jaxlint.rule.syntax import SourceFile

BLOCK = "jax.block_until_ready"
MAY_BE_UNSET = "the result has no value if the call has not run"
OTHER_CALLERS = "all who call that function then wait"
NOT_JAXS = "the call that is removed is not known to be JAX's in every run"
EACH_ITERATION = "each iteration of the loop then waits, where the iterations overlapped before"


def propose(subject: Subject) -> Iterator[Fix]:
    source, node, span = subject.source, subject.node, subject.facts.get("work")
    work = source.expression_at(Frame(str(source.path), *span)) if span else None
    if node is not None and work is not None:
        yield from _wait_for(source, work, scopes.statement_of(source, node))
    elif isinstance(node, ast.Call) and subject.facts.get("form") == "function" and node.args:
        call = source.call_of(node)
        if call:
            edit = Edit(source)
            edit.replace(node, edit.operand(node.args[0])).wrap(call, BLOCK)
            is_named = source.qualified_name(node.func) == BLOCK
            risk = None if is_named and purity.is_library(subject.program, node.func) else NOT_JAXS
            yield Fix("wait for the result, not for the function", edit, risk)


def _wait_for(source: SourceFile, work: ast.expr, stop: ast.stmt) -> Iterator[Fix]:
    edit, statement = Edit(source), scopes.statement_of(source, work)
    is_local = scopes.function_around(source, statement) is scopes.function_around(source, stop)
    loops = source.loops_around(statement)
    # The clock may be read on only some iterations.
    repeats = loops != source.loops_around(stop) or (
        bool(loops) and source.parents[statement] is not source.parents[stop]
    )
    target = statement.targets[0] if isinstance(statement, ast.Assign) else None
    parts = getattr(target, "elts", [target])
    if is_local and repeats and target and all(isinstance(part, ast.Name) for part in parts):
        edit.insert_before(stop, f"{edit.name(BLOCK, stop)}({ast.unparse(target)})")
        yield Fix("wait for the last result", edit, MAY_BE_UNSET)
    risk = OTHER_CALLERS if not is_local else EACH_ITERATION if repeats else None
    yield Fix("wait for the result", Edit(source).wrap(work, BLOCK), risk)
