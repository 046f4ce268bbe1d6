"""The JSON Schema of `world.yaml`, for editors. `python -m simlayer.world.json_schema` writes it again."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import DOMAINS
from simlayer.world.spec import FORMATS, WorldSpec

FILE = "world.schema.json"


def generated(domains: Iterable[str] = (), checks: Sequence[str] = ()) -> str:
    """The schema's text. `domains` and `checks` are the names of plug-ins, which it allows too."""
    records: dict[str, JsonObject] = msgspec.json.schema(WorldSpec)["$defs"]
    for record in records.values():
        if "properties" in record:
            record |= {"patternProperties": {"^x_": {}}, "additionalProperties": False}
    root = records.pop(WorldSpec.__name__)
    root["properties"]["format"] = {"enum": list(FORMATS)}
    root["properties"]["domain"] = {"enum": sorted({*filter(DOMAINS.is_built_in, DOMAINS), *domains})}
    if checks:
        records["CheckSpec"]["properties"]["check"] = {"enum": list(checks)}
    # The loader also takes a time with no zone, which the format `date-time` does not.
    root["properties"]["clock"].pop("format", None)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    about = {"title": "world.yaml", "description": "A simlayer world: its tools, rules and error modes."}
    return json.dumps(head | root | about | {"$defs": records}, indent=1) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name(FILE).write_text(generated(), encoding="utf-8")
