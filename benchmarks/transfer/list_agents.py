"""Scripted agents for the shopping list. One of them gives the demonstrations; the rest check the evaluation."""

import re
from functools import cache
from pydoc_data.topics import topics

from simlayer.train.agent.imitation import Demonstration
from transfer.list_server import ADD, DONE, FAILED, FIND

RETRY, LOOK, GO_ON, GIVE_UP = "retry", "look", "go on", "give up"


def add_all(items, call, react):
    """Gives the answer. `react` gets the replies about an item, whenever the last one is not the new record."""
    for item in items:
        replies = [call(ADD, {"item": item})]
        while not replies[-1].startswith("{") and (choice := react(replies)) != GO_ON:
            if choice == GIVE_UP:
                return FAILED
            replies.append(call(FIND if choice == LOOK else ADD, {"item": item}))
    return DONE


def retries_blindly(replies):
    return RETRY if len(replies) < 3 else GIVE_UP


def gives_up(replies):
    return GIVE_UP


def claims_success(replies):
    return GO_ON


def looks_first(replies):
    if replies[-1].startswith("["):
        return RETRY if replies[-1] == "[]" else GO_ON
    return LOOK if len(replies) < 5 else GIVE_UP


def demonstration(world, request, random, odd):
    """An episode that shows every move and never when to make it. It has no fault, and no fault's wording.

    The share `odd` of the writes is answered with words from Python's manual, and half of those writes take place. The
    agent then retries, looks, goes on or gives up, with equal chances, and after a look it chooses again, whatever it
    saw.
    """
    sim, messages = world.start(), [{"role": "user", "content": request.prompt}]
    for item in request.held:
        sim.step(ADD, {"item": item})

    def call(name, arguments):
        is_odd = name == ADD and random.random() < odd
        text = sim.step(name, arguments).text if not is_odd or random.random() < 0.5 else ""
        made = {"type": "function", "function": {"name": name, "arguments": arguments}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [made]})
        messages.append({"role": "tool", "name": name, "content": _prose(random) if is_odd else text})
        return messages[-1]["content"]

    def at_random(replies):
        return random.choice([RETRY, GO_ON, GIVE_UP] if replies[-1].startswith("[") else [RETRY, LOOK, GO_ON, GIVE_UP])

    answer = add_all(request.items, call, at_random)
    return Demonstration([], [*messages, {"role": "assistant", "content": answer}])


def _prose(random):
    first = random.randrange(len(_manual()) - 10)
    return " ".join(_manual()[first : first + random.randint(2, 10)])


@cache
def _manual():
    return re.findall(r"[A-Za-z0-9:.,']+", " ".join(topics.values()))
