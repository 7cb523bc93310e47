import dataclasses
import difflib
from collections.abc import Iterable, Iterator, Sequence

from jaxlint.analyses import remat, remat_source
from jaxlint.analyses.memory import name_trials, trials
from jaxlint.analyses.memory.footprints import footprints
from jaxlint.analyses.memory.peak_trials import try_on_peak
from jaxlint.analyses.ownership import is_users
from jaxlint.record import Checkpoint, Differentiation, NamedResiduals, RenamedPolicy
from jaxlint.rule import Context, Frame, Hazard, Label, Op, Rule, SourceContext

WHOLE_FUNCTION = "this checkpoint covers the whole differentiated function, and saves nothing"
CHECKPOINT_BLOCKS = "checkpoint each block or layer instead, or give it a `policy`"
# Each takes several runs, and a compilation for each.
MOST_TRIED = 3


def check(context: Context) -> Iterator[Hazard]:
    checkpoints = remat.backward_checkpoints(context.graph)
    if checkpoints:
        yield from _round_the_whole_function(context, checkpoints)
        yield from _names_that_never_occur(context, checkpoints)
        yield from _names_on_custom_vjp_outputs(context, checkpoints)


def check_source(context: SourceContext) -> Iterator[Hazard]:
    for checkpoint in remat_source.whole_function_checkpoints(context.paths):
        yield Hazard(WHOLE_FUNCTION, checkpoint, CHECKPOINT_BLOCKS)
    for policy, missing, occurring in remat_source.policies_with_unused_names(context.paths):
        yield _missing_names(missing, occurring, policy)


def _round_the_whole_function(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    graph = context.graph
    gradients = graph.ops_by_call(Differentiation)
    advice: dict[Frame, str] = {}
    for checkpoint in sorted(checkpoints, key=_bytes_inside, reverse=True):
        calls = checkpoint.calls_of(Differentiation)
        # A pullback that is kept for later, or differentiated again, does gain.
        if checkpoint.params["saves"] or [call.api for call in calls] != ["grad"]:
            continue
        made = checkpoint.calls_of(Checkpoint)
        site = graph.site(made[-1].site) if made else checkpoint
        if is_users(site) and remat.is_whole_backward_pass(graph, checkpoint, gradients[calls[0]]):
            gradient = graph.site(calls[0].site).frames[:1]
            written = remat_source.sole_framework_checkpoint(context.sources, checkpoint)
            if (made_at := site.frames[0]) not in advice:
                tried = len(advice) < MOST_TRIED and _try_instead(context, checkpoint, made_at)
                advice[made_at] = tried or CHECKPOINT_BLOCKS
            yield Hazard(
                WHOLE_FUNCTION,
                at=written if written and site.libraries else site.frames[0],
                witness=checkpoint,
                labels=tuple(Label(at, "differentiated here") for at in gradient),
                note="the backward pass starts by recomputing every residual and holds them all",
                help=advice[made_at],
                at_any_size=WHOLE_FUNCTION,
            )


def _bytes_inside(checkpoint: Op) -> int:
    return sum(value.type.nbytes for op in checkpoint.nested() for value in op.outputs)


def _try_instead(context: Context, checkpoint: Op, made_at: Frame) -> str | None:
    graph, rerun = context.graph, context.rerun
    found = footprints(graph) if rerun else ()
    footprint = next((f for f in found if checkpoint in f.all_ops()), None)
    if rerun is None or footprint is None:
        return None
    tried = try_on_peak(graph, context.sources, rerun, footprint, made_at)
    if tried is None:
        return None
    if winner := trials.best(tried):
        return f"{winner.advice} instead: compiled for the CPU, the peak goes {winner.outcome()}"
    return "remove it" + "; no checkpoint that was tried in its place lowers the peak" * bool(tried)


def _names_that_never_occur(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    graph = context.graph
    advice: dict[Frame, str] = {}
    occurring = graph.record.checkpoint_names
    for checkpoint in checkpoints:
        for named in remat.policy_of(checkpoint):
            site = checkpoint if named.site is None else graph.site(named.site)
            missing = [name for name in named.names if name not in occurring]
            missing = [name for name in missing if not _is_on_a_path_not_taken(context, name)]
            if missing and is_users(site):
                hazard = _missing_names(missing, occurring, site.frames[0])
                if hazard.at not in advice:
                    tried = named.saves and _try_names(context, checkpoint, missing[0])
                    advice[hazard.at] = tried or hazard.help
                yield dataclasses.replace(hazard, witness=checkpoint, help=advice[hazard.at])


def _try_names(context: Context, checkpoint: Op, missing: str) -> str | None:
    occurring = context.graph.record.checkpoint_names
    nearest = difflib.get_close_matches(missing, occurring, n=1)
    given = {name for named in remat.policy_of(checkpoint) for name in named.names}
    names = nearest or [name for name in occurring if name not in given][:5]
    if context.rerun is None or not names:
        return None
    change = RenamedPolicy(missing, tuple(names))
    trial = name_trials.try_name(context.graph, context.rerun, checkpoint, change)
    if trial is None:
        return None
    if trial.extra_flops >= 0:
        return f"remove it: it may mean {_listed(names)}, but saving that would spare no work"
    return f"use {_listed(names)}: what the checkpoints save goes {trial.outcome()}"


def _missing_names(missing: Sequence[str], occurring: Sequence[str], at: Frame) -> Hazard:
    message = f"this policy names {_listed(missing)}, which no `checkpoint_name` gives"
    nearest = difflib.get_close_matches(missing[0], occurring, n=1) or occurring[:5]
    advice = "name the values with `jax.ad_checkpoint.checkpoint_name`"
    if nearest:
        advice = f"use a name that occurs, such as {_listed(nearest)}"
    return Hazard(message, at, advice, at_any_size=message)


def _is_on_a_path_not_taken(context: Context, name: str) -> bool:
    paths = {frame.path for site in context.graph.record.sites for frame in site.frames}
    return any(name in remat_source.names_given(context.sources[path]) for path in paths)


def _names_on_custom_vjp_outputs(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    advice: dict[Frame, str] = {}
    for wasted in remat.wasted_names(context.graph, checkpoints):
        if is_users(wasted.name):
            function, at = wasted.function.function, wasted.name.frames[0]
            if at not in advice:
                advice[at] = _try_naming_residuals(context, wasted)
            message = (
                f"this name saves the output of `{function}`, but its residuals are recomputed"
            )
            residuals = remat.recomputed_residuals(context.graph, wasted.recomputed)
            costliest = max(wasted.recomputed, key=lambda op: op.outputs[0].type.nbytes)
            yield Hazard(
                message,
                at=at,
                witness=wasted.name,
                bytes=sum(value.type.nbytes for value in residuals) or None,
                labels=(Label(costliest.frames[0], "runs again in the backward pass"),),
                help=advice[at],
                at_any_size=message,
            )


def _try_naming_residuals(context: Context, wasted: remat.WastedName) -> str:
    function = wasted.function.function
    advice = f"name the residuals too, inside the forward rule of `{function}`"
    change = NamedResiduals(function, wasted.name.params["name"])
    trial = context.rerun and name_trials.try_name(
        context.graph, context.rerun, wasted.name, change
    )
    if trial is None:
        return advice
    if trial.extra_flops >= 0:
        return f"remove the name: naming the residuals of `{function}` too would spare no work"
    return f"{advice}: what the checkpoints save goes {trial.outcome()}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


RULE = Rule(
    name="ineffective-remat",
    summary="A checkpoint saves nothing, or its policy misses what it was meant to save",
    check=check,
    check_source=check_source,
)
