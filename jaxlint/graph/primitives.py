"""The table of primitives: all that the graph, the analyses and the rules know of each."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

CALLS = frozenset(
    "checkpoint closed_call core_call custom_jvp_call custom_vjp_call custom_vjp_call_jaxpr "
    "eval_jaxpr jit pjit remat2 remat_opt shard_map target xla_pmap".split()
)
LAYOUT = frozenset(
    "broadcast_in_dim convert_element_type copy device_put name pvary reduce_precision reshape "
    "reshard sharding_constraint squeeze stage transpose".split()
)


class Traits:
    """A primitive that is not listed has none: it reads all its operands and makes new arrays."""

    def __init__(self, primitive: str) -> None:
        def among(names: str) -> bool:
            return primitive in names.split()

        # It runs its body once, on its own operands.
        self.call = primitive in CALLS
        self.loop = among("scan while")
        self.control_flow = self.loop or among("cond")
        # Outside jit, its body is compiled as a whole, or else runs one equation at a time.
        self.compiled = self.control_flow or among("jit")
        self.interpreted = among("closed_call core_call eval_jaxpr remat2")

        # It works on each element, or on each pair of elements, alone.
        self.elementwise = among(
            "abs acos add add_any and asin atan atan2 ceil clamp convert_element_type copy cos "
            "cosh div eq erf erfc exp exp2 expm1 floor ge gt integer_pow is_finite le log log1p "
            "logistic lt max min mul ne neg not or pow rem round rsqrt select_n sign sin sinh sqrt "
            "square stop_gradient sub tan tanh xor"
        )
        self.comparison = among("eq ge gt le lt ne")
        self.logic = among("and not or reduce_and reduce_or")
        self.reduction = among("reduce_and reduce_max reduce_min reduce_or reduce_sum")
        self.contraction = among("conv_general_dilated dot_general")
        self.joins = among("concatenate stack")
        # It takes an array of indices, into the axes that its "axes" parameter lists.
        self.indexes = among("gather") or primitive.startswith("scatter")
        self.slices_dynamically = among("dynamic_slice dynamic_update_slice")
        self.updates = among("dynamic_update_slice") or primitive.startswith("scatter")
        self.writes_reference = among("addupdate swap")
        self.draws = among("random_bits random_gamma")
        self.consumes_key = self.draws or among("random_split")
        # It only makes sense for an array whose rows and columns are different things.
        self.reads_matrix = self.contraction or among(
            "argmax argmin cholesky cumsum dynamic_slice eigh gather lu reduce_max reduce_min "
            "scatter slice sort top_k transpose triangular_solve"
        )

        # It hands on its operand's values, perhaps rearranged.
        self.layout = primitive in LAYOUT
        self.keeps_formula = self.layout or among("real stop_gradient")
        self.keeps_extremes = self.layout or among("rev stop_gradient")
        self.keeps_keys_in_order = (self.layout and primitive != "transpose") or among(
            "random_unwrap random_wrap stop_gradient"
        )
        self.scales = self.layout or among("div mul neg")
        # Run eagerly on a large array, it may be no more than the loading of data.
        self.transfers = among("convert_element_type copy device_put numpy.where stage target")

        # The same operation on Python's numbers.
        self.arithmetic = _ARITHMETIC.get(primitive)
        # One element of its result can be worked out from one of each operand.
        self.evaluable = (
            self.arithmetic is not None
            or self.comparison
            or self.logic
            or self.reduction
            or among("argmax is_finite select_n")
        )
        # Nothing is known of an element, except that the same operands give the same result.
        self.picks = self.joins or among("dot_general dynamic_slice gather iota slice")
        # The extremes of its result come from those of its operands.
        self.monotonic = among("add max min mul sub")
        # It is not finite at zero or below, or its derivative is not.
        self.singular = among("div log pow rsqrt sqrt")
        # Its result is floating, and its derivative is zero everywhere.
        self.has_no_derivative = among("ceil floor round sign stop_gradient")
        # It can make NaN of a zero, given an infinity or another zero.
        self.multiplies = among("div dot_general mul")
        # Its transpose needs nothing from the forward pass.
        self.linear = self.layout or among("add add_any neg psum psum_invariant reduce_sum")

        self.needs_no_flops = self.layout or among(
            "concatenate dynamic_slice dynamic_update_slice gather iota pad rev slice split"
        )
        # To XLA, its result is its operand, seen another way.
        self.view = among(
            "copy name pvary reduce_precision reshape sharding_constraint squeeze stage "
            "stop_gradient"
        )


traits_of = functools.cache(Traits)


def _divide(a: float, b: float) -> float:
    return a / b if b else math.copysign(math.inf, b) * a


def _power(a: float, b: float) -> float:
    return math.inf if a == 0 and b < 0 else math.pow(a, b)


def _log(a: float) -> float:
    return math.log(a) if a else -math.inf


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in "acos acosh asin atan atan2 atanh cos cosh".split()},
    **{name: getattr(math, name) for name in "erf erfc exp expm1 sin sinh sqrt tan tanh".split()},
    "abs": abs,
    "add": operator.add,
    "add_any": operator.add,
    "cbrt": lambda a: math.copysign(abs(a) ** (1 / 3), a),
    "clamp": lambda low, a, high: min(max(a, low), high),
    "div": _divide,
    "log": _log,
    "log1p": lambda a: _log(1 + a),
    "logistic": lambda a: (1 + math.tanh(a / 2)) / 2,
    "max": max,
    "min": min,
    "mul": operator.mul,
    "neg": operator.neg,
    "one_minus_square": lambda a: 1 - a * a,
    "pow": _power,
    "rsqrt": lambda a: _power(a, -0.5),
    "sign": lambda a: float((a > 0) - (a < 0)),
    "square": lambda a: a * a,
    "sub": operator.sub,
}
