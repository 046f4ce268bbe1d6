"""Comparing a world with live traffic. This is the slow half of `shadow`, and it never runs on a reply's path."""

import re
from collections import OrderedDict
from collections.abc import Iterator

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.compare import MatchRules
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Episode, Observation, Step, Tool, tool_id
from simlayer.core.state import leaves
from simlayer.fidelity.score.report import UNANSWERED
from simlayer.fidelity.shadow.effects import UncheckedWrites
from simlayer.fidelity.shadow.findings import Call, Comparison, Drift, Event, Finding, Listing, Start, Unchecked
from simlayer.fidelity.similarity import reply_diff, similarity
from simlayer.learn.update.wordings import Wording, are_near, spelled, wording
from simlayer.runtime.replay import ReplayedStep, Replayer
from simlayer.runtime.world import World

_LIVE_EPISODES = 1000
_LOST_EPISODES = 100_000
_EXAMPLES = 200  # recorded replies of a tool from which its usual shape is taken
_ENOUGH_EXAMPLES = 3
_LONGEST_COMPARED = 100_000  # characters; graded similarity is quadratic
# Arguments that differ in every call and select nothing, so they make no two calls distinct.
_NONCE = re.compile(r"(request|trace|correlation|call)_?id|nonce|(idempotency|client)_?(key|token)", re.IGNORECASE)
_KINDS = {str: "text", bool: "a boolean", int: "a number", float: "a number", list: "a list", dict: "an object"}

Shape = dict[str, set[str]]  # the kinds of value seen in each top-level field; "" is the reply itself


