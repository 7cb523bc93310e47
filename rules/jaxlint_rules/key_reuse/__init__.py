from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Frame, Hazard, Label, Rule, Threshold
from jaxlint.rule.syntax import loops_around, quote

from .dropout import shared_masks
from .intent import excuse_for, is_users_doing, parting
from .keys import Reuse, reuses
from .lineage import Lineage
from .naming import KeyNames

SPLIT_IT = "split the key, and give each use its own: `key, subkey = jax.random.split(key)`"
IN_A_LOOP = (
    "give each iteration its own key, by `jax.random.split` or `jax.random.fold_in(key, step)`"
)


def check(context: Context) -> Iterator[Hazard | Exemption]:
    yield from _consumed_twice(context)
    for at, draw in shared_masks(context):
        key = quote(KeyNames(context, draw.frames).at(at), "the PRNG key")
        message = f"{key} is not mapped, so every example gets the same dropout mask"
        yield Hazard(
            message,
            at=at,
            witness=draw,
            labels=(Label(draw.frames[0], "drawn from here"),) if draw.frames[0] != at else (),
            help="map over a key for each example: `jax.random.split(key, len(batch))`",
            at_any_size=message,
        )


def _consumed_twice(context: Context) -> Iterator[Hazard | Exemption]:
    # A pair of stacks that recurs says nothing new.
    found: dict[tuple[object, ...], Reuse] = {}
    for reuse in reuses(context.graph):
        first, second = reuse.first.moment, reuse.second.moment
        found.setdefault((first.frames, second.frames, first.event == second.event), reuse)
    if not found:
        return
    events = (use.moment.event for reuse in found.values() for use in (reuse.first, reuse.second))
    lineage = Lineage(context.graph, events)
    reported: set[tuple[Frame, ...]] = set()
    keys: set[object] = set()
    places: set[Frame] = set()
    exemptions: dict[Frame, Exemption] = {}
    for reuse in found.values():
        stack = reuse.second.moment.frames
        if stack in reported or reuse.key in keys or not is_users_doing(context, reuse):
            continue
        excuse, hazard = excuse_for(context, reuse, lineage), _hazard(context, reuse)
        if excuse and (excuse.is_sure or not context.thresholds["all-forms"]):
            exemptions.setdefault(hazard.at, Exemption(hazard.at, excuse.reason))
        else:
            reported.add(stack)
            keys.add(reuse.key)
            yield hazard
            places.add(hazard.at)
    yield from (exemption for at, exemption in exemptions.items() if at not in places)


def _hazard(context: Context, reuse: Reuse) -> Hazard:
    stack = reuse.second.moment.frames
    names = KeyNames(context, stack)
    if parted := parting(reuse):
        earlier, at = parted
        problem, advice = "is consumed a second time here", SPLIT_IT
        labels = [Label(earlier, "first consumed here")]
    else:
        at, labels = _repeated_frame(context, reuse, names), []
        problem, advice = "is the same each time that this runs", IN_A_LOOP
        if reuse.is_restarted:
            problem = "goes through the same values again on each pass of an outer loop"
    # A call that does not pass the key is no place to mend it.
    if names.captured_at and stack.index(names.captured_at) < stack.index(at):
        at = names.captured_at
    if stack[0] != at:
        labels.append(Label(stack[0], "drawn from here" if reuse.second.draws else "split here"))
    message = f"{quote(names.at(at), 'the PRNG key')} {problem}"
    is_alike = reuse.first.draws == reuse.second.draws
    return Hazard(
        message,
        at=at,
        witness=reuse.second.moment,
        labels=tuple(labels),
        note="one key gives the same random bits every time" if is_alike else None,
        help=advice,
        at_any_size=message,
    )


def _repeated_frame(context: Context, reuse: Reuse, names: KeyNames) -> Frame:
    """The first call in the loop that is handed a key, on the way to the one that consumes it."""
    stack = reuse.second.moment.frames
    outside = context.graph.events[reuse.second.moment.event].frames
    if reuse.loop:
        inside = [frame for frame in stack if frame not in (*reuse.loop.frames, *outside)]
    else:
        is_one_program = reuse.first.moment.event == reuse.second.moment.event
        repeating = (frame for frame in stack if (frame in outside) != is_one_program)
        looped = next((frame for frame in repeating if loops_around(context.sources, frame)), None)
        inside = list(stack[: stack.index(looped) + 1] if looped else stack[:1])
    call = outside[:1] if _takes_a_key(context, reuse.second.moment.event) else ()
    handed = (f for f in reversed(inside) if f in call or names.at(f))
    return next(handed, stack[0])


def _takes_a_key(context: Context, position: int) -> bool:
    """Whether a program has an argument that is a key, and not some state that holds one."""
    event = context.graph.events[position]
    names = [context.graph.parameter_of(event, i) for i in range(len(event.inputs))]
    keys = (name for name, value in zip(names, event.inputs, strict=True) if value.type.may_be_keys)
    return any(name and names.count(name) == 1 for name in keys)


RULE = Rule(
    name="key-reuse",
    summary="One PRNG key is consumed twice",
    check=check,
    category="correctness",
    thresholds={"all-forms": Threshold(False, "switch")},
)
