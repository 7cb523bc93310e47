import dataclasses
from collections.abc import Iterator, Sequence

from jaxlint.rule import Context, Frame, Hazard, Incomplete, Label, Op, Rule, SourceContext
from jaxlint.rule.dataflow import is_users
from jaxlint.rule.record import Checkpoint, Differentiation

# `trying` is slow to import, and waits until there is something to try.
from . import remat, remat_source, remedies
from .remedies import CHECKPOINT_BLOCKS, Remedy

WHOLE_FUNCTION = "this checkpoint covers the whole differentiated function, and saves nothing"
WHOLE_MODEL = "this checkpoint covers the whole model, with only the loss outside, and saves little"
# Each takes several runs, and a compilation for each.
MOST_TRIED = 3


def check(context: Context) -> Iterator[Hazard]:
    checkpoints = remat.backward_checkpoints(context.graph)
    if checkpoints:
        yield from _round_the_whole_function(context, checkpoints)
        yield from _names_that_never_occur(context, checkpoints)
        wasted = list(_names_on_custom_vjp_outputs(context, checkpoints))
        yield from wasted
        unkept = _names_never_kept(context, checkpoints)
        yield from (hazard for hazard in unkept if all(hazard.at != w.at for w in wasted))
    made = context.graph.calls(Checkpoint)
    if any(call.is_opaque and is_users(context.graph.site(call.site)) for call in made):
        raise Incomplete("it cannot read the checkpoints that `jax_remat3` makes")


def check_source(context: SourceContext) -> Iterator[Hazard]:
    for checkpoint in remat_source.whole_function_checkpoints(context.paths):
        yield Hazard(
            WHOLE_FUNCTION, checkpoint, CHECKPOINT_BLOCKS.help, facts=CHECKPOINT_BLOCKS.facts
        )
    for policy, missing, occurring in remat_source.policies_with_unused_names(context.paths):
        yield _missing_names(missing, policy, remedies.for_missing_names(missing, occurring))


def _round_the_whole_function(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    graph = context.graph
    gradients = graph.ops_by_call(Differentiation)
    tried: dict[Frame, Remedy] = {}
    for checkpoint in sorted(checkpoints, key=_bytes_inside, reverse=True):
        calls = checkpoint.calls_of(Differentiation)
        # A pullback that is kept for later, or differentiated again, does gain.
        if checkpoint.params["saves"] or [call.api for call in calls] != ["grad"]:
            continue
        made = checkpoint.calls_of(Checkpoint)
        site = graph.site(made[-1].site) if made else checkpoint
        if is_users(site) and (extent := remat.extent_of(graph, checkpoint, gradients[calls[0]])):
            gradient, made_at = graph.stack(calls[0].site)[:1], site.frames[0]
            written = remat_source.sole_framework_checkpoint(context.sources, checkpoint)
            if made_at not in tried and len(tried) < MOST_TRIED:
                from . import trying

                tried[made_at] = trying.for_whole_function(context, checkpoint, made_at)
            remedy = tried.get(made_at, CHECKPOINT_BLOCKS)
            yield Hazard(
                WHOLE_FUNCTION if extent == "function" else WHOLE_MODEL,
                at=written if written and site.libraries else made_at,
                witness=checkpoint,
                labels=tuple(Label(at, "differentiated here") for at in gradient),
                note="the backward pass starts by recomputing every residual and holds them all",
                help=remedy.help,
                at_any_size=WHOLE_FUNCTION if extent == "function" else None,
                facts=remedy.facts,
            )


def _bytes_inside(checkpoint: Op) -> int:
    return sum(value.type.nbytes for op in checkpoint.nested() for value in op.outputs)


def _names_that_never_occur(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    graph = context.graph
    occurring = graph.record.checkpoint_names
    tried: dict[Frame, Remedy] = {}
    for checkpoint in checkpoints:
        for named in checkpoint.params["policy"]:
            site = checkpoint if named.site is None else graph.site(named.site)
            missing = [name for name in named.names if name not in occurring]
            missing = [name for name in missing if not _is_on_a_path_not_taken(context, name)]
            if missing and is_users(site):
                at = site.frames[0]
                if named.saves and at not in tried:
                    from . import trying

                    tried[at] = trying.for_names_meant_to_save(context, checkpoint, missing)
                remedy = tried.get(at) or remedies.for_missing_names(missing, occurring)
                yield dataclasses.replace(_missing_names(missing, at, remedy), witness=checkpoint)


def _names_never_kept(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    for op in filter(is_users, remat.names_never_kept(context.graph, checkpoints)):
        name = remedies.listed([op.params["name"]])
        message = f"{name} is never a residual, so the policy neither saves nor offloads it"
        yield Hazard(
            message,
            at=op.frames[0],
            witness=op,
            note="a policy applies only to what its own block's backward pass reads",
            help="name a value that the block goes on to compute with, such as its input",
            at_any_size=message,
        )


def _missing_names(missing: Sequence[str], at: Frame, remedy: Remedy) -> Hazard:
    message = f"this policy names {remedies.listed(missing)}, which no `checkpoint_name` gives"
    return Hazard(message, at, remedy.help, at_any_size=message, facts=remedy.facts)


def _is_on_a_path_not_taken(context: Context, name: str) -> bool:
    sources = (context.sources[path] for path in context.graph.paths)
    return any(name in remat_source.names_given(source) for source in sources)


def _names_on_custom_vjp_outputs(context: Context, checkpoints: list[Op]) -> Iterator[Hazard]:
    tried: dict[Frame, Remedy] = {}
    for wasted in remat.wasted_names(context.graph, checkpoints):
        if is_users(wasted.name):
            function, at = wasted.function.function, wasted.name.frames[0]
            if at not in tried:
                from . import trying

                tried[at] = trying.for_wasted_name(context, wasted)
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
                help=tried[at].help,
                at_any_size=message,
                facts=tried[at].facts,
            )


RULE = Rule(
    name="ineffective-remat",
    summary="A checkpoint saves nothing, or its policy misses what it was meant to save",
    check=check,
    check_source=check_source,
)
