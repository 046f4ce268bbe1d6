"""A log format: JSON lines, one for each call, in which the sessions are mixed."""

from collections.abc import Iterator

import simlayer


def detect(log: simlayer.Log) -> bool:
    return log.opens_with(lambda record: isinstance(record, dict) and "queue_session" in record)


@simlayer.register_format("queue-audit", detect=detect)
def read(log: simlayer.Log) -> Iterator[simlayer.Episode]:
    sessions: dict[str, list[simlayer.Step]] = {}
    for line, record in log.records():
        match record:
            case {"queue_session": str(session), "op": str(op), "params": dict(params), "result": str(result)}:
                step = simlayer.Step(op, params, result, is_error=not record.get("ok"))
                sessions.setdefault(session, []).append(step)
            case _:
                log.skip("lines that are no call with a reply", line)
    for session, steps in sessions.items():
        yield simlayer.Episode(id=f"{log.stem}:{session}", domain="queue", steps=steps)