class Comparer:
    """Keeps a next-step replay of each real episode: it predicts a call, then observes what really happened.

    It is the `Examiner` of a world that is already loaded.
    """

    def __init__(self, world: World, seed: int = 0) -> None:
        self._world, self._seed = world, seed
        self._replayers: OrderedDict[str, Replayer] = OrderedDict()
        self._writes: dict[str, UncheckedWrites] = {}
        self._lost: OrderedDict[str, None] = OrderedDict()  # episodes in which the world has missed a write
        self._shapes: dict[str, list[Shape]] = {}
        self._errors: dict[str, set[Wording]] = {}

    def open(self) -> str:
        return self._world.digest

    def stop(self) -> None:
        """It holds nothing that needs stopping."""

    def examine(self, event: Event) -> list[Finding]:
        """Never raises: what goes wrong in the world is a finding too."""
        try:
            if isinstance(event, Start):
                self._replayer(event.episode, event)
                return []
            return list(self._tool_drift(event) if isinstance(event, Listing) else self._compare(event))
        except Exception as error:
            if not isinstance(event, Call):
                return [Unchecked(why="failed", count=0, problem=_describe_error(error))]
            self._note_missed_call(event.episode, event.step.action.tool_id)
            return [Unchecked(why="failed", problem=_describe_error(error))]

    def _compare(self, call: Call) -> Iterator[Finding]:
        # The world says a placeholder where its recordings hid a secret, and that is no miss.
        step = Step.from_json(self._world.placeholders.hide(call.step.to_json()))
        step = self._world.toolbox.routes.routed_step(step)
        real = step.reply
        for name in call.after_dropping:
            self._note_missed_call(call.episode, name)
        tool = self._world.toolbox.find(step.tool, step.server)
        name = tool.id if tool else step.action.tool_id
        yield from (Drift(tool=name, of="reply", change=change) for change in self._reply_drift(name, real))
        if call.episode in self._lost:
            yield Unchecked(why="out_of_step")
            return
        replayer = self._replayer(call.episode)
        try:
            replayed = replayer.step(step)
        except Exception as error:  # a model that is down, say; the truth can still be observed
            replayer.follow(step)
            yield Unchecked(why="failed", problem=_describe_error(error))
            return
        found = self._comparison(call.episode, name, replayed)
        yield found
        if not found.agreed and real.failed and (change := self._error_drift(name, replayed)):
            yield Drift(tool=name, of="reply", change=change)
        if tool is not None:
            action, unchecked = tool.named(step.action), self._writes[call.episode]
            if not found.writes or self._world.built_in_for(tool):  # a shell or browser reads and writes with one tool
                yield from unchecked.checked_by(action, found, replayed.matcher)
            if found.writes and not real.failed:
                unchecked.add(action, found.case, replayed.before, replayed.after)
        if found.source == "recording" and not found.agreed:
            # Of a reply seen earlier in this episode, the world may have kept only the text. That is no drift.
            recorded = self._world.recordings.by_tool.get(name, ())
            if not replayed.matches(replayed.prediction) or any(s.arguments == step.arguments for s in recorded):
                yield Drift(tool=name, of="reply", change="a recorded call now gets another reply")

    def _comparison(self, episode: str, name: str, replayed: ReplayedStep) -> Comparison:
        step, predicted = replayed.step, replayed.prediction
        form = _form(step, self._world.match_rules)
        arguments = {key: value for key, value in step.arguments.items() if not _NONCE.fullmatch(key)}
        found = Comparison(
            tool=name,
            episode=episode,
            step=replayed.index + 1,
            source=UNANSWERED,
            agreed=False,
            similarity=0.0,
            case=jsontext.digest([jsontext.canonical(arguments), form])[:16],
            form=form,
            writes=name in self._world.dependencies.writers,
        )
        if predicted is None or replayed.comparison is None:
            return found
        found = replace(found, source=predicted.source, confidence=predicted.confidence)
        texts, difference = (predicted.text, step.observation), replayed.comparison.difference
        if difference is None:
            texts = _beside_text(predicted, step.reply), _beside_text(step.reply, step.reply)
            simulated, real = map(Observation, texts)
            if (difference := replayed.matcher.fork().compare(step.action, real, simulated).difference) is None:
                return replace(found, agreed=True, similarity=1.0)
        ours, theirs = (self._world.match_rules.as_read(text[:_LONGEST_COMPARED]) for text in texts)
        return replace(
            found,
            similarity=round(min(similarity(ours, theirs), 0.99), 4),
            arguments=jsontext.canonical(step.arguments)[:300],
            difference=str(difference),
            diff=reply_diff(ours, theirs),
        )

    def _replayer(self, episode: str, start: Start | None = None) -> Replayer:
        if episode not in self._replayers:
            state, shown = (start.state, start.initial_observation) if start else (None, None)
            opening = Episode(id=episode, domain=self._world.domain, state=state, initial_observation=shown, steps=[])
            self._replayers[episode] = Replayer(self._world, opening, seed=self._seed)
            self._writes[episode] = UncheckedWrites(self._world)
            if len(self._replayers) > _LIVE_EPISODES:
                self._abandon(next(iter(self._replayers)))
        self._replayers.move_to_end(episode)
        return self._replayers[episode]

    def _note_missed_call(self, episode: str, name: str) -> None:
        tool = self._world.toolbox.find(name)
        if tool and tool.id in self._world.dependencies.writers:
            self._abandon(episode)

    def _abandon(self, episode: str) -> None:
        self._replayers.pop(episode, None)
        self._writes.pop(episode, None)
        self._lost[episode] = None
        if len(self._lost) > _LOST_EPISODES:
            self._lost.popitem(last=False)

    def _tool_drift(self, listing: Listing) -> Iterator[Drift]:
        listed = set()
        for live in listing.tools:
            if (known := self._world.toolbox.find(live["name"], live.get("server"))) is None:
                yield Drift(tool=tool_id(live), of="schema", change="the server has this tool and the world does not")
                continue
            listed.add(known)
            yield from (Drift(tool=known.id, of="schema", change=c) for c in _tool_changes(known.definition, live))
        servers = {known.server for known in listed}
        for known in self._world.toolbox.entries.values():
            if known not in listed and known.server in servers:
                yield Drift(tool=known.id, of="schema", change="the server no longer has this tool")

    def _reply_drift(self, name: str, real: Observation) -> Iterator[str]:
        if real.failed or (tool := self._world.toolbox.find(name)) is None:
            return
        if tool.outputs and real.structured is not None and tool.outputs.problem(real.structured):
            yield "a reply does not fit the world's outputSchema"
        if name not in self._shapes:
            recorded = [step for step in self._world.recordings.by_tool.get(name, ()) if not step.reply.failed]
            self._shapes[name] = [_shape(step.reply) for step in recorded[-_EXAMPLES:]]
        if len(usual := self._shapes[name]) >= _ENOUGH_EXAMPLES:
            yield from _shape_changes(usual, _shape(real))

    def _error_drift(self, name: str, replayed: ReplayedStep) -> str | None:
        """An error that no recording has, where the world expects one of theirs, or in nearly the words of one."""
        if name not in self._errors:
            recorded = self._world.recordings.by_tool.get(name, ())
            self._errors[name] = {wording(step) for step in recorded if step.reply.failed}
        known, now, predicted = self._errors[name], wording(replayed.step), replayed.prediction
        near = [was for was in known if are_near(was, now)]
        if now in known or len(near) > 1:  # those vary in the recordings, so they quote data
            return None
        if predicted is not None and predicted.failed and predicted.source != "guess":
            was = wording(replace(replayed.step, observation=predicted.text))
            if was != now and (was in known or are_near(was, now)):
                return f"the error {spelled(was)!r} is now {spelled(now)!r}"
        return f"the error {spelled(now)!r} is new, and may have replaced {spelled(near[0])!r}" if near else None


