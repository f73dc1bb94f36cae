"""Drives Chromium through its DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
FLAGS += ["--hide-scrollbars", "--disable-lcd-text", "--no-first-run", "--remote-debugging-pipe"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND"]
FRAME = "new Promise((done) => requestAnimationFrame(done))"


class Browser:
    def __init__(self, orders, answers):
        self.orders, self.answers, self.unread = orders, answers, b""
        self.events, self.number, self.tab = [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], 90)[0], "Chromium does not answer"
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.number += 1
        order = {"id": self.number, "method": method, "params": params} | self.tab
        os.write(self.orders, json.dumps(order).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def ask(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        """Waits for the drawing, in which nothing may have gone wrong or been fetched."""
        for _ in range(4):
            self.ask(FRAME)
        assert not self.seen("Runtime.exceptionThrown"), self.seen("Runtime.exceptionThrown")
        assert not [one for one in self.seen("Log.entryAdded") if one["entry"]["level"] == "error"]
        asked = [one["request"]["url"] for one in self.seen("Network.requestWillBeSent")]
        # An emulated deficiency of vision is a filter that Chromium loads as data.
        assert len([url for url in asked if not url.startswith("data:")]) == 1, asked

    def open(self, file, theme="light", width=1200, vision="none"):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.call("Emulation.setEmulatedVisionDeficiency", type=vision)
        self.load(file)
        self.settle()

    def load(self, file):
        self.events.clear()
        self.call("Page.navigate", url=file.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.ask(f"{found}.map((node) => node.textContent)")

    def press(self, within, label):
        buttons = f"[...document.querySelectorAll({json.dumps(within + ' button')})]"
        self.ask(f"{buttons}.find((one) => one.textContent.startsWith('{label}')).click()")
        self.settle()

    def box(self, selector):
        """In the window, after scrolling to it."""
        node = f"document.querySelector({json.dumps(selector)})"
        return self.ask(f"{node}.scrollIntoView(), {node}.getBoundingClientRect().toJSON()")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)
        self.settle()

    def screenshot(self, height=None):
        """A PNG of the page, or of its top."""
        width, whole = self.ask("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("Chromium is not installed")
    (theirs_in, orders), (answers, theirs_out) = os.pipe(), os.pipe()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # It takes orders on descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
        command += [*FLAGS, f"--user-data-dir={home}"]
        environment = os.environ | {"TMPDIR": home}
        with subprocess.Popen(command, stdin=theirs_in, stdout=theirs_out, env=environment) as one:
            os.close(theirs_in)
            os.close(theirs_out)
            try:
                yield Browser(orders, answers)
            finally:
                one.terminate()
                os.close(orders)
                os.close(answers)
