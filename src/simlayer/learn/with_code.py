"""A learned world that has a `tools.py`. Of what was learned, only the parts stay that the code leaves work for."""

import copy
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from simlayer.code.evidence import EVIDENCE_FILE
from simlayer.code.runner import TOOLS_FILE, Runner
from simlayer.code.sandbox.runner import SandboxedRunner
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject, dumps
from simlayer.core.progress import Progress
from simlayer.core.records import Episode
from simlayer.learn import rule_search
from simlayer.learn.pipeline import Learned, learn
from simlayer.learn.tasks import draft_tasks
from simlayer.learn.tools import declared_tools
from simlayer.learn.update.edits import Kept
from simlayer.learn.update.starting_state import Start
from simlayer.runtime.replay import replay_all
from simlayer.runtime.world import World
from simlayer.world.folder import Contents, bytes_of

log = logging.getLogger(__name__)

GUIDE_FILE: Final = "AGENTS.md"


class Code(Struct, frozen=True):
    """`tools.py`, with the state and defaults that it counts on.

    Attributes:
        source: Empty if the world has no such file.
        evidence: The content of `evidence.json`.
        authored: Checksums of the statements that the build loop wrote. Any other is a person's.
    """

    source: bytes
    state: JsonObject
    defaults: JsonObject = {}
    evidence: bytes = b""
    authored: frozenset[str] = frozenset()

    def added_to(self, contents: Contents) -> Contents:
        own = {TOOLS_FILE: self.source, EVIDENCE_FILE: self.evidence}
        return replace(contents, files=contents.files | {name: data for name, data in own.items() if data})


class Material(Struct, frozen=True):
    """What `learn` hands to whatever writes `tools.py`.

    Attributes:
        outline: The world of all the episodes, before any rule is searched.
        learn_from: Learns a world from some of its recordings, with nothing that was learned from the others.
        learn_plainly: The same without the code's state, which rules may find hard to use. `None` if it has none.
        code: The world's present code, if any.
        state_is_given: The state comes from a person, the domain or the episodes themselves. Code may only add keys.
    """

    outline: Contents
    learn_from: Callable[[Sequence[Episode]], Contents]
    learn_plainly: Callable[[Sequence[Episode]], Contents] | None
    code: Code
    state_is_given: bool


# Returns the code that the world is to have, and a report for the summary.
CodeWriter = Callable[[Material], tuple[Code, object]]


def present_code(earlier: Contents | None, state: JsonObject, authored: str) -> Code:
    """What the world that is learned again has. `authored` is from its ledger."""
    if earlier is None or TOOLS_FILE not in earlier.files:
        return Code(b"", {})
    source, evidence = (earlier.files.get(name, b"") for name in (TOOLS_FILE, EVIDENCE_FILE))
    return Code(bytes_of(source), state, earlier.spec.defaults, bytes_of(evidence), frozenset(authored.split(".")))


def learn_part(
    part: Sequence[Episode], whole: Contents, episodes: Sequence[Episode], start: Start, kept: Kept, progress: Progress
) -> Contents:
    """A world of some recordings of `whole`.

    Of the rest it knows only the declared tools, the kind of back end and the forms of generated values.
    """
    own = copy.deepcopy(kept.only_theirs())
    own.declared = declared_tools(episodes, kept.declared)
    with quiet_search():
        found = learn(part, start.state, own, progress, dump=start.dump, backend=whole.spec.backend or "reset").contents
    if whole.spec.generated:
        found.spec.generated = (found.spec.generated or {}) | whole.spec.generated
    return found


@contextmanager
def quiet_search() -> Iterator[None]:
    """What the rule search could not explain does not matter where code answers."""
    was, rule_search.log.disabled = rule_search.log.disabled, True
    try:
        yield
    finally:
        rule_search.log.disabled = was


def guide() -> str:
    """The text of `AGENTS.md`."""
    return files("simlayer.learn").joinpath("guide.md").read_text(encoding="utf-8")


def join(learned: Contents, code: Code, runner: Runner) -> Contents:
    """`learned` with the code, less the learned rules of each tool whose recorded calls the code all answers.

    Such rules would answer a call that is passed on from a state that no call keeps up any more.
    Raises `CodeError`.
    """
    world = World(_with_rules_of(learned, code, None), runner=runner)
    answered = set(world.code.tools if world.code else ())
    if answered & {world.toolbox.require(rule.tool).id for rule in learned.spec.rules if not rule.written()}:
        for _, steps in replay_all(world, learned.recordings, predict=False):
            calls = (call for each in steps if (call := each.real_call()) and call.tool.id in answered)
            answered -= {call.tool.id for call in calls if call.code_result is None}
    return _with_rules_of(learned, code, {tool for tool in world.toolbox.entries if tool not in answered})


def _with_rules_of(learned: Contents, code: Code, tools: set[str] | None) -> Contents:
    """Of the learned state, only the keys stay that rules read and the code does not name for its own use."""
    spec = learned.spec
    rules = [rule for rule in spec.rules if rule.written() or tools is None or rule.tool in tools]
    named = set(re.findall(r"""["']([\w-]+)["']""", code.source.decode(errors="replace")))
    needed = set(re.findall(r"[\w-]+", dumps(rules).decode())) - named

    def merged(own: JsonObject, other: JsonObject) -> JsonObject:
        return own | {key: value for key, value in other.items() if key in needed and key not in own}

    spec = replace(spec, rules=rules, defaults=merged(code.defaults, spec.defaults), tasks=[])
    return code.added_to(replace(learned, spec=spec, state=merged(code.state, learned.state)))


def add_code(learned: Learned, code: Code, kept: Kept, *, allow_code: bool) -> None:
    """Put the code in a learned world, and draft its tasks again, since their checks name places in the state.

    Code that cannot be run must not keep new recordings out of the world: they are what mends it.
    """
    contents, drafts = _with_rules_of(learned.contents, code, None), []
    try:
        with closing(SandboxedRunner(code.source, TOOLS_FILE, confined=not allow_code)) as runner:
            contents = join(learned.contents, code, runner)
            drafts = draft_tasks(World(contents, runner=runner))
    except InputError as error:
        log.warning("%s; no tasks are drafted until that is mended", error)
    contents.spec.tasks = kept.tasks(drafts)
    learned.contents, learned.ledger = contents, kept.next_ledger(contents.spec, learned.counts)
