import ast
from collections.abc import Iterator

from jaxlint.rule import Context, Frame, Hazard, Label, Rule
from jaxlint.rule.record import Operand, Rejection
from jaxlint.rule.syntax import flow, syntax_at


def check(context: Context) -> Iterator[Hazard]:
    record = context.graph.record
    for rejection in record.observed(Rejection):
        from jaxlint.rule.dataflow import stop_of  # Few runs get here.

        stop = stop_of(record, rejection.entry, context.sources)
        # An annotation such as `Float` leaves the dtype open, and jaxlint chose one.
        is_annotated = record.entries[rejection.entry].evidence == "annotated"
        may_be_chosen = is_annotated and "dtype" in rejection.message
        if stop and stop.at and stop.kind == "shape-error" and not may_be_chosen:
            labels = (_label(context, operand, stop.at) for operand in rejection.operands)
            yield Hazard(
                rejection.message,
                at=stop.at,
                help="make the operands agree; a real run raises the same error here",
                witness=context.graph.moment(rejection),
                labels=tuple(dict.fromkeys(labels)),
                note="the script ends here, so nothing after it was checked",
            )


def _label(context: Context, operand: Operand, at: Frame) -> Label:
    subject = f"`{operand.name}` is {operand.type}" if operand.name else operand.type
    made_at = operand.made_at or _assignment(context, operand.name, at)
    return Label(made_at, f"{subject}, from here") if made_at else Label(at, subject)


def _assignment(context: Context, name: str | None, at: Frame) -> Frame | None:
    """A NumPy array does not know where it was made, but the source may."""
    source, node = context.sources[at.path], syntax_at(context.sources, at)
    for use in ast.walk(node) if node else ():
        if isinstance(use, ast.Name) and use.id == name:
            return next(map(source.frame_of, flow.assigned_values(source, use)), None)
    return None


RULE = Rule(
    "shape-error",
    "JAX or a framework rejects the shapes, dtypes or pytree that it is given",
    check,
    category="correctness",
    severity="error",
)
