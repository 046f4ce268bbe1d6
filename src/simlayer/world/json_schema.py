"""The JSON Schema of `world.yaml`, for editors. `python -m simlayer.world.json_schema` writes it again."""

import json
from importlib.resources import files
from pathlib import Path

import msgspec

from simlayer.core.jsontext import JsonObject
from simlayer.world.spec import FORMAT, WorldSpec

FILE = "world.schema.json"


def published() -> str:
    return files(__package__).joinpath(FILE).read_text(encoding="utf-8")


def generated() -> str:
    records: dict[str, JsonObject] = msgspec.json.schema(WorldSpec)["$defs"]
    for record in records.values():
        if "properties" in record:
            record |= {"patternProperties": {"^x_": {}}, "additionalProperties": False}
    root = records.pop(WorldSpec.__name__)
    root["properties"]["format"] = {"const": FORMAT}
    # The loader also takes a time with no zone, which the format `date-time` does not.
    root["properties"]["clock"].pop("format", None)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    about = {"title": "world.yaml", "description": "A simlayer world: its tools, rules and error modes."}
    return json.dumps(head | root | about | {"$defs": records}, indent=1) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name(FILE).write_text(generated(), encoding="utf-8")
