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

# Slow to import, and known to start no JAX backend, so safe to import before a fork.
PRELOADABLE = ("equinox", "flax.linen", "flax.nnx", "haiku", "jaxtyping", "optax")

# Environment variables with these prefixes are read once, when their package is imported.
IMPORT_TIME_PREFIXES = ("EQX_", "FLAX_", "HAIKU_", "JAX_", "JAXTYPING_")

# Replaced even where installed: they fetch data, open windows, or report and save results.
ALWAYS_STUBBED = (
    # Data
    "datasets",
    "grain",
    "keras.datasets",
    "safetensors",
    "tensorflow",
    "tensorflow_datasets",
    "torch",
    "torchaudio",
    "torchtext",
    "torchvision",
    # Plots
    "bokeh",
    "matplotlib",
    "mediapy",
    "mpl_toolkits",
    "plotly",
    "pylab",
    "seaborn",
    # Experiment trackers and progress bars
    "aim",
    "clearml",
    "clu.metric_writers",
    "clu.periodic_actions",
    "comet_ml",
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
    "orbax",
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
    package, function = name.partition(".")[0], name.rpartition(".")[2]
    if package == "jax" or package in FRAMEWORKS:
        for kind, functions in TRANSFORMATIONS.items():
            if function in functions:
                return kind
    return _OTHER_WRAPPERS.get(name, "launcher" if package in LAUNCHERS else "unknown")


def is_within(module: str, packages: tuple[str, ...]) -> bool:
    """Whether a dotted name is one of `packages` or lies under one."""
    return any(module == name or module.startswith(name + ".") for name in packages)
