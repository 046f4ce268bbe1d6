"""A tool call as models write it."""

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.records import Action


def parse_call(call: Json) -> Action | None:
    """From `{"name", "arguments"}`, as data or as JSON text, also inside OpenAI's `function`. `None` for all else."""
    fields = jsontext.parsed(call) if isinstance(call, str) else call
    if isinstance(fields, dict) and isinstance(fields.get("function"), dict):
        fields = fields["function"]
    if not isinstance(fields, dict):
        return None
    name, arguments, server = fields.get("name", fields.get("tool")), fields.get("arguments"), fields.get("server")
    if isinstance(arguments, str):
        arguments = jsontext.parsed(arguments.strip() or "{}")
    if isinstance(name, str) and isinstance(arguments, dict | None) and isinstance(server, str | None):
        return Action(name, arguments or {}, server)
    return None
