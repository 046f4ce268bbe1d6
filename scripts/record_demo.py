"""Make the demo's recordings from the real @modelcontextprotocol/server-memory.

usage: .venv/bin/python scripts/record_demo.py [FOLDER]      (after `make tools`)

A seeded script plays an on-call assistant that keeps notes on a shop's systems in the server's knowledge graph.
Every episode starts a new server with an empty graph.
"""

import random
import sys
import tempfile
from pathlib import Path

from simlayer import Episode, Step, write_episodes
from simlayer.core.records import Action
from simlayer.domains.mcp.environment import connect

ROOT = Path(__file__).resolve().parent.parent
SERVER = ROOT / ".tools/mcp-npm/node_modules/.bin/mcp-server-memory"
SPLITS = {"train": range(40), "test": range(1000, 1015)}
STEPS = 16

AREAS = ["billing", "search", "checkout", "login", "catalog", "shipping", "reviews", "email", "stock", "returns"]
KINDS = {"api": "service", "worker": "service", "db": "database", "cache": "database", "team": "team"}
LINKS = ["depends on", "calls", "alerts", "replaces"]
FACTS = [
    "runs {n} replicas",
    "paged {n} times this month",
    "median latency is {n} ms",
    "Upgrade due in {n} days",
    "has {n} open tickets",
    "moved to Region {n}",
]
QUERIES = ["service", "database", "replicas", "latency", "upgrade", "Tickets", "region", "outage", "API"]


class Assistant:
    """Chooses calls that mostly make sense, and sometimes repeats itself or names what is not there."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.facts = {}
        self.links = []

    def any_name(self):
        return f"{self.chance.choice(AREAS)}-{self.chance.choice(list(KINDS))}"

    def name(self, known=0.85):
        return self.chance.choice(list(self.facts)) if self.facts and self.chance.random() < known else self.any_name()

    def some(self, make, most):
        return list(dict.fromkeys(make() for _ in range(self.chance.randint(1, most))))

    def fact(self, name, known):
        if self.facts.get(name) and self.chance.random() < known:
            return self.chance.choice(self.facts[name])
        return self.chance.choice(FACTS).format(n=self.chance.randint(2, 60))

    def link(self, known):
        if self.links and self.chance.random() < known:
            return self.chance.choice(self.links)
        return self.name(0.95), self.chance.choice(LINKS), self.name(0.95)

    def create_entities(self):
        entities = []
        for name in self.some(lambda: self.name(0.15), 3):
            facts = [self.fact(name, 0) for _ in range(self.chance.randint(0, 2))]
            self.facts.setdefault(name, list(facts))
            entities.append({"name": name, "entityType": KINDS[name.split("-")[1]], "observations": facts})
        return {"entities": entities}

    def create_relations(self):
        links = self.some(lambda: self.link(0.2), 2)
        self.links += links
        return {"relations": [relation(*link) for link in links]}

    def add_observations(self):
        name = self.name()
        facts = self.some(lambda: self.fact(name, 0.2), 2)
        self.facts.get(name, []).extend(facts)
        return {"observations": [{"entityName": name, "contents": facts}]}

    def delete_entities(self):
        name = self.name()
        self.facts.pop(name, None)
        return {"entityNames": [name]}

    def delete_observations(self):
        name = self.name()
        return {"deletions": [{"entityName": name, "observations": [self.fact(name, 0.9)]}]}

    def delete_relations(self):
        return {"relations": [relation(*self.link(0.9))]}

    def read_graph(self):
        return {}

    def search_nodes(self):
        return {"query": self.chance.choice([self.name().split("-")[0], self.chance.choice(QUERIES)])}

    def open_nodes(self):
        return {"names": self.some(self.name, 3)}

    def calls(self):
        weights = {
            "create_entities": 3,
            "create_relations": 3,
            "add_observations": 3,
            "delete_entities": 1,
            "delete_observations": 1,
            "delete_relations": 1,
            "read_graph": 2,
            "search_nodes": 3,
            "open_nodes": 3,
        }
        middle = self.chance.choices(list(weights), list(weights.values()), k=STEPS - 2)
        for tool in ["create_entities", *middle, "read_graph"]:
            yield Action(tool, getattr(self, tool)())


def relation(source, kind, target):
    return {"from": source, "to": target, "relationType": kind}


def record(seed):
    with (
        tempfile.TemporaryDirectory() as folder,
        connect([SERVER], env={"MEMORY_FILE_PATH": f"{folder}/graph.jsonl"}) as server,
    ):
        steps = [Step.of(call, server.step(call.tool, call.arguments)) for call in Assistant(seed).calls()]
        return Episode(id=f"on-call-{seed}", domain="mcp", tools=list(server.tools), steps=steps)


if __name__ == "__main__":
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "src/simlayer/demo"
    for split, seeds in SPLITS.items():
        write_episodes(output / f"{split}.jsonl", map(record, seeds))
        print(f"{output / split}.jsonl: {len(seeds)} episodes")
