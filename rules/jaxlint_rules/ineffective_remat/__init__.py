import dataclasses
import difflib
from collections.abc import Iterable, Iterator, Sequence

from jaxlint.analyses import remat, remat_source
from jaxlint.analyses.ownership import is_users
from jaxlint.record import Checkpoint, Differentiation
from jaxlint.rule import Context, Frame, Hazard, Label, Op, Rule, SourceContext

WHOLE_FUNCTION = "this checkpoint covers the whole differentiated function, and saves nothing"
CHECKPOINT_BLOCKS = "checkpoint each block or layer instead, or give it a `policy`"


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
    for checkpoint in checkpoints:
        calls = checkpoint.calls_of(Differentiation)
        # A pullback that is kept for later, or differentiated again, does gain.
        if checkpoint.params["saves"] or [call.api for call in calls] != ["grad"]:
            continue
        made = checkpoint.calls_of(Checkpoint)
        site = graph.site(made[-1].site) if made else checkpoint
        if is_users(site) and remat.is_whole_backward_pass(graph, checkpoint, gradients[calls[0]]):
            gradient = graph.site(calls[0].site).frames[:1]
            written = remat_source.sole_framework_checkpoint(context.sources, checkpoint)
            yield Hazard(
                WHOLE_FUNCTION,
                at=written if written and site.libraries else site.frames[0],
                witness=checkpoint,
                labels=tuple(Label(at, "differentiated here") for at in gradient),
                note="the backward pass starts by recomputing every residual and holds them all",
                help=CHECKPOINT_BLOCKS,
                at_any_size=WHOLE_FUNCTION,
            )


def _names_that_never_occur(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    graph = context.graph
    occurring = graph.record.checkpoint_names
    for checkpoint in checkpoints:
        for named in remat.policy_of(checkpoint):
            site = checkpoint if named.site is None else graph.site(named.site)
            missing = [name for name in named.names if name not in occurring]
            missing = [name for name in missing if not _is_on_a_path_not_taken(context, name)]
            if missing and is_users(site):
                hazard = _missing_names(missing, occurring, site.frames[0])
                yield dataclasses.replace(hazard, witness=checkpoint)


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
    for wasted in remat.wasted_names(context.graph, checkpoints):
        if is_users(wasted.name):
            function = wasted.function.function
            message = (
                f"this name saves the output of `{function}`, but its residuals are recomputed"
            )
            residuals = remat.recomputed_residuals(context.graph, wasted.recomputed)
            costliest = max(wasted.recomputed, key=lambda op: op.outputs[0].type.nbytes)
            yield Hazard(
                message,
                at=wasted.name.frames[0],
                witness=wasted.name,
                bytes=sum(value.type.nbytes for value in residuals) or None,
                labels=(Label(costliest.frames[0], "runs again in the backward pass"),),
                help=f"name the residuals too, inside the forward rule of `{function}`",
                at_any_size=message,
            )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


RULE = Rule(
    name="ineffective-remat",
    summary="A checkpoint saves nothing, or its policy misses what it was meant to save",
    check=check,
    check_source=check_source,
)
