"""Every reason for which a dry run leaves code unchecked, whose it is, and what mends it."""

from __future__ import annotations

from typing import Literal, NamedTuple

Blame = Literal["code", "input", "environment", "jaxlint"]

BLAMES: dict[Blame, str] = {
    "code": "a real run would probably stop here too",
    "input": "the script needs data or arguments that it was not given",
    "environment": "the environment lacks something that the script needs",
    "jaxlint": "this is a limit of jaxlint, and no fault in the script",
}


class Kind(NamedTuple):
    blame: Blame
    meaning: str
    remedy: str
    # The table or key of `[tool.jaxlint]` to offer a template for.
    setting: Literal["returns", "scripts", "python", "targets", "time-limit", "memory-limit", ""]


_RETURNS = "state what the function that loads it returns, in [tool.jaxlint.returns]"
_ARGUMENTS = "give the script its command line, in [tool.jaxlint.scripts]"
_TARGETS = "declare a call of the code that was left, in [tool.jaxlint.targets]"

# A kind that is named after a rule is that rule's to report.
KINDS = {
    "error": Kind(
        "code",
        "The script raised an exception.",
        "mend the error; `jaxlint --verbose` shows its traceback",
        "",
    ),
    "exit": Kind(
        "code",
        "The script exited with a status other than 0.",
        f"see what it printed, with `jaxlint --verbose`; if it needs arguments, {_ARGUMENTS}",
        "scripts",
    ),
    "shape-error": Kind(
        "code",
        "JAX or a framework rejected shapes, dtypes or a pytree.",
        "make the operands agree",
        "",
    ),
    "tracer-misuse": Kind(
        "code",
        "Python needed the value of a tracer.",
        "see `jaxlint explain tracer-misuse`",
        "",
    ),
    "crash": Kind(
        "code",
        "The interpreter crashed, or the script ended it with `os.abort` or `os._exit`.",
        "see what it printed, with `jaxlint --verbose`",
        "",
    ),
    "missing-arguments": Kind(
        "input",
        "The script's command line lacks something that it requires.",
        _ARGUMENTS,
        "scripts",
    ),
    "early-exit": Kind(
        "input",
        "The script ended without an error, before it had computed anything.",
        _ARGUMENTS,
        "scripts",
    ),
    "missing-data": Kind(
        "input",
        "The script needs a file that is not there.",
        f"put the data in place, run `jaxlint record` where it is, or {_RETURNS}",
        "returns",
    ),
    "missing-variable": Kind(
        "input",
        "The script reads an environment variable that is not set.",
        "set the variable where jaxlint runs; any value that the script accepts will do",
        "",
    ),
    "bad-recording": Kind(
        "input",
        "The data is absent, and its entry in jaxlint-shapes.json is stale, missing or damaged.",
        "run `jaxlint record` on the script again, where its data is",
        "",
    ),
    "bad-target": Kind(
        "input",
        "A target or a stated result in jaxlint's settings cannot be evaluated.",
        "mend the expression",
        "",
    ),
    "missing-package": Kind(
        "environment",
        "The script needs a package that its interpreter does not have.",
        "install it, or name the project's interpreter with --python",
        "python",
    ),
    "other-version": Kind(
        "environment",
        "The script uses a name that the installed version of a package does not have.",
        "use today's name, or name an interpreter with the project's versions with --python",
        "python",
    ),
    "too-few-devices": Kind(
        "environment",
        "The script needs more devices than the one CPU of a dry run.",
        "say how many it needs, with --devices or the `devices` setting",
        "",
    ),
    "refused": Kind(
        "jaxlint",
        "The script tried to use the network, start a process or write from native code.",
        "state what the function that does so returns, in [tool.jaxlint.returns]",
        "returns",
    ),
    "stubbed-data": Kind(
        "jaxlint",
        "The script needs data from a library that is missing, or that would download it.",
        f"run `jaxlint record` where the data is, or {_RETURNS}",
        "returns",
    ),
    "stand-in-gap": Kind(
        "jaxlint",
        "The script needs more of a library, or of an array, than jaxlint's stand-in for it has.",
        "install the library, run `jaxlint record` where it is, or state what the function around "
        "it returns, in [tool.jaxlint.returns]",
        "returns",
    ),
    "handed-to-stub": Kind(
        "jaxlint",
        "The script leaves a function for a library to call, and a dry run replaces that library.",
        _TARGETS,
        "targets",
    ),
    "unfinished-thread": Kind(
        "jaxlint",
        "A thread was still waiting or running some time after the script had ended.",
        _TARGETS,
        "targets",
    ),
    "endless-wait": Kind(
        "jaxlint",
        "The script waits in a loop for something that never comes in a dry run.",
        "state what the function that waits returns, in [tool.jaxlint.returns]",
        "returns",
    ),
    "skipped-iteration": Kind(
        "jaxlint",
        "A dry run shortens loops, and this code needs an iteration that was skipped.",
        _TARGETS,
        "targets",
    ),
    "made-up-value": Kind(
        "jaxlint",
        "A dry run makes up values and some shapes, and this code depends on one of them.",
        _TARGETS,
        "targets",
    ),
    "time-limit": Kind(
        "jaxlint",
        "The dry run took longer than `time-limit`.",
        "raise `time-limit`, or state what the slow function returns, in [tool.jaxlint.returns]",
        "time-limit",
    ),
    "memory-limit": Kind(
        "jaxlint",
        "The dry run used more memory than `memory-limit`.",
        "raise `memory-limit`, or state what the function that loads the data returns",
        "memory-limit",
    ),
    "too-large": Kind(
        "jaxlint",
        "The file, or its trace, is past one of jaxlint's fixed limits.",
        "lint a smaller configuration, with a command line in [tool.jaxlint.scripts]",
        "",
    ),
    "unsupported-jax": Kind(
        "jaxlint",
        "The installed JAX fails jaxlint's start-up test, so scripts are not run.",
        "upgrade jaxlint, or name an interpreter with a supported JAX with --python",
        "python",
    ),
    "rule-failed": Kind(
        "jaxlint",
        "A rule raised an exception, or could not finish.",
        "pass --ignore with the rule's name to go on without it",
        "",
    ),
    "internal-error": Kind(
        "jaxlint",
        "jaxlint failed, or lost its worker.",
        "run it again with `jaxlint --verbose`, and report the fault with what that shows",
        "",
    ),
}


def page(name: str) -> str:
    kind = KINDS[name]
    return (
        f"# {name}\n\nA kind of stop. {kind.meaning}\n\n"
        f"Blame: {kind.blame}; {BLAMES[kind.blame]}.\n\n"
        f"## Remedy\n\n{kind.remedy[0].upper()}{kind.remedy[1:]}.\n\n"
        "If the stop leaves JAX work that was not traced, it is an `unchecked` finding. To accept\n"
        "that, put `# jaxlint: ignore[unchecked]` on its line.\n"
    )


def overview(summary: str) -> str:
    """The page of `unchecked`."""
    rows = "\n".join(
        f"| `{name}` | {kind.blame} | {kind.meaning} |" for name, kind in KINDS.items()
    )
    return (
        f"# unchecked\n\n{summary}, because of one of these stops. There is no finding if\n"
        "what was left only saves, plots or prints. `jaxlint explain KIND` gives each remedy.\n\n"
        f"| Kind | Blame | Meaning |\n|---|---|---|\n{rows}\n"
    )
