from collections.abc import Iterator

from jaxlint.rule import Context, Hazard, Op, Rule
from jaxlint.rule.syntax import quote, syntax_at

from .singularities import Singularity, singularities

NO_ROOT = "sum the squares, with no root: `jnp.sum(x**2)`"
EPSILON = "add an epsilon under the root, `jnp.sqrt(jnp.sum(x**2) + 1e-12)`"
MASK = (
    "keep the diagonal out of the root: `jnp.sqrt(jnp.where(eye, 1.0, squared))`, and mask it after"
)
CLIP = "clip its argument to just inside its domain, as in `jnp.clip(x, -1 + 1e-6, 1 - 1e-6)`"


def check(context: Context) -> Iterator[Hazard]:
    for found in singularities(context.graph):
        at = found.op.frames[0]
        what = quote(syntax_at(context.sources, at), "this")
        if found.point is None:
            message = f"{what} is only squared, but makes the gradient NaN wherever it is zero"
        else:
            point = f"{found.point:g}" if found.point else "zero"
            which = " for some elements" if found.is_on_a_diagonal else ""
            message = f"{what} is differentiated at {point}{which}, so the gradient is not finite"
        yield Hazard(
            message,
            at=at,
            witness=found.moment,
            note="its value is finite there, and its derivative is infinite",
            help=_advice(found),
            facts={"is_complex": _is_of_complex_numbers(found.op)},
        )


def _is_of_complex_numbers(root: Op) -> bool:
    given = root.parent.inputs if root.parent else root.inputs
    return any(value.type.dtype.startswith("c") for value in given)


def _advice(found: Singularity) -> str:
    if found.square:
        return NO_ROOT
    if found.point:
        return CLIP
    return f"{EPSILON}, or {MASK if found.is_on_a_diagonal else 'start away from zero'}"


RULE = Rule(
    name="singular-grad",
    summary="A root, a norm or an arccos is differentiated at a point known to be singular",
    check=check,
    category="correctness",
)
