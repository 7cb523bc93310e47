"""What the protocol asks of a server's start and end, and pygls leaves out."""

from __future__ import annotations

import os
import signal
import threading
import time
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcServerNotInitialized
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import RPCMessage, RPCRequest

SECONDS_BETWEEN_LOOKS = 1


class AnsweringProtocol(LanguageServerProtocol):
    """Gives an error for a request that is malformed or out of turn, so that no editor waits."""

    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "id" in data and "method" in data:
                self._send_response(data["id"], error=error.to_response_error())
            raise

    def handle_message(self, message: RPCMessage) -> None:
        refusal = self._refusal(getattr(message, "method", None))
        if refusal is None:
            super().handle_message(message)
        elif isinstance(message, RPCRequest):
            self._send_response(message.id, error=refusal.to_response_error())

    def _refusal(self, method: str | None) -> JsonRpcException | None:
        if method == types.EXIT:
            return None
        if self._workspace is None:
            return None if method == types.INITIALIZE else JsonRpcServerNotInitialized()
        return JsonRpcInvalidRequest() if self._shutdown or method == types.INITIALIZE else None


def end_with(editor: int | None) -> None:
    """The end of standard input is not enough, since another process may hold the pipe.

    Only a parent is watched: in a container, the editor's number means nothing.
    """

    def watch() -> None:
        while os.getppid() == editor:
            time.sleep(SECONDS_BETWEEN_LOOKS)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.getppid() == editor:
        threading.Thread(target=watch, daemon=True).start()
