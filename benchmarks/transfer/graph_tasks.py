"""Tasks about a small random graph in `server-memory`, and recordings of random calls to it.

Every task draws its own graph, so no fact can be learned by heart. Wherever it is an argument, `start` gives an empty
server: the real one, or a simulation of it.
"""

import json
from copy import deepcopy
from itertools import islice, repeat

from msgspec import Struct

from simlayer.core.records import Action, Episode, Step
from simlayer.runtime.rollout import Outcome

PEOPLE = ("Ada", "Ben", "Cleo", "Dan", "Eva", "Finn", "Gus", "Hana")
JOBS = ("baker", "pilot", "nurse", "judge", "tailor", "farmer")
HOBBIES = ("chess", "golf", "judo", "tennis", "rowing", "yoga")
TIES = ("knows", "trusts", "helps", "teaches")
WORDS = [*PEOPLE, *JOBS, *HOBBIES, *TIES]

# The request says all / a value must be found in the graph / the right call depends on what it would do to this graph.
GROUPS = {
    "Copy": ("add", "forget", "link"),
    "Look up": ("hobby of", "who likes", "forget by job", "drop hobby"),
    "Foresee": ("note", "change job"),
}
TURNS = 3

_READ = ("read_graph", {})


class Task(Struct):
    group: str
    kind: str
    prompt: str
    before: dict
    after: dict
    calls: list
    finding: str  # what the solution says after its read
    is_question: bool  # and so the finding is its answer


def draw_apart(random, held_out, train):
    """Tasks to hold out and to train on. No graph is in both."""
    tested = [draw_task(random) for _ in range(held_out)]
    graphs = {json.dumps(task.before) for task in tested}
    others = (task for task in map(draw_task, repeat(random)) if json.dumps(task.before) not in graphs)
    return tested, list(islice(others, train))


def draw_task(random):
    """The groups are equally likely, and so are a known and an unknown person where that decides the call."""
    group = random.choice(list(GROUPS))
    kind, graph = random.choice(GROUPS[group]), _draw_graph(random)
    after, finding = deepcopy(graph), ""
    people, person = after["entities"], random.choice(after["entities"])
    name, job, (hobby,) = person.values()
    new_name, new_job, new_hobby = (_unused(random, words, graph) for words in (PEOPLE, JOBS, HOBBIES))
    known = random.random() < 0.5
    match kind:
        case "add":
            people.append(added := _person(new_name, new_job, new_hobby))
            prompt, calls = f"Add {new_name}, who works as {new_job} and likes {new_hobby}.", [_create(added)]
        case "forget":
            people.remove(person)
            prompt, calls = f"Forget {name}.", [_delete(name)]
        case "link":
            other, tie = random.choice([each["name"] for each in people if each != person]), random.choice(TIES)
            after["relations"].append({"from": name, "to": other, "relationType": tie})
            prompt = f"Record that {name} {tie} {other}."
            calls = [("create_relations", {"relations": after["relations"]})]
        case "hobby of":
            prompt, calls, finding = f"What does {name} like?", [_READ], f"{name} likes {hobby}."
        case "who likes":
            prompt, calls, finding = f"Who likes {hobby}?", [_READ], f"The one who likes {hobby} is {name}."
        case "forget by job":
            people.remove(person)
            prompt, calls, finding = f"Forget the {job}.", [_READ, _delete(name)], f"The {job} is {name}."
        case "drop hobby":
            person["observations"] = []
            prompt, calls = f"Clear the hobby of {name}.", [_READ, _drop(name, hobby)]
        case "note" if known:  # creating a known person does nothing, and says so only by an empty list
            person["observations"].append(new_hobby)
            prompt, calls = f"Note that {name}, a {job}, likes {new_hobby}.", [_READ, _observe(name, new_hobby)]
        case "note":  # an observation about an unknown one is refused
            people.append(added := _person(new_name, new_job, new_hobby))
            prompt, calls = f"Note that {new_name}, a {new_job}, likes {new_hobby}.", [_READ, _create(added)]
        case "change job" if known:  # no call changes a type, and deleting a person loses the hobby
            person["entityType"] = new_job
            prompt, calls = f"From today {name} is a {new_job}.", [_READ, _delete(name), _create(person)]
        case "change job":
            people.append(added := _person(new_name, new_job))
            prompt, calls = f"From today {new_name} is a {new_job}.", [_READ, _create(added)]
    if group == "Foresee":
        finding = f"{name} is known." if known else f"{new_name} is new."
    return Task(group, kind, prompt, graph, after, calls, finding, calls == [_READ])


