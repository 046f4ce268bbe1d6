"""Taking the secrets out of states and episodes, so that each secret has one placeholder in all of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from simlayer.core.jsontext import Json, JsonObject, dumps, loads, parsed
from simlayer.core.placeholders import PLACEHOLDER, key_id, own_key_id, unkeyed_placeholder
from simlayer.core.records import Episode, Step
from simlayer.core.redaction import Placeholders, default_redactor
from simlayer.core.redaction.replacing import map_texts
from simlayer.core.state import leaves

States = list[JsonObject | None]


def redact_together(states: States, files: Sequence[Sequence[Episode]]) -> tuple[States, list[list[Episode]]]:
    """The states, and the episodes of each file. These may have been redacted already, here or elsewhere, or not."""
    redactor = default_redactor()
    originals: dict[str, str] = {}
    # Episodes share their lists of tools, which hold no data of the state's.
    tools = {id(e.tools): e.tools for episodes in files for e in episodes}
    tools = {key: redactor.redact(value) for key, value in tools.items()}
    rows = [[episode.to_json() | {"tools": None} for episode in episodes] for episodes in files]
    recorded = _placeholders(rows)
    data: JsonObject = {"states": [redactor.redact(state, originals) for state in states]}
    data["rows"] = [[redactor.redact(row, originals) for row in file] for file in rows]
    unkeyed = {keyed: old for keyed, secret in originals.items() if (old := unkeyed_placeholder(secret)) in recorded}
    data = _renamed(data, unkeyed)
    # What is a secret by its label in one place may stand without a label in another.
    in_states, in_rows = _placeholders(data["states"]), _placeholders(data["rows"])
    if in_rows - in_states:
        data["states"] = _hidden(data["states"], in_rows - in_states)
        in_states = _placeholders(data["states"])
    if known := in_states | {unkeyed.get(keyed, keyed) for keyed in originals}:
        data["rows"] = _hidden(data["rows"], known)
    if len(set(map(key_id, in_states | in_rows))) > 1:
        data = _renamed(data, _pairs_across_keys(data["states"], data["rows"]))
    episodes = [
        [Episode.from_json(row | {"tools": tools[id(e.tools)]}) for row, e in zip(file, given, strict=True)]
        for file, given in zip(data["rows"], files, strict=True)
    ]
    return data["states"], episodes


def _placeholders(value: Json) -> set[str]:
    return set(PLACEHOLDER.findall(dumps(value).decode()))


def _renamed(value: Json, names: dict[str, str]) -> Json:
    return loads(PLACEHOLDER.sub(lambda m: names.get(m[0], m[0]), dumps(value).decode())) if names else value


def _hidden(value: Json, placeholders: set[str]) -> Json:
    """With the secrets of these placeholders replaced. Large data repeats its texts, so each is looked at once."""
    hide = cache(Placeholders(sorted(placeholders)).hide)
    return map_texts(value, lambda text, _: str(hide(text)))


def _pairs_across_keys(states: States, files: Sequence[Sequence[JsonObject]]) -> dict[str, str]:
    """One placeholder for each secret that the states and the episodes have under different keys.

    Another key's placeholders cannot be computed. One is taken for a field of a record in the state if a call that
    succeeded shows it under that field's name, along with a value that no other such record has.
    """
    records: dict[str, list[JsonObject]] = defaultdict(list)  # by the name of a field that holds a secret
    for name, record in _secret_fields(states):
        records[name].append(record)
    owners: dict[tuple[str, Json], set[str]] = defaultdict(set)
    for name, found in records.items():
        for record in found:
            for value in (None, *(value for value in record.values() if type(value) in (str, int))):
                owners[name, value].add(record[name])
    votes = Counter[tuple[str, str]]()
    steps = (Step.from_json(step) for rows in files for row in rows for step in row["steps"])
    for step in (step for step in steps if not step.reply.failed):
        for name, shown in _secret_fields([step.arguments, parsed(step.observation)]):
            values = [None, *shown.values(), *(leaf for _, leaf in leaves(step.arguments))]
            holders = [owners.get((name, value), set()) for value in values if type(value) in (str, int, type(None))]
            if len(candidates := {own for each in holders if len(each) == 1 for own in each}) == 1:
                votes[candidates.pop(), shown[name]] += 1
    same: dict[str, dict[str, str]] = {}  # for a placeholder of the states, those of its secret by their key
    taken = _placeholders(states)
    for (in_state, in_episode), _ in votes.most_common():
        known = same.setdefault(in_state, {key_id(in_state): in_state})
        if in_episode not in taken and known.setdefault(key_id(in_episode), in_episode) == in_episode:
            taken.add(in_episode)
    # An agent's secret can be checked against a placeholder of this user's key, or of none.
    names: dict[str, str] = {}
    for in_state, known in same.items():
        names |= dict.fromkeys(known.values(), known.get("") or known.get(own_key_id()) or in_state)
    return names


def _secret_fields(value: Json) -> Iterator[tuple[str, JsonObject]]:
    """Each field whose whole value is a placeholder, with the object that has it."""
    if isinstance(value, dict):
        yield from (
            (name, value) for name, item in value.items() if isinstance(item, str) and PLACEHOLDER.fullmatch(item)
        )
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secret_fields(item)
