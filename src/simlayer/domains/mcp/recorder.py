"""One client's traffic as an episode."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Step, Tool
from simlayer.core.redaction import Redactor
from simlayer.domains.mcp import catalog
from simlayer.domains.mcp.results import to_observation
from simlayer.storage.episode_log import EpisodeWriter
from simlayer.wire.jsonrpc import METHOD_NOT_FOUND, fields

log = logging.getLogger(__name__)


class Observer(Protocol):
    """Sees what was recorded, after the client has it. It is called on the proxy's thread, so it must only queue."""

    def began(self, episode: str, fields: JsonObject) -> None: ...

    def listed(self, episode: str, tools: Sequence[Tool]) -> None: ...

    def called(self, episode: str, step: Step) -> None: ...

    def ended(self, episode: str) -> None: ...


class Recorder:
    """A `Tap` that writes each finished call before the client gets its reply, so that a crash loses none."""

    def __init__(
        self, episode: EpisodeWriter, redactor: Redactor, server: str | None = None, observer: Observer | None = None
    ) -> None:
        self._episode, self._redactor, self._server, self._observer = episode, redactor, server, observer
        self._tools: list[Tool] | None = None
        self._pages: dict[str, Tool] = {}
        self._partly_listed = False
        self._tasks: dict[str, Action] = {}
        self._news: deque[Callable[[], None]] = deque()
        self._known_to_observer = False

    def answered(self, request: JsonObject, response: JsonObject) -> None:
        method, params, result = request["method"], fields(request, "params"), fields(response, "result")
        if result.get("resultType") == "input_required":
            return  # the client sends the request again with the input, and that one is recorded
        if method == "tools/call":
            self._called(params, response)
        elif method in ("tasks/result", "tasks/get"):
            self._polled(method, params, response)
        elif method == "tools/list" and "result" in response:
            self._listed(params, result)
        elif isinstance(method, str) and method in catalog.KEPT:
            self._keep(method, params, response)

    def delivered(self) -> None:
        while self._news:
            try:
                self._news.popleft()()
            except Exception:
                log.exception("an observer failed")

    def close(self) -> None:
        self._end_listing()
        if self._observer and self._known_to_observer:
            self._news.append(partial(self._observer.ended, self._episode.id))
            self._known_to_observer = False
        self.delivered()

    def write(self, action: Action, reply: Observation) -> None:
        self._end_listing()
        for step in self._episode.append([Step.of(action, reply)]):
            if self._observer:
                self._tell(partial(self._observer.called, self._episode.id, step))

    def _called(self, params: JsonObject, response: JsonObject) -> None:
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            return  # not a call that an episode can hold
        action, result = Action(name, arguments or {}, self._server), fields(response, "result")
        task = result if result.get("resultType") == "task" else fields(result, "task")
        if "taskId" in task and not result.get("content"):
            self._tasks[str(task["taskId"])] = action  # its result is fetched later
        else:
            self.write(action, to_observation(response))

    def _polled(self, method: str, params: JsonObject, response: JsonObject) -> None:
        outcome = response if method == "tasks/result" else fields(response, "result")
        if ("result" in outcome or "error" in outcome) and (action := self._tasks.pop(str(params.get("taskId")), None)):
            self.write(action, to_observation(outcome))

    def _listed(self, params: JsonObject, result: JsonObject) -> None:
        if params.get("cursor") is None:
            self._pages = {}
        named = {"server": self._server} if self._server else {}
        for tool in result.get("tools") or ():
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                self._pages[tool["name"]] = tool | named
        self._partly_listed = True
        if result.get("nextCursor") is None:
            self._end_listing()

    def _end_listing(self) -> None:
        """After the last page, or when the client goes on without it, as many do after an empty cursor."""
        if not self._partly_listed:
            return
        self._partly_listed, tools = False, list(self._pages.values())
        if tools != self._tools:
            self._episode.append(tools=tools)
            self._tools = tools
        if self._observer:
            self._tell(partial(self._observer.listed, self._episode.id, self._redactor.redact(tools)))

    def _keep(self, method: str, params: JsonObject, response: JsonObject) -> None:
        greeting = method in catalog.GREETINGS
        if "error" in response and (greeting or fields(response, "error").get("code") == METHOD_NOT_FOUND):
            return
        field = catalog.entry(
            self._server, method, self._redactor.redact(catalog.essential_params(method, params)), response
        )
        if greeting:  # a client that only says hello leaves no episode
            self._episode.note(**field)
        else:
            self._episode.append(**field)

    def _tell(self, news: Callable[[], None]) -> None:
        self._known_to_observer = True
        self._news.append(news)
