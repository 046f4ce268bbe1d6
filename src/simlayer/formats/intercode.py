"""InterCode's results for its bash environment: an object of tasks, each with the commands typed and their output."""

from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode, Step
from simlayer.formats.log import Log
from simlayer.formats.parts import reward_of
from simlayer.formats.registry import register_format


def detect(log: Log) -> bool:
    return bool(_tasks(next(log.records(), (0, None))[1]))


@register_format("intercode", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    for line, record in log.records():
        for name, task in _tasks(record).items():
            if task.get("environment", "ic_bash") not in ("ic_bash", "ic_ctf"):
                log.skip("InterCode tasks that are not in bash", line)
            elif steps := _steps(task["turn_history"], log, line):
                query = task.get("query")
                task_text = query if isinstance(query, str) else None
                reward = reward_of(as_object(task.get("summary")))
                yield Episode(id=f"{log.stem}-{name}", domain="terminal", task=task_text, steps=steps, extra=reward)


def _tasks(record: Json) -> JsonObject:
    entries = record.items() if isinstance(record, dict) else ()
    return {
        name: task for name, task in entries if isinstance(task, dict) and isinstance(task.get("turn_history"), dict)
    }


def _steps(history: JsonObject, log: Log, line: int) -> list[Step]:
    commands, outputs, succeeded = (
        part if isinstance(part := history.get(name), list) else []
        for name in ("actions", "observations", "valid_action")
    )
    steps = [
        Step("bash", {"command": command}, output, is_error=succeeded[turn : turn + 1] == [False])
        for turn, (command, output) in enumerate(zip(commands, outputs, strict=False))
        if isinstance(command, str) and isinstance(output, str)
    ]
    log.skip("calls with no reply", line, len(commands) - len(steps))
    return steps
