"""What each primitive makes of the first elements of its operands."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from jaxlint.rule import Op
from jaxlint.rule.dataflow import traits_of

from .elements import Algebra, Element, pinned_in

_EXPONENTS = {"rsqrt": -0.5, "sqrt": 0.5, "square": 2}
_LOGIC: dict[str, Callable[..., object]] = {
    "and": lambda a, b: a and b,
    "not": operator.not_,
    "or": lambda a, b: a or b,
}


def first_element(algebra: Algebra, op: Op, operands: Sequence[Element]) -> Element | None:
    """Of the first result. None if nothing is known."""
    name, shape = op.primitive, op.outputs[0].type.shape
    if name == "iota":
        return Element(shape, 0.0, pinned=frozenset({op.params["axis"]}))
    if not operands or 0 in shape:
        return None
    if name == "convert_element_type" and not op.outputs[0].type.is_inexact:
        is_whole = operands[0].value in (0, 1)
        return operands[0] if is_whole else None
    if name in ("dynamic_slice", "slice"):
        return _sliced(algebra, op, operands)
    if op.traits.keeps_formula:
        return _rearranged(op, operands[0])
    if name == "reduce_sum":
        return algebra.sum_over(operands[0], op.params["axes"])
    if name == "dot_general":
        return _contracted(algebra, op, *operands[:2])
    if name == "conv_general_dilated" and any(o.value == 0 and not o.pinned for o in operands):
        return Element(shape, 0.0)
    if not (op.traits.elementwise or op.traits.arithmetic):
        return None
    stretched = [o if o.shape else o.moved(shape, [None] * len(shape)) for o in operands]
    return _elementwise(algebra, op, stretched)


def _elementwise(algebra: Algebra, op: Op, operands: list[Element]) -> Element | None:
    name, result = op.primitive, op.outputs[0].type
    shape, first, last = result.shape, operands[0], operands[-1]
    if name == "select_n" and first.value in range(len(operands) - 1):
        chosen = operands[1 + int(first.number)]
        return replace(chosen, shape=shape, pinned=first.pinned | chosen.pinned)
    if name == "div" and not result.is_inexact:
        return None
    if name == "mul":
        return algebra.product(shape, first, last)
    if not any(operand.factors for operand in operands):
        number = _arithmetic(op, [operand.number for operand in operands])
        return None if number is None else Element(shape, number, pinned=pinned_in(operands))
    if name in ("add", "add_any"):
        return algebra.sum(shape, first, last)
    if name in ("neg", "sub"):
        negated = replace(last, number=-last.number)
        return algebra.sum(shape, first, negated) if name == "sub" else negated
    if name == "div" and last.number:
        return algebra.product(shape, first, last.raised(-1, 1 / last.number))
    exponent = exponent_of(op, operands)
    if exponent is not None and (number := _compute("pow", [first.number, exponent])):
        return first.raised(exponent, number) if math.isfinite(number) else None
    return algebra.function((name, op.params.get("exponent")), shape, operands)


def exponent_of(op: Op, operands: Sequence[Element]) -> float | None:
    if op.primitive == "pow":
        return operands[1].value
    return op.params.get("exponent", _EXPONENTS.get(op.primitive))


def _arithmetic(op: Op, numbers: list[float]) -> float | None:
    name = op.primitive
    if op.traits.comparison:
        return float(getattr(operator, name)(*numbers))
    if name in _LOGIC and op.outputs[0].type.dtype == "bool":
        return float(bool(_LOGIC[name](*numbers)))
    if name == "integer_pow":
        return _compute("pow", [*numbers, op.params["exponent"]])
    return _compute(name, numbers)


def _compute(primitive: str, numbers: list[float]) -> float | None:
    arithmetic = traits_of(primitive).arithmetic
    try:
        return arithmetic(*numbers) if arithmetic else None
    except (ValueError, OverflowError):
        return None


def _rearranged(op: Op, element: Element) -> Element | None:
    before, shape, params = element.shape, op.outputs[0].type.shape, op.params
    axes: Sequence[int | None]
    if op.primitive == "broadcast_in_dim":
        old = {new: axis for axis, new in enumerate(params["broadcast_dimensions"])}
        axes = [old.get(axis) for axis in range(len(shape))]
    elif op.primitive == "transpose":
        axes = params["permutation"]
    elif [size for size in before if size > 1] == [size for size in shape if size > 1]:
        long = (axis for axis, size in enumerate(before) if size > 1)
        axes = [next(long) if size > 1 else None for size in shape]
    else:
        return Element(shape, element.number) if _is_uniform(element) else None
    return element.moved(shape, axes)


def _sliced(algebra: Algebra, op: Op, operands: Sequence[Element]) -> Element:
    shape, (whole, *indices) = op.outputs[0].type.shape, operands
    part = whole.moved(shape, [axis if size > 1 else None for axis, size in enumerate(shape)])
    starts, steps = op.params.get("start", ()), op.params.get("step", ())
    is_corner = not any(starts) and set(steps) <= {1} and all(i.value == 0 for i in indices)
    if is_corner or _is_uniform(whole):
        return part
    if whole.pinned:
        return algebra.unknown(shape)
    places = tuple([(index.number, index.powers) for index in indices])
    return algebra.function(
        (starts, steps, places, *map(whole.steps, range(len(shape)))), shape, [part]
    )


def _is_uniform(element: Element) -> bool:
    return not (element.factors or element.pinned)


def _contracted(algebra: Algebra, op: Op, left: Element, right: Element) -> Element:
    """A product with the contracted axes last, and a sum over those."""
    (left_inner, right_inner), (left_batch, right_batch) = op.params["dimension_numbers"]
    left_free = [a for a in range(len(left.shape)) if a not in (*left_inner, *left_batch)]
    right_free = [a for a in range(len(right.shape)) if a not in (*right_inner, *right_batch)]
    result = op.outputs[0].type.shape
    shape = (*result, *(left.shape[axis] for axis in left_inner))
    product = algebra.product(
        shape,
        left.moved(shape, [*left_batch, *left_free, *[None] * len(right_free), *left_inner]),
        right.moved(shape, [*right_batch, *[None] * len(left_free), *right_free, *right_inner]),
    )
    return algebra.sum_over(product, range(len(result), len(shape)))