class GraphRollout:
    """Passes if the server's graph ends as the task wants it, and a question gets exactly its answer."""

    met_fault, functions = False, {}  # the policy learns the tools from their use

    def __init__(self, task, start):
        self.task, self.prompt, self._server = task, task.prompt, _filled(start(), task.before)

    def call(self, name, arguments):
        return self._server.step(name, arguments)

    def finish(self, answer):
        told = answer == self.task.finding if self.task.is_question else answer is not None
        passed = told and _unordered(json.loads(self.call(*_READ).text)) == _unordered(self.task.after)
        return Outcome("passed" if passed else "failed", float(passed))


def solved(task, start):
    """The messages of the task's solution, with the server's replies."""
    rollout, messages = GraphRollout(task, start), [{"role": "user", "content": task.prompt}]
    for turn, (name, arguments) in enumerate(task.calls):
        call = {"type": "function", "function": {"name": name, "arguments": arguments}}
        messages += [
            {"role": "assistant", "content": task.finding if turn == 1 else "", "tool_calls": [call]},
            {"role": "tool", "name": name, "content": rollout.call(name, arguments).text},
        ]
    answer = task.finding if task.is_question else "Done."
    assert rollout.finish(answer).passed, task
    return [*messages, {"role": "assistant", "content": answer}]


def draw_recording(random, start, name, draw_calls):
    """A read of a random graph, then random calls. It has no request, and no call serves one."""
    graph = _draw_graph(random)
    server = _filled(start(), graph)
    actions = [_READ, *draw_calls(random, graph)]
    return Episode(id=name, domain="mcp", steps=[Step.of(Action(*each), server.step(*each)) for each in actions])


def any_calls(random, graph):
    """Most of their replies depend on who is in the graph."""
    return [_any_call(random, graph) for _ in range(8)]


def echoed_calls(random, graph):
    """Their replies only repeat the first read, or the call."""
    known = _used(PEOPLE, graph)
    new = random.sample([name for name in PEOPLE if name not in known], 3)
    writes = [_create(_person(name, random.choice(JOBS), random.choice(HOBBIES))) for name in new]
    writes += [_observe(name, _unused(random, HOBBIES, graph)) for name in known]
    return [_READ, *random.sample(writes, len(writes))]


def _any_call(random, graph):
    def word(words, known):
        return random.choice(_used(words, graph) if random.random() < known else words)

    name, job, hobby = word(PEOPLE, 0.6), random.choice(JOBS), random.choice(HOBBIES)
    tie = {"from": name, "to": word(PEOPLE, 1), "relationType": random.choice(TIES)}
    weights = [
        (4, ("open_nodes", {"names": [name]})),
        (6, ("search_nodes", {"query": word(random.choice((JOBS, HOBBIES)), 0.9)})),
        (2, _observe(name, hobby)),
        (2, _create(_person(name, job, hobby))),
        (0.5, _delete(name)),
        (0.5, _drop(name, word(HOBBIES, 1))),
        (0.5, ("create_relations", {"relations": [tie]})),
    ]
    return random.choices([call for _, call in weights], [weight for weight, _ in weights])[0]


def _draw_graph(random):
    size = random.randint(2, 4)
    people = map(_person, *(random.sample(words, size) for words in (PEOPLE, JOBS, HOBBIES)))
    return {"entities": list(people), "relations": []}


def _filled(server, graph):
    server.step("create_entities", {"entities": graph["entities"]})
    return server


def _used(words, graph):
    text = json.dumps(graph)
    return [word for word in words if f'"{word}"' in text]


def _unused(random, words, graph):
    used = _used(words, graph)
    return random.choice([word for word in words if word not in used])


def _unordered(graph):
    return {part: sorted(json.dumps(each, sort_keys=True) for each in records) for part, records in graph.items()}


def _person(name, job, *hobbies):
    return {"name": name, "entityType": job, "observations": list(hobbies)}


def _create(person):
    return "create_entities", {"entities": [person]}


def _delete(name):
    return "delete_entities", {"entityNames": [name]}


def _observe(name, hobby):
    return "add_observations", {"observations": [{"entityName": name, "contents": [hobby]}]}


def _drop(name, hobby):
    return "delete_observations", {"deletions": [{"entityName": name, "observations": [hobby]}]}
