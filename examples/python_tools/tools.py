"""The knowledge graph of `@modelcontextprotocol/server-memory`, written from the recordings of the demo."""

import simlayer


def graph(ctx):
    return ctx.state.setdefault("graph", {"entities": [], "relations": []})


def entity_named(ctx, name):
    return next((entity for entity in graph(ctx)["entities"] if entity["name"] == name), None)


def with_relations(ctx, entities):
    names = {entity["name"] for entity in entities}
    relations = [each for each in graph(ctx)["relations"] if each["from"] in names or each["to"] in names]
    return {"entities": entities, "relations": relations}


def deleted(what):
    message = f"{what} deleted successfully"
    return simlayer.Reply(message, structured={"success": True, "message": message})


@simlayer.tool
def create_entities(ctx, args):
    new = [entity for entity in args["entities"] if entity_named(ctx, entity["name"]) is None]
    graph(ctx)["entities"] += new
    return new


@simlayer.tool
def create_relations(ctx, args):
    # As with entities, one that exists is skipped. A retry after a lost reply depends on that.
    new = [relation for relation in args["relations"] if relation not in graph(ctx)["relations"]]
    graph(ctx)["relations"] += new
    return new


@simlayer.tool
def add_observations(ctx, args):
    results = []
    for each in args["observations"]:
        if (entity := entity_named(ctx, each["entityName"])) is None:
            raise simlayer.ToolError(f"Entity with name {each['entityName']} not found")
        new = [text for text in each["contents"] if text not in entity["observations"]]
        entity["observations"] += new
        results.append({"entityName": entity["name"], "addedObservations": new})
    return results


@simlayer.tool
def delete_entities(ctx, args):
    data, names = graph(ctx), set(args["entityNames"])
    data["entities"] = [entity for entity in data["entities"] if entity["name"] not in names]
    data["relations"] = [each for each in data["relations"] if not names & {each["from"], each["to"]}]
    return deleted("Entities")


@simlayer.tool
def delete_observations(ctx, args):
    for each in args["deletions"]:
        if entity := entity_named(ctx, each["entityName"]):
            entity["observations"] = [text for text in entity["observations"] if text not in each["observations"]]
    return deleted("Observations")


@simlayer.tool
def delete_relations(ctx, args):
    graph(ctx)["relations"] = [each for each in graph(ctx)["relations"] if each not in args["relations"]]
    return deleted("Relations")


@simlayer.tool
def read_graph(ctx, args):
    return graph(ctx)


@simlayer.tool
def search_nodes(ctx, args):
    def matches(entity):
        texts = [entity["name"], entity["entityType"], *entity["observations"]]
        return any(args["query"].lower() in text.lower() for text in texts)

    return with_relations(ctx, list(filter(matches, graph(ctx)["entities"])))


@simlayer.tool
def open_nodes(ctx, args):
    return with_relations(ctx, [entity for entity in graph(ctx)["entities"] if entity["name"] in args["names"]])
