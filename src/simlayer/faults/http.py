"""Faults on the routes of an HTTP API: errors have a status, a connection can fail, and kinds change only the body."""

from collections.abc import Iterable
from http import HTTPStatus

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.http.replies import NO_BODY, HttpReply, http_reply, parse_reply, status_of
from simlayer.core.jsontext import NOT_JSON, JsonObject
from simlayer.core.records import Action, Observation, Step
from simlayer.faults.wording import ErrorTemplates, status_for

_GATEWAY_ERRORS = (500, 502, 503)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class HttpErrors:
    """Words an error as a recorded one with its status, and else in the frame of the API's other errors."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        errors = [(step, parse_reply(step.reply)) for step in steps if step.is_error]
        self._by_status = {reply.status: (step, reply) for step, reply in errors}
        in_json = [_as_body(step, reply) for step, reply in errors if isinstance(reply.body, dict)]
        self._frames = ErrorTemplates(in_json) if in_json else None

    def word(self, mode: str, action: Action, problem: str, seconds: float) -> Observation:
        """A `mode` that is a status says `problem` in any case, unless that is only the status's usual phrase."""
        status = status_for(mode)
        if mode == "error":
            status = next((each for each in _GATEWAY_ERRORS if each in self._by_status), status)
        if status in self._by_status and (not mode.isdecimal() or problem == phrase_of(status)):
            step, (_, headers, body) = self._by_status[status]
            if (
                mode == "rate_limit"
                and mode in (own := ErrorTemplates([_as_body(step, HttpReply(0, {}, body))])).phrases
            ):
                text = own.word(mode, action, problem, seconds).text  # with the time that is left now
                body = text if isinstance(body, str) else jsontext.parsed(text)
        else:
            framed = jsontext.parsed(self._frames.word(mode, action, problem, seconds).text) if self._frames else None
            headers, body = {}, framed if isinstance(framed, dict) else {"message": problem}
        return http_reply(status, body, headers | ({"retry-after": round(seconds)} if status == 429 else {}))


class BodyView:
    """Shows a kind of fault the body of each reply, and puts what it makes of that back under the status."""

    def __init__(self) -> None:
        self._shown: list[tuple[Observation, Observation]] = []

    def show(self, whole: Observation) -> Observation:
        self._shown.append((body := replace(whole, text=_body_text(parse_reply(whole))), whole))
        return body

    def restore(self, made: Observation) -> Observation:
        if unchanged := next((whole for body, whole in self._shown if body is made), None):
            return unchanged
        if made.is_error and status_of(made.text):
            return made
        status, headers, body = parse_reply(self._shown[-1][1] if self._shown else made)
        is_text = isinstance(body, str) and "content-type" in headers
        if is_text or (data := jsontext.parsed(made.text)) is NOT_JSON:
            headers, data = {"content-type": "application/json"} | headers, made.text
        status = max(status, 400) if made.is_error else status
        return replace(made, text=http_reply(status, data, headers).text, structured=None)


def with_failure(reply: Observation, connection: str, seconds: float) -> Observation:
    """The reply, with what becomes of the connection. See `core.http.Response`."""
    failure: JsonObject = {"connection": connection, **({"seconds": seconds} if connection == "stall" else {})}
    return replace(reply, text=jsontext.dumps(jsontext.loads(reply.text) | failure).decode())


def phrase_of(status: int) -> str:
    return _PHRASES.get(status, "Error")


def _body_text(reply: HttpReply) -> str:
    if reply.body is NO_BODY:
        return ""
    return reply.body if isinstance(reply.body, str) else jsontext.dumps(reply.body).decode()


def _as_body(step: Step, reply: HttpReply) -> Step:
    return Step(step.tool, {}, _body_text(reply), is_error=True)
