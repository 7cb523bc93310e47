import functools
from collections import defaultdict
from collections.abc import Iterator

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
from jaxlint.rule.dataflow import Read, is_users, reads_by_array

from .callers import Jit, jit_of, may_be_kept

# As a share of the threshold.
NEGLIGIBLE = 1e-4


def check(context: Context) -> Iterator[Hazard]:
    graph, least = context.graph, context.thresholds["bytes"]
    find_jit = functools.cache(lambda frame: jit_of(context, frame))
    # Donating changes a function for all its callers, so they are taken together.
    calls: defaultdict[Frame | Op, list[Op]] = defaultdict(list)
    for event in graph.events:
        is_large = sum(value.type.nbytes for value in event.outputs) >= least
        if is_large and not event.calls and is_users(event) and graph.calls_users_jit(event):
            jit = find_jit(event.frames[0])
            calls[jit.at if jit else graph.first_run(event)].append(event)
    repeated = [steps for steps in calls.values() if len(steps) > 1]
    reads = reads_by_array(graph) if repeated else {}
    for steps in repeated:
        jit, replaced = find_jit(steps[-1].frames[0]), _replaced_state(context, steps, reads)
        # A token or a counter is not worth donating, so the caller may keep it.
        replaced = {name: size for name, size in replaced.items() if size >= NEGLIGIBLE * least}
        if sum(replaced.values()) >= least and not _is_kept(context, steps, jit, replaced):
            yield _hazard(steps[-1], jit, replaced)


def _replaced_state(
    context: Context, steps: list[Op], reads: dict[Value, list[Read]]
) -> dict[str, int]:
    """The parameters that a step takes from earlier ones, and that nothing reads again."""

    def name(event: Op, position: int) -> str:
        return context.graph.parameter_of(event, position) or ""

    needed = {
        name(event, position)
        for event in steps
        for position, value in enumerate(event.inputs)
        if position not in event.params["donated"]
        and sum(read.is_after(event) or read.event is event for read in reads.get(value, ())) > 1
    }
    sizes: defaultdict[str, int] = defaultdict(int)
    *earlier, step = steps
    for position, value in enumerate(step.inputs):
        is_passed_on = value.producer in earlier and position not in step.params["donated"]
        if is_passed_on and name(step, position) not in needed:
            sizes[name(step, position)] += value.type.nbytes
    return sizes


def _is_kept(context: Context, steps: list[Op], jit: Jit | None, replaced: dict[str, int]) -> bool:
    parameters = jit.parameters if jit and replaced.keys() <= set(jit.parameters) else []
    others = [i for i, name in enumerate(parameters) if name not in replaced]
    calls = {step.frames[0] for step in steps}
    places = {frame for step in steps for frame in step.frames}
    return any(may_be_kept(context, frame, others if frame in calls else []) for frame in places)


def _hazard(step: Op, jit: Jit | None, replaced: dict[str, int]) -> Hazard:
    size, state, advice = sum(replaced.values()), "state", "donate the argument that holds it"
    facts: dict[str, object] = {}
    if jit and replaced.keys() <= set(jit.parameters):
        names = [name for name in jit.parameters if name in replaced]
        state = " and ".join(f"`{name}`" for name in names)
        positions = [jit.parameters.index(name) for name in names]
        advice = f"compile it with `donate_argnums={tuple(positions)}`"
        is_partial = bool(step.params["donated"])
        facts = {"parameters": names, "partly_donated": is_partial}
    if "equinox" in step.libraries:
        advice = 'pass `donate="all"` or `donate="all-except-first"` to `filter_jit`'
    return Hazard(
        f"this step replaces {format_bytes(size)} of {state} without donating it",
        at=jit.at if jit else step.frames[0],
        witness=step,
        bytes=size,
        labels=(Label(step.frames[0], "the old arrays are never read again"),) if jit else (),
        note="the old and the new state are both in memory during each step",
        help=advice,
        facts=facts,
    )


RULE = Rule(
    name="missing-donation",
    summary="Large state is replaced at each step and not donated",
    check=check,
    category="memory",
    on_by_default=False,
    thresholds={"bytes": Threshold(64 * MiB)},
)
