"""Trajectories of mini-swe-agent: a command in a fenced block or a tool call, and a message with its exit status."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode, Observation
from simlayer.formats.log import SAMPLED, Log
from simlayer.formats.messages.shapes import read_message
from simlayer.formats.pairing import LoggedCall, LoggedReply, Message, Pairing
from simlayer.formats.parts import as_label, objects_in, text_of
from simlayer.formats.registry import register_format

_FENCED = re.compile(r"```(?:mswea_bash_command|bash)[ \t]*\r?\n(.*?)\r?\n```", re.DOTALL)
_STATUS = re.compile(r"<returncode>(-?\d{1,9})</returncode>\r?\n")
_OUTPUT = re.compile(r"<output>\r?\n(.*)</output>\s*", re.DOTALL)
_SUBMITTING = re.compile(r"echo +(COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT)")


def detect(log: Log) -> bool:
    for _, record in islice(log.records(), SAMPLED):
        if str(as_object(record).get("trajectory_format")).startswith("mini-swe-agent"):
            return True
        if any(m.get("role") == "user" and _STATUS.match(text_of(m.get("content"))) for m in _messages(record)):
            return True
    return False


@register_format("mini-swe-agent", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    for line, name, messages in _trajectories(log):
        pairing, calls = Pairing(), list[LoggedCall]()
        # Later messages in the user's name come from the harness.
        for message in takewhile(lambda message: message["role"] != "assistant", messages):
            pairing.add(Message(message["role"], text_of(message.get("content"))))
        for message in messages:
            if message.get("role") == "assistant":
                pairing.add(Message("assistant", text_of(message.get("content")), calls := _calls(message, log, line)))
            elif message.get("role") == "tool" or calls:
                command = str((calls[-1].arguments or {}).get("command")) if calls else ""
                reply = LoggedReply(as_label(message.get("tool_call_id")), None, _observation(message, command))
                pairing.add(Message("tool", replies=[reply]))
                calls = calls if message.get("role") == "tool" and len(calls) > 1 else []
        if steps := pairing.take_steps(log, line):
            yield Episode(id=name, domain="swe", task=pairing.task, steps=steps, extra=pairing.extra)
        else:
            log.skip("trajectories with no answered call", line)


def _messages(record: Json) -> list[JsonObject]:
    fields = as_object(record)
    listed = [fields] if "role" in fields else objects_in(fields.get("messages", record))
    return [each | {"role": each["role"].strip().lower()} for each in listed if isinstance(each.get("role"), str)]


def _trajectories(log: Log) -> Iterator[tuple[int, str, list[JsonObject]]]:
    """Each trajectory's line, name and messages. Early versions wrote only the array of messages."""
    bare, stem = list[JsonObject](), log.stem.removesuffix(".traj")
    for line, record in log.records():
        if "role" in as_object(record):
            bare += _messages(record)
        else:
            yield line, as_label(as_object(record).get("instance_id")) or stem, _messages(record)
    if bare:
        yield 1, stem, bare


def _calls(message: JsonObject, log: Log, line: int) -> list[LoggedCall]:
    if message.get("tool_calls"):
        return [call for each in read_message(message) or () for call in each.calls]
    listed = [action.get("command") for action in objects_in(as_object(message.get("extra")).get("actions"))]
    if len(commands := listed or _FENCED.findall(text_of(message.get("content")))) != 1:
        log.skip("turns without exactly one command", line)
        return []
    return [LoggedCall(None, "bash", {"command": str(commands[0]).strip()})]


def _observation(message: JsonObject, command: str) -> Observation:
    """What the command printed, without the agent's template around it.

    The agent does not log the line that a submitting command prints first, so that is put back.
    """
    text, extra = text_of(message.get("content")), as_object(message.get("extra"))
    if isinstance(extra.get("raw_output"), str):
        return Observation(extra["raw_output"], is_error=bool(extra.get("returncode")))
    if status := _STATUS.search(text):
        whole = _OUTPUT.fullmatch(rest := text[status.end() :])
        return Observation(whole[1] if whole else rest, is_error=int(status[1]) != 0)
    if "returncode" in (fields := as_object(jsontext.parsed(text))):
        return Observation(str(fields.get("output", text)), is_error=bool(fields["returncode"]))
    if submitting := _SUBMITTING.match(command):
        return Observation(f"{submitting[1]}\n{text}")
    return Observation(text, is_error=True)  # it timed out, or the user refused it