def _describe_error(error: Exception) -> str:
    return (str(error) or type(error).__name__)[:500]


def _form(step: Step, rules: MatchRules) -> str:
    """A digest of the real reply, without its generated values and the arguments that it repeats in any case."""
    text = step.observation[:_LONGEST_COMPARED]
    values = {value if isinstance(value, str) else jsontext.canonical(value) for _, value in leaves(step.arguments)}
    values |= {found.value for found in rules.find_all(step.action.tool_id, step.observation)}
    spellings = {spelling.lower() for value in values for spelling in (value, jsontext.canonical(value)[1:-1])}
    text = text.lower()
    for spelling in sorted((each for each in spellings if each and each in text), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "", text)
    return jsontext.digest(text)[:16]


def _beside_text(reply: Observation, real: Observation) -> str:
    """What else an MCP client sees of a reply, as JSON. Structured content counts if the real one adds to the text."""
    fields: JsonObject = {"content": reply.content}
    if reply.error is not None:  # a client raises on a JSON-RPC error, and hands a failed result to the agent
        fields["JSON-RPC error"] = reply.error.get("code")
    if real.structured is not None and real.structured != jsontext.parsed(real.text):
        fields["structuredContent"] = reply.structured
    return jsontext.canonical(fields)


def _tool_changes(old: Tool, new: Tool) -> Iterator[str]:
    for key, part in (("inputSchema", "argument"), ("outputSchema", "output field")):
        before, after = old.get(key) or {"type": "object"}, new.get(key) or {"type": "object"}
        if before != after:
            yield from list(_field_changes(before, after, part)) or [f"the {key} changed"]
    for key in ("description", "annotations"):
        if (old.get(key) or None) != (new.get(key) or None):
            yield f"the {key} changed"


def _field_changes(before: Json, after: Json, part: str) -> Iterator[str]:
    old, new = before.get("properties") or {}, after.get("properties") or {}
    was_required, is_required = before.get("required") or (), after.get("required") or ()
    for name in old | new:
        if name not in new:
            yield f"the {part} {name!r} is gone"
        elif name not in old:
            yield f"the {part} {name!r} is new{' and required' if name in is_required else ''}"
        elif old[name] != new[name]:
            yield f"the {part} {name!r} has another schema"
        elif (name in was_required) != (name in is_required):
            yield f"the {part} {name!r} is now {'required' if name in is_required else 'optional'}"


def _shape(reply: Observation) -> Shape:
    value = jsontext.parsed(reply.text)
    if value is NOT_JSON or not isinstance(value, dict | list):
        return {"": {"text"}}
    shape = {"": {_KINDS[type(value)]}}
    for item in value if isinstance(value, list) else [value]:
        for name, part in item.items() if isinstance(item, dict) else ():
            shape.setdefault(f".{name}", set()).update([_KINDS[type(part)]] if part is not None else [])
    return shape


def _shape_changes(usual: list[Shape], now: Shape) -> Iterator[str]:
    """Only what never varied in the recordings can be said to have changed; fields that vary may be keys of data."""
    if any(shape[""] != usual[0][""] for shape in usual):
        return
    if now[""] != usual[0][""]:
        yield f"the reply is {min(now[''])}, not {min(usual[0][''])}"
        return
    filled = [shape for shape in usual if len(shape) > 1]
    if len(now) == 1 or len(filled) < _ENOUGH_EXAMPLES:
        return
    always = set(filled[0]).intersection(*filled)
    yield from (f"the field {name[1:]!r} is gone" for name in sorted(always - now.keys()))
    if all(shape.keys() == always for shape in filled):
        yield from (f"the field {name[1:]!r} is new" for name in sorted(now.keys() - always)[:10])
    for name in sorted(always & now.keys()):
        kinds = set().union(*(shape[name] for shape in filled))
        if kinds and (other := now[name] - kinds):
            yield f"the field {name[1:]!r} is {min(other)}, not {min(kinds)}"
