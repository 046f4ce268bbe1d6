"""A server, sent what the official script sends and no more.

Requests bypass the `openai` client, whose import and work on each request would take as long as a fast server does.
"""

import asyncio
from functools import cached_property
from random import uniform
from ssl import SSLContext

import httpx2
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.models.chat import ChatRequest, Completion
from simlayer.models.server import Server
from simlayer.models.settings import ModelSettings

_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)
_RETRIES, _FIRST_PAUSE, _LONGEST_PAUSE = 3, 0.5, 120.0
_SHORTEST_SECRET = 12  # a shorter key is a stand-in such as EMPTY, and may be a word of an answer


class Endpoint(Server):
    def __init__(self, name: str, base_url: str, key: str | None, timeout: float) -> None:
        super().__init__(name, base_url, ModelSettings(timeout=timeout))
        if key := (key or "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError("the API key holds a character that no key has; copy the key again")
            self._key = key
        # A client for each request in flight: one pool of many connections spends its time searching them.
        self._idle: list[httpx2.AsyncClient] = []

    async def generate(self, request: ChatRequest) -> Completion:
        while True:
            fields = self._fields(request)
            response = await self._post({"model": self._name, "messages": request.messages} | fields)
            if response.is_success:
                completion = self._completion(response.text)
                if self._key and len(self._key) >= _SHORTEST_SECRET:
                    return replace(completion, text=completion.text.replace(self._key, "[key]"))
                return completion
            import openai

            self._learn_from(openai.APIStatusError("", response=response, body=None), fields)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _fields(self, request: ChatRequest) -> JsonObject:
        unasked = ("seed", "chat_template_kwargs") if request.thinking is None else ("seed",)
        return {name: value for name, value in super()._fields(request).items() if name not in unasked}

    async def _post(self, body: JsonObject) -> httpx2.Response:
        client = self._idle.pop() if self._idle else self._connect()
        try:
            attempt = 0
            while True:
                pause = _FIRST_PAUSE * 2**attempt * uniform(0.5, 1)
                try:
                    response = await client.post(f"{self._url}/chat/completions", content=jsontext.dumps(body))
                    if response.status_code not in _PASSING or attempt == _RETRIES:
                        return response
                    if (stated := response.headers.get("Retry-After", "")).isdecimal():
                        pause = min(float(stated), _LONGEST_PAUSE)
                except httpx2.ReadTimeout:
                    raise self._error(f"did not answer in {self._settings.timeout:g} s; raise --timeout") from None
                except httpx2.HTTPError as error:
                    if attempt == _RETRIES:
                        cause = self._quoted(str(error) or type(error).__name__)
                        raise self._error(f"cannot be reached ({cause}); is it running?") from None
                attempt += 1
                await asyncio.sleep(pause)
        finally:
            self._idle.append(client)

    def _connect(self) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bearer {self._key or 'EMPTY'}", "Content-Type": "application/json"}
        timeout = httpx2.Timeout(self._settings.timeout, connect=min(10.0, self._settings.timeout))
        return httpx2.AsyncClient(headers=headers, timeout=timeout, verify=self._trust, follow_redirects=True)

    @cached_property
    def _trust(self) -> SSLContext:
        return httpx2.create_ssl_context()
