from collections import defaultdict
from collections.abc import Iterator

from jaxlint.analyses.donation import Read, parameter_of, reads_by_array
from jaxlint.analyses.ownership import is_users, is_users_program
from jaxlint.rule import (
    Context,
    Frame,
    Hazard,
    Label,
    MiB,
    Op,
    Rule,
    Threshold,
    Value,
    format_bytes,
)

from .callers import jit_of, may_be_kept


def check(context: Context) -> Iterator[Hazard]:
    graph, least = context.graph, context.thresholds["bytes"]
    calls: defaultdict[tuple[Frame, ...], list[Op]] = defaultdict(list)
    for event in graph.events:
        is_large = sum(value.type.nbytes for value in event.outputs) >= least
        if is_large and not event.calls and is_users(event) and is_users_program(graph, event):
            calls[event.frames].append(event)
    steps = [events for events in calls.values() if len(events) > 1]
    reads = reads_by_array(graph) if steps else {}
    for events in steps:
        # Donating changes the function for all its callers.
        program = graph.first_run(events[-1])
        others = [e for group in calls.values() for e in group if graph.first_run(e) is program]
        replaced = _replaced_state(context, events, [*events, *others], reads)
        if sum(replaced.values()) >= least:
            yield from _hazard(context, events[-1], replaced)


def _replaced_state(
    context: Context, steps: list[Op], every_call: list[Op], reads: dict[Value, list[Read]]
) -> dict[str, int]:
    """The parameters that each step takes from the one before, and that nothing reads again."""

    def name(event: Op, position: int) -> str:
        return parameter_of(context.graph, event, position) or ""

    needed = {
        name(event, position)
        for event in every_call
        for position, value in enumerate(event.inputs)
        if position not in event.params["donated"]
        and sum(read.is_after(event) or read.event is event for read in reads.get(value, ())) > 1
    }
    sizes: defaultdict[str, int] = defaultdict(int)
    before, step = steps[-2:]
    for position, value in enumerate(step.inputs):
        is_passed_on = value.producer is before and position not in step.params["donated"]
        if is_passed_on and name(step, position) not in needed:
            sizes[name(step, position)] += value.type.nbytes
    return sizes


def _hazard(context: Context, step: Op, replaced: dict[str, int]) -> Iterator[Hazard]:
    jit = jit_of(context, step.frames[0])
    named = [name for name in jit.parameters if name in replaced] if jit else []
    if may_be_kept(context, step.frames[0]):
        return
    size = sum(replaced.values())
    is_named = bool(named) and len(named) == len(replaced)
    state = " and ".join(f"`{name}`" for name in named) if is_named else "state"
    advice = f"pass `donate_argnames={tuple(named)}` to jit" if is_named else "donate that argument"
    if "equinox" in step.libraries:
        advice = 'pass `donate="all"` or `donate="all-except-first"` to `filter_jit`'
    yield Hazard(
        f"this step replaces {format_bytes(size)} of {state} without donating it",
        at=jit.at if jit else step.frames[0],
        witness=step,
        bytes=size,
        labels=(Label(step.frames[0], "the old arrays are never read again"),) if jit else (),
        note="the old and the new state are both in memory during each step",
        help=advice,
        facts={
            "parameters": named,
            "positions": [jit.parameters.index(name) for name in named],
            "partly_donated": bool(step.params["donated"]),
        }
        if jit and is_named
        else {},
    )


RULE = Rule(
    name="missing-donation",
    summary="Large state is replaced at each step and not donated",
    check=check,
    category="memory",
    on_by_default=False,
    thresholds={"bytes": Threshold(64 * MiB)},
)
