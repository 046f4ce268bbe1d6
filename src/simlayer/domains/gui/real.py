"""A real browser, phone or desktop as an `Environment`. Each of them supplies a `Driver`."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from msgspec.structs import replace

from simlayer.core.environment import Closing
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Tool
from simlayer.core.schemas import Signature
from simlayer.domains.gui.actions import BadAction, Gesture, gestures, readable_gestures
from simlayer.domains.gui.passwords import typed_passwords
from simlayer.domains.gui.tree import parse


class Driver(Protocol):
    """It is made, used and closed on one thread, which runs no event loop. It raises `SimlayerError` when it breaks."""

    def look(self) -> str:
        """The screen, once it has settled."""

    def perform(self, gesture: Gesture) -> None:
        """The gesture's `target` is on the screen of the last `look`. Raises `BadAction`."""

    def close(self) -> None: ...


class RealScreen(Closing):
    """A real browser, phone or desktop as an `Environment`.

    Each reply is the whole screen. The reply to a mistake is a message, and then the screen if that has changed.
    """

    def __init__(self, domain: str, tools: Sequence[Tool], start: Callable[[], Driver], timeout: float) -> None:
        self.domain, self.tools = domain, tools
        self.sandboxed = False
        self._passwords: list[str] = []  # those that the last action typed
        self._signatures = {tool["name"]: Signature(tool) for tool in tools}
        self._timeout = timeout
        self._closed = False
        self._thread = ThreadPoolExecutor(1, f"simlayer-{domain}")
        self._started = self._thread.submit(start)
        try:
            self._driver = self._started.result()
            self._screen = self._thread.submit(self._driver.look).result()
        except BaseException:
            self.close()
            raise
        self.episode_fields: JsonObject = {"initial_observation": self._screen}

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return self._submit(tool, arguments).result()

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return await asyncio.wrap_future(self._submit(tool, arguments))

    def passwords_in(self, action: Action, *, performed: bool) -> list[str]:
        """For a recorder: what `action` would type into password fields of this screen, or what it has just typed."""
        if performed:
            return self._passwords
        return typed_passwords(_split_at_tabs(readable_gestures(action)), parse(self._screen))

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            with self._thread:
                self._thread.submit(self._close_driver).result()

    def _close_driver(self) -> None:
        """It may have started after the constructor was interrupted, or not at all."""
        if self._started.exception() is None:
            self._started.result().close()

    def _submit(self, tool: str, arguments: JsonObject | None) -> Future[Observation]:
        if self._closed:
            raise SimlayerError(f"the {self.domain} environment is closed")
        return self._thread.submit(self._answer, Action(tool, {} if arguments is None else arguments))

    def _answer(self, action: Action) -> Observation:
        self._passwords = []
        if (signature := self._signatures.get(action.tool)) is None:
            return Observation(f"Error: unknown tool {action.tool}", is_error=True)
        if problem := signature.inputs.problem(action.arguments):
            return Observation(f"Error: invalid arguments for tool {action.tool}: {problem}", is_error=True)
        before = self._screen
        try:
            self._perform(_split_at_tabs(gestures(action)))
        except BadAction as mistake:
            self._screen = self._driver.look()
            return Observation(f"Error: {mistake}" + f"\n\n{self._screen}" * (self._screen != before), is_error=True)
        self._screen = self._driver.look()
        return Observation(self._screen)

    def _perform(self, planned: list[Gesture]) -> None:
        deadline = time.monotonic() + self._timeout
        for number, gesture in enumerate(planned):
            if number and gesture.kind != "wait":
                self._screen = self._driver.look()
            self._passwords += typed_passwords([gesture], parse(self._screen))
            if gesture.target is not None and parse(self._screen).find(gesture.target) is None:
                raise BadAction(f"no element with id {gesture.target!r} on the screen")
            if time.monotonic() + gesture.seconds > deadline:
                raise BadAction(f"an action may take at most {self._timeout:g} seconds")
            if gesture.kind == "wait":
                time.sleep(gesture.seconds)
            else:
                self._driver.perform(gesture)


def _split_at_tabs(planned: Sequence[Gesture]) -> list[Gesture]:
    """A typed tab moves the focus, so what follows it goes to another field."""
    pieces = []
    for gesture in planned:
        if gesture.kind != "type" or "\t" not in gesture.text:
            pieces.append(gesture)
            continue
        for number, text in enumerate(re.findall(r"\t|[^\t]+", gesture.text)):
            start = gesture if number == 0 else Gesture("type")
            pieces.append(replace(start, kind="press", text="Tab") if text == "\t" else replace(start, text=text))
    return pieces
