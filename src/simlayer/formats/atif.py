"""Harbor's Agent Trajectory Interchange Format: a step's `tool_calls`, answered by its `observation.results`."""

from collections.abc import Iterator
from itertools import islice

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode, Observation
from simlayer.formats.guessing import guess_domain
from simlayer.formats.log import Log
from simlayer.formats.pairing import LoggedCall, LoggedReply, Message, Pairing
from simlayer.formats.parts import absolute_path, arguments_of, as_label, objects_in
from simlayer.formats.registry import register_format
from simlayer.formats.tool_lists import tools_of

_FAILED = "[error] tool reported failure"  # the format has no flag for errors; Harbor ends the text with this
_TASK, _SCREEN = "\nTask Description:\n", "\n\nCurrent terminal state:\n"  # headings in the prompt of Terminus


def detect(log: Log) -> bool:
    return any(_is_trajectory(record) for _, record in islice(log.records(), 1))


@register_format("atif", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    for line, record in log.records():
        yield from _episodes(record, log, line)


def _is_trajectory(record: Json) -> bool:
    """Whether a record is an ATIF trajectory. `schema_version` is optional, so the shape counts too."""
    if not isinstance(record, dict) or not isinstance(record.get("steps"), list):
        return False
    unversioned = isinstance(record.get("agent"), dict) and any(
        "step_id" in step for step in objects_in(record["steps"])
    )
    return unversioned or str(record.get("schema_version")).startswith("ATIF")


def _episodes(trajectory: Json, log: Log, line: int) -> Iterator[Episode]:
    if not _is_trajectory(trajectory):
        log.skip("records that are not ATIF trajectories", line)
        return
    turns, agent = objects_in(trajectory["steps"]), as_object(trajectory.get("agent"))
    pairing = _paired(turns, log, line)
    if steps := pairing.take_steps(log, line):
        domain = guess_domain(steps)
        places = (as_object(turn.get("extra")).get("cwd") for turn in turns)
        cwd = next(filter(absolute_path, places), None)
        yield Episode(
            id=str(trajectory.get("trajectory_id") or trajectory.get("session_id") or log.stem),
            domain=domain,
            task=_task(turns),
            tools=tools_of(agent.get("tool_definitions")),
            state={"cwd": cwd} if cwd and domain == "swe" else None,
            steps=steps,
            extra=pairing.extra,
        )
    else:
        log.skip("trajectories with no answered call", line)
    for inner in objects_in(trajectory.get("subagent_trajectories")):
        yield from _episodes(inner, log, line)


def _paired(turns: list[JsonObject], log: Log, line: int) -> Pairing:
    pairing = Pairing()
    for turn in turns:
        calls = [_call(call) for call in objects_in(turn.get("tool_calls"))]
        if turn.get("is_copied_context"):
            log.skip("calls copied from another trajectory", line, len(calls))
            continue
        if turn.get("source", "agent") != "agent":
            pairing.add(Message(str(turn["source"]), _text(turn.get("message"))))
            continue
        results = objects_in(as_object(turn.get("observation")).get("results"))
        replies = [_reply(result, as_object(turn.get("extra")) if len(results) == 1 else {}) for result in results]
        if not calls:  # a reply with no id must not be taken for that of an earlier call
            log.skip("replies with no call", line, sum(reply.id is None for reply in replies))
            replies = [reply for reply in replies if reply.id is not None]
        elif len(calls) > 1 and len(replies) == 1 and replies[0].id is None:
            calls, replies = _merge_keystrokes(calls, replies, log, line)
        replies.sort(key=lambda reply: reply.id is None)
        pairing.add(Message("assistant", _text(turn.get("message")), calls, replies))
    return pairing


def _merge_keystrokes(
    calls: list[LoggedCall], replies: list[LoggedReply], log: Log, line: int
) -> tuple[list[LoggedCall], list[LoggedReply]]:
    """Several calls with one reply between them. Keystrokes become one call; any other calls are skipped."""
    typed = [call for call in calls if "keystrokes" in (call.arguments or {})]
    if not typed:
        log.skip("calls whose replies cannot be told apart", line, len(calls))
        return [], []
    log.skip("calls with no reply", line, len(calls) - len(typed))
    batch = LoggedCall(None, typed[0].name, {"commands": [call.arguments for call in typed]})
    return [batch] if len(typed) > 1 else typed, replies


def _call(call: JsonObject) -> LoggedCall:
    arguments = arguments_of(call.get("arguments") or {})
    return LoggedCall(as_label(call.get("tool_call_id")), as_label(call.get("function_name")), arguments)


def _reply(result: JsonObject, extra: JsonObject) -> LoggedReply:
    text, flags = _text(result.get("content")), extra | as_object(result.get("extra"))
    failed = flags.get("tool_result_is_error") is True or flags.get("is_error") is True or text.endswith(_FAILED)
    blocks = [_block(part) for part in objects_in(result.get("content"))]
    content = blocks if any(block["type"] != "text" for block in blocks) else None
    return LoggedReply(
        as_label(result.get("source_call_id")), None, Observation(text, is_error=failed, content=content)
    )


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in objects_in(content) if isinstance(part.get("text"), str))
    return "" if content is None else content if isinstance(content, str) else jsontext.dumps(content).decode()


def _block(part: JsonObject) -> JsonObject:
    """A content part as an MCP block. An image or a sound is a file beside the log, which is linked and not read."""
    if not (source := as_object(part.get("source"))):
        return {"type": "text", "text": _text([part])}
    link = {"type": "resource_link", "uri": str(source.get("path")), "name": str(part.get("type"))}
    return link | ({"mimeType": source["media_type"]} if "media_type" in source else {})


def _task(turns: list[JsonObject]) -> str | None:
    """The first user message, or only the task in it if it is a prompt of the Terminus agent."""
    asked = _text(next((turn.get("message") for turn in turns if turn.get("source") == "user"), None))
    return asked.partition(_TASK)[2].rpartition(_SCREEN)[0] or asked or None
