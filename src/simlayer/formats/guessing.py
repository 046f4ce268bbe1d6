"""Which domain a log is of, by the tools that it calls."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from simlayer.core.records import Episode, Step

_CODING = {"Bash", "Read", "Write", "Edit", "MultiEdit", "Glob", "Grep"}
_CODING |= {"execute_bash", "str_replace_editor", "str_replace_based_edit_tool", "apply_patch", "file_editor"}
_SHELLS = {"bash", "shell", "terminal", "local_shell", "exec_command", "shell_command", "run_shell_command"}
_EDITING = {"edit", "patch"}  # these mean code only beside a shell
_WEB_SEARCH = re.compile(r"(?:web|google|bing|brave|tavily|duckduckgo)_?(?:web_)?search|search_?web", re.IGNORECASE)
_PAGE_READER = re.compile(r"html|web_?(?:page|fetch|extract)|(?:fetch|open|read|visit|scrape)_?url", re.IGNORECASE)
_SAMPLED = 2**23  # characters


def guess_domain(steps: Sequence[Step]) -> str:
    tools = {step.tool for step in steps}
    if any("keystrokes" in step.arguments for step in steps) or tools & {"bash_command", "mark_task_complete"}:
        return "terminal"
    if tools & _CODING or (tools & _SHELLS and tools & _EDITING):
        return "swe"
    if tools & _SHELLS:
        return "terminal"
    if 2 * sum(step.tool.startswith("browser_") for step in steps) > len(steps):
        return "web"
    reads_pages = any(map(_PAGE_READER.search, tools)) and any("search" in tool.lower() for tool in tools)
    searches = sum(bool(_WEB_SEARCH.search(step.tool)) for step in steps)
    return "search" if reads_pages or 10 * searches > len(steps) else "mcp"


def in_one_domain(episodes: Iterator[Episode]) -> Iterator[Episode]:
    """The episodes, all in the domain guessed from the first ones together. One may use too few tools to tell."""
    first, size = [], 0
    for episode in episodes:
        first.append(episode)
        if (size := size + sum(200 + len(s.observation) + len(str(s.arguments)) for s in episode.steps)) > _SAMPLED:
            break
    domain = guess_domain([step for episode in first for step in episode.steps])
    while first:
        yield with_domain(domain, first.pop(0))
    yield from (with_domain(domain, episode) for episode in episodes)


def with_domain(domain: str, episode: Episode) -> Episode:
    """The episode in another domain. A state that has only a `cwd` is dropped, unless the domain is `swe`."""
    stray = domain != "swe" and list(episode.state or ()) == ["cwd"]
    return replace(episode, domain=domain, state=None if stray else episode.state)
