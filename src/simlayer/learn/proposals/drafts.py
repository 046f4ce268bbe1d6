"""Rules that a language model drafts from tools' descriptions alone. No recording vouches for them."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import Made, new_world
from simlayer.learn.proposals.prompt import (
    ROUNDS,
    Conversation,
    Proposal,
    Rejected,
    describe_world,
    read_proposal,
    shown_tool,
)
from simlayer.learn.proposals.proposing import Verdict
from simlayer.learn.proposals.trial import find_worse_tools, try_rules
from simlayer.models.chat import ChatModel
from simlayer.rules.spec import Evidence
from simlayer.runtime.world import World
from simlayer.storage.files import PathLike, read_text
from simlayer.world.folder import SPEC, Contents, check_destination, read_folder, spec_yaml, write_folder
from simlayer.world.spec import WorldSpec

_CONFIDENCE = 0.2
# Tools that are drafted together agree on how the state is laid out; later ones are shown the rules so far.
_TOKENS_A_TOOL = 400
_MOST_TOGETHER = 10


class Drafted(Made):
    """What `new --model` made."""

    proposals: list[Verdict]


def draft(
    contents: Contents, episodes: Sequence[Episode], model: ChatModel, progress: Progress
) -> tuple[Contents, list[Verdict]]:
    """`contents` with rules for the declared tools that have neither rules nor recordings."""
    world = World(contents)
    bare = [t for t in world.toolbox.entries if t not in world.rules and t not in world.recordings.by_tool]
    verdicts = []
    together = max(1, min(_MOST_TOGETHER, model.max_tokens // _TOKENS_A_TOOL)) if bare else 1
    for done in range(0, len(bare), together):
        progress("drafting rules from descriptions", done, len(bare))
        tools = bare[done : done + together]
        try:
            proposal = _ask_for_rules(contents, episodes, tools, model)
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
    """All that can be checked with no recordings: the rules run, and new defaults upset no other tool."""
    changed = proposal.applied_to(contents)
    world = World(changed)
    for tool in dict.fromkeys(rule.tool for rule in proposal.rules):
        arguments = world.toolbox.require(tool).inputs.example()
        try:
            world.start(faults=[]).step(tool, arguments if isinstance(arguments, dict) else {})
        except InputError as error:
            raise Rejected(str(error)) from None
    if proposal.defaults and (harmed := find_worse_tools(try_rules(contents, episodes), try_rules(changed, episodes))):
        raise Rejected(f"the defaults make {', '.join(harmed)} worse")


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


def new_drafted_world(
    domain: str,
    output: PathLike,
    options: StarterOptions,
    model: ChatModel,
    *,
    force: bool,
    progress: Progress = silent,
) -> Drafted:
    """`new`, with drafted rules. Nothing is written if the model cannot be reached."""
    check_destination(output, force)
    with tempfile.TemporaryDirectory() as folder:
        made = new_world(domain, folder, options)
        starter, text = read_folder(folder)[0], read_text(Path(folder, SPEC))
    contents, verdicts = draft(starter, [], model, progress)
    if contents is not starter:
        text = _with_drafts(text, starter.spec, contents.spec)
    write_folder(output, contents, force=force, spec_text=text)
    return Drafted(str(output), domain, made.tools, len(contents.spec.rules), verdicts)


def _with_drafts(text: str, starter: WorldSpec, spec: WorldSpec) -> str:
    """The starter's text keeps its comments, unless it already has the sections that drafts go in."""
    if starter.rules or starter.defaults:
        return spec_yaml(spec)
    drafts = spec_yaml(WorldSpec(format=spec.format, domain=spec.domain, defaults=spec.defaults, rules=spec.rules))
    note = "# Drafted by a language model from the descriptions alone. Read them before you rely on them."
    return f"{text}\n{note}\n{drafts.partition(chr(10) * 2)[2]}"
