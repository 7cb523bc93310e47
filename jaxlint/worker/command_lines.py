"""Supply the required options that have an obvious value: an output folder, a default config."""

from __future__ import annotations

import glob
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

from .. import libraries
from .patches import Function

_ANY_FORMAT = (".py", ".yaml", ".yml", ".json", ".toml")


def argparse_parser(parse_known_args: Function) -> Function:
    def parse(parser: Any, args: Any = None, *rest: Any, **options: Any) -> Any:
        for action in parser._actions:
            if action.required and (value := _obvious_value(action.dest)):
                action.required, action.default = False, value
                action.nargs = action.nargs if action.option_strings else "?"
        return parse_known_args(parser, args, *rest, **options)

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
        return parse(flags, [*argv[:1], *extra, *argv[1:]], *rest, **options)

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
