"""The one way to an OpenAI-compatible server, for a world model, judge, user, teacher, agent or benchmark.

OpenAI's client is not used. It sends the OPENAI_* variables to any address, and its work on each request takes as long
as a fast server does.
"""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from random import uniform
from ssl import SSLContext

import httpx2

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.redaction import default_redactor
from simlayer.core.state import get_in
from simlayer.models.chat import PromptTooLong
from simlayer.models.credentials import credentials_for, origin
from simlayer.models.dialect import Dialect
from simlayer.models.responses_api import as_completion
from simlayer.models.settings import request_fields

_CONNECT_SECONDS = _LISTING_SECONDS = 10.0
_PASSING = (408, 409, 429)  # and every server error
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 0.5, 8.0, 120.0
_SHORTEST_SECRET = 12  # a shorter key is a stand-in such as EMPTY, and may be a word of an answer

_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|maximum (model|prompt) length|max_model_len|too long|too many tokens"
    r"|input token count",
    re.I,
)
_AZURE_VERSION = re.compile(r"(\?api-version=[\w.-]+)?$")
_AZURE_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)$")
_HINTS = {
    404: "check the model's name, and that the URL ends in /v1",
    429: "send fewer requests at once, or raise `retries`",
}


class Refused(ModelError):
    """The server answered with an error status."""

    status: int
    body: str  # as it came, to classify the error by; the message has the part that is safe to show


