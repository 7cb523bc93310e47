"""What jaxlint knows about other libraries, as data. The worker reads it too."""

# Their transformations and layers wrap JAX's directly, so what they do is the caller's choice.
FRAMEWORKS = frozenset({"chex", "equinox", "flax", "haiku", "optax"})

# A file that imports one of these uses JAX. They are never replaced by a stand-in.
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


def is_within(module: str, packages: tuple[str, ...]) -> bool:
    """Whether a dotted name is one of `packages` or lies under one."""
    return any(module == name or module.startswith(name + ".") for name in packages)
