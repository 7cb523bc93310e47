"""Start a script as its author would: in the right folder, with the obvious required options."""

from __future__ import annotations

import glob
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

from ...shared import libraries
from ...shared.record import Job
from ..patches import Function

_ANY_FORMAT = (".py", ".yaml", ".yml", ".json", ".toml")

# The options that were left at None, by the attribute that holds each.
unset_options: dict[str, str] = {}


def with_home(argument: str) -> str:
    return re.sub(r"(?<![^=])~(?=/|$)", lambda _: os.path.expanduser("~"), argument)


def working_folder(job: Job, usual: str) -> str:
    """Where the relative paths among its arguments lead somewhere: the user's, or one above it."""
    above = [usual]
    while above[-1].startswith(job.root + os.sep):
        above.append(os.path.dirname(above[-1]))
    folders = list(dict.fromkeys([job.typed_in or usual, *above]))
    # ml_collections takes `--config=file.py:variant`.
    parts = {part for argument in job.arguments for part in re.split("[=:]", argument)}
    paths = [
        part for part in parts if re.match(r"[./]*\w", part) and part[0] != "/" and folders[1:]
    ]
    found = {f: sum(os.path.exists(os.path.join(f, path)) for path in paths) for f in folders}
    return max(folders, key=found.__getitem__) if any(found.values()) else usual


def argparse_parser(parse_known_args: Function) -> Function:
    def parse(parser: Any, args: Any = None, *rest: Any, **options: Any) -> Any:
        for action in parser._actions:
            if action.required and (value := _obvious_value(action.dest)):
                action.required, action.default = False, value
                action.nargs = action.nargs if action.option_strings else "?"
        parsed = parse_known_args(parser, args, *rest, **options)
        for action in parser._actions:
            if action.option_strings and getattr(parsed[0], action.dest, "") is None:
                unset_options[action.dest] = action.option_strings[-1]
        return parsed

    return parse


def absl_flags(parse: Function) -> Function:
    def parse_flags(flags: Any, argv: Sequence[str], *rest: Any, **options: Any) -> Any:
        extra = []
        for name in flags:
            flag = flags[name]
            if flag.default is None and not any(a.split("=")[0] == f"--{name}" for a in argv):
                if type(flag).__module__.startswith("ml_collections."):
                    value = _default_config((".py",))
                else:
                    value = _obvious_value(name) if flag.validators else None
                extra += [f"--{name}={value}"] if value else []
        # ml_collections looks for its flag in sys.argv, whatever it is given.
        sys.argv = [*sys.argv[:1], *extra, *sys.argv[1:]]
        others = parse(flags, [*argv[:1], *extra, *argv[1:]], *rest, **options)
        unset_options.update(
            {
                name: f"--{name}"
                for name in flags
                if not flags[name].present and flags[name].default is None
            }
        )
        return others

    return parse_flags


def click_command(parse_args: Function) -> Function:
    def parse(command: Any, *args: Any, **options: Any) -> Any:
        for parameter in command.params:
            if parameter.required and (value := _obvious_value(parameter.name)):
                parameter.default = value
        return parse_args(command, *args, **options)

    return parse


def _obvious_value(name: str) -> str | None:
    if re.fullmatch(libraries.OUTPUT_OPTION, name):
        return tempfile.mkdtemp()
    is_config = re.fullmatch(r"(config|cfg)([-_]?(file|path))?", name)
    return _default_config(_ANY_FORMAT) if is_config else None


def _default_config(extensions: Sequence[str]) -> str | None:
    folder, script = os.path.split(str(sys.modules["__main__"].__file__))
    stems = [pattern.format(os.path.splitext(script)[0]) for pattern in libraries.DEFAULT_CONFIGS]
    named = [os.path.join(folder, stem + extension) for stem in stems for extension in extensions]
    every = glob.glob(os.path.join(glob.escape(folder), "configs", "[!_]*"))
    sole = [path for path in every if path.endswith(tuple(extensions))]
    return next(filter(os.path.isfile, named), sole[0] if len(sole) == 1 else None)
