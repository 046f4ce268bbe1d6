"""One agent's conversation, put together from spans that each show a part of it.

A call may be logged many times: in the model's response, in the tool's own span, and in the history of every later
request. Messages give the order and the words. A tool's span gives the reply, and adds a call that no message has.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject, as_object
from simlayer.core.records import Observation, Tool
from simlayer.formats.pairing import LoggedCall, LoggedReply, Message
from simlayer.formats.parts import as_text, unwrap_literal
from simlayer.formats.spool import Spool
from simlayer.formats.traces.tool_spans import ToolRun

_NOT_KEPT = "tool spans without their arguments or result, which the tracer must be told to keep"
_NO_NAME = "tool spans with an argument whose name is nowhere in the trace; export the model's spans too"


class _Run(Struct):
    """A tool's span. Its reply waits on disk, since one trace may hold more of them than fits in memory."""

    shown: ToolRun  # without the reply
    reply_key: str
    reply_digest: str | None
    trace: int
    time: float


class _Entry(Struct, eq=False):
    """Some words, or a call."""

    message: Message
    trace: int
    time: float  # when it was first seen, or else run
    reply: LoggedReply | None = None  # as a message has it
    reply_digest: str = ""
    answered: float = inf  # when that was first seen
    run: _Run | None = None
    is_history: bool = False  # first seen before the user's latest turn
    is_aside: bool = True  # not yet seen in a history that is surely the agent's

    @property
    def call(self) -> LoggedCall:
        return self.message.calls[0]


