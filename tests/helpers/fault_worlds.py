"""Worlds, written and learned, each with a random agent, for holding faults to their promises."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import mcp_programs
from support import KEY_VALUE, make_world

import simlayer
from simlayer.learn.learner import learn_folder

NOTES = (Path(simlayer.__file__).parent / "domains/mcp/starter.yaml").read_text(encoding="utf-8")

# JSON errors that are not flagged, strict output schemas, a batch tool, and a reply of several lines.
SHOP = """
format: 1
domain: mcp
defaults: {orders: []}
tools:
- name: add_orders
  server: shop
  inputSchema:
    type: object
    properties: {orders: {type: array, items: {type: object}}}
    required: [orders]
    additionalProperties: false
  outputSchema: {type: object, properties: {added: {type: integer}}, required: [added], additionalProperties: false}
- name: remove_orders
  server: shop
  inputSchema: {type: object, properties: {item: {type: string}}, required: [item]}
- name: list_orders
  server: shop
  inputSchema: {type: object, additionalProperties: false}
  outputSchema:
    type: object
    properties:
      total: {type: integer}
      orders:
        type: array
        items: {type: object, properties: {item: {type: string}}, required: [item], additionalProperties: false}
    required: [total, orders]
    additionalProperties: false
- name: show_receipt
  server: till
  outputSchema: {type: object, properties: {content: {type: string}}, required: [content], additionalProperties: false}
rules:
- tool: add_orders
  change:
  - {extend: state.orders, value: "${args.orders}"}
  json: {added: "${len(args.orders)}"}
- tool: remove_orders
  when: args.item not in [order.item for order in state.orders]
  json: {error: {code: 404, message: "Nobody ordered ${args.item}"}}
- tool: remove_orders
  change:
  - {delete: state.orders, where: item.item == args.item}
  json: {ok: true}
- tool: list_orders
  json: {total: "${len(state.orders)}", orders: "${state.orders}"}
  style: indent2
- tool: show_receipt
  text: "${'\\\\n'.join([order.item for order in state.orders])}"
"""

WORDS = ("tea", "rye bread", "jam", "épice", "salt", "plums")


def _store_call(rng):
    key = rng.choice("abcd")
    write = ("set", {"key": key, "value": f"{rng.choice(WORDS)}\n{rng.choice(WORDS)}"})
    return rng.choice([write, write, ("get", {"key": key}), ("delete", {"key": key}), ("list", {})])


def _notes_call(rng):
    write = ("add_note", {"text": rng.choice(WORDS)})
    return rng.choice([write, write, ("list_notes", {}), ("delete_note", {"id": rng.randint(1, 6)})])


def _shop_call(rng):
    write = ("add_orders", {"orders": [{"item": word} for word in rng.sample(WORDS, rng.randint(1, 4))]})
    remove = ("remove_orders", {"item": rng.choice(WORDS)})
    return rng.choice([write, write, remove, ("list_orders", {}), ("show_receipt", {})])


def _memory_call(rng):
    names = [f"{word} {rng.randint(1, 99999)}" for word in rng.sample(WORDS, rng.randint(1, 3))]
    entities = [{"name": name, "entityType": "food", "observations": ["in stock"]} for name in names]
    relations = [{"from": name, "to": "pantry", "relationType": "kept in"} for name in names]
    write = ("create_entities", {"entities": entities})
    return rng.choice([write, write, ("create_relations", {"relations": relations}), ("read_graph", {})])


@dataclass
class Case:
    world: simlayer.World
    call: object  # from a `random.Random` to a tool and its arguments
    reads: tuple  # the tools that show the state without arguments

    def calls(self, seed, count=16):
        rng = random.Random(seed)
        return [self.call(rng) for _ in range(count)]

    def writes(self, tool):
        return self.world.toolbox.find(tool).id in self.world.dependencies.writers


def _learned(folder, source, episodes):
    simlayer.write_episodes(folder / f"{source}.jsonl", episodes)
    learn_folder([folder / f"{source}.jsonl"], folder / source)
    return simlayer.load(folder / source)


def _played(case, count):
    """Episodes of a written world, passed off as a real environment's."""
    for seed in range(count):
        sim = case.world.start()
        for call in case.calls(1000 + seed):
            sim.step(*call)
        row = json.loads(json.dumps(sim.episode.to_json()))
        for step in row["steps"]:
            del step["source"], step["confidence"]
        yield simlayer.Episode.from_json(row | {"id": str(seed)})


def _recorded_memory(folder):
    for seed in range(3):
        rng, server = random.Random(1000 + seed), mcp_programs.memory(folder / f"graph{seed}.jsonl")
        with simlayer.record(simlayer.connect(server), folder / "real.jsonl") as memory:
            for call in [*(_memory_call(rng) for _ in range(7)), ("read_graph", {})]:
                memory.step(*call)
    return simlayer.read_episodes(folder / "real.jsonl")


def build(name, folder):
    written = {
        "store": (KEY_VALUE, _store_call, ("list",)),
        "notes": (NOTES, _notes_call, ("list_notes",)),
        "shop": (SHOP, _shop_call, ("list_orders", "show_receipt")),
    }
    if name == "learned memory":
        return Case(_learned(folder, "memory", _recorded_memory(folder)), _memory_call, ("read_graph",))
    spec, call, reads = written[name.removeprefix("learned ")]
    case = Case(simlayer.load(make_world(folder / "written", spec)), call, reads)
    return Case(_learned(folder, "played", list(_played(case, 8))), call, reads) if "learned" in name else case


NAMES = ("store", "notes", "shop", "learned notes", "learned memory")
