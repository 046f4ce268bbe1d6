"""The `request` and `response` that an error of httpx or requests carries, as JSON and back. No client is imported."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from types import ModuleType
from typing import Any, Final

from simlayer.core import jsontext
from simlayer.core.http import ADDRESS, Response, to_observation, to_response
from simlayer.core.jsontext import JsonObject, as_object
from simlayer.core.records import Observation
from simlayer.faults.http import phrase_of

# Each client, and what its `raise_for_status` raises.
STATUS_ERRORS: Final = {"httpx": "HTTPStatusError", "httpx2": "HTTPStatusError", "requests": "HTTPError"}


def package_of(value: Any) -> str:
    """The top-level package of a module, a class, or an object's class."""
    kind = value if isinstance(value, type) else type(value)
    return str(value.__name__ if issubclass(type(value), ModuleType) else kind.__module__).partition(".")[0]


def client_among(values: Iterable[object]) -> ModuleType | None:
    """The first loaded client that one of these comes from."""
    return next((sys.modules[name] for name in map(package_of, values) if name in STATUS_ERRORS), None)


def describe_exchange(error: Exception) -> JsonObject:
    """Of a request only the method and URL are kept, since its headers hold credentials."""
    found: JsonObject = {}
    request = vars(error).get("request", vars(error).get("_request"))
    if package_of(response := getattr(error, "response", None)) in STATUS_ERRORS and response is not None:
        body = b""
        with suppress(RuntimeError):  # a stream that was never read, or a response made by hand
            request = request or response.request
            body = response.content or b""
        real = Response(response.status_code, list(response.headers.items()), body)
        found["response"] = jsontext.loads(to_observation(real, ADDRESS).text)
    if package_of(request) in STATUS_ERRORS and request is not None:
        found["request"] = {"method": request.method, "url": str(request.url)}
    return found


def rebuild_exchange(client: Any, fields: JsonObject) -> dict[str, Any]:
    """The client's own objects for the `request` and `response` among an error's fields."""
    sent = as_object(fields.get("request"))
    method, url = str(sent.get("method") or "GET"), str(sent.get("url") or ADDRESS)
    is_requests = client.__name__ == "requests"
    request = client.Request(method, url).prepare() if is_requests else client.Request(method, url)
    if "status" not in as_object(fields.get("response")):
        return {"request": request}
    reply = to_response(Observation(jsontext.dumps(fields["response"]).decode(), is_error=True), url)
    if is_requests:
        response = client.Response()
        response.status_code, response.reason, response.raw = reply.status, phrase_of(reply.status), BytesIO(reply.body)
        response.request, response.url = request, url
        response.headers.update(reply.headers)
    else:
        response = client.Response(reply.status, headers=list(reply.headers), content=reply.body, request=request)
    return {"request": request, "response": response}
