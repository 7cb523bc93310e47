"""Flags that more than one command takes."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from jaxlint.shared import accelerators
from jaxlint.shared.limits import MOST_DEVICES


def add_interpreter_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", metavar="PY", help="the project's interpreter, or its environment's folder")
    add("--devices", type=_device_count, metavar="N", help="simulate this many devices")
    add("--accelerator", type=_accelerator, metavar="NAME", help=", ".join(accelerators.CARDS))
    add("--allow-unconfined", action="store_true", help="run project code even if unconfined")


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """What follows `PATH... --` is the command line of those files, and goes into `scripts`."""
    if "--" not in words:
        return parser.parse_intermixed_args(words, argparse.Namespace(scripts={}))
    own, arguments = words[: words.index("--")], tuple(words[words.index("--") + 1 :])
    parsed = parse(parser, own)
    if not parsed.paths and not any(word.startswith("--") for word in arguments):
        parsed.paths = list(arguments)  # As in `jaxlint -- *.py`.
    elif not parsed.paths or any(map(os.path.isdir, parsed.paths)):
        parser.error("name the script before `--`, as in `train.py -- --steps 10`")
    else:
        parsed.scripts = {Path(path).resolve(): arguments for path in parsed.paths}
    return parsed


def _accelerator(text: str) -> str:
    try:
        return accelerators.checked_name(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _device_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_DEVICES:
        raise argparse.ArgumentTypeError(
            f"expected a whole number above 0 and at most {MOST_DEVICES}, got {text!r}"
        )
    return int(text)
