"""The library functions that have no effects, and what they do with each argument.

Python's builtins are under `builtins`, and the methods of arrays and containers under `method`.
"""

from __future__ import annotations


def _named(modules: str, names: str) -> frozenset[str]:
    return frozenset(f"{module}.{name}" for module in modules.split() for name in names.split())


_ELEMENTWISE = """abs absolute add arccos arcsin arcsinh arctan arctan2 arctanh ceil clip conj cos
cosh divide equal exp exp2 expm1 floor floor_divide greater heaviside hypot imag isfinite isinf
isnan less log log10 log1p log2 logaddexp logical_and logical_not logical_or maximum minimum mod
multiply negative power real reciprocal sign sin sinc sinh sqrt square subtract tan tanh"""
_PRODUCTS = "cross dot einsum inner kron matmul outer vdot"
_ACTIVATIONS = """celu elu gelu hard_sigmoid hard_swish hard_tanh leaky_relu log_sigmoid mish relu
relu6 selu sigmoid silu soft_sign softplus swish tanh"""
_OF_ONE_ARRAY = """all any argmax argmin argsort astype cumprod cumsum diagonal max mean min prod
ravel repeat reshape round squeeze std sum swapaxes trace transpose var"""
_REARRANGING = """amax amin array asarray atleast_1d atleast_2d broadcast_to concatenate diag diff
expand_dims flip hstack median moveaxis ones_like pad roll sort split stack tile tril triu vstack
zeros_like linalg.norm"""
_FROM_A_SHAPE = "arange eye full identity linspace logspace ones tri zeros"
_DTYPES = """bfloat16 bool_ complex64 complex128 float16 float32 float64 int8 int16 int32 int64
uint8 uint32"""

# JAX functions for which a tracer is as good as any other array, in every position.
OF_ARRAYS = (
    _named("jax.numpy", f"{_ELEMENTWISE} {_PRODUCTS} interp meshgrid nan_to_num where")
    | _named("jax.numpy.linalg", "cholesky det inv slogdet solve")
    | _named("jax.nn flax.linen flax.nnx", _ACTIVATIONS)
    | _named("jax.lax", "clamp erf exp log max min rsqrt select sqrt tanh")
    | _named("jax.scipy.special", "digamma erf erfc expit gammaln logit xlogy")
)
NUMBERS = _named("jax.numpy numpy math", "e inf nan newaxis pi")

# How many of its first arguments each function takes as arrays. It needs the values of the others.
ARRAY_ARGUMENTS = {
    **dict.fromkeys(OF_ARRAYS, 99),
    **dict.fromkeys(
        _named("jax.numpy", _FROM_A_SHAPE)
        | _named("jax.random", "PRNGKey key")
        | _named("haiku", "next_rng_key")
        | _named("flax.linen.Module", "make_rng"),
        0,
    ),
    **dict.fromkeys(
        _named("jax.numpy", f"{_OF_ONE_ARRAY} {_REARRANGING} {_DTYPES}")
        | _named("jax.numpy.fft", "fft fft2 fftn fftshift ifft ifft2 ifftn irfft irfft2 rfft rfft2")
        | _named("jax.nn flax.linen flax.nnx", "glu log_softmax logsumexp one_hot softmax")
        | _named("flax.linen flax.nnx haiku", "avg_pool max_pool")
        | _named("flax.linen", "make_causal_mask")
        | _named("jax.random", "categorical gumbel normal randint split truncated_normal uniform")
        | _named("jax.lax", "stop_gradient top_k")
        | _named("jax", "ad_checkpoint.checkpoint_name image.resize scipy.special.logsumexp")
        | _named("einops", "rearrange repeat"),
        1,
    ),
    **dict.fromkeys(
        _named("jax.numpy", "convolve full_like take take_along_axis tensordot")
        | _named("jax.random", "bernoulli fold_in")
        | _named("jax.lax", "conv_general_dilated dot_general dynamic_slice"),
        2,
    ),
    **dict.fromkeys(_named("jax.lax", "dynamic_update_slice"), 3),
    **dict.fromkeys(_named("jax.nn flax.linen", "dot_product_attention"), 3),
}
ARRAY_KEYWORDS = frozenset("bias inputs_k inputs_kv inputs_q inputs_v mask weights where".split())

# The others give what they are given, and need the value of every argument but the receiver.
ARRAY_METHODS = _named("method", f"{_OF_ONE_ARRAY} clip conj copy dot flatten")
CONTAINER_METHODS = _named("method", "get items keys values")
# Of `x.at[i]`, and so with no effect.
UPDATES = frozenset("add divide get max min multiply power set".split())

