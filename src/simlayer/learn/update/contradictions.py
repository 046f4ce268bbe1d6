"""The rules that a person wrote and that recordings speak against."""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from simlayer.core.jsontext import JsonObject, dumps
from simlayer.learn.measuring import Firing, Tally
from simlayer.rules.spec import RuleSpec
from simlayer.storage.document import Document

_GENERATES = re.compile(r"\$\{[^}]*\b(?:noise|now)\b")


class Contradiction(Struct):
    file: str
    line: int
    tool: str
    wrong: int  # recorded calls
    applied: int
    # An example:
    episode: str
    step: int
    arguments: JsonObject
    recorded: str
    rule_gives: str


def contradictions(
    rules: Sequence[RuleSpec], document: Document, counts: Tally, episodes: Collection[str]
) -> Iterator[Contradiction]:
    """In the `episodes` of these ids. `document` spells the `rules`, and `counts` has measured them."""
    for index, rule in enumerate(rules):
        if not rule.written():
            continue
        firings = [firing for firing in counts.firings[id(rule)] if firing.episode in episodes]
        # A made-up id or time cannot equal the recorded one, so such a rule is held only to failing when the tool did.
        exact = not rule.partial and not _GENERATES.search(dumps(rule).decode())
        if wrong := [firing for firing in firings if _is_wrong(firing, exact)]:
            last = wrong[-1]
            yield Contradiction(
                file=str(document.path),
                line=document.line_of(("rules", index)),
                tool=rule.tool,
                wrong=len(wrong),
                applied=len(firings),
                episode=last.episode,
                step=last.number,
                arguments=last.step.arguments,
                recorded=last.step.observation,
                rule_gives=last.reply.text if last.reply else "",
            )


def _is_wrong(firing: Firing, exact: bool) -> bool:
    return firing.reply is not None and (
        firing.reply.failed != firing.step.reply.failed or (exact and not firing.right)
    )
