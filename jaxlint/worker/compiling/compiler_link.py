"""The dry run's end of the pipes to its compiler."""

from __future__ import annotations

import json
import os
import select
import time
from typing import Any

from ...shared.record import Compiled, decode
from ..compiler.requests import Request

ENDED = "the compiler crashed"


class CompilerLink:
    def __init__(self, pipes: tuple[int, int], deadline: float) -> None:
        self._requests, self._replies = pipes
        self._deadline = deadline
        self._unread = b""
        # The greeting has no number.
        self._received: dict[int | None, dict[str, Any]] = {}

    def versions(self) -> dict[str, str]:
        """The compiler's, of JAX and of StableHLO."""
        return self._reply(None)

    def send(self, request: Request) -> None:
        unsent = memoryview(json.dumps(vars(request)).encode() + b"\n")
        while unsent:
            try:
                unsent = unsent[os.write(self._requests, unsent) :]
            except BrokenPipeError:
                raise ChildProcessError(ENDED) from None

    def account(self, number: int) -> Compiled:
        return decode(self._reply(number)["account"], Compiled)

    def output_shardings(self, number: int) -> list[str]:
        return list(self._reply(number)["shardings"])

    def _reply(self, number: int | None) -> dict[str, Any]:
        while number not in self._received:
            left = max(0, self._deadline - time.monotonic())
            if not select.select([self._replies], [], [], left)[0]:
                raise TimeoutError
            if not (chunk := os.read(self._replies, 1 << 20)):
                raise ChildProcessError(ENDED)
            *lines, self._unread = (self._unread + chunk).split(b"\n")
            for reply in map(json.loads, lines):
                self._received[reply.get("number")] = reply
        return self._received[number]
