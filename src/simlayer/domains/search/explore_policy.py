"""A person browsing: they search, open results, follow links, and now and then get something wrong."""

import re
from random import Random

from simlayer.core.records import Action, Episode
from simlayer.domains.search.recorded import URL

_OPENERS = ("news", "history", "list of", "about", "guide", "review", "founded", "report", "how to", "overview")
_FRAMES = ("{}", "{}", "{}", '"{}"', "{} history", "what is {}", "{} review", "list of {}", "when was {} founded")
_NAME = re.compile(r"\b[A-Z][^\W\d_]{2,}(?: [A-Z][^\W\d_]+){0,3}")
_LABELS = re.compile(r"^(?:URL|Date): .*|Snippet:", re.MULTILINE)


def random_action(rng: Random, episode: Episode) -> Action:
    seen = [step.observation for step in episode.steps[-4:] if not step.is_error]
    opened = {step.arguments.get("url") for step in episode.steps if isinstance(step.arguments.get("url"), str)}
    links = [url for text in reversed(seen) for url in URL.findall(text) if url not in opened]
    if links and rng.random() < 0.55:
        url = links[min(int(rng.expovariate(0.5)), len(links) - 1)]  # the first results get most clicks
        if rng.random() < 0.1:
            url = rng.choice((url[:-2], f"{url}/archive", url.rpartition("/")[0]))
        return Action("web_extractor", {"url": url})
    text = _LABELS.sub("", "\n".join([episode.task or "", *seen]))
    if not (names := _NAME.findall(text)):
        return Action("web_search", {"query": rng.choice(_OPENERS)})
    query = rng.choice(_FRAMES).format(rng.choice(names))
    if (roll := rng.random()) < 0.25 and (words := re.findall(r"\b[a-z]{5,}\b", text)):
        query += f" {rng.choice(words)}"
    elif roll > 0.92:
        typo = rng.randrange(len(query))
        query = query[:typo] + query[typo + 1 :]
    return Action("web_search", {"query": query})
