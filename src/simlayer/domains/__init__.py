"""What is particular to each kind of environment. A domain is a folder here, and a line in `_DOMAINS`."""

from msgspec import Struct

from simlayer.domains.mcp import prompt as mcp_prompt
from simlayer.models.prompt import DomainPrompt


class Domain(Struct, frozen=True, kw_only=True):
    prompt: DomainPrompt


def _plain(what: str, *, failures_write: bool = False) -> Domain:
    """A domain with nothing of its own: its actions are tool calls, and its state is shown as JSON."""
    return Domain(prompt=DomainPrompt(task=f"You simulate {what}.", failures_write=failures_write))


_DOMAINS = {
    "mcp": Domain(prompt=mcp_prompt.PROMPT),
    "search": _plain("a search engine and the pages that it finds"),
    "terminal": _plain("a Linux shell; an observation is what the command prints", failures_write=True),
    "swe": _plain("the tools with which an agent reads, edits and runs a code repository", failures_write=True),
    "web": _plain("a web browser; an observation is the page as a text accessibility tree"),
    "android": _plain("an Android phone; an observation is the screen as a text accessibility tree"),
    "os": _plain("a desktop computer; an observation is the screen as a text accessibility tree"),
}


def domain(name: str) -> Domain:
    return _DOMAINS[name]
