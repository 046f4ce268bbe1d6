"""Giving each reply a shape and its data."""

from collections.abc import Iterable, Sequence

from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.core.state import freeze, leaves
from simlayer.learn.decode.shape import Decoded, Shape
from simlayer.learn.search.synthesis.texts import parse_data
from simlayer.learn.search.wording import SLOT, KnownValues


def decode(steps: Sequence[Step], known: Iterable[Json] = ()) -> list[Decoded]:
    """One result for each step. `known` holds further values that replies may show, such as a state."""
    vocabulary = KnownValues([*known, *(step.arguments for step in steps)])
    shapes: dict[tuple[Json, ...], Shape] = {}
    longest: dict[Shape, int] = {}
    result = []
    for step in steps:
        text, reply = step.observation, step.reply
        outcome = step.action.tool_id, reply.failed, step.is_error, (step.error or {}).get("code")
        data: Json = text
        if text.lstrip()[:1] in ("[", "{") and (found := parse_data(text)):
            data = found[0]
            messages = [v for v in data.values() if isinstance(v, str)] if reply.failed and type(data) is dict else []
            key = type(data), *(vocabulary.split(message[:1500])[0] for message in messages)
            shape = shapes.setdefault((*outcome, key), Shape(*outcome))
            if len(text) > longest.get(shape, 0):
                longest[shape], shape.style = len(text), found[1:]
        elif "\n" in text or len(text) > 1500 or SLOT in text:
            shape = shapes.setdefault((*outcome, None), Shape(*outcome))
        else:
            wording, slots = vocabulary.split(text)
            names = [f"value{at}" for at in range(1, len(slots) + 1)]
            parts = [part for pair in zip(wording.split(SLOT), [*names, ""], strict=True) for part in pair][:-1]
            shape = shapes.setdefault((*outcome, wording), Shape(*outcome, wording=parts))
            numbers = {str(leaf): leaf for _, leaf in leaves(step.arguments) if type(leaf) in (int, float)}
            data = {name: numbers.get(slot, slot) for name, slot in zip(names, slots, strict=True)}
        result.append(Decoded(shape, freeze(data)))
    return result
