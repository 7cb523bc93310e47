"""What the graph knows of primitives. Any other is taken to read all it is given."""

# These run their body once, on their own operands.
CALLS = frozenset(
    "checkpoint closed_call core_call custom_jvp_call custom_vjp_call custom_vjp_call_jaxpr "
    "eval_jaxpr jit pjit remat2 remat_opt shard_map target xla_pmap".split()
)
LOOPS = frozenset({"scan", "while"})

# Outside jit, these are not compiled as a whole: each equation of the body runs eagerly.
INTERPRETED = frozenset({"closed_call", "core_call", "eval_jaxpr", "remat2"})

# These work on each element, or on each pair of elements, alone.
ELEMENTWISE = frozenset(
    "abs acos add add_any and asin atan atan2 ceil clamp convert_element_type copy cos cosh div eq "
    "erf erfc exp exp2 expm1 floor ge gt integer_pow is_finite le log log1p logistic lt max min "
    "mul ne neg not or pow rem round rsqrt select_n sign sin sinh sqrt square stop_gradient sub "
    "tan tanh xor".split()
)
COMPARISONS = frozenset({"eq", "ge", "gt", "le", "lt", "ne"})
CONTRACTIONS = frozenset({"conv_general_dilated", "dot_general"})

# These hand on their operand's values, perhaps rearranged.
LAYOUT = frozenset(
    "broadcast_in_dim convert_element_type copy device_put name pvary reduce_precision reshape "
    "reshard sharding_constraint squeeze stage transpose".split()
)
