"""MCP servers have nothing built in: their tools and rules are all the world's own."""

from simlayer.domains.parts import Domain
from simlayer.models.prompt import DomainPrompt

DOMAIN = Domain(
    prompt=DomainPrompt(
        task=(
            "You simulate the tools of an MCP server. A tool is a program over the server's data: what was written can "
            "be read back, what was deleted is gone, and new ids and times look like the existing ones."
        ),
        failure="the tool refuses the call",
    )
)
