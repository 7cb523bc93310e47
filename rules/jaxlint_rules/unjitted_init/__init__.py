from collections import Counter
from collections.abc import Iterator

from jaxlint.analyses.eager import eager_initialisations
from jaxlint.analyses.ownership import is_users
from jaxlint.rule import Context, Hazard, MiB, Rule, Threshold, format_bytes, label_where_made


def check(context: Context) -> Iterator[Hazard]:
    runs = list(eager_initialisations(context.graph))
    calls = Counter(context.graph.site(run.call.site).frames[:1] for run in runs)
    for run in runs:
        site = context.graph.site(run.call.site)
        if run.largest and is_users(site):
            size = run.largest.type.nbytes
            if size >= context.thresholds["bytes"]:
                yield Hazard(
                    f"this {run.call.framework} init runs the forward pass outside jit "
                    f"and allocates an intermediate of {format_bytes(size)}",
                    at=site.frames[0],
                    witness=run.largest.producer or run.ops[0],
                    bytes=size,
                    labels=label_where_made(run.largest, "computed and thrown away"),
                    help="call `jax.jit(model.init)(...)`, which drops the forward pass",
                    facts={"calls": calls[site.frames[:1]]},
                )


RULE = Rule(
    name="unjitted-init",
    summary="A Flax or Haiku init runs a large forward pass outside jit",
    check=check,
    thresholds={"bytes": Threshold(256 * MiB)},
)
