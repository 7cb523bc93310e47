"""A rule of another distribution's, which uses only what docs/writing-a-rule.md shows."""

from jaxlint.rule import Context, Hazard, Op, Rule


def is_psum(op: Op | None) -> bool:
    return op is not None and op.primitive in ("psum", "psum_invariant")


def check(context: Context):
    for op in context.graph.ops:
        if is_psum(op) and op.frames and is_psum(first := op.inputs[0].producer):
            axes = (*first.params["mesh_axes"], *op.params["mesh_axes"])
            yield Hazard(
                f"two all-reduces sum this over {' and '.join(axes)}",
                at=op.frames[0],
                witness=op,
                bytes=op.inputs[0].type.nbytes,
                help="sum over all the axes at once",
                facts={"axes": list(axes)},
            )


RULE = Rule("staged-psum", "One psum follows another", check, category="speed")
