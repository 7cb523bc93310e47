import ast
import re
from collections.abc import Iterator

from jaxlint.analyses.donation import parameter_of
from jaxlint.analyses.keys import Reuse, reuses
from jaxlint.analyses.lineage import Lineage
from jaxlint.analyses.surroundings import loops_around, quote, syntax_at
from jaxlint.rule import Context, Frame, Hazard, Label, Rule

from .intent import is_accident, parting
from .lanes import shared_masks

_KEY_NAME = re.compile(r"key|rng|seed", re.IGNORECASE)
SPLIT_IT = "split the key, and give each use its own: `key, subkey = jax.random.split(key)`"
IN_A_LOOP = "give each turn its own key, by `jax.random.split` or `jax.random.fold_in(key, step)`"


def check(context: Context) -> Iterator[Hazard]:
    yield from _consumed_twice(context)
    for at, draw in shared_masks(context):
        key = quote(_key_argument(context, at), "the PRNG key")
        message = f"{key} is not mapped, so every example gets the same dropout mask"
        yield Hazard(
            message,
            at=at,
            witness=draw,
            labels=(Label(draw.frames[0], "drawn from here"),) if draw.frames[0] != at else (),
            help="map over a key for each example: `jax.random.split(key, len(batch))`",
            at_any_size=message,
        )


def _consumed_twice(context: Context) -> Iterator[Hazard]:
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
    for reuse in found.values():
        stack = reuse.second.moment.frames
        if stack not in reported and reuse.key not in keys and is_accident(context, reuse, lineage):
            reported.add(stack)
            keys.add(reuse.key)
            yield _hazard(context, reuse)


def _hazard(context: Context, reuse: Reuse) -> Hazard:
    stack = reuse.second.moment.frames
    if parted := parting(reuse):
        earlier, at = parted
        problem, advice = "is consumed a second time here", SPLIT_IT
        labels = [Label(earlier, "first consumed here")]
    else:
        at, labels = _repeated_frame(context, reuse), []
        problem, advice = "is the same each time that this runs", IN_A_LOOP
    if stack[0] != at:
        labels.append(Label(stack[0], "drawn from here" if reuse.second.draws else "split here"))
    message = f"{quote(_key_argument(context, at), 'the PRNG key')} {problem}"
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


def _repeated_frame(context: Context, reuse: Reuse) -> Frame:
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
    handed = (f for f in reversed(inside) if f in call or _key_argument(context, f))
    return next(handed, stack[0])


def _takes_a_key(context: Context, position: int) -> bool:
    """Whether a program has an argument that is a key, and not some state that holds one."""
    event = context.graph.events[position]
    names = [parameter_of(context.graph, event, i) for i in range(len(event.inputs))]
    keys = (name for name, value in zip(names, event.inputs, strict=True) if value.type.may_be_keys)
    return any(name and names.count(name) == 1 for name in keys)


def _key_argument(context: Context, frame: Frame) -> ast.expr | None:
    call = syntax_at(context.sources, frame)
    if not isinstance(call, ast.Call):
        return None
    named = [(keyword.arg or "", keyword.value) for keyword in call.keywords]
    arguments = [*(("", argument) for argument in call.args), *named]
    key = next((v for name, v in arguments if _KEY_NAME.search(name + ast.unparse(v))), None)
    return key.values[0] if isinstance(key, ast.Dict) and len(key.values) == 1 else key


RULE = Rule(
    name="key-reuse",
    summary="One PRNG key is consumed twice",
    check=check,
    category="correctness",
    on_by_default=False,
)
