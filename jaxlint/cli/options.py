"""Flags that more than one command takes."""

from __future__ import annotations

import argparse


def add_interpreter_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", metavar="PY", help="the project's interpreter, or its environment's folder")
    add("--allow-unconfined", action="store_true", help="run project code even if unconfined")
