"""Which tools write, where the recordings speak against what their names suggest.

A write that nothing reads, such as sending an email, leaves no trace in the data. So a tool whose name or hint says
outright that it writes is always believed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON
from simlayer.core.records import Step
from simlayer.core.state import leaves
from simlayer.learn.repeats import Repeat
from simlayer.rules.footprint import keys_changed, keys_read, share_a_key
from simlayer.runtime.world import World
from simlayer.world.dependence import has_write_verb, is_key_name, words
from simlayer.world.toolbox import ToolEntry

_ENOUGH = 2  # changed replies that only one tool can account for
_LONGEST_RECEIPT = 12  # words; a longer reply is information, even if it never varies
_MOST_STEPS = 200
_RECEIPT = re.compile(r"\b(ok|done|success\w*|sent|\w{2,}ed)\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")


def unnamed_writers(world: World, repeats: Mapping[str, Sequence[Repeat]]) -> set[str]:
    """The tools whose names do not say that they write, though other tools' replies show that they do."""
    writers, found = world.dependencies.writers, _traced_writers(world)
    for reader, pairs in repeats.items():
        tests = [
            (pair.agree, {call.tool_id for call in pair.between} - {reader})
            for pair in pairs
            if pair.same_origin and not any(call.tool_id in writers for call in pair.between)
        ]
        changed = [between for agree, between in tests if not agree]
        if len(changed) >= _ENOUGH and len(changed) < len(tests):
            harmless = Counter(tool for agree, between in tests if agree for tool in between)
            suspects = [tool for tool in set.intersection(*changed) if _ENOUGH * harmless[tool] < len(changed)]
            found.update(suspects if len(suspects) == 1 else ())
    entries = world.toolbox.entries
    return {tool for tool in found if tool in entries and not _hints(entries[tool]).get("readOnlyHint")}


def only_reads(world: World, tool: ToolEntry, repeats: Mapping[str, Sequence[Repeat]], is_exact: bool) -> bool:
    """Whether a tool that counts as a write only because its name says nothing shows no sign of being one.

    Args:
        is_exact: Its rules give all its recorded replies.
    """
    rules = world.rules.get(tool.id, [])
    if has_write_verb(tool.definition) or any(rule.changes for rule in rules):
        return False
    written = keys_changed(rule for own in world.rules.values() for rule in own)
    if is_exact and share_a_key(keys_read(rule for rule in rules if rule.when is None), written):
        return True  # it reports what other tools wrote
    steps = [step for step in world.recordings.by_tool[tool.id] if not step.reply.failed][:_MOST_STEPS]
    return _informs(tool, steps) and not _may_have_changed_a_reply(world, tool, repeats)


def _traced_writers(world: World) -> set[str]:
    """Of the tools whose names say nothing, those whose new texts show in other tools' replies later."""
    entries, traces = world.toolbox.entries, defaultdict(set)
    unnamed = {tool for tool in world.dependencies.writers if not has_write_verb(entries[tool].definition)}
    shown = _texts(world.stored_state) if unnamed else set()
    for episode in world.recordings.episodes if unnamed else ():
        given: dict[str, str] = {}  # the tool that was given each text
        shown |= _texts(episode.state or {})
        for step in episode.steps[:_MOST_STEPS]:
            tool, sent = step.action.tool_id, _texts(step.arguments)
            for text in (text for text in given if given[text] != tool and text not in sent):
                traces[given[text]].update([text] * (text in step.observation))
            if tool in unnamed:
                given |= {text: tool for text in sent - shown - given.keys() if len(_WORD.findall(text)) > 1}
            shown |= _texts(jsontext.parsed(step.observation)) - sent
    return {tool for tool, texts in traces.items() if len(texts) > _ENOUGH}


def _texts(data: jsontext.Json) -> set[str]:
    return {leaf for _, leaf in leaves(data) if isinstance(leaf, str)}


def _hints(tool: ToolEntry) -> jsontext.JsonObject:
    return tool.definition.get("annotations") or {}


def _may_have_changed_a_reply(world: World, tool: ToolEntry, repeats: Mapping[str, Sequence[Repeat]]) -> bool:
    """Whether a reply changed after it, with no tool between that says that it writes or whose rules do."""
    outright = {name for name, entry in world.toolbox.entries.items() if has_write_verb(entry.definition)}
    outright |= {name for name, rules in world.rules.items() if any(rule.changes for rule in rules)}
    changed = (pair for pairs in repeats.values() for pair in pairs if pair.same_origin and not pair.agree)
    betweens = ({call.tool_id for call in pair.between} for pair in changed)
    return any(tool.id in between and between.isdisjoint(outright) for between in betweens)


def _informs(tool: ToolEntry, steps: Sequence[Step]) -> bool:
    """Whether its replies tell the caller something, and are not receipts: an echo, a new id, or a word like "done"."""
    news = [_news(step) for step in steps]
    if not news:
        return False
    wording = frozenset.intersection(*news)
    if min(map(len, news)) > _LONGEST_RECEIPT:
        return not any(
            word.startswith(own[:4]) and _RECEIPT.match(word) for word in wording for own in words(tool.name)
        )
    return len(set(news)) > 1 and not any(map(_RECEIPT.fullmatch, wording))


def _news(step: Step) -> frozenset[str]:
    """The words of a reply's values, less those of its arguments and its ids."""
    data = jsontext.parsed(step.observation)
    found = leaves(step.observation if data is NOT_JSON else data)
    text = " ".join(str(leaf) for path, leaf in found if not (path and is_key_name(str(path[-1]))))
    return frozenset(_WORD.findall(text.lower())) - frozenset(_WORD.findall(step.action.key.lower()))
