"""Rules from a language model, for tools that the search could not explain.

The model sees half of the episodes, and hears only of its misses there. The other half judges its best answer, once.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Step
from simlayer.learn.proposals.prompt import (
    ROUNDS,
    Conversation,
    Proposal,
    Rejected,
    describe_step,
    describe_world,
    read_proposal,
    shown_tool,
)
from simlayer.learn.proposals.trial import RuleAttempt, count_hits, find_worse_tools, try_rules
from simlayer.models.chat import ChatModel
from simlayer.rules.spec import Evidence
from simlayer.runtime.world import World
from simlayer.world.folder import Contents

_EXPLAINED = 0.95  # a tool with this share of its replies right needs no proposal
_FEWEST_HITS = 2
_FEWEST_RIGHT = 0.8
_MOST_SHOWN = 40  # episodes
_MOST_MISSES = 4


class Verdict(Struct):
    """What came of asking the model about a tool."""

    tool: str
    kept: bool
    reason: str


def propose(
    contents: Contents, episodes: Sequence[Episode], model: ChatModel, progress: Progress
) -> tuple[Contents, list[Verdict]]:
    """Ask the model for rules for each tool whose replies the present rules do not explain.

    Returns:
        `contents` with the proposals that held up, and a verdict for each tool. The new rules' `support` and `accuracy`
        are left for `measuring.py`.
    """
    world, baseline = World(contents), try_rules(contents, episodes)
    shown, hidden = _split_episodes(episodes)
    closed = {world.toolbox.require(r.tool).id for r in contents.spec.rules if r.written() and r.when is None}
    counts = Counter(attempt.tool for attempt in baseline)
    # Writes go first, since reads may need the state that their rules keep.
    tools = sorted((t for t in counts if t not in closed), key=lambda tool: tool not in world.dependencies.writers)
    verdicts = []
    for done, tool in enumerate(tools):
        if count_hits(baseline)[tool] >= _EXPLAINED * counts[tool]:
            continue
        progress("asking the model for rules", done, len(tools))
        try:
            trial = _Trial(contents, tool, shown, hidden)
            proposal, reason = trial.verify(trial.best_proposal(model))
            after = try_rules(changed := proposal.applied_to(contents), episodes)
            if harmed := find_worse_tools(baseline, after):
                raise Rejected(f"it makes {', '.join(harmed)} worse")
        except Rejected as rejected:
            verdicts.append(Verdict(tool, False, str(rejected)))
        else:
            contents, baseline = changed, after
            verdicts.append(Verdict(tool, True, reason))
    return contents, verdicts


def _split_episodes(episodes: Sequence[Episode]) -> tuple[list[Episode], list[Episode]]:
    """The episodes to show and those to keep back, such that a rare tool is in both."""
    tools = [{step.action.tool_id for step in episode.steps if step.is_truth} for episode in episodes]
    counts = Counter(tool for used in tools for tool in used)
    lead = Counter[str]()  # how many more of a tool's episodes are shown than hidden
    shown: list[Episode] = []
    hidden: list[Episode] = []
    for episode, used in zip(episodes, tools, strict=True):
        if used:
            show = lead[min(used, key=lambda tool: (counts[tool], tool))] <= 0 and len(shown) < _MOST_SHOWN
            (shown if show else hidden).append(episode)
            lead.update(dict.fromkeys(used, 1 if show else -1))
    return shown, hidden


class _Trial:
    """Gets a model's proposal for one tool, and tests it on held-out calls. Raises `Rejected` with the reason."""

    def __init__(self, contents: Contents, tool: str, shown: Sequence[Episode], hidden: Sequence[Episode]) -> None:
        self.contents, self.tool, self.shown, self.hidden = contents, tool, shown, hidden
        self.on_shown = try_rules(contents, shown)
        # A call and reply that the model saw proves nothing when it comes again in another episode.
        self.seen = {attempt.identity for attempt in self.on_shown if attempt.tool == tool}
        self.on_unseen = self._unseen(try_rules(contents, hidden))
        if not self.seen or len({attempt.identity for attempt in self.on_unseen}) < _FEWEST_HITS:
            raise Rejected("not asked: too few different calls, in different episodes, to check a proposal on")

    def best_proposal(self, model: ChatModel) -> Proposal:
        """Ask up to `ROUNDS` times, each time with the calls that the last proposal got wrong."""
        conversation = Conversation(model, self._task)
        best: tuple[int, Proposal] | None = None
        feedback = ""
        for _ in range(ROUNDS):
            try:
                proposal = read_proposal(conversation.ask(feedback), self.contents, [self.tool])
                tried = try_rules(proposal.applied_to(self.contents), self.shown)
            except Rejected as rejected:
                feedback = str(rejected)
                continue
            if best is None or count_hits(tried).total() > best[0]:
                best = count_hits(tried).total(), proposal
            harmed = find_worse_tools(self.on_shown, tried)
            pairs = zip(self.on_shown, tried, strict=True)
            misses = [
                a for old, a in pairs if not a.right and (a.tool == self.tool or (old.right and a.tool in harmed))
            ]
            if not misses:
                break
            feedback = f"The rules get {len(misses)} recorded calls wrong, such as:\n\n" + "\n\n".join(
                f"{describe_step(miss.step, 8)}\nbut the rules give: {miss.said[:400]}"
                for miss in misses[:_MOST_MISSES]
            )
        if best is None:
            raise Rejected(f"no usable answer in {ROUNDS} tries; in the last, {feedback}")
        return best[1]

    def verify(self, proposal: Proposal) -> tuple[Proposal, str]:
        """The proposal without the rules that unseen calls do not bear out, and how it did."""
        tried = try_rules(proposal.applied_to(self.contents), self.hidden)
        tried = [attempt for attempt in tried if attempt.identity not in self.seen]
        rules = []
        for rule in proposal.rules:
            marks = [attempt.right for attempt in tried if attempt.rule is rule]
            if marks and sum(marks) >= _FEWEST_RIGHT * len(marks):
                confidence = round((sum(marks) + 0.5) / (len(marks) + 1), 3)
                rule.learned = Evidence(by="model", support=0, accuracy=0, confidence=confidence)
                rules.append(rule)
        if len(rules) < len(proposal.rules) and any(rule.tool == self.tool for rule in rules):
            return self.verify(Proposal(rules, proposal.defaults))
        own = {id(rule) for rule in proposal.rules}
        unseen = self._unseen(tried)
        right = [attempt for attempt in unseen if attempt.right and id(attempt.rule) in own]
        outcome = f"right on {len(right)} of {len(unseen)} calls that the model was not shown"
        if len(rules) < len(proposal.rules) or len({attempt.identity for attempt in right}) < _FEWEST_HITS:
            raise Rejected(outcome)
        if count_hits(unseen).total() <= count_hits(self.on_unseen).total():
            raise Rejected(f"{outcome}, which is no better than the rules so far")
        return proposal, outcome

    def _unseen(self, tried: Sequence[RuleAttempt]) -> list[RuleAttempt]:
        return [attempt for attempt in tried if attempt.tool == self.tool and attempt.identity not in self.seen]

    def _task(self, size: int) -> str:
        world = World(self.contents)
        others = [rule for rule in self.contents.spec.rules if world.toolbox.require(rule.tool).id != self.tool]
        parts = [
            f"Write rules for the tool {self.tool}. They will be checked on other calls than those below, so state how "
            "the tool works; do not list cases. If it reads what another tool stores, write that tool's rules too.",
            shown_tool(world.toolbox.require(self.tool).definition, size),
            describe_world(self.contents, others, size),
        ]
        left = size
        for episode in self.shown:
            if left > 0 and (steps := self._relevant(world, episode, max(2, min(left, size // 2)))):
                parts.append("An episode:\n" + "\n".join(describe_step(step, size) for step in steps))
                left -= len(steps)
        return "\n\n".join(filter(None, parts))

    def _relevant(self, world: World, episode: Episode, most: int) -> list[Step]:
        """The tool's first calls, and the writes that come before them."""
        wanted = {self.tool, *world.dependencies.writers}
        steps = [step for step in episode.steps if step.is_truth and step.action.tool_id in wanted]
        if not (own := [at for at, step in enumerate(steps) if step.action.tool_id == self.tool]):
            return []
        end = max(at for at in own if at < most or at == own[0]) + 1
        return steps[max(0, end - most) : end]
