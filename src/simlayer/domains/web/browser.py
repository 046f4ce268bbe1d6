"""Headless Chromium with an empty profile, driven through Playwright."""

import os
import re
import shutil
import time
from contextlib import ExitStack, suppress
from importlib.resources import files
from typing import Literal, cast

from playwright.sync_api import Dialog, Error, Locator, Page, Request, sync_playwright

from simlayer.core.errors import InputError, SimlayerError
from simlayer.domains.gui.actions import BadAction, Gesture
from simlayer.domains.parts import LaunchOptions
from simlayer.domains.web.outline import PageOutline
from simlayer.formats.screen_lines import line

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# With these, the only requests are the page's own.
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
_WIDTH, _HEIGHT = 1280, 720
_ELEMENT_MS = 2000  # for an element to become ready
_REQUEST_SECONDS = 5.0  # a request that takes longer is taken for a long poll
_SETTLED = 'window[Symbol.for("simlayer.settled")]?.()'
_SCROLLS = {"up": (0, -_HEIGHT), "down": (0, _HEIGHT), "left": (-_WIDTH, 0), "right": (_WIDTH, 0)}
_OBSTACLE = re.compile(
    r"element is not \w+|intercepts pointer events|did not find some options|outside of the viewport"
)


class Browser:
    """The page is the newest tab that is open."""

    def __init__(self, options: LaunchOptions) -> None:
        self._timeout_ms = options.timeout * 1000
        # Only a user who began with a local file lets the agent read others.
        self._schemes = ("http:", "https:", "about:blank", *["file:"] * (options.url or "").startswith("file:"))
        self._requests: dict[Request, float] = {}
        self._finished_requests = 0
        self._outlines: dict[Page, PageOutline] = {}
        self._alerts: list[str] = []
        self._crashed = False
        self._cleanup = ExitStack()
        with self._cleanup:
            self._start(options)
            try:
                self._page.goto(options.url or "about:blank", wait_until="domcontentloaded")
            except Error as error:
                raise InputError(f"cannot open {options.url}: {_reason(error)}") from None
            self._cleanup = self._cleanup.pop_all()

    def look(self) -> str:
        failure = None
        for _ in range(5):  # a page that navigates while it is read has to be read again
            try:
                self._settle()
                return self._read(self._page)
            except Error as error:
                self._check_alive(failure := error)
                if "Timeout" in error.message:
                    break
        raise SimlayerError(f"cannot read the page: {_reason(cast(Error, failure))}")

    def perform(self, gesture: Gesture) -> None:
        try:
            if gesture.target is None:
                self._on_page(gesture)
            else:
                self._on_element(self._element(gesture.target), gesture)
        except Error as error:
            self._check_alive(error)
            raise BadAction(_reason(error)) from None

    def close(self) -> None:
        with suppress(Exception):  # Playwright raises a bare one if its own process has died
            self._cleanup.close()

    def _start(self, options: LaunchOptions) -> None:
        program = os.environ.get("SIMLAYER_CHROMIUM") or next(filter(None, map(shutil.which, _PROGRAMS)), None)
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom Chromium has no sandbox
        chromium = self._cleanup.enter_context(sync_playwright()).chromium
        try:
            self._browser = chromium.launch(
                executable_path=program, args=_FLAGS, chromium_sandbox=options.sandbox and not is_root
            )
        except Error as error:
            cure = "install it, name it in SIMLAYER_CHROMIUM, or run `playwright install chromium`"
            if "sandboxing failed" in error.message or "No usable sandbox" in error.message:
                cure = "its sandbox does not work here; pass --no-sandbox if you trust the pages"
            raise InputError(f"cannot start Chromium: {_reason(error)}; {cure}") from None
        self._cleanup.callback(self._browser.close)
        self._context = self._browser.new_context(
            viewport={"width": _WIDTH, "height": _HEIGHT}, accept_downloads=False, reduced_motion="reduce"
        )
        self._context.set_default_timeout(_ELEMENT_MS)
        self._context.set_default_navigation_timeout(self._timeout_ms)
        self._context.add_init_script(files(__package__).joinpath("settle.js").read_text(encoding="utf-8"))
        self._context.on("page", self._watch)
        self._context.on("dialog", self._accept)
        self._context.on("request", lambda request: self._requests.update({request: time.monotonic()}))
        self._context.on("requestfinished", self._finished)
        self._context.on("requestfailed", self._finished)

    @property
    def _page(self) -> Page:
        return self._context.pages[-1] if self._context.pages else self._context.new_page()

    def _watch(self, page: Page) -> None:
        page.on("domcontentloaded", self._forget)
        page.on("close", self._forget)
        page.on("crash", lambda _: setattr(self, "_crashed", True))

    def _forget(self, page: Page) -> None:
        self._outlines.pop(page, None)

    def _finished(self, request: Request) -> None:
        self._requests.pop(request, None)
        self._finished_requests += 1

    def _accept(self, dialog: Dialog) -> None:
        """An open dialog stops the page, which then cannot be read."""
        self._alerts.append(line(1, "alert", dialog.message))
        with suppress(Error):
            dialog.accept(dialog.default_value)

    def _check_alive(self, error: Error) -> None:
        if self._crashed or not self._browser.is_connected():
            raise SimlayerError(f"Chromium has crashed or was closed: {_reason(error)}") from None

    def _settle(self) -> None:
        """Waits until the page is still with no request going on. A reply that has just come may yet change it."""
        deadline = time.monotonic() + _REQUEST_SECONDS
        while True:
            page, finished = self._page, self._finished_requests
            page.wait_for_load_state("domcontentloaded")
            # Unlike `evaluate`, this gives up on a page whose script never ends.
            page.wait_for_function(f"async () => (await {_SETTLED}, true)", timeout=self._timeout_ms)
            now = time.monotonic()
            loading = any(now - began < _REQUEST_SECONDS for began in self._requests.values())
            if now > deadline or (page is self._page and not loading and finished == self._finished_requests):
                return

    def _read(self, page: Page) -> str:
        has_body = page.locator("body, frameset").count()  # an SVG has none, and a snapshot would wait for one
        snapshot = page.aria_snapshot_json(mode="ai", timeout=self._timeout_ms) if has_body else []
        elements = self._outlines.setdefault(page, PageOutline(self._is_password)).lines(snapshot)
        root = line(0, "RootWebArea", page.title(), url=page.url)
        alerts, self._alerts = self._alerts, []
        return "\n".join([root, *alerts, *elements])

    def _is_password(self, ref: str) -> bool:
        return bool(self._page.locator(f"aria-ref={ref}").evaluate("field => field.type === 'password'"))

    def _element(self, id: str) -> Locator:
        outline = self._outlines.get(self._page)
        if outline is None or id not in outline.refs:
            raise BadAction(f"no element with id {id!r} on the screen")
        return self._page.locator(f"aria-ref={outline.refs[id]}")

    def _on_element(self, element: Locator, gesture: Gesture) -> None:
        match gesture.kind:
            case "click":
                # `look` waits for what the click loads, and for longer than an element is given.
                element.click(button=_button(gesture), click_count=gesture.count, no_wait_after=True)
            case "hover":
                element.hover()
            case "focus":
                element.focus()
            case "check" | "uncheck":
                element.set_checked(gesture.kind == "check")
            case "fill":
                element.fill(gesture.text)
            case "select":
                element.select_option(gesture.options)
            case "drag":
                element.drag_to(self._element(gesture.text))
            case "type" | "press" | "scroll":
                element.hover() if gesture.kind == "scroll" else element.focus()
                self._on_page(gesture)
            case _:
                raise BadAction(f"a browser cannot {gesture.kind.replace('_', ' ')} an element")

    def _on_page(self, gesture: Gesture) -> None:
        page = self._page
        match gesture.kind:
            case "click" if gesture.point:
                page.mouse.click(*gesture.point, button=_button(gesture), click_count=gesture.count)
            case "hover" if gesture.point:
                page.mouse.move(*gesture.point)
            case "fill":
                page.locator(":focus").fill(gesture.text)
            case "type":
                page.keyboard.type(gesture.text)
            case "press":
                page.keyboard.press(gesture.text)
            case "scroll":
                page.mouse.wheel(*_SCROLLS[gesture.text])
            case "open" if gesture.text.lower().startswith(self._schemes):
                page.goto(gesture.text, wait_until="domcontentloaded")
            case "open":
                raise BadAction(f"cannot open {gesture.text!r}: an address starts with http:// or https://")
            case "back":
                page.go_back(wait_until="commit")
            case "forward":
                page.go_forward(wait_until="commit")
            case "reload":
                page.reload(wait_until="domcontentloaded")
            case _:
                raise BadAction(f"a browser cannot {gesture.kind.replace('_', ' ')} without an element")


def _button(gesture: Gesture) -> Literal["left", "middle", "right"]:
    return "right" if gesture.button == "right" else "middle" if gesture.button == "middle" else "left"


def _reason(error: Error) -> str:
    """Playwright's message without its log, which repeats typed text and differs from run to run."""
    first, _, log = error.message.partition("\n")
    if "Timeout" in first and (obstacles := _OBSTACLE.findall(log)):
        return "another element covers it" if obstacles[-1].startswith("intercepts") else str(obstacles[-1])
    return re.sub(r"^(\w+\.\w+: )?(Error: )*", "", first)
