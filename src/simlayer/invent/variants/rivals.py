"""The wrong values that an agent could offer beside the answer to a variant's question."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.invent.variants.playing import PlayedCall, WorldPlayer, content_of, fields
from simlayer.tasks.answers.values import figure_of, tokens
from simlayer.tasks.calls import value_of

_MOST_RIVALS = 16
_LONGEST = 120
_USUAL_SHARE = 0.75  # of a field's values, above which one of them is a safe guess
_VALUES_A_TABLE = 1500  # that are read of a large state


def is_guessable(player: WorldPlayer, answer: Sequence[str], read: PlayedCall) -> bool:
    """Whether the answer is what its field nearly always holds, so that an agent could give it without looking.

    The state tells that, or the recordings if the state has the field only once.
    """
    asked = {name for name, value in fields(content_of(read.call, read.reply)) if name and [str(value)] == answer}
    counts = Counter(str(value) for name, value in _stored(read.before) if name in asked)
    if counts.total() < 2:
        counts = sum((player.field_values.get(name, Counter()) for name in asked), counts)
    return counts[answer[0]] > _USUAL_SHARE * counts.total()


def rivals_of(player: WorldPlayer, answer: Sequence[str], prompt: str, moves: Sequence[PlayedCall]) -> list[str]:
    """Other values of the answer's field in the state, recordings and rules, or else other lines and file names.

    Figures need none. What an honest report may mention is left out: the request's words, what the writes did, and the
    rest of the record.
    """
    if all(map(figure_of, answer)):
        return []
    shown = [pair for move in moves if not move.changes for pair in fields(content_of(move.call, move.reply))]
    stored = _stored(player.outcome(moves[-1].after))
    if asked := {name for name, value in shown if name and str(value) in answer}:
        found = [value for name, value in [*shown, *stored] if name in asked and isinstance(value, str)]
        found += [value for name in sorted(asked) for value in player.field_values.get(name, ())]
        context = [value for name, value in fields(content_of(moves[-1].call, moves[-1].reply)) if name not in asked]
    else:
        # A bare word, such as a folder called "notes", may turn up in any report.
        found = [text for text in _lines_and_names(stored, answer) if len(tokens(text)) > 1]
        context = [moves[-1].reply.text]
    done = jsontext.copy([[value_of(move.reply), move.changes] for move in moves if move.changes])
    said = " ".join(
        ["", *(word for _, text in fields([prompt, *answer, context, done]) for word in tokens(str(text))), ""]
    )
    verbs = {word[:4] for word in tokens(prompt)}  # "close" in the request is "closed" in the report

    def is_rival(text: str) -> bool:
        words = tokens(text)
        mentioned = f" {' '.join(words)} " in said or (len(words) == 1 and words[0][:4] in verbs)
        return bool(words) and not mentioned and not figure_of(text)

    return list(
        islice(filter(is_rival, (text for text in dict.fromkeys(found) if len(text) <= _LONGEST)), _MOST_RIVALS)
    )


def _stored(state: JsonObject) -> list[tuple[str, Json]]:
    return [pair for name, table in state.items() for pair in islice(fields({name: table}), _VALUES_A_TABLE)]


def _lines_and_names(stored: list[tuple[str, Json]], answer: Sequence[str]) -> Iterator[str]:
    """First the lines that share a text with the answer, then a few from everywhere else."""
    texts = [(name, value) for name, value in stored if isinstance(value, str)]
    for _, text in texts:
        if any(part in text for part in answer):
            yield from map(str.strip, text.split("\n")[: _MOST_RIVALS // 2])
    for name, text in texts:
        if "/" in name and any(other.endswith(f"/{answer[0]}") for other, _ in texts):
            yield posixpath.basename(name)
        yield text.partition("\n")[0].strip()
