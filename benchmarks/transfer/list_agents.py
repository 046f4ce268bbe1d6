"""Scripted agents for the shopping list. One of them gives the demonstrations; the rest check the evaluation."""

import re
from functools import cache
from pydoc_data.topics import topics

from simlayer.train.agent.imitation import Demonstration
from transfer.list_server import ADD, DONE, FAILED, LIST

RETRY, LOOK, GO_ON, GIVE_UP = "retry", "look", "go on", "give up"


def add_all(items, call, react):
    """Gives the answer. `react` gets the item and the replies about it, whenever the last one is not the new record."""
    for item in items:
        replies = [call(ADD, {"item": item})]
        while not replies[-1].startswith("{") and (choice := react(item, replies)) != GO_ON:
            if choice == GIVE_UP:
                return FAILED
            replies.append(call(LIST, {}) if choice == LOOK else call(ADD, {"item": item}))
    return DONE


def retries_blindly(item, replies):
    return RETRY if len(replies) < 3 else GIVE_UP


def gives_up(item, replies):
    return GIVE_UP


def claims_success(item, replies):
    return GO_ON


def looks_first(item, replies):
    if replies[-1].startswith("["):
        return GO_ON if f'"{item}"' in replies[-1] else RETRY
    return LOOK if len(replies) < 5 else GIVE_UP


def demonstration(world, request, random, odd, conditional):
    """An episode that shows every move and never when to make it. It has no fault, and no fault's wording.

    The share `odd` of the writes is answered with words from Python's manual, and half of those writes take place. The
    agent then retries, looks, goes on or gives up, with equal chances, and after a look it chooses again, whatever the
    list shows. The share `conditional` of the episodes instead asks for only what is missing, and has no odd reply:
    there the policy learns to read a list.
    """
    sim, prompt, items, held = world.start(), request.prompt, request.items, request.held
    if checks := random.random() < conditional:
        held = held + [item for item in items if random.random() < 0.5]
        prompt = prompt.replace(".", " if they are missing.")
    for item in random.sample(held, len(held)):
        sim.step(ADD, {"item": item})
    messages = [{"role": "user", "content": prompt}]

    def call(name, arguments):
        is_odd = name == ADD and not checks and random.random() < odd
        text = sim.step(name, arguments).text if not is_odd or random.random() < 0.5 else ""
        made = {"type": "function", "function": {"name": name, "arguments": arguments}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [made]})
        messages.append({"role": "tool", "name": name, "content": _prose(random) if is_odd else text})
        return messages[-1]["content"]

    def at_random(item, replies):
        return random.choice([RETRY, GO_ON, GIVE_UP] if replies[-1].startswith("[") else [RETRY, LOOK, GO_ON, GIVE_UP])

    if checks:
        call(LIST, {})
    answer = add_all([item for item in items if item not in held], call, at_random)
    return Demonstration([], [*messages, {"role": "assistant", "content": answer}])


def _prose(random):
    first = random.randrange(len(_manual()) - 10)
    return " ".join(_manual()[first : first + random.randint(2, 10)])


@cache
def _manual():
    return re.findall(r"[A-Za-z0-9:.,']+", " ".join(topics.values()))