class Timeline:
    """Call `begin_trace`, then `add_messages` and `add_run` in the order of time; at the end, read `messages`."""

    def __init__(self, replies: Spool, owners: dict[str, "Timeline"]) -> None:
        """The agents of one conversation share `owners`, since one may be shown the calls that another made."""
        self._replies, self._owners = replies, owners
        self.tools: dict[str, Tool] = {}
        self._entries: list[_Entry] = []
        self._alike: dict[str, list[_Entry]] = defaultdict(list)
        self._by_id: dict[str | None, _Entry] = {}
        self._prompts: dict[str, bool] = {}  # with whether each is surely the agent's
        self._with_history: set[int] = set()
        self._runs: list[_Run] = []
        self._trace, self._has_user = 0, False

    def begin_trace(self) -> None:
        self._trace, self._has_user = self._trace + 1, False

    def add_run(self, run: ToolRun, key: str, time: float) -> None:
        """`key` is the span's own, among all that share the spool."""
        if run.reply:
            self._replies.add(key, run.reply)
        self._runs.append(
            _Run(replace(run, reply=None), key, _digest(run.reply) if run.reply else None, self._trace, time)
        )

    def add_messages(self, messages: list[Message], time: float, is_root: bool) -> None:
        """Adds what is new in a history, or in any part of one."""
        asked = [message for message in messages if message.role == "user" and message.text.strip()]
        listed: dict[_Entry, bool] = {}  # with whether it is new
        waiting, since, is_history = list[_Entry](), 0, bool(asked)
        for message in messages:
            words = [Message(message.role, message.text)] if message.text.strip() and not message.is_system else []
            if asked and message is asked[-1]:  # the user may say again what they said in an earlier trace
                is_earlier = self._has_user and not self._known(words[0], listed, self._trace)
                since, is_history, self._has_user = 0 if is_earlier else self._trace, False, True
            waiting = [] if message.calls else waiting
            own = [c for c in message.calls if not c.random_id or self._owners.setdefault(c.random_id, self) is self]
            for piece in words + [Message("assistant", calls=[call]) for call in own]:
                known = self._known(piece, listed, since)
                listed[entry := known or self._new(piece, time, is_history)] = known is None
                waiting += [entry] if piece.calls else []
            for reply in message.replies:
                self._answer(reply, waiting, time)
        self._place(listed)
        has_calls = any(message.calls or message.replies for message in messages)
        self._with_history |= {self._trace} if has_calls and asked else set()
        for entry in listed:
            entry.is_aside &= not (has_calls or is_root)
        for prompt in (message.text for message in messages if message.is_system):
            self._prompts[prompt] = has_calls or self._prompts.get(prompt, False)

    def add_outline(self, asked: str, answered: str, start: float, end: float) -> None:
        """Adds the plain input and output of a whole trace, where its messages lack them."""
        own = [entry for entry in self._entries if entry.trace == self._trace]
        last = next((entry.message for entry in reversed(own) if self._counts(entry)), Message(""))
        if asked and not self._has_user:
            self._entries.insert(len(self._entries) - len(own), self._new(Message("user", asked), start))
        if answered and not (last.role == "assistant" and last.text):
            self._entries.append(entry := self._new(Message("assistant", answered), end))
            entry.is_aside = False

    def _counts(self, entry: _Entry) -> bool:
        """A guardrail, a judge or a writer of titles may call a model in the same trace. Their words do not count."""
        return not entry.is_aside or entry.trace not in self._with_history

    def _known(self, piece: Message, listed: dict[_Entry, bool], since: int) -> _Entry | None:
        """Equal calls with different ids are different calls, but one copy of a call may lack its id."""
        alike = [entry for entry in self._alike[_likeness(piece)] if entry not in listed and entry.trace >= since]
        if not piece.calls:
            return next(iter(alike), None)
        own = piece.calls[0].id
        first = self._by_id.get(piece.calls[0].random_id)  # a later copy may have its arguments shortened
        if first and first not in listed and first.trace >= since and first.call.name == piece.calls[0].name:
            alike.append(first)
        same = (entry for entry in alike if entry.call.id == own)
        return next(same, None) or next((entry for entry in alike if None in (own, entry.call.id)), None)

    def _new(self, piece: Message, time: float, is_history: bool = False) -> _Entry:
        self._alike[_likeness(piece)].append(entry := _Entry(piece, self._trace, time, is_history=is_history))
        if piece.calls and piece.calls[0].id:
            self._by_id[piece.calls[0].id] = entry
        return entry

    def _answer(self, reply: LoggedReply, waiting: list[_Entry], time: float) -> None:
        """`waiting` has the unanswered calls of the turn before the reply."""
        entry = next((each for each in waiting if reply.id and each.call.id == reply.id), self._by_id.get(reply.id))
        unnamed = (
            each for each in waiting if None in (reply.id, each.call.id) and reply.name in (None, each.call.name)
        )
        if entry := entry or next(unnamed, None):
            waiting[:] = [each for each in waiting if each is not entry]
            if entry.reply is None:
                entry.reply, entry.reply_digest, entry.answered = reply, _digest(reply.observation), time

    def _place(self, listed: dict[_Entry, bool]) -> None:
        """What is new goes last, unless it comes before all that is known: that is history from before the log."""
        new = [entry for entry, is_new in listed.items() if is_new]
        leading, first = next(((at, entry) for at, entry in enumerate(listed) if not listed[entry]), (0, None))
        if first and leading and first.trace == self._trace:
            at = self._entries.index(first)
            self._entries[at:at], new = new[:leading], new[leading:]
        self._entries += new

    def messages(self) -> Iterator[Message]:
        """The conversation, with each call once, and its reply in the same message."""
        unseen = self._match_runs()
        prompts = [prompt for prompt, is_sure in self._prompts.items() if is_sure] or self._prompts
        yield from (Message("system", prompt) for prompt in prompts)
        # A run that no message shows goes after the last entry that is not later than it.
        merged: list[_Entry] = []
        for entry in reversed(self._entries):
            while unseen and (unseen[-1].trace, unseen[-1].time) >= (entry.trace, entry.time):
                merged.append(unseen.pop())
            merged += [entry] if self._counts(entry) else []
        for entry in [*unseen, *reversed(merged)]:
            calls, reply = entry.message.calls, entry.reply
            if entry.run:
                # The model's arguments are the agent's call. A span may add defaults to them, or lose their names.
                call = entry.call if calls and entry.call.arguments is not None else self._call_of(entry.run.shown)
                reply = _best_reply(next(self._replies.records(entry.run.reply_key, Observation), None), reply)
                calls = [call if reply else replace(call, left_out=_NOT_KEPT)]
            yield replace(entry.message, calls=calls, replies=[replace(reply, id=None, name=None)] if reply else [])

    def _match_runs(self) -> list[_Entry]:
        """Gives each run to the call that it ran, trying the surest sign first. Returns entries for the other runs."""
        free: dict[int, list[_Entry]] = defaultdict(list)
        for entry in self._entries:
            free[entry.trace] += [entry] if entry.message.calls else []
        left = self._runs
        for fits in _SIGNS:
            runs, left = left, []
            for run in runs:
                if found := next((e for e in free[run.trace] if _is_in_time(run, e) and fits(run, e)), None):
                    free[run.trace].remove(found)
                    found.run, found.time = run, run.time
                    if fits is _SIGNS[-1]:  # a guess, so the call and the reply must come from one source
                        found.run, found.message = (None, found.message) if found.reply else (run, Message("assistant"))
                else:
                    left.append(run)
        return [_Entry(Message("assistant"), run.trace, run.time, run=run) for run in left]

    def _call_of(self, run: ToolRun) -> LoggedCall:
        schema = as_object(self.tools.get(run.name, {}).get("inputSchema"))
        parameters, named, unnamed = run.parameters or list(as_object(schema.get("properties"))), run.named, run.unnamed
        if list(named or ()) == ["input"] and len(parameters) == 1:  # what tracers call an argument that has no name
            named, unnamed = {}, list((named or {}).values())
        names = [name for name in parameters if name not in (named or ())]
        left_out = _NOT_KEPT if named is None else _NO_NAME if len(unnamed) > len(names) else None
        return LoggedCall(None, run.name, dict(zip(names, unnamed, strict=False)) | (named or {}), None, left_out)


