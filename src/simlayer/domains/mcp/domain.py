"""The mcp domain has nothing built in: its tools and rules are all the world's own."""

from simlayer.domains import register_domain
from simlayer.domains.parts import Domain
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.models.prompt import DomainPrompt


@register_domain("mcp")
class McpDomain(Domain):
    prompt = DomainPrompt(
        task=(
            "You simulate the tools of an MCP server. A tool is a program over the server's data: what was written can "
            "be read back, what was deleted is gone, and new ids and times look like the existing ones."
        ),
        failure="the tool refuses the call",
    )

    def starter(self, options: StarterOptions) -> Starter:
        from simlayer.domains.mcp.starter import starter

        return starter(options)
