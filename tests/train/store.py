"""A key-value store's episodes, worked out without simlayer."""

from random import Random

from support import episode


def episodes_of(count, length=6):
    return [episode(number, *_steps(Random(number), length), task=f"task {number // 2}") for number in range(count)]


def _steps(random, length):
    items = {}
    for _ in range(length):
        key = random.choice("abc")
        if random.random() < 0.45:
            items[key] = f"v{random.randrange(10_000)}"
            yield "set", {"key": key, "value": items[key]}, "OK"
        elif key in items:
            yield "get", {"key": key}, items[key]
        else:
            yield "get", {"key": key}, f"No key {key}", {"is_error": True}
