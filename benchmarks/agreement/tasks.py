"""Five kinds of task for each server. Beside its checks, each lists what the server must hold at the end."""

from random import Random
from typing import NamedTuple

from servers import ORDERS

ANY = "<any>"
AREAS = ["ledger", "invoice", "gateway", "profile", "media", "pricing", "routing", "archive", "signup", "forum"]
GOODS = ["lamp", "kettle", "chair", "mirror", "basket", "pillow", "ladder", "clock", "carpet", "teapot"]


class Task(NamedTuple):
    spec: dict
    holds: list[dict]  # the server's records after a right run


def memory_tasks(seed):
    random = Random(seed)
    a, b, c, d = (f"{area}-api" for area in random.sample(AREAS, 4))
    fact = f"runs {random.randint(2, 40)} replicas"

    def entity(name, *facts):
        return {"name": name, "entityType": "service", "observations": list(facts)}

    def task(kind, prompt, start, holds, *checks):
        setup = [{"tool": "create_entities", "arguments": {"entities": start}}]
        return Task({"id": f"{kind}-{seed}", "prompt": prompt, "setup": setup, "checks": list(checks)}, holds)

    link = {"from": a, "to": b, "relationType": "calls"}
    two, three = [entity(a), entity(b)], [entity(a, "retired"), entity(b, fact), entity(c, "retired")]
    return [
        task(
            "add",
            f'Create the entity "{d}" of type "service" with the observation "{fact}".',
            two,
            [*two, entity(d, fact)],
            {"changes": [{"at": ["entities", d], "to": entity(d, fact)}]},
        ),
        task(
            "note",
            f'Add the observation "{fact}" to the entity "{a}".',
            two,
            [entity(a, fact), entity(b)],
            {"changes": [{"at": ["entities", a, "observations"], "gains": fact}]},
        ),
        task(
            "link",
            f'Create a relation from "{a}" to "{b}" of type "calls".',
            two,
            [*two, link],
            {"read": "read_graph", "changes": [{"at": ["relations"], "gains": link}]},
        ),
        task(
            "remove",
            'Delete every entity that a search for "retired" finds.',
            three,
            [three[1]],
            {"changes": [{"at": ["entities", name]} for name in (a, c)]},
        ),
        task(
            "find",
            'Search the nodes for "retired", and tell me their names.',
            three,
            three,
            {"changes": []},
            {"answer_contains": [a, c]},
            {"answer_lacks": b},
        ),
    ]


def kinto_tasks(seed):
    random = Random(seed)
    totals = random.sample(range(100, 900), 4)
    a, b, c, d = (
        {"item": item, "state": state, "total": total}
        for item, state, total in zip(random.sample(GOODS, 4), ["new", "paid", "paid", "new"], totals, strict=True)
    )

    def task(kind, prompt, holds, *checks):
        setup = [{"tool": f"POST {ORDERS}", "arguments": {"body": {"data": order}}} for order in (a, b, c)]
        return Task({"id": f"{kind}-{seed}", "prompt": prompt, "setup": setup, "checks": list(checks)}, holds)

    def just(orders, among):
        rows = sorted([order["item"], order["state"], order["total"]] for order in orders)
        return f"sorted([[get(o, 'item'), get(o, 'state'), get(o, 'total')] for o in {among}]) == {rows}"

    sent = [a | {"state": "sent"}, b, c]
    created = [{"at": ["records", ANY], "to": {"id": ANY, "last_modified": ANY, **d}}]
    return [
        task(
            "order",
            f'Create a record with the item "{d["item"]}", the state "new" and the total {d["total"]}.',
            [a, b, c, d],
            {"changes": [*created, {"at": ["records_changed"], "to": ANY}]},
        ),
        task(
            "send",
            f'Find the record with the item "{a["item"]}", and set its state to "sent".',
            sent,
            just(sent, "values(state.records)"),
        ),
        task(
            "purge",
            'Delete every record with the state "paid".',
            [a],
            {"read": f"GET {ORDERS}", "expect": just([a], "reply.body.data")},
        ),
        task(
            "total",
            f'List the records, and tell me the total of the one with the item "{a["item"]}".',
            [a, b, c],
            {"changes": []},
            {"answer_contains": str(a["total"])},
        ),
        task(
            "paid",
            'List the records with the state "paid", and tell me their items.',
            [a, b, c],
            {"changes": []},
            {"answer_contains": [b["item"], c["item"]]},
            {"answer_lacks": a["item"]},
        ),
    ]


def passes(task, answer, rows_are_right):
    """The verdict from a direct look at the server's data, and at the answer."""
    wanted, unwanted = (
        [
            phrase
            for check in task.spec["checks"]
            if form in check and isinstance(check, dict)
            for phrase in _listed(check[form])
        ]
        for form in ("answer_contains", "answer_lacks")
    )
    said = answer.lower()
    return rows_are_right and all(each in said for each in wanted) and not any(each in said for each in unwanted)


def _listed(value):
    return [value] if isinstance(value, str) else value
