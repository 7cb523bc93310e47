"""What jaxlint knows about other libraries, as data. The worker reads it too."""

# Their transformations and layers wrap JAX's directly, so what they do is the caller's choice.
FRAMEWORKS = frozenset({"chex", "equinox", "flax", "haiku", "optax"})

# A file that imports one of these uses JAX. If one is missing, a call into it stops the run.
JAX_PACKAGES = FRAMEWORKS | {
    "blackjax",
    "brax",
    "diffrax",
    "distrax",
    "gymnax",
    "jax",
    "jaxlib",
    "jaxopt",
    "jraph",
    "lineax",
    "numpyro",
    "optimistix",
    "rlax",
}

# A stand-in for one of these would swallow the script's main function or its settings.
LAUNCHERS = frozenset({"absl", "click", "fire", "hydra", "ml_collections", "omegaconf", "tyro"})

# Options with these names say where results go. A required one is given a scratch folder.
OUTPUT_OPTION = (
    r"(work|out|output|log|logs|logging|save|model|ckpt|checkpoint|results?|exp|experiment|run)"
    r"[-_]?(dir|directory|folder|path)|out|output"
)

# Where a script's default configuration is looked for, beside it. `{}` is the script's name.
DEFAULT_CONFIGS = (
    "configs/{}",
    "configs/default",
    "configs/base",
    "configs/config",
    "config/default",
    "config",
)

# These call the functions that they are given and do no JAX work of their own.
CALLBACK_RUNNERS = frozenset({"numpy", "scipy"})

# These compute on arrays of their own, on the host.
ARRAY_PACKAGES = frozenset("cv2 h5py imageio numpy pandas PIL scipy skimage sklearn".split())

# These do no JAX work but through the functions that they are given.
UTILITIES = frozenset(
    """cloudpickle dill etils IPython joblib loguru msgpack psutil requests rich tabulate termcolor
    toml yaml""".split()
)

# What these return may be anything, a model included.
OPAQUE_PACKAGES = frozenset(
    "cloudpickle copy dataclasses dill functools hydra importlib itertools joblib operator orbax "
    "pickle runpy typing".split()
)

# Their calls have effects, or give another result each time, so a jit would change them.
IMPURE_MODULES = ("datetime", "logging", "numpy.random", "random", "secrets", "time", "uuid")

# The parts of JAX and its frameworks that configure, inspect, move or save, and compute nothing.
BOOKKEEPING = frozenset(
    """array asarray block_until_ready checkpoints clear_caches config default_backend device_count
    device_get device_put devices display distributed effects_barrier freeze load local_device_count
    local_devices orbax_utils process_count process_index profiler replicate save savez
    serialization set_printoptions split_state state sync_global_devices to_pure_dict traverse_util
    tree tree_deserialise_leaves tree_leaves tree_map tree_serialise_leaves tree_util unfreeze
    unreplicate""".split()
)

# Slow to import, and known to start no JAX backend, so safe to import before a fork.
PRELOADABLE = (
    *"diffrax distrax equinox flax.linen flax.nnx haiku jaxtyping numpyro optax".split(),
    *"scipy.stats sklearn tensorflow_probability.substrates.jax".split(),
)

# Environment variables with these prefixes are read once, when their package is imported.
IMPORT_TIME_PREFIXES = ("EQX_", "FLAX_", "HAIKU_", "JAX_", "JAXTYPING_")

# What these return is never an array.
TRACKERS = frozenset("aim clearml comet_ml mlflow neptune tensorboard tensorboardX wandb".split())

# These are used where they are installed, and have a stand-in or a stub where they are not.
DATA_LIBRARIES = (
    "datasets",
    "grain",
    "orbax",
    "tensorflow",
    "tensorflow_datasets",
    "torch",
    "torchaudio",
    "torchtext",
    "torchvision",
)

# Slow to import and to draw, so the real one is used only if the script needs what it returns.
PLOTTING = ("bokeh", "matplotlib", "mediapy", "mpl_toolkits", "plotly", "pylab", "seaborn")

# Replaced even where installed: they fetch data, open windows, or report and save results.
ALWAYS_STUBBED = (
    # Data whose shapes are known without reading it
    "keras.datasets",
    "safetensors",
    *PLOTTING,
    "glfw",
    # Experiment trackers and progress bars
    "aim",
    "clearml",
    "clu.metric_writers",
    "clu.periodic_actions",
    "comet_ml",
    "fastprogress",
    "flax.metrics.tensorboard",
    "mlflow",
    "neptune",
    "tensorboard",
    "tensorboardX",
    "tqdm",
    "wandb",
    # Checkpoint writers
    "clu.checkpoint",
    "flax.training.checkpoints",
    "flax.training.orbax_utils",
    "orbax.export",
)
REPLACEABLE = (*DATA_LIBRARIES, *ALWAYS_STUBBED)

# `jaxlint record` keeps what these give, though they import JAX. Any package that does not is a
# source too, but for those that hold settings or only compute.
SOURCES = frozenset(
    {*DATA_LIBRARIES, "envpool", "gym", "gymnasium", "mujoco", "ogbench", "transformers"}
) - {"orbax"}
NO_SOURCES = JAX_PACKAGES.union(
    LAUNCHERS,
    ARRAY_PACKAGES,
    UTILITIES,
    ALWAYS_STUBBED,
    """attr attrs beartype dacite docopt draccus einops frozendict gin immutabledict ml_dtypes
    networkx packaging pydantic pyrallis sacred simple_parsing sympy tap toolz tree typeguard typer
    typing_extensions""".split(),
)

# What each kind of wrapper is called, without its package. "plain" ones only pass the call on.
TRANSFORMATIONS = {
    "jit": "filter_jit filter_pmap jit pjit pmap".split(),
    "grad": (
        "filter_grad filter_value_and_grad grad hessian jacfwd jacobian jacrev value_and_grad"
    ).split(),
    "checkpoint": "checkpoint filter_checkpoint remat".split(),
    "plain": "filter_vmap named_call Partial vmap".split(),
}
_OTHER_WRAPPERS = {
    "classmethod": "plain",
    "functools.partial": "plain",
    "functools.wraps": "plain",
    "staticmethod": "plain",
    "equinox.filter_vjp": "pullback",
    "flax.linen.compact": "plain",
    "jax.linearize": "pullback",
    "jax.vjp": "pullback",
}


def transformation_kind(name: str) -> str:
    """A key of `TRANSFORMATIONS`, or "pullback", "launcher" or "unknown"."""
    package, function = package_of(name), name.rpartition(".")[2]
    if package == "jax" or package in FRAMEWORKS:
        for kind, functions in TRANSFORMATIONS.items():
            if function in functions:
                return kind
    return _OTHER_WRAPPERS.get(name, "launcher" if package in LAUNCHERS else "unknown")


def package_of(name: str) -> str:
    return name.partition(".")[0]


def is_of_jax(name: str | None) -> bool:
    """Whether a dotted name is in JAX or in a library that is built on it."""
    return package_of(name or "") in JAX_PACKAGES


def is_within(module: str, packages: tuple[str, ...]) -> bool:
    """Whether a dotted name is one of `packages` or lies under one."""
    return any(module == name or module.startswith(name + ".") for name in packages)
