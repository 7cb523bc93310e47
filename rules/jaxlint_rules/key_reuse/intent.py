"""Tell a key that was forgotten from one that is held fixed on purpose."""

import ast
from typing import NamedTuple

from jaxlint.rule import Context, Frame, Graph, Op, Value
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.record import Initialisation
from jaxlint.rule.syntax import (
    loops_around,
    outwards,
    statement_at,
    syntax,
    syntax_at,
    uses_counter,
)

from .antithetic import is_antithetic
from .keys import Reuse
from .lineage import SHUFFLE, Lineage
from .purposes import are_compared, is_only_a_check, transforms_two_arrays_alike


class Excuse(NamedTuple):
    reason: str
    # If not, the reuse is often meant but may not be, and `all-forms` reports it.
    is_sure: bool = True


def parting(reuse: Reuse) -> tuple[Frame, Frame] | None:
    """The outermost calls in which the two uses differ. None if one place ran twice."""
    stacks = (reversed(use.moment.frames) for use in (reuse.first, reuse.second))
    return next(((a, b) for a, b in zip(*stacks, strict=False) if a != b), None)


def is_users_doing(context: Context, reuse: Reuse) -> bool:
    """A library's loop may share a key on purpose, as recurrent dropout does. So may JAX's."""
    first, second = reuse.first, reuse.second
    if not (first.moment.frames and second.moment.frames):
        return False
    is_direct = is_users(first.op) and is_users(second.op)
    if parted := parting(reuse):
        calls = (syntax_at(context.sources, frame) for frame in parted)
        return is_direct or bool(set.intersection(*map(_variables_passed, calls)))
    if first.moment.event != second.moment.event:
        return is_direct or any(loops_around(context.sources, f) for f in second.moment.frames)
    loops = (op.frames for op in second.op.enclosing() if op.primitive == "while")
    is_in_a_sampler = first.op is not second.op and second.op.frames in loops
    return is_direct and not (is_in_a_sampler or (reuse.loop and reuse.loop.libraries))


def excuse_for(context: Context, reuse: Reuse, lineage: Lineage) -> Excuse | None:
    first, second = reuse.first, reuse.second
    if _is_shared_with_an_init(reuse) and not _makes_an_ensemble(context, reuse):
        return Excuse("one of the uses initialises a model")
    if first.draws != second.draws and not _are_side_by_side(reuse):
        return Excuse("one function draws from the key, and another splits it")
    if all(use.op.function == SHUFFLE for use in (first, second)) and (
        parting(reuse) or _is_one_shuffle(reuse, lineage)
    ):
        return Excuse("one key keeps two arrays in the same order")
    if reuse.is_reseeded and second.op.function == SHUFFLE:
        return Excuse("a shuffle with a seed of its own is a fixed split of data, or breaks ties")
    if is_antithetic(context.graph, reuse):
        return Excuse("the two draws get opposite signs, as in antithetic sampling")
    is_across_events = first.moment.event != second.moment.event
    if is_across_events and (excuse := _across_events(context, reuse, lineage)):
        return excuse
    if (draws := reuse.draws) is None:
        return Excuse("no two draws come from the very same key", is_sure=False)
    if parting(reuse) and transforms_two_arrays_alike(context.graph, *draws):
        return Excuse("the draws flip, crop or index two arrays alike", is_sure=False)
    if context.sources[second.moment.frames[0].path].is_test:
        return Excuse("a test may need no more than arbitrary arrays", is_sure=False)
    if not parting(reuse) and not is_users(second.op):
        return Excuse("it may be the library that uses the key twice", is_sure=False)
    return None


def _is_one_shuffle(reuse: Reuse, lineage: Lineage) -> bool:
    """Whether one place shuffles the arrays of a data set in turn, and not one for each epoch."""
    first, second = reuse.first.moment.event, reuse.second.moment.event
    if first == second:
        return reuse.loop is None
    return not lineage.has_gradient_between(first, second)


def _variables_passed(call: ast.AST | None) -> set[str]:
    given = syntax.arguments(call) if isinstance(call, ast.Call) else []
    return {
        ast.unparse(a) for a in given if isinstance(a, ast.Name | ast.Attribute | ast.Subscript)
    }


def _is_shared_with_an_init(reuse: Reuse) -> bool:
    """Initial weights are drawn once, and two networks may be meant to start equal."""
    uses = (reuse.first, reuse.second)
    constructs = [any(f.function == "__init__" for f in use.moment.frames) for use in uses]
    inits = [use.op.calls_of(Initialisation) for use in uses]
    return inits[0] != inits[1] or constructs[0] != constructs[1]


