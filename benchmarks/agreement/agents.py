"""The scripted agents. Each knows the tasks of both servers by the first words of their prompts."""

import json
import re

ORDERS = "/v1/buckets/shop/collections/orders/records"
TRIES = 6


def hasty(prompt, env):
    """Repeats any call that fails, and takes the first page for the whole."""

    def call(tool, arguments):
        for _ in range(TRIES):
            if not (reply := env.step(tool, arguments)).is_error:
                return reply.text
        raise RuntimeError(f"{tool} keeps failing")

    return _work(
        prompt, lambda tool, arguments: _rows(json.loads(call(tool, arguments))), lambda *write: call(*write[:2])
    )


def careful(prompt, env):
    """Reads every page, and after a write that failed looks at what happened before it writes again."""

    def read(tool, arguments):
        rows, failures = [], 0
        while failures < TRIES:
            if (reply := env.step(tool, arguments)).is_error:
                failures += 1
                env.wait(failures)
                continue
            page = json.loads(reply.text)
            rows += _rows(page)
            if "next_cursor" not in (body := page.get("body", page)):
                return rows
            arguments = arguments | {"cursor": body["next_cursor"]}
        raise RuntimeError(f"{tool} keeps failing")

    def write(tool, arguments, is_done):
        for _ in range(TRIES):
            if not env.step(tool, arguments).is_error or is_done():
                return
        raise RuntimeError(f"{tool} keeps failing")

    return _work(prompt, read, write)


def _rows(page):
    return page["body"]["data"] if "body" in page else [*page["entities"], *page["relations"]]


def _work(prompt, read, write):
    """`write` takes a tool, its arguments, and a function that looks whether the write has taken place."""
    said = re.findall(r'"([^"]*)"', prompt)

    def nodes(*names):
        return read("open_nodes", {"names": list(names)})

    def found():
        return [row["name"] for row in read("search_nodes", {"query": said[0]}) if "name" in row]

    def orders(**query):
        return read(f"GET {ORDERS}", query)

    def order_of(item):
        return next((order for order in orders() if order["item"] == item), None)

    if prompt.startswith("Create the entity"):
        entity = {"name": said[0], "entityType": said[1], "observations": [said[2]]}
        write("create_entities", {"entities": [entity]}, lambda: nodes(said[0]))
    elif prompt.startswith("Add the observation"):
        added = [{"entityName": said[1], "contents": [said[0]]}]
        write("add_observations", {"observations": added}, lambda: said[0] in nodes(said[1])[0]["observations"])
    elif prompt.startswith("Create a relation"):
        link = {"from": said[0], "to": said[1], "relationType": said[2]}
        write("create_relations", {"relations": [link]}, lambda: link in nodes(*said[:2]))
    elif prompt.startswith("Delete every entity"):
        write("delete_entities", {"entityNames": found()}, lambda: not found())
    elif prompt.startswith("Search the nodes"):
        return ", ".join(found())
    elif prompt.startswith("Create a record"):
        order = {"item": said[0], "state": said[1], "total": int(re.findall(r"\d+", prompt)[0])}
        write(f"POST {ORDERS}", {"body": {"data": order}}, lambda: order_of(said[0]))
    elif prompt.startswith("Find the record"):
        if order := order_of(said[0]):
            change = {"id": order["id"], "body": {"data": {"state": said[1]}}}
            write(f"PATCH {ORDERS}/{{id}}", change, lambda: order_of(said[0])["state"] == said[1])
    elif prompt.startswith("Delete every record"):
        for order in orders(state=said[0]):
            write(f"DELETE {ORDERS}/{{id}}", {"id": order["id"]}, lambda order=order: order not in orders())
    elif prompt.startswith("List the records, and"):
        return f"The total is {order['total']}." if (order := order_of(said[0])) else "There is none."
    else:
        return ", ".join(order["item"] for order in orders(state=said[0]))
    return "Done."