NUMPY = _named(
    "numpy", f"{_ELEMENTWISE} {_PRODUCTS} {_OF_ONE_ARRAY} {_REARRANGING} {_FROM_A_SHAPE} {_DTYPES}"
)
# These give Python values, and need the values of their arguments.
PYTHON = (
    _named("builtins", "all any bool float int isinstance range slice str")
    | _named("builtins", "AssertionError NotImplementedError RuntimeError TypeError ValueError")
    | _named("math", "ceil cos exp floor log log10 log2 pow prod sin sqrt tanh")
    | _named("jax.numpy numpy", "dtype finfo iinfo")
)
# These give Python values, from shapes alone.
MEASURES = _named("builtins", "len") | _named("jax.numpy", "ndim shape size")
ARITHMETIC = _named("builtins", "abs divmod pow sum")
COMPARING = _named("builtins", "max min round sorted")
COLLECTING = _named("builtins", "dict enumerate list reversed tuple zip")

# The positions and keywords of the functions that each calls at once.
CONTROL_FLOW: dict[str, tuple[int | str, ...]] = {
    **dict.fromkeys(_named("jax.lax haiku", "map scan"), (0, "f")),
    **dict.fromkeys(_named("jax.lax haiku", "fori_loop"), (2, "body_fun")),
    **dict.fromkeys(_named("jax", "tree.map tree_util.tree_map"), (0, "f", "is_leaf")),
    "jax.lax.associative_scan": (0, "fn"),
    "jax.lax.cond": (1, 2, "true_fun", "false_fun"),
    "jax.lax.switch": (1, "branches"),
    "jax.lax.while_loop": (0, 1, "cond_fun", "body_fun"),
    "haiku.dynamic_unroll": (0, "core"),
}
# Each gives a function that passes its arguments on to the one that it was given.
TRANSFORMATIONS = (
    _named("jax", "checkpoint grad hessian jacfwd jacrev jit remat value_and_grad vmap")
    | _named("equinox", "filter_checkpoint filter_grad filter_jit filter_vmap")
    | _named("flax.linen", "checkpoint jit remat scan vmap")
    | _named("flax.nnx", "remat scan")
    | _named("haiku", "remat transform transform_with_state")
)
# Each gives the function that it was given, for all that a proof cares.
MARKERS = _named("flax.linen", "compact nowrap") | {"haiku.without_apply_rng"}
PARTIALS = frozenset({"functools.partial", "jax.tree_util.Partial"})

# Each layer, and how many of its first arguments are plain settings and not functions.
LAYERS = {
    **dict.fromkeys(
        _named("flax.linen", "BatchNorm Conv ConvTranspose Dense DenseGeneral Dropout Embed")
        | _named("flax.linen", "GroupNorm LayerNorm MultiHeadAttention RMSNorm SelfAttention")
        | _named("flax.linen", "MultiHeadDotProductAttention")
        | _named("haiku", "BatchNorm Conv1D Conv2D Conv2DTranspose Conv3D Flatten GroupNorm")
        | _named("haiku", "LayerNorm RMSNorm"),
        3,
    ),
    **dict.fromkeys(_named("haiku", "Embed Linear MultiHeadAttention"), 2),
    **dict.fromkeys(
        _named("flax.linen", "GRUCell LSTMCell OptimizedLSTMCell")
        | _named("haiku", "GRU LSTM VanillaRNN nets.MLP"),
        1,
    ),
    **dict.fromkeys(_named("flax.linen haiku", "Sequential") | {"flax.linen.RNN"}, 0),
}
LAYER_SETTINGS = frozenset(
    """axis create_offset create_scale decay_rate deterministic dropout_rate dtype embed_dim eps
    epsilon feature_group_count features hidden_size kernel_dilation kernel_shape kernel_size
    key_size model_size momentum name num_embeddings num_groups num_heads out_features
    output_channels output_size output_sizes padding param_dtype precision qkv_features rate stride
    strides use_bias use_running_average use_scale vocab_size with_bias""".split()
)
LAYER_METHODS = frozenset({"attend", "initial_state", "initialize_carry"})
INITIALIZERS = ("flax.linen.initializers", "haiku.initializers", "jax.nn.initializers")
# The position and keyword of the initializer in each call that makes a parameter.
PARAMETERS = {"flax.linen.Module.param": (1, "init_fn"), "haiku.get_parameter": (3, "init")}

# What a class may derive from or be decorated with, and still do only what its own code says.
BASES = frozenset(
    "builtins.object equinox.Module flax.linen.Module flax.struct.PyTreeNode haiku.Module "
    "typing.NamedTuple".split()
)
CLASS_DECORATORS = frozenset({"dataclasses.dataclass", "flax.struct.dataclass"})
