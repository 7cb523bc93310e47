"""Headless Chromium, driven through a pipe, so that it needs no driver and no network."""

import base64
import json
import os
import select
import shutil
import subprocess

NAMES = ("chromium", "chromium-browser", "google-chrome")
EXECUTABLE = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = (
    "--headless --remote-debugging-pipe --window-size=1300,900 --disable-gpu --no-first-run "
    "--disable-background-networking --disable-component-update --disable-dev-shm-usage"
).split()
# Chromium reads commands from descriptor 3, and answers on 4.
LAUNCH = 'exec "$@" 3<&0 4>&1 >/dev/null'
PATIENCE_SECONDS = 120


class Browser:
    def __init__(self, profile):
        # Its sandbox does not start as root, which is how containers run tests.
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.getuid() == 0)]
        self._process = subprocess.Popen(
            ["sh", "-c", LAUNCH, "sh", EXECUTABLE, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._unread, self._session, self.events = b"", {}, []
        target = self._send("Target.createTarget", url="about:blank")
        self._session = self._send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._send(f"{domain}.enable")

    def close(self):
        self._process.terminate()
        self._process.communicate()

    def open(self, path):
        self.events.clear()
        self._send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._receive())

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        reply = self._send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        nodes = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"Array.from({nodes}, node => node.textContent)")

    def click(self, selector, across=0.5):
        node = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{node}.scrollIntoView({{block: 'nearest'}})")
        box = self.evaluate(f"{node}.getBoundingClientRect().toJSON()")
        point = {"x": box["x"] + box["width"] * across, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self._send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def screenshot(self):
        return base64.b64decode(self._send("Page.captureScreenshot")["data"])

    def _send(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (message := self._receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            chunk = self._process.stdout.read(1 << 16)
            assert chunk, "the browser has gone"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