def _likeness(piece: Message) -> str:
    return jsontext.digest([piece.role, piece.text.strip(), [[call.name, call.arguments] for call in piece.calls]])


def _digest(reply: Observation) -> str:
    return jsontext.digest(unwrap_literal(reply.text))


def _best_reply(returned: Observation | None, told: LoggedReply | None) -> LoggedReply | None:
    """What the span has, unless that is only the tracer's spelling or wrapping of what the model was told.

    The span has a failure's bare message, and a framework may shorten what it tells the model.
    """
    if returned is None or told is None:
        return LoggedReply(None, None, returned) if returned else told
    value, seen = unwrap_literal(returned.text), unwrap_literal(told.observation.text)
    is_same = value == seen or any(unwrap_literal(field) == seen for field in as_object(value).values())
    best = told.observation if is_same else returned
    return replace(told, observation=replace(best, is_error=returned.is_error or told.observation.is_error))


def _is_in_time(run: _Run, entry: _Entry) -> bool:
    """A call that was answered before the run began is an earlier one, unless only the clocks differ."""
    return entry.answered >= run.time or (_has_reply(run, entry) and not entry.is_history)


def _has_id(run: _Run, entry: _Entry) -> bool:
    return run.shown.call_id is not None and run.shown.call_id == entry.call.id


def _has_name(run: _Run, entry: _Entry) -> bool:
    return run.shown.name == entry.call.name


def _has_arguments(run: _Run, entry: _Entry) -> bool:
    """Whether the span shows every argument of the call, under its name or under none."""
    given: JsonObject = entry.call.arguments or {}
    named = run.shown.named or {}
    unnamed = list(map(as_text, run.shown.unnamed or [named.get("input")]))
    return all(named[key] == value if key in named else as_text(value) in unnamed for key, value in given.items())


def _has_reply(run: _Run, entry: _Entry) -> bool:
    return run.reply_digest == entry.reply_digest


# Signs that a span ran a call, surest first. Some tracers decorate a tool's name, or name the span after its class.
_SIGNS: tuple[Callable[[_Run, _Entry], bool], ...] = (
    lambda run, entry: _has_id(run, entry) and _has_arguments(run, entry),
    _has_id,
    lambda run, entry: _has_name(run, entry) and run.shown.named == entry.call.arguments and not run.shown.unnamed,
    lambda run, entry: _has_name(run, entry) and _has_arguments(run, entry),
    lambda run, entry: (
        _has_arguments(run, entry) and (_has_reply(run, entry) or str(entry.call.name) in run.shown.name)
    ),
    lambda run, entry: _has_name(run, entry) and _has_reply(run, entry),
    lambda run, entry: _has_name(run, entry) and None in (run.shown.call_id, entry.call.id),
)
