"""Headless Chromium, driven by the DevTools protocol over a socket pair."""

import itertools
import json
import os
import shutil
import socket

from testbed import PATIENCE_S, wait_for

CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe""".split()


class Browser:
    def __init__(self, world):
        self.pipe, theirs = socket.socketpair()
        self.pipe.settimeout(PATIENCE_S)
        self.unread, self.numbers, self.events = b"", itertools.count(1), []
        flags = [*FLAGS, f"--user-data-dir={world.dir}/chromium"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        # Chromium reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", CHROMIUM, *flags]
        with theirs:
            self.process = world.spawn("chromium", *command, stdin=theirs)

    def close(self):
        """Chromium ends with its pipe. Browser.close would not always be answered."""
        self.pipe.close()
        self.process.wait()

    def call(self, method, session=None, **parameters):
        request = {"id": next(self.numbers), "method": method, "params": parameters}
        if session:
            request["sessionId"] = session
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while (message := self.read()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def read(self):
        while b"\0" not in self.unread:
            part = self.pipe.recv(1 << 20)
            assert part, self.process.log()
            self.unread += part
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)


class Page:
    def __init__(self, browser, url, first_run=""):
        """`first_run` is a script that runs before the page's own."""
        self.browser = browser
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)
        self.session = attached["sessionId"]
        for domain in "Log", "Network", "Page", "Runtime":
            self.call(f"{domain}.enable")
        self.resize(1280, 800)
        self.call("Page.addScriptToEvaluateOnNewDocument", source=first_run)
        self.call("Page.navigate", url=url)
        wait_for(lambda: self.run("1") and self.events("Page.loadEventFired"), f"{url} to load")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.browser.call("Target.closeTarget", targetId=self.target)

    def call(self, method, **parameters):
        return self.browser.call(method, self.session, **parameters)

    def events(self, method):
        return [
            event["params"]
            for event in self.browser.events
            if (event.get("sessionId"), event["method"]) == (self.session, method)
        ]

    def complaints(self):
        """Exceptions, failed requests and breaches of the content policy."""
        return self.events("Runtime.exceptionThrown") + self.events("Log.entryAdded")

    def run(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, function):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map({function})")

    def texts(self, selector):
        return self.each(selector, "(element) => element.textContent")

    def rows(self, table):
        return self.each(f"{table} tbody tr", "(row) => [...row.cells].map((c) => c.textContent)")

    def wait_for_text(self, selector, part):
        wait_for(lambda: part in "\n".join(self.texts(selector)), f"{part!r} in {selector}")

    def point_at(self, selector):
        box = self.each(selector, "(element) => element.getBoundingClientRect().toJSON()")[0]
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])
