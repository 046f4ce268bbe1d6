"""Rules that a language model drafts from tools' descriptions alone. No recording vouches for them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.progress import Progress
from simlayer.core.records import Episode
from simlayer.invent.variants.draft_prompt import (
    ROUNDS,
    Conversation,
    Proposal,
    Rejected,
    describe_world,
    read_proposal,
    shown_tool,
)
from simlayer.models.chat import ChatModel
from simlayer.rules.spec import Evidence
from simlayer.runtime.world import World
from simlayer.world.folder import Contents

_CONFIDENCE = 0.2
# Tools that are drafted together agree on how the state is laid out; later ones are shown the rules so far.
_TOKENS_A_TOOL = 400
_MOST_TOGETHER = 10


class Verdict(NamedTuple):
    tool: str
    kept: bool
    reason: str


def draft(
    contents: Contents, episodes: Sequence[Episode], model: ChatModel, progress: Progress, allow_code: bool
) -> tuple[Contents, list[Verdict]]:
    """`contents` with rules for the declared tools that have no rules, code or recordings."""
    world = World(contents, allow_code=allow_code)
    known = {*world.rules, *world.recordings.by_tool, *(world.code.tools if world.code else ())}
    bare = [tool for tool in world.toolbox.entries if tool not in known]
    verdicts = []
    together = max(1, min(_MOST_TOGETHER, model.max_tokens // _TOKENS_A_TOOL)) if bare else 1
    for done in range(0, len(bare), together):
        progress("drafting rules from descriptions", done, len(bare))
        tools = bare[done : done + together]
        try:
            proposal = _ask_for_rules(_rules_alone(contents), episodes, tools, model)
        except Rejected as rejected:
            verdicts += [Verdict(tool, False, str(rejected)) for tool in tools]
            continue
        contents = proposal.applied_to(contents)
        for tool in tools:
            kept = any(rule.tool == tool for rule in proposal.rules)
            verdicts.append(
                Verdict(tool, kept, "from its description, unverified" if kept else "the model left it out")
            )
    return contents, verdicts


def _rules_alone(contents: Contents) -> Contents:
    """Drafts are tried with no `tools.py`, and so with no task, since one may name a check in it."""
    return replace(contents, spec=replace(contents.spec, tasks=[]), files={})


def _ask_for_rules(contents: Contents, episodes: Sequence[Episode], tools: list[str], model: ChatModel) -> Proposal:
    """Ask up to `ROUNDS` times for rules that run. Raises `Rejected`."""
    conversation = Conversation(model, partial(_task, contents, tools))
    feedback = ""
    for _ in range(ROUNDS):
        try:
            proposal = read_proposal(conversation.ask(feedback), contents, tools)
            proposal.rules = [rule for rule in proposal.rules if rule.tool in tools]
            for rule in proposal.rules:
                evidence = Evidence(by="description", support=0, accuracy=0, confidence=_CONFIDENCE)
                rule.learned, evidence.checksum = evidence, rule.checksum()
            _check(contents, proposal, episodes)
        except Rejected as rejected:
            feedback = str(rejected)
        else:
            return proposal
    raise Rejected(f"no usable answer in {ROUNDS} tries; in the last, {feedback}")


def _check(contents: Contents, proposal: Proposal, episodes: Sequence[Episode]) -> None:
    """All that can be checked with no recordings: the rules run."""
    changed = proposal.applied_to(contents)
    world = World(changed)
    for tool in dict.fromkeys(rule.tool for rule in proposal.rules):
        arguments = world.toolbox.require(tool).inputs.example()
        try:
            world.start(faults=[]).step(tool, arguments if isinstance(arguments, dict) else {})
        except InputError as error:
            raise Rejected(str(error)) from None


def _task(contents: Contents, tools: list[str], size: int) -> str:
    toolbox = World(contents).toolbox
    parts = [
        f"Write rules for these tools from their descriptions: {', '.join(tools)}. Keep in the state whatever a call "
        "stores, so that later calls see it, and give a rule for each likely error.",
        contents.spec.description,
        *(shown_tool(toolbox.require(tool).definition, size) for tool in tools),
        describe_world(contents, contents.spec.rules, size),
    ]
    return "\n\n".join(filter(None, parts))
