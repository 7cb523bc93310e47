"""The least of an editor that can time the language server, with no event loop in the way."""

from __future__ import annotations

import json
import subprocess
import time
from pathlib import Path
from typing import Any


class EditorClient:
    def __init__(self, jaxlint: str, root: Path, python: str, execute: bool) -> None:
        pipe = subprocess.PIPE
        self._server = subprocess.Popen([jaxlint, "server"], stdin=pipe, stdout=pipe)
        options = {"execute": execute, "python": python}
        params = {"capabilities": {}, "rootUri": root.as_uri(), "initializationOptions": options}
        self._send({"id": 1, "method": "initialize", "params": params})

    def __enter__(self) -> EditorClient:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._server.communicate()

    def open(self, file: Path, publications: int) -> None:
        text = file.read_text(encoding="utf-8")
        self._timed("didOpen", file, {"languageId": "python", "version": 1, "text": text})
        for _ in range(publications - 1):
            self._await_diagnostics(file)

    def save(self, file: Path) -> float:
        return self._timed("didSave", file, {})

    def type(self, file: Path, text: str) -> float:
        return self._timed("didChange", file, {"version": 2}, contentChanges=[{"text": text}])

    def _timed(self, method: str, file: Path, document: dict[str, Any], **more: Any) -> float:
        params = {"textDocument": {"uri": file.as_uri(), **document}, **more}
        start = time.perf_counter()
        self._send({"method": f"textDocument/{method}", "params": params})
        self._await_diagnostics(file)
        return time.perf_counter() - start

    def _send(self, message: dict[str, Any]) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._server.stdin.flush()

    def _await_diagnostics(self, file: Path) -> None:
        while True:
            length = int(self._server.stdout.readline().split()[1])
            while self._server.stdout.readline().strip():
                pass
            message = json.loads(self._server.stdout.read(length))
            if message.get("method") == "window/showMessage":
                raise SystemExit(message["params"]["message"])
            if message.get("params", {}).get("uri") == file.as_uri():
                return
