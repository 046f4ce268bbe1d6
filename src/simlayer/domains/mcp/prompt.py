"""What a language world model is told about MCP servers."""

from simlayer.models.prompt import DomainPrompt

PROMPT = DomainPrompt(
    task=(
        "You simulate the tools of an MCP server. A tool is a program over the server's data: what was written can be "
        "read back, what was deleted is gone, and new ids and times look like the existing ones."
    ),
    failure="the tool refuses the call",
)
