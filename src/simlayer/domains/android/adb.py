"""A phone or an emulator, through the `adb` program."""

import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

from simlayer.core.errors import InputError, SimlayerError
from simlayer.formats.android_views import View

_DUMP_FILE = "/data/local/tmp/simlayer-window.xml"
_HIERARCHY = re.compile(r"<hierarchy\b(?:.*</hierarchy>|[^>]*/>)", re.DOTALL)
# Some versions of Android write control characters and the halves of an emoji as references, which XML forbids.
_FORBIDDEN = re.compile(r"&#(?:[0-8]|1[124-9]|2\d|3[01]|5[5-7]\d\d\d);")
_FIELDS = ("EditText", "AutoCompleteTextView")
_TRIES = 3


class Adb:
    """Raises `InputError` if there is no device to use, and `SimlayerError` if it fails later."""

    def __init__(self, device: str | None, timeout: float) -> None:
        in_sdk = Path(os.environ.get("ANDROID_HOME", os.devnull), "platform-tools")
        if (program := shutil.which("adb") or shutil.which("adb", path=in_sdk)) is None:
            raise InputError("the android domain needs adb; install Android's platform tools, and put adb on PATH")
        self._command = [program, *(["-s", device] if device else [])]
        self._timeout = timeout
        done = self._run("get-state")
        if done.returncode:
            raise InputError(f"adb has no device to use: {_said(done)}; see `adb devices`, and choose with --device")

    def shell(self, *words: str, excusing: str | None = None) -> str:
        """adb joins its arguments into one line for the device's shell, so each word is quoted for that.

        A failure is not raised if the command printed `excusing`.
        """
        done = self._run("shell", *map(shlex.quote, words))
        if done.returncode and not (excusing and excusing in done.stdout + done.stderr):
            raise SimlayerError(f"`adb shell {words[0]}` failed: {_said(done)}")
        return done.stdout + done.stderr

    def dump(self) -> tuple[str, list[View]]:
        """The package in front, and its views. `uiautomator` first waits for the screen to be idle."""
        for attempt in range(_TRIES):
            time.sleep(attempt / 2)
            done = self._run("exec-out", "uiautomator", "dump", "/dev/tty")
            if not _HIERARCHY.search(done.stdout):  # some devices dump only to a file
                done = self._run("shell", "uiautomator", "dump", _DUMP_FILE)
                if "dumped to" in done.stdout:
                    done = self._run("shell", "cat", _DUMP_FILE)
                    self._run("shell", "rm", _DUMP_FILE)
            if found := _HIERARCHY.search(done.stdout):
                return _parsed(found[0])
        raise SimlayerError(f"uiautomator could not read the screen: {_said(done)}")

    def _run(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        try:
            return subprocess.run(
                [*self._command, *arguments],
                stdin=subprocess.DEVNULL,  # adb would forward ours, which may be an MCP client's
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self._timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise SimlayerError(f"the device did not answer adb within {self._timeout:g} s") from None
        except OSError as error:
            raise SimlayerError(f"cannot run {self._command[0]}: {error.strerror}") from None


def _said(done: "subprocess.CompletedProcess[str]") -> str:
    return (done.stderr.strip() or done.stdout.strip())[:300] or f"status {done.returncode}"


def _parsed(xml: str) -> tuple[str, list[View]]:
    try:
        root = ElementTree.fromstring(_FORBIDDEN.sub("\ufffd", xml))
    except ElementTree.ParseError as error:
        raise SimlayerError(f"uiautomator wrote XML that does not parse: {error}") from None
    return next((node.get("package", "") for node in root.iter("node")), ""), [_view(node) for node in root]


def _view(node: ElementTree.Element) -> View:
    kind = node.get("class", "")
    flags = {name.replace("-", "_") for name, value in ({"enabled": "true"} | node.attrib).items() if value == "true"}
    left, top, right, bottom = [*map(int, re.findall(r"-?\d+", node.get("bounds", ""))), 0, 0, 0, 0][:4]
    return View(
        kind,
        text=node.get("text", ""),
        description=node.get("content-desc", ""),
        hint=node.get("hint", ""),
        resource=node.get("resource-id", ""),
        bounds=(left, top, right, bottom),
        flags=frozenset(flags | {"editable"} if kind.endswith(_FIELDS) else flags),
        children=[_view(child) for child in node],
    )
