"""From spans to episodes: one for each conversation, and one for each agent that a tool started."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from math import inf, isfinite

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Episode, tool_id
from simlayer.formats.log import Log
from simlayer.formats.pairing import Message, episode_parts
from simlayer.formats.parts import as_label, unwrap_json
from simlayer.formats.spool import Spool
from simlayer.formats.tool_lists import tools_of
from simlayer.formats.traces.span import INPUTS, OUTPUTS, Span, messages_of, session_of
from simlayer.formats.traces.timeline import Timeline
from simlayer.formats.traces.tool_spans import ToolRun, tool_run, unwrap_text


class _Content(Struct):
    """What matters of a span."""

    line: int
    id: str
    parent: str | None
    start: float
    end: float
    score: JsonObject
    run: ToolRun | None
    before: list[Message] = []
    after: list[Message] = []
    tools: Json = None
    outline: tuple[str, str] = "", ""  # a root's input and output, if they are plain text


def read_spans(log: Log, spans: Iterable[tuple[int, Span]]) -> Iterator[Episode]:
    """Traces are one conversation if they name the same session, or if one has a call of the other in its history."""
    with closing(Spool()) as traces, closing(Spool()) as seen, closing(Spool()) as owners, closing(Spool()) as replies:
        groups, starts, sessions = _Groups(), dict[str, float](), dict[str, str]()
        for line, span in spans:
            if not seen.claim(f"{span.trace} {span.id}"):
                log.skip("spans that were logged twice", line)
                continue
            if not isfinite(span.start):
                raise InputError(
                    f"{log.path}:{line}: span {span.id} starts at a time that is neither ISO 8601 nor a number"
                )
            traces.add(span.trace, content := _content(line, span), span.start)
            starts[span.trace] = min(span.start, starts.get(span.trace, span.start))
            calls = (call for message in content.after or content.before for call in message.calls)
            links = {f"call {call.random_id}" for call in calls if call.random_id}
            if session := as_label(session_of(span)):
                links.add(f"session {sessions.setdefault(span.trace, session)}")
            for link in links:
                if owners.claim(link):
                    owners.add(link, span.trace)
                groups.join(span.trace, next(owners.items(link)))
        conversations = defaultdict(list)
        for trace in starts:
            conversations[groups.root(trace)].append(trace)
        for members in conversations.values():
            members.sort(key=starts.__getitem__)
            name = next((sessions[trace] for trace in members if trace in sessions), members[0])
            yield from _episodes(log, name, members, traces, replies)


class _Groups:
    """Disjoint sets of traces."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def root(self, trace: str) -> str:
        while trace in self._parents:
            trace = self._parents[trace]
        return trace

    def join(self, one: str, other: str) -> None:
        if (one := self.root(one)) != (other := self.root(other)):
            self._parents[one] = other


def _content(line: int, span: Span) -> _Content:
    end = span.end if span.end and span.start <= span.end < inf else sys.float_info.max
    content = _Content(line, span.id, span.parent, span.start, end, span.score, tool_run(span))
    if content.run is None:
        content.before, content.after, content.tools = messages_of(span)
        if span.parent is None:
            asked, answered = (
                span.input or first_of(span.attributes, *INPUTS),
                span.output or first_of(span.attributes, *OUTPUTS),
            )
            content.outline = _plain_text(asked), _plain_text(answered)
    return content


def _plain_text(value: Json) -> str:
    """A text, or the field of an object that is its only one or is named as a request is."""
    value = unwrap_json(unwrap_text(value))
    fields = as_object(value)
    found = next(iter(fields.values())) if len(fields) == 1 else first_of(fields, "task", "question", "query", "input")
    return next((text for text in (value, found) if isinstance(text, str)), "")


def _episodes(log: Log, name: str, members: list[str], traces: Spool, replies: Spool) -> Iterator[Episode]:
    owners: dict[str, Timeline] = {}
    timelines: dict[str, Timeline] = defaultdict(lambda: Timeline(replies, owners))
    score: JsonObject = {}
    for trace in members:
        timelines[""].begin_trace()
        score |= _add_trace(trace, traces, timelines)
    line = next(traces.records(members[0], _Content)).line
    for agent, timeline in timelines.items():
        tools, extra = list(timeline.tools.values()) or None, {} if agent else score
        head = Episode(id=f"{name}/{agent}" if agent else name, domain="mcp", tools=tools, steps=[], extra=extra)
        if not (yield from episode_parts(head, timeline.messages(), log, line)) and not agent:
            log.skip("traces with no answered call", line)


def _add_trace(trace: str, traces: Spool, timelines: dict[str, Timeline]) -> JsonObject:
    """Adds each span to the timeline of the tool's span above it, or to the main one. Returns the trace's score."""
    tree = {each.id: (each.parent, each.run.name if each.run else None) for each in traces.records(trace, _Content)}
    ending: list[tuple[float, int, str, _Content]] = []
    score: JsonObject = {}
    roots: list[_Content] = []
    for number, span in enumerate(chain(traces.records(trace, _Content), [None])):
        # A span's output is known only at its end. Of those that end together, the inner one comes first.
        while ending and (span is None or ending[0][0] <= span.start):
            time, _, agent, ended = heapq.heappop(ending)
            timelines[agent].add_messages(ended.after, time, ended.parent is None)
        if span is None:
            break
        agent = _tool_above(span.id, tree)
        score |= span.score
        roots += [span] if any(span.outline) else []
        if span.run is None:
            timelines[agent].tools |= {tool_id(tool): tool for tool in tools_of(span.tools) or ()}
            timelines[agent].add_messages(span.before, span.start, span.parent is None)
            heapq.heappush(ending, (span.end, -number, agent, span))
        elif not agent or tree[agent][1] != span.run.name:  # else two tracers logged one call
            timelines[agent].add_run(span.run, f"{trace} {span.id}", span.start)
    for root in roots[:1]:
        timelines[""].add_outline(*root.outline, root.start, root.end)
    return score


def _tool_above(own: str, tree: dict[str, tuple[str | None, str | None]]) -> str:
    """The id of the nearest tool's span around a span, or the empty text. `tree` has each one's parent and tool."""
    for _ in tree:  # not `while`: a damaged log may have a cycle
        if (own := tree[own][0] or "") not in tree:
            break
        if tree[own][1] is not None:
            return own
    return ""
