"""Requests to add two items to a shopping list, and the world that simlayer learns from recordings of the real one."""

import shutil
from itertools import permutations
from typing import NamedTuple

import simlayer
from simlayer.learn.learner import learn_folder
from transfer.list_server import ADD, DONE, FAILED, FIND, LIST, lists_holding
from transfer.worlds import set_tasks

ITEMS = """tea jam rice salt milk eggs figs kale oats peas tuna beef corn flour honey lemon mango onion pasta bread
sugar yeast basil cocoa""".split()  # noqa: SIM905

_RECORDED = 30


class Request(NamedTuple):
    items: tuple[str, str]
    held: list[str]  # what the list has at the start; the agent is not told

    @property
    def prompt(self):
        return 'Add "{}" and "{}".'.format(*self.items)


def drawn_apart(random, train, held_out):
    """Requests to train on and to hold out. No pair of items is in both, in either order."""
    tested = random.sample(pairs := list(permutations(ITEMS, 2)), held_out)
    rest = [pair for pair in pairs if pair not in tested and pair[::-1] not in tested]
    return [
        [Request(pair, random.sample([x for x in ITEMS if x not in pair], random.randint(0, 2))) for pair in part]
        for part in (random.choices(rest, k=train), tested)
    ]


def learned_world(folder, requests, random):
    """The recordings are of random calls, and have no fault."""
    if not (folder / "tasks.jsonl").exists():
        shutil.rmtree(folder, ignore_errors=True)
        (recordings := folder.with_suffix(".jsonl")).unlink(missing_ok=True)
        with lists_holding([[]] * _RECORDED) as lists:
            for each in lists:
                with simlayer.record(each, recordings) as recorded:
                    for item in random.choices(random.sample(ITEMS, 5), k=10):
                        tool = random.choice([ADD, ADD, FIND, FIND, LIST])
                        recorded.step(tool, {} if tool == LIST else {"item": item})
        learn_folder([recordings], folder)
        set_tasks(folder, [{"id": f"task-{n}", **_task(request)} for n, request in enumerate(requests)])
    return folder


def _task(request):
    (one, two), held, items = request.items, request.held, "pluck(reply, 'item')"
    done = f"{items} in {[[*held, one, two], [*held, two, one]]} and answer == {DONE!r}"
    refused = f"{items} in {[held, [*held, one], [*held, two]]} and answer == {FAILED!r}"
    return {
        "prompt": request.prompt,
        "setup": [{"tool": ADD, "arguments": {"item": item}} for item in held],
        "checks": [{"read": {"tool": LIST}, "expect": f"{done} or {refused} and 'read_only' in pluck(calls, 'fault')"}],
        "solution": [{"tool": ADD, "arguments": {"item": item}} for item in request.items],
        "answer": DONE,
    }
