import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from jaxlint.rule import (
    Context,
    Frame,
    Hazard,
    Label,
    MiB,
    Op,
    Rule,
    SourceContext,
    Threshold,
    format_bytes,
)
from jaxlint.rule.memory import first_and_more
from jaxlint.rule.record import SideEffect
from jaxlint.rule.syntax import Function, array_filled_like, fill_calls, is_operand

from .constants import SMALL, BakedArray, baked_arrays, follows_input
from .places import Place, function_name, jitted_at, place_of

MOST_LABELS = 3
USE_JAX_NUMPY = "build it with `jax.numpy`, or use a scalar where one will do"


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    for program in (event for event in graph.events if event.scopes):
        # Where constants are passed as arguments, one that is on the device already is free.
        arrays = [
            array
            for array in baked_arrays(graph, program)
            if array.constant.on_host or graph.record.embeds_constants
        ]
        growing = [a for a in arrays if follows_input(graph, context.sources, program, a)]
        # Nobody knows whether a function that nothing calls is going to be compiled.
        large = [a for a in arrays if a.nbytes > SMALL and a.holder.primitive != "target"]
        if not large or sum(array.nbytes for array in large) < context.thresholds["bytes"]:
            large = []
        guilty = (array for array in arrays if array in large or array in growing)
        places = {a: place for a in guilty if (place := place_of(graph, program, a))}
        for group in _mistakes(places, growing, context.thresholds["bytes"]):
            hazard = _hazard(context, program, {array: places[array] for array in group}, growing)
            yield dataclasses.replace(hazard, formerly_at=_former_place(places))


def _mistakes(
    places: Mapping[BakedArray, Place], growing: list[BakedArray], fewest_bytes: int
) -> Iterator[list[BakedArray]]:
    """An expression whose arrays are enough by themselves is one. All the others are another."""
    made: defaultdict[Frame, list[BakedArray]] = defaultdict(list)
    rest: list[BakedArray] = []
    for array, place in places.items():
        (made[place.at] if array.constant.made_while_tracing else rest).append(array)
    for group in made.values():
        if _total(group) >= fewest_bytes or any(array in growing for array in group):
            yield group
        else:
            rest += group
    if rest and _total(rest) >= fewest_bytes:
        yield rest


def _total(arrays: Iterable[BakedArray]) -> int:
    return sum(array.nbytes for array in arrays)


def _former_place(arrays: Iterable[BakedArray]) -> Frame:
    largest = max(arrays, key=lambda array: array.nbytes)
    return (largest.made_at if largest.constant.made_while_tracing else largest.reader.frames)[0]


def check_source(context: SourceContext) -> Iterator[Hazard]:
    has_jit = any("jit" in source.text for source in context.paths.files)
    functions = context.paths.compiled_functions if has_jit else []
    compiled = {function.node for function in functions}
    fills = [
        (source, call)
        for source in dict.fromkeys(function.source for function in functions)
        for call in fill_calls(source)
        if array_filled_like(source, call) and is_operand(source, call)
    ]
    for source, call in fills:
        # The innermost function only: a nested one may be a callback that runs on the host.
        if next(s for s in source.enclosing(call) if isinstance(s, Function)) in compiled:
            yield Hazard(
                "this NumPy array is baked into a compiled function, and grows with the input",
                at=source.frame_of(call),
                help=USE_JAX_NUMPY,
            )


def _hazard(
    context: Context, program: Op, places: Mapping[BakedArray, Place], growing: list[BakedArray]
) -> Hazard:
    by_place = defaultdict(list)
    for array, place in places.items():
        by_place[place].append(array)
    main, *others = sorted(by_place, key=lambda place: -_total(by_place[place]))
    largest, total = max(by_place[main], key=lambda array: array.nbytes), _total(places)
    variables = list(dict.fromkeys(p.variable for p in (main, *others) if p.variable))
    named = first_and_more([f"`{variable}`" for variable in variables]) if variables else None
    name = function_name(program, largest)
    function = f"`{name}`" if name else "the compiled function"
    if len(places) > 1:
        what = f"{len(places)} arrays{f' in {named}' if named else ''} ({format_bytes(total)}) are"
    elif named:
        what = f"{named} ({largest.value.type}, {format_bytes(total)}) is"
    else:
        what = f"this {largest.value.type} array ({format_bytes(total)}) is"
    growth = ", and grows with the input" if largest in growing and len(places) == 1 else ""
    labels = [Label(place.at, format_bytes(_total(by_place[place]))) for place in others]
    if largest.made_at and not largest.constant.made_while_tracing:
        labels.insert(0, Label(largest.made_at[0], f"{largest.value.type}, made here"))
    jits = (at for at in jitted_at(context.graph, program) if not name and at.line != main.at.line)
    return Hazard(
        f"{what} baked into {function}{growth}",
        at=main.at,
        witness=largest.reader,
        bytes=total,
        labels=(*labels[:MOST_LABELS], *(Label(at, "compiled here") for at in jits)),
        note=_cost(context, total),
        help=_advice(context, largest, len(places) == 1),
        at_any_size=(
            f"this NumPy array is baked into {function}, and grows with the input"
            if largest in growing
            else None
        ),
        facts={
            "made_while_tracing": largest.constant.made_while_tracing,
            "on_host": any(array.constant.on_host for array in places),
            "variables": variables,
            # The lines of the finding's file that were running when each array was read.
            "lines": sorted(
                {f.line for a in places for f in a.reader.frames if f.path == main.at.path}
            ),
        },
    )


def _advice(context: Context, array: BakedArray, is_alone: bool) -> str:
    if not array.constant.made_while_tracing:
        return f"pass {'the array as an argument' if is_alone else 'the arrays as arguments'}"
    draws = (e.at for e in context.graph.record.observed(SideEffect) if e.kind == "random")
    is_drawn = array.made_at[0] in draws
    return "draw it with `jax.random`, from a key that is passed in" if is_drawn else USE_JAX_NUMPY


def _cost(context: Context, total: int) -> str:
    record = context.graph.record
    if record.embeds_constants or total <= SMALL:
        return f"JAX {record.jax_version} embeds constants in each executable that it compiles"
    return f"JAX {record.jax_version} keeps a NumPy constant on the host and a copy on the device"


RULE = Rule(
    name="input-sized-constant",
    summary="A large array, or one that grows with the input, is baked into a compiled function",
    check=check,
    check_source=check_source,
    thresholds={"bytes": Threshold(16 * MiB)},
)
