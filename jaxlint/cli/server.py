"""`jaxlint server`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from jaxlint.cli.options import add_interpreter_flags
from jaxlint.engine.options import Options


def run(arguments: Sequence[str]) -> int:
    description = "Speak the Language Server Protocol on standard input and output."
    parser = argparse.ArgumentParser("jaxlint server", description=description)
    add_interpreter_flags(parser)
    # Clients add these, and `initialize` repeats the second.
    parser.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    args = parser.parse_args(arguments)

    from jaxlint.lsp.protocol import serve

    return serve(Options(python=args.python, allow_unconfined=args.allow_unconfined))
