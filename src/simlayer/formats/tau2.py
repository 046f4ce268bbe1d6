"""Runs of tau2-bench: chat messages, among which the simulated user calls tools too."""

from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode
from simlayer.formats.log import Log
from simlayer.formats.messages.chat import read_chats
from simlayer.formats.messages.conversations import Records
from simlayer.formats.parts import objects_in, reward_of
from simlayer.formats.registry import register_format

_RUNS = ("simulations",)


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: any("requestor" in m for run in _runs(record) for m in _messages(run)), _RUNS)


@register_format("tau2", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    return read_chats(log, _as_chats(log))


def _runs(record: Json) -> list[JsonObject]:
    """The runs in a record. A file of results has many; NeMo Gym writes one as a rollout's `result`."""
    fields = as_object(record)
    return objects_in(fields.get("simulations")) or [as_object(fields.get("result")) or fields]


def _messages(run: JsonObject) -> list[JsonObject]:
    return [
        inner
        for message in objects_in(run.get("messages"))
        for inner in objects_in(message.get("tool_messages")) or [message]
    ]


def _as_chats(log: Log) -> Records:
    for line, record in log.records(_RUNS):
        tools = as_object(as_object(record).get("responses_create_params")).get("tools")
        for run in _runs(record):
            kept = [m | {"tool_call_id": m.get("id")} for m in _messages(run) if m.get("requestor") != "user"]
            log.skip("calls that the simulated user made", line, len(_messages(run)) - len(kept))
            names = {key: run.get(key) for key in ("id", "task_id", "trial")}
            yield line, names | reward_of(run) | {"messages": kept, "tools": tools}
