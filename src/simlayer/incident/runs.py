"""The runs of a log, with each call under the name that the world has for its tool."""

import re
import tempfile
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.http import is_route
from simlayer.core.jsontext import Json
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.core.redaction import Redactor
from simlayer.core.state import leaves
from simlayer.faults.wording import fault_kind_in
from simlayer.formats.functions import by_function_name
from simlayer.formats.importer import import_logs
from simlayer.formats.log import Log
from simlayer.formats.pairing import NO_REPLY
from simlayer.incident.records import data_of, is_id_name, new_id
from simlayer.learn.conversation import Conversation
from simlayer.runtime.world import World
from simlayer.storage.episode_file import read_episodes
from simlayer.tasks.discoveries import is_read
from simlayer.tasks.tool_verbs import adds, is_idempotent
from simlayer.world.dependence import removes
from simlayer.world.toolbox import ToolEntry

_LONGEST_NOTICE = 300  # characters of a reply that is not flagged, and still only says that the service failed
_STATUS = re.compile(
    r"""(?: ^\W* | (?:http\w*(?:/[\d.]+)?|status|code|error|exception|returned|responded|got|failed\ with)\W{1,5} )
    (408|429|5[0-2]\d)\b (?!\W*(?:not\ found|does\ not|is\ ))""",
    re.IGNORECASE | re.VERBOSE,
)
_NOTICE = re.compile(
    r"""\W*(?:http\W*)?(?:(?:408|429|5\d\d)\W*)?
    (?:gateway\ time.?out|(?:\w+\ ){0,2}timed\ out|time.?out\W*$|(?:read|write|connect)timeout)
    | \W*http\W*(?:429|5\d\d)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_DROPPED = re.compile(
    r"(?i)(?:read|write|gateway|request)_?timeout|etimedout|econnreset|disconnected|socket hang up"
    r"|connection (?:was )?(?:reset|closed|aborted|lost)"
)
_NEVER_ARRIVED = re.compile(r"(?i)connect.?(?:error|timeout)|connection.?refused|econnrefused|service.unavailable")


class LoggedCall(Struct, eq=False):
    """A step of the run, and what is known of its effect.

    Attributes:
        number: Its place in the run, from 1.
        creates: Whether each call like it does its work once more.
        outage: For a passing failure of the service: `timeout`, `crash` if it may have begun the work, or `refusal`.
        applied: Whether it took place. After an outage, `basis` says how that is known.
    """

    number: int
    action: Action
    reply: Observation
    writes: bool
    creates: bool
    outage: str | None
    applied: bool
    basis: str = ""

    @property
    def tool(self) -> str:
        return self.action.tool_id

    @property
    def is_unanswered(self) -> bool:
        return self.reply.text == NO_REPLY.text

    @property
    def values(self) -> list[str]:
        """Those of its arguments that say something, as text."""
        return [str(v) for _, v in leaves(self.action.arguments) if type(v) in (str, int, float) and v != ""]


class Run(Struct):
    """One run of the agent. `left_out` are the tools that it called and the world lacks."""

    episode: Episode
    calls: list[LoggedCall]
    conversation: Conversation
    left_out: list[Step]

    @classmethod
    def of(cls, episode: Episode, world: World) -> Self:
        calls, left_out = [], []
        for number, step in enumerate(world.toolbox.routes.routed_episode(episode).steps, 1):
            if (tool := _tool_of(step, world)) is None:
                left_out.append(step)
                continue
            action, outage = tool.named(step.action), outage_in(step)
            applied = not (outage or step.reply.failed)
            calls.append(LoggedCall(number, action, step.reply, not is_read(world, action), False, outage, applied))
            if step.source == "fault":
                calls[-1].applied, calls[-1].basis = step.took_place, "the log is of a simulation, and says so"
        creating = {name for name in {call.tool for call in calls} if _creates(name, calls, world)}
        for call in calls:
            call.creates = call.writes and call.tool in creating
        return cls(episode, calls, Conversation.of(episode), left_out)

    def answer_after(self, call: LoggedCall) -> str | None:
        """What the agent said when it had made this call and the others of its turn."""
        closing = [turn for turn in self.conversation.turns if turn.step == self.turn_end(call)]
        return "\n".join(turn.text for turn in takewhile(lambda turn: turn.role != "user", closing)) or None

    def turn_end(self, call: LoggedCall) -> int:
        """The number of the last step before the user next spoke."""
        later = (t.step for t in self.conversation.turns if t.role == "user" and t.step >= call.number)
        return next(later, len(self.episode.steps))

    def before(self, call: LoggedCall) -> list[LoggedCall]:
        return self.calls[: self.calls.index(call)]

    def after(self, call: LoggedCall) -> list[LoggedCall]:
        return self.calls[self.calls.index(call) + 1 :]


def read_runs(log: Path, format: str | None, redactor: Redactor | None) -> list[Episode]:
    """The runs of a log in any format that `import` reads, or of a file of episodes. Raises `InputError`."""
    if format is None and log.is_file() and _holds_episodes(log):
        episodes = read_episodes(log)
        for _ in range(2) if redactor else ():  # a later run may name a secret that an earlier one holds
            episodes = [redactor.redact_episode(episode) for episode in episodes if redactor]
        return episodes
    with tempfile.TemporaryDirectory() as folder:
        imported = Path(folder, "episodes.jsonl")
        import_logs([log], imported, format=format, redactor=redactor, keep_unanswered=True)
        return read_episodes(imported)


def without_open_calls(episode: Episode) -> Episode:
    """Without the unanswered calls at its very end, which may only show where the log was cut."""
    steps, spoken = list(episode.steps), max((turn.step for turn in Conversation.of(episode).turns), default=0)
    while len(steps) > spoken and steps[-1].observation == NO_REPLY.text:
        steps.pop()
    return replace(episode, steps=steps)


def outage_in(step: Step) -> str | None:
    """How the service failed, if the reply says nothing about the call itself. See `LoggedCall`."""
    if (text := step.observation) == NO_REPLY.text:
        return "timeout"
    for _, value in leaves(step.arguments):  # a ticket may be about a timeout
        if len(quoted := str(value)) > 2 and not (is_route(step.tool) and quoted.isdecimal()):
            text = re.sub(rf"(?<!\w){re.escape(quoted)}(?!\w)", "_", text)
    if not (step.fault or step.reply.failed or (len(text) <= _LONGEST_NOTICE and _NOTICE.match(text))):
        return None
    status, kind = found[1] if (found := _STATUS.search(text)) else "", fault_kind_in(text)
    if status in ("429", "503") or kind == "rate_limit" or _NEVER_ARRIVED.search(text):
        return "refusal"
    if status in ("408", "504", "524") or kind == "timeout" or _DROPPED.search(text):
        return "timeout"
    return "crash" if status or kind == "error" else "refusal" if step.fault else None


def _holds_episodes(log: Path) -> bool:
    def is_episode(record: Json) -> bool:
        return isinstance(record, dict) and {"format", "domain", "steps"} <= record.keys()

    return Log(log).opens_with(is_episode)


def _tool_of(step: Step, world: World) -> ToolEntry | None:
    """A framework may show a tool under a name that models accept, or with its server's name in front."""
    if tool := world.toolbox.find(step.tool, step.server) or world.toolbox.find(step.tool):
        return tool
    named = by_function_name(world.tools)
    endings = [name for name in named if re.search(rf"(?:^|[_./-]){re.escape(name)}$", step.tool)]
    found = named[max(endings, key=len)] if endings else None
    return world.toolbox.find(found["name"], found.get("server")) if found else None


def _creates(name: str, calls: Sequence[LoggedCall], world: World) -> bool:
    """By the tool's name, unless its replies give out new ids, as those of `open_ticket` or `save_note` may."""
    tool = world.toolbox.entries[name]
    if world.built_in_for(tool) or removes(tool.name):
        return False
    if adds(tool.name) or not is_idempotent(tool):
        return True
    replies = [(call.action, call.reply) for call in calls if call.tool == name and call.applied and not call.outage]
    replies += [(step.action, step.reply) for step in world.recordings.by_tool.get(name, ()) if not step.reply.failed]
    return bool(replies) and all(_gives_new_id(action, reply) for action, reply in replies)


def _gives_new_id(action: Action, reply: Observation) -> bool:
    """In text, any date or count looks like one, so there it counts only if the call names no record."""
    data = data_of(reply)
    return not (isinstance(data, str) and any(map(is_id_name, action.arguments))) and bool(new_id(action, data))