class Connection:
    """To the model `name` at `base_url`. Use it on one event loop in each process.

    A request that fails in passing is repeated `retries` times; one that timed out, only with `repeat_slow`.
    """

    def __init__(
        self,
        name: str,
        base_url: str,
        *,
        timeout: float,
        retries: int,
        key: str | None = None,
        repeat_slow: bool = True,
    ) -> None:
        self.name, self.user_fields = name, request_fields(name)
        self.url, endpoint, self._query = _split(base_url)
        self._dialect = Dialect(self.user_fields, uses_responses=endpoint == "/responses")
        self.waiting_out: ModelError | None = None  # the failure for which the latest request is being repeated
        self._timeout, self._retries, self._repeat_slow = timeout, retries, repeat_slow
        self._credentials = credentials_for(self.url + self._query, key)
        # By process, a client for each request in flight: one pool of many connections spends its time searching them.
        self._idle: dict[int, list[httpx2.AsyncClient]] = {}

    async def models(self) -> Json:
        """The server's list of models, or `None` if it gives none."""
        with self._client() as client, suppress(httpx2.HTTPError):
            response = await client.get(f"{self.url}/models{self._query}", timeout=min(_LISTING_SECONDS, self._timeout))
            return get_in(jsontext.parsed(response.text), ["data"], None) if response.is_success else None
        return None

    async def chat(self, fields: JsonObject) -> JsonObject:
        """A chat completion whose first choice has a message. Raises `PromptTooLong`, `Refused` or `ModelError`."""
        chat = {"model": self.name} | fields
        while True:
            sent = self._dialect.request(chat)
            response = await self._post(sent)
            if response.is_success:
                return self._completion(response.text, is_response="input" in sent)
            if response.status_code in (400, 404, 422) and not _is_too_long(response):
                self._dialect.learn(sent, response.text)
            if self._dialect.request(chat) == sent:
                raise self._refusal(response)

    async def aclose(self) -> None:
        for client in self._idle.pop(os.getpid(), ()):
            await client.aclose()

    async def _post(self, body: JsonObject) -> httpx2.Response:
        url = f"{self.url}/{'responses' if 'input' in body else 'chat/completions'}{self._query}"
        if "input" in body and (deployment := _AZURE_DEPLOYMENT.search(self.url)):  # which has no such path of its own
            url, body = f"{self.url[: deployment.start()]}/openai/v1/responses", body | {"model": deployment[1]}
        self.waiting_out, content, attempt = None, jsontext.dumps(body), 0
        with self._client() as client:
            while True:
                pause = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * uniform(0.75, 1)
                try:
                    response = await client.post(url, content=content)
                except httpx2.ReadTimeout:
                    failure = self._error(f"did not answer in {self._timeout:g} s; raise `timeout`")
                    if not self._repeat_slow:
                        raise failure from None
                except httpx2.HTTPError as error:
                    cause = self._quoted(str(error) or type(error).__name__)
                    failure = self._error(f"cannot be reached ({cause}); is it running?")
                else:
                    if response.status_code not in _PASSING and not response.is_server_error:
                        return response
                    failure, pause = self._refusal(response), _asked_pause(response) or pause
                if attempt == self._retries or isinstance(failure, PromptTooLong):
                    raise failure
                self.waiting_out, attempt = failure, attempt + 1
                await asyncio.sleep(pause)

    @contextmanager
    def _client(self) -> Iterator[httpx2.AsyncClient]:
        idle = self._idle.setdefault(os.getpid(), [])
        client = idle.pop() if idle else self._new_client()
        try:
            yield client
        finally:
            idle.append(client)

    def _new_client(self) -> httpx2.AsyncClient:
        # Some servers that check no key still want the header.
        headers = httpx2.Headers({"Authorization": f"Bearer {self._credentials.key or 'EMPTY'}"})
        headers.update({"Content-Type": "application/json"} | self._credentials.headers)
        return httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(self._timeout, connect=min(_CONNECT_SECONDS, self._timeout)),
            verify=self._trust,
            follow_redirects=True,
            event_hooks={"request": [self._keep_headers_at_home]},
        )

    async def _keep_headers_at_home(self, request: httpx2.Request) -> None:
        """On a redirect to another origin, httpx drops only `Authorization` and cookies."""
        if self._credentials.headers and origin(request.url) != origin(self.url):
            for name in self._credentials.headers:
                request.headers.pop(name, None)

    @cached_property
    def _trust(self) -> SSLContext:
        return httpx2.create_ssl_context()

    def _completion(self, text: str, *, is_response: bool) -> JsonObject:
        body = jsontext.parsed(self._without_secrets(text, _SHORTEST_SECRET))
        body = as_completion(body) if is_response else body
        if not isinstance(body, dict) or not isinstance(get_in(body, ["choices", 0, "message"]), dict):
            raise self._error(f"sent something other than a chat completion: {self._quoted(text)}")
        return body

    def _refusal(self, response: httpx2.Response) -> ModelError:
        status, said = response.status_code, self._quoted(response.text)
        if _is_too_long(response):
            return PromptTooLong(str(self._error(f"refused a prompt as too long: {said}")))
        hint = self._credentials.advice if status in (401, 403) else _HINTS.get(status)
        refusal = Refused(str(self._error(f"answered {status}: {said}" + (f"; {hint}" if hint else ""))))
        refusal.status, refusal.body = status, response.text
        return refusal

    def _error(self, what: str) -> ModelError:
        return ModelError(f"the server of {self.name} at {self.url} {what}")

    def _quoted(self, said: str) -> str:
        """A server's words, short and printable."""
        data = jsontext.parsed(said)
        paths: tuple[list[str | int], ...] = (
            ["error", "message"],
            [0, "error", "message"],
            ["error"],
            ["message"],
            ["detail"],
        )
        said = next((text for path in paths if isinstance(text := get_in(data, path), str)), said)
        said = default_redactor().redact(self._without_secrets(said))  # before the cut, which could halve a secret
        return "".join(c for c in " ".join(said.split())[:300] if c.isprintable())

    def _without_secrets(self, text: str, shortest_key: int = 1) -> str:
        """Some servers repeat the key when they refuse it."""
        key = self._credentials.key or ""
        return text.replace(key, "[key]") if len(key) >= shortest_key else text


def _split(base_url: str) -> tuple[str, str, str]:
    """The URL's base, the endpoint that it may end in, and Azure's `?api-version=...`."""
    text, query, *_ = _AZURE_VERSION.split(str(base_url), maxsplit=1)
    if "@" in text.split("//")[-1].split("/")[0] or "?" in text:
        raise InputError(
            "the base URL must hold no password, and no query but api-version; put the key in SIMLAYER_API_KEY"
        )
    with suppress(httpx2.InvalidURL, ValueError):
        parts = httpx2.URL(text)
        has_port = parts.port is None or 0 < parts.port < 2**16
        if parts.scheme in ("http", "https") and parts.host and has_port and "%" not in parts.host:
            base = re.sub("/(chat/completions|responses)$", "", text := text.rstrip("/"))
            return base, text.removeprefix(base), query or ""
    raise InputError(f"the base URL {base_url!r} is not like http://localhost:8000/v1")


def _is_too_long(response: httpx2.Response) -> bool:
    status = response.status_code
    return status == 413 or (status in (400, 422, 500) and bool(_TOO_LONG.search(response.text)))


def _asked_pause(response: httpx2.Response) -> float | None:
    with suppress(ValueError):
        if (seconds := float(response.headers.get("Retry-After", ""))) > 0:
            return min(seconds, _LONGEST_ASKED_PAUSE)
    return None
