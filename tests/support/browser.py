"""Headless Chromium, driven over a pipe. It opens no port, and can resolve no name."""

import base64
import contextlib
import fcntl
import itertools
import json
import os
import select
import shutil
import subprocess
import tempfile

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-sync"]
_QUIET += ["--disable-component-update", "--hide-scrollbars", "--no-proxy-server"]
_QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND"]
_PATIENCE = 120


def find_browser():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


class Browser:
    def __init__(self, to_browser, from_browser):
        self._out, self._in, self._unread = to_browser, from_browser, b""
        self._numbers, self._session, self._events = itertools.count(1), {}, []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Page.enable")
        self._call("Network.enable")

    def open(self, path, width):
        """Returns the addresses that the page has asked for."""
        self._width = width
        self._call(
            "Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=width < 600
        )
        self._events.clear()
        self._call("Page.navigate", url=path.as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self._events):
            self._events.append(self._read())
        sent = (event for event in self._events if event.get("method") == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in sent]

    def evaluate(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def screenshot(self, height=None, top=0):
        height = height or self.evaluate("document.documentElement.scrollHeight")
        clip = {"x": 0, "y": top, "width": self._width, "height": height, "scale": 1}
        return base64.b64decode(self._call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"])

    def close(self):
        self._session = {}
        self._send("Browser.close", {})

    def _send(self, method, parameters):
        message = {"id": next(self._numbers), "method": method, "params": parameters, **self._session}
        os.write(self._out, json.dumps(message).encode() + b"\0")
        return message["id"]

    def _call(self, method, **parameters):
        number = self._send(method, parameters)
        while (message := self._read()).get("id") != number:
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _read(self):
        while b"\0" not in self._unread:
            more = os.read(self._in, 1 << 20) if select.select([self._in], [], [], _PATIENCE)[0] else b""
            assert more, "The browser does not answer."
            self._unread += more
        message, _end, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextlib.contextmanager
def browsing(program):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        (its_input, ours_out), (ours_in, its_output) = os.pipe(), os.pipe()
        # The browser wants them as 3 and 4, which must not be overwritten on the way there.
        theirs = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 10) for each in (its_input, its_output)]
        argv = [program, "--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", *_QUIET]
        argv += ["--no-sandbox"] * (os.geteuid() == 0)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        shell = ["bash", "-c", f'exec "$@" 3<&{theirs[0]} 4>&{theirs[1]}', "bash"]
        process = subprocess.Popen([*shell, *argv], pass_fds=theirs, **quiet)
        for each in (its_input, its_output, *theirs):
            os.close(each)
        try:
            yield (browser := Browser(ours_out, ours_in))
            browser.close()
            process.wait(_PATIENCE)
        finally:
            process.kill()
            process.wait()
            os.close(ours_out)
            os.close(ours_in)
