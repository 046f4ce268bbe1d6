"""A starter for MCP: from a tool list, from a server, or a small example."""

import textwrap
from collections.abc import Sequence
from importlib.resources import files

from simlayer.core.errors import InputError
from simlayer.core.records import Tool, tool_id
from simlayer.core.redaction import Redactor, default_redactor
from simlayer.domains.mcp.environment import connect
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.formats.tool_lists import read_tools
from simlayer.storage.document import to_yaml

_HEAD = """\
# Calls are already checked against each tool's inputSchema. Until a tool has a rule, its replies come from a
# language model (--model), or else are guesses in the shape of its outputSchema.
format: 1
domain: mcp

# For a model: what this environment is, and what it holds.
# instruction: ...

# Rules give exact answers, and can read and change the state that starts as state.json.
"""


def starter(options: StarterOptions) -> Starter:
    options.only("mcp", "tools", "command")
    if options.tools is not None and options.command:
        raise InputError("give --tools or a server's command, not both")
    if options.tools is not None:
        return _from_tools(default_redactor().redact(read_tools(options.tools)))
    if options.command:
        with connect(options.command) as server:
            if not server.tools:
                raise InputError(f"{options.command[0]}: the server lists no tools")
            return _from_tools(Redactor(server.secrets).redact(list(server.tools)))
    example = files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8")
    return Starter(example, {"notes": {"1": {"id": 1, "text": "Edit world.yaml to make this world your own"}}})


def _from_tools(tools: Sequence[Tool]) -> Starter:
    example = to_yaml({"rules": [{"tool": tool_id(tools[0]), "text": "Called with ${args}"}]})
    return Starter(f"{_HEAD}{textwrap.indent(example, '# ')}\n{to_yaml({'tools': list(tools)})}")