def _makes_an_ensemble(context: Context, reuse: Reuse) -> bool:
    """As `[model.init(key, x) for _ in range(5)]` does, whose members differ in nothing."""
    loops = (loop for f in reuse.second.moment.frames for loop in loops_around(context.sources, f))
    loop = None if parting(reuse) else next(loops, None)
    return isinstance(loop, ast.ListComp) and not uses_counter(loop.generators[0], loop.elt)


def _are_side_by_side(reuse: Reuse) -> bool:
    """Whether one function both draws from a key and splits it."""
    first, second = reuse.first, reuse.second
    is_direct = not (first.op.libraries or second.op.libraries)
    return is_direct and first.moment.frames[1:] == second.moment.frames[1:]


def _across_events(context: Context, reuse: Reuse, lineage: Lineage) -> Excuse | None:
    if any(is_only_a_check(context, use) for use in (reuse.first, reuse.second)):
        return Excuse("one result is only waited for or asserted on")
    first, second = reuse.first.moment.event, reuse.second.moment.event
    trains = lineage.meet_in_a_gradient(first, second)
    if lineage.has_gradient_between(first, second):
        fixed = Excuse(
            "the draws never feed one gradient: it is fixed noise, or another experiment"
        )
        return None if trains else fixed
    graph, meeting = context.graph, lineage.first_meeting(first, second)
    earlier, later = graph.events[first], graph.events[second]
    if meeting is later:
        return None
    if not trains and are_compared(context, reuse.second, parting(reuse), meeting):
        return Excuse("the two results are compared")
    if changed := _changed_operands(graph, earlier, later):
        if all(value.type.dtype[0] == "f" and not value.type.shape for value in changed):
            return Excuse("the calls differ only in scalars, as in a sweep")
        if not trains:
            reason = "one function is evaluated on two inputs with the same noise"
            return Excuse(reason, is_sure=lineage.is_trained(second))
    return None if meeting else _used_on_the_host(context, reuse, earlier, later)


def _used_on_the_host(context: Context, reuse: Reuse, earlier: Op, later: Op) -> Excuse | None:
    """No array depends on both draws, so only the source can show that they belong together."""
    sources, stack = context.sources, reuse.second.moment.frames
    sure, unsure = (Excuse("no computation takes both draws", is_sure) for is_sure in (True, False))
    # What shows that a key repeats itself, or times a program, does so at the top level.
    is_in_a_helper = stack[0].function != "<module>" and not context.graph.calls_users_jit(later)
    if parted := parting(reuse):
        is_direct = parted == (reuse.first.moment.frames[0], stack[0])
        are_kept = all(isinstance(statement_at(sources, f), ast.Assign) for f in parted)
        if sources[parted[1].path].notebook or not (is_direct or are_kept):
            return sure
        return None if is_direct and is_in_a_helper else unsure
    looped = next((frame for frame in stack if loops_around(sources, frame)), None)
    path = list(outwards(sources, looped)) if looped else []
    if reuse.is_reseeded or (path and isinstance(path[1], ast.Expr)):
        return sure
    is_alike = [v.type for v in earlier.outputs] == [v.type for v in later.outputs]
    if is_alike and is_in_a_helper and looped in (None, stack[0]):
        return None
    if looped and _is_collected(path):
        loop = loops_around(sources, looped)[0]
        counters = [loop] if isinstance(loop, ast.For) else getattr(loop, "generators", ())
        return unsure if any(uses_counter(counter, path[0]) for counter in counters) else None
    return unsure if is_alike else sure


def _is_collected(path: list[ast.AST]) -> bool:
    statement = next((i for i, node in enumerate(path) if isinstance(node, ast.stmt)), len(path))
    return any(
        isinstance(node, ast.ListComp | ast.GeneratorExp | ast.DictComp)
        or (isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "append")
        for node in path[1:statement]
    )


def _changed_operands(graph: Graph, earlier: Op, later: Op) -> list[Value]:
    """Of two calls of one program, apart from keys, and from numbers that Python passes again."""
    if not graph.calls_users_jit(later) or graph.first_run(earlier) is not graph.first_run(later):
        return []
    pairs = zip(earlier.inputs, later.inputs, strict=True)
    others = [(a, b) for a, b in pairs if a is not b and not b.type.may_be_keys]
    return [b for a, b in others if b.type.shape or b.bounds is None or a.bounds != b.bounds]
