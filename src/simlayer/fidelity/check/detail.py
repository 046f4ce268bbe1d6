"""One step in full: both replies, the earlier calls on the same records, and the state that they left."""

from collections.abc import Iterator, Sequence

from simlayer.core import jsontext
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.fidelity.check.recorded_values import RecordedValues, is_id_field, mentions, plain_text, step_text
from simlayer.fidelity.check.report import EarlierCall, Miss, StepDetail
from simlayer.fidelity.check.steps import Attempt, CheckedStep

_MOST_CALLS = 8
_MOST_PARTS = 6
_RECORD_SIZE = 1200  # bytes of JSON up to which a part of the state is shown whole


def step_detail(place: str, steps: Sequence[CheckedStep], misses: Sequence[Miss], values: RecordedValues) -> StepDetail:
    """`place` is `EPISODE:STEP`."""
    at = next((index for index, each in enumerate(steps) if each.place == place), None)
    if at is None:
        example = f", such as {(misses[0] if misses else steps[0]).place}" if steps else ""
        raise InputError(f"no recorded step is at {place!r}; give EPISODE:STEP{example}")
    checked = steps[at]
    attempt = (checked.failed or checked.attempts)[0]
    replayed, step = attempt.replayed, checked.step
    names = values.record_names(step)
    names = (names & {name for _, name in values.references(step)} if values.writes(step) else names) or names
    names |= _differing_records(attempt, values) if checked.failed else set()
    is_shared = values.world.spec.backend == "shared"
    before = [each for each in steps[:at] if is_shared or each.episode is checked.episode]
    related = [each for each in before if _is_about(each.step, names, values)]
    related = [each for each in related if values.writes(each.step) or each is related[0] or each is related[-1]]
    state = replayed.before.state
    ours = {str(replayed.matcher.translate_data(name)) for name in names}
    parts = dict(list(_parts(state, "state", ours))[:_MOST_PARTS])
    return StepDetail(
        place=place,
        tool=step.action.tool_id,
        miss=next((miss for miss in misses if miss.place == place), None),
        mode=attempt.mode,
        arguments=replayed.matcher.translate(step.performed).arguments,
        real=step.observation,
        simulated=attempt.text if attempt.answered else None,
        diff=attempt.diff if checked.failed and attempt.answered else [],
        earlier=[
            EarlierCall(
                each.place, each.step.action.tool_id, each.step.arguments, each.step.observation, bool(each.failed)
            )
            for each in related[-_MOST_CALLS:]
        ],
        state=parts or {f"state[{key!r}]": _outline(value) for key, value in state.items()},
    )


def _differing_records(attempt: Attempt, values: RecordedValues) -> set[str]:
    """The names of the records in the lines that differ, as in a list that has one too many."""
    if not attempt.answered:
        return set()
    differing = "\n".join(attempt.diff[:12]) or attempt.text[:300]
    both = [reply_data(attempt.replayed.step.observation), reply_data(attempt.text)]
    names = {text for field, text in leaves(both) if is_id_field(field) and not text.isdecimal()}
    texts = {value for _, step in values.steps() for _, value in values.open_values(step) if len(value.split()) > 2}
    return {name for name in names if mentions(differing, name)} | set(values.names_in(differing)) or {
        text for text in texts if mentions(differing, text)
    }


def _is_about(step: Step, names: set[str], values: RecordedValues) -> bool:
    """A bare number names a record only in an argument for ids, or as such a field of a write's reply."""
    data = reply_data(step.observation)
    made = data.items() if isinstance(data, dict) and values.writes(step) else ()
    ids = {name for _, name in values.references(step)} | {str(value) for key, value in made if is_id_field(key)}
    return any(name in ids if name.isdecimal() else mentions(step_text(step), name) for name in names)


def _parts(value: Json, path: str, names: set[str]) -> Iterator[tuple[str, Json]]:
    """The largest parts of `value` that are short enough to show, and that hold one of the names or are kept by it."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        text = plain_text(child)
        if key in names or any(mentions(text, name) for name in names):
            is_record = isinstance(child, dict) and any(item in names for item in child.values() if type(item) is str)
            if key in names or is_record or len(jsontext.dumps(child)) <= _RECORD_SIZE:
                yield f"{path}[{key!r}]", child
            else:
                yield from _parts(child, f"{path}[{key!r}]", names)


def _outline(value: Json) -> Json:
    if isinstance(value, dict | list) and len(jsontext.dumps(value)) > _RECORD_SIZE:
        return f"<{len(value):,} {'keys' if isinstance(value, dict) else 'items'}>"
    return value
