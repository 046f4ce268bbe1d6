"""AgentWorldBench's rows. A row repeats its episode's turns up to the one asked for, so the longest row is read."""

from collections.abc import Iterator
from contextlib import closing

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import DOMAINS, Episode, Step, checked_domain
from simlayer.formats.bench_turns import read_action, read_turn, strip_heading
from simlayer.formats.call_text import parse_call
from simlayer.formats.log import Log
from simlayer.formats.parts import as_label, objects_in
from simlayer.formats.registry import register_format
from simlayer.formats.spool import Spool


def detect(log: Log) -> bool:
    return _is_row(next(log.records(), (0, None))[1])


@register_format("agentworldbench", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    with closing(Spool()) as rows:
        for line, row in log.records():
            if not _is_row(row) or not (turns := _turns(row)):
                log.skip("records that are not benchmark rows", line)
            elif (domain := str(row.get("task", "mcp")).rpartition("/")[2]) not in DOMAINS:
                log.skip("rows of an unknown domain", line)
            else:
                first = read_turn(turns[0][0])
                # Only the actions are compared, since a row's last prompt also asks for the answer.
                turns = [(read_turn(prompt).action, response) for prompt, response in turns]
                start = [first.task, first.state, row.get("x_state")]
                kept = [line, domain, as_label(row.get("id")) or line, turns, start, row.get("x_turns")]
                rows.add(jsontext.digest([domain, row.get("id"), start, turns[0]]), kept, -len(turns))
        for key in rows:
            taken: list[Json] = []
            for line, domain, name, turns, (task, screen, state), marks in rows.items(key):
                if not any(longer[: len(turns)] == turns for longer in taken):  # ids are not unique
                    taken.append(turns)
                    if steps := list(_steps(turns, objects_in(marks), domain, log, line)):
                        yield Episode(
                            id=f"{domain}-{name}",
                            domain=checked_domain(domain),
                            task=task or None,
                            state=state if isinstance(state, dict) else None,
                            initial_observation=screen or None,
                            steps=steps,
                        )


def _is_row(record: Json) -> bool:
    return {"prompt", "response", "turn_idx"} <= as_object(record).keys()


def _turns(row: JsonObject) -> list[tuple[str, str]]:
    """Each prompt of a row with its response."""
    prompts, responses = (row[key] if isinstance(row[key], list) else [row[key]] for key in ("prompt", "response"))
    pairs = zip([*prompts, row.get("current_prompt")], responses, strict=False)
    return [(asked, told) for asked, told in pairs if isinstance(asked, str) and isinstance(told, str)]


def _steps(turns: list[list[str]], marks: list[JsonObject], domain: str, log: Log, line: int) -> Iterator[Step]:
    """`marks` are the row's `x_turns`, which say whether a turn failed or met a fault, and what its text lacks."""
    for (written, response), mark in zip(turns, marks if len(marks) == len(turns) else [{}] * len(turns), strict=True):
        if (action := parse_call(mark.get("action")) or read_action(written, domain)) is None:
            log.skip("actions in no form that their domain has", line)
            continue
        failed, fault = mark.get("is_error") is True, as_object(mark.get("fault")) or None
        yield Step(
            action.tool,
            action.arguments,
            reply if isinstance(reply := mark.get("reply"), str) else strip_heading(response),
            is_error=failed,
            server=action.server,
            source="fault" if fault else "real",
            fault=fault,
        )
