"""`learn --model` and `learn --coder`: from recordings to a `tools.py`, with a figure that can be trusted."""

from contextlib import suppress
from importlib.util import decode_source

from msgspec import Struct
from msgspec.structs import replace

from simlayer.authoring import blocks
from simlayer.authoring.author import Draft
from simlayer.authoring.judging import HeldOut, Judge, tools_to_drop, without
from simlayer.authoring.rounds import NOTHING_LEFT, Review, Round, Rounds
from simlayer.authoring.split import hold_out
from simlayer.code.branches import find_branches
from simlayer.code.evidence import Score, read_evidence
from simlayer.code.runner import TOOLS_FILE, CodeError
from simlayer.core.errors import InputError
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode
from simlayer.fidelity.check import CheckReport
from simlayer.learn.with_code import Code, Material

_PATIENCE = 2  # rounds in a row that gain nothing
_ONLY_ORDER = "all that is left is an order that nothing explains"


class ToolResult(Struct, frozen=True):
    """A tool's calls in the held-out episodes, and how many were right with learned rules alone, and are now."""

    name: str
    steps: int
    rules: int
    right: int
    in_code: bool


class BuildReport(Struct, frozen=True, kw_only=True):
    """Each share is the `match` of a free run on the held-out episodes.

    Attributes:
        held_out: Of the world that is written, but learned without those episodes.
        interval: Of 95% for `held_out`, from resampling those episodes.
        never_shown: How many of their `misses` rest on data that nothing showed, and `order_only` on an order.
        first_try: With the first round's code, if it loaded.
        rules: With learned rules alone.
        chosen_blind: `held_out` before the held-out episodes had any say. It differs if they vetoed some of the code.
        kept: Whether the world has new code.
        resumed: How many rounds an earlier run had done.
        edited: Whether a person wrote some of the code, and so may have seen the held-out episodes.
        blocked: The person's statements that the author changed, and that were put back.
        passes: Whether `check` passes on the episodes that the author saw.
    """

    held_out: float
    interval: tuple[float, float]
    misses: int
    never_shown: int
    order_only: int
    first_try: float | None
    rules: float
    chosen_blind: float
    episodes: list[str]
    steps: int
    kept: bool
    lines: int
    tokens: int
    rounds: list[Round]
    resumed: int
    stopped: str
    edited: bool
    blocked: list[str]
    passes: bool
    tools: list[ToolResult]


def build(
    material: Material, rounds: Rounds, *, allow_code: bool, progress: Progress = silent
) -> tuple[Code, BuildReport]:
    """A `CodeWriter`, once the other arguments are bound. Raises `CodeError` if the present code is not Python."""
    present, whole = material.code, material.outline
    find_branches(present.source, TOOLS_FILE)  # without its statements, a person's edits could not be kept
    shown, held_out = hold_out(whole.recordings, shared=whole.spec.backend == "shared")
    judge = Judge(material.learn_from(shown), present, state_is_given=material.state_is_given, allow_code=allow_code)
    search = _Search(judge, present)
    stopped = rounds.run(judge.authors_world, search.start, search.review, search.remarks)

    progress("scoring the held-out episodes", 0, 1)
    scores = _Scores(judge, held_out)
    best = search.best.draft
    final = _after_veto(search, scores)
    if present.source and not final.source:
        if not rounds.was_edited:  # else the work may do once that edit is mended
            rounds.forget()
        raise InputError(f"no round mended {TOOLS_FILE}, so the world is left as it was: {search.start.objection}")
    score, rules = scores.of(final), scores.of(judge.rules.draft)
    if material.learn_plainly:
        plain = Judge(material.learn_plainly(shown), Code(b"", {}), state_is_given=False, allow_code=allow_code)
        rules = plain.score(plain.rules.draft, held_out)
    first_try = None
    with suppress(CodeError):
        first_try = scores.of(search.first).share if search.first and search.first.source else None
    classes = judge.miss_classes(final, held_out, score)
    report = BuildReport(
        held_out=score.share,
        interval=score.interval(),
        misses=score.total.total() - score.right.total(),
        never_shown=classes["never-shown"],
        order_only=classes["order-only"],
        first_try=first_try,
        rules=rules.share,
        chosen_blind=scores.of(best).share,
        episodes=[episode.id for episode in held_out],
        steps=score.total.total(),
        kept=final != search.before.draft,
        lines=final.source.count("\n"),
        tokens=sum(each.tokens for each in rounds.done),
        rounds=rounds.done,
        resumed=rounds.resumed,
        stopped=stopped,
        edited=bool(search.edited),
        blocked=search.blocked,
        passes=(search.best if final == best else judge.joined(final)).report.passed,
        tools=[
            ToolResult(t, n, rules.right[t], score.right[t], score.code_total[t] > 0) for t, n in score.total.items()
        ],
    )
    return (search.code(final, score) if final.source else present), report


class _Search:
    """Keeps the best version so far. It never sees a held-out episode."""

    def __init__(self, judge: Judge, present: Code) -> None:
        self.judge, self._present = judge, present
        draft = Draft(decode_source(present.source), judge.authors_world.state)
        self._blocks = blocks.split(draft.source)
        self.edited = [block for block in self._blocks if block.checksum not in present.authored]
        self.remarks = []
        if self.edited:
            names = ", ".join(block.name for block in self.edited)
            self.remarks.append(f"A person wrote these parts of tools.py, and any change to them is undone: {names}.")
        if judge.given:
            self.remarks.append("What state.json holds is given: use its layout. You may only add top-level keys.")
        self.first: Draft | None = None
        self.blocked: list[str] = []
        report = judge.feedback(draft)
        # What `check` has against a person's code is theirs to settle, and must not block every round.
        self._excused = {each.message for each in report.problems if self.edited and each.kind != "broken"}
        problem = self._problem(report)
        self.before = self.best = judge.joined(draft, report) if draft.source and not problem else judge.rules
        is_done = draft.source and self.best.report.passed and not problem
        self.start = Review(draft, report, problem, NOTHING_LEFT if is_done else "")
        self._idle_rounds = 0

    def review(self, draft: Draft) -> Review:
        undone = [block.name for block in blocks.overwritten(draft.source, self.edited)]
        self.blocked += [name for name in undone if name not in self.blocked]
        draft = Draft(blocks.with_edits(draft.source, self._blocks, self.edited), draft.state | self.judge.given)
        self.first = self.first or draft
        earlier, report = self.best, self.judge.feedback(draft)
        if objection := self._problem(report):
            return Review(draft, report, objection)
        version = self.judge.version(draft, report, self.edited)
        objection = version.objection(earlier)
        if not (objection or self.judge.coded_tools(version)):
            objection = "it does no better than learned rules"
        if not objection and version.draft == earlier.draft:
            objection = f"it only changes what a person wrote: {', '.join(undone)}" if undone else "it changes nothing"
        if not objection:
            self.best = version
            if report.passed or version.report.passed:
                return Review(draft, report, stop=NOTHING_LEFT)
            if version.report.fails_only_on_unexplained_order():
                return Review(draft, report, stop=_ONLY_ORDER)
        is_idle = earlier.draft.source and self.best.report.free_run <= earlier.report.free_run
        self._idle_rounds = self._idle_rounds + 1 if is_idle else 0
        return Review(
            draft, report, objection, f"{_PATIENCE} rounds gained nothing" if self._idle_rounds >= _PATIENCE else ""
        )

    def _problem(self, report: CheckReport) -> str:
        for each in report.problems:
            if each.message not in self._excused:
                return f"{each.kind}{f', line {each.line}' if each.line else ''}: {each.message}"
        return ""

    def code(self, draft: Draft, score: HeldOut) -> Code:
        """With its evidence. Calls that a person may have seen do not count as held out."""
        source, report = draft.source.encode(), self.judge.joined(draft).report
        if draft.source == decode_source(self._present.source):
            source = self._present.source  # with its own line endings
        seen = {tool.name: Score(tool.free_run, tool.steps) for tool in report.tools if "code" in tool.sources}
        unseen = {tool: Score(score.code_right[tool], total) for tool, total in score.code_total.items() if total}
        evidence = read_evidence(None, source).measured(
            {*report.reached, *score.reached},
            seen=seen | unseen if self.edited else seen,
            held_out={} if self.edited else unseen,
        )
        authored = {block.checksum for block in blocks.split(draft.source)} - {block.checksum for block in self.edited}
        state = {key: value for key, value in draft.state.items() if key not in self.judge.given}
        return replace(
            self._present, source=source, state=state, evidence=evidence.encoded(), authored=frozenset(authored)
        )


class _Scores:
    def __init__(self, judge: Judge, episodes: list[Episode]) -> None:
        self._judge, self._episodes = judge, episodes
        self._known: list[tuple[Draft, HeldOut]] = []

    def of(self, draft: Draft) -> HeldOut:
        if (score := next((score for known, score in self._known if known == draft), None)) is None:
            self._known.append((draft, score := self._judge.score(draft, self._episodes)))
        return score


def _after_veto(search: _Search, scores: _Scores) -> Draft:
    """The best draft, less what the held-out episodes show to be worse than what the world had."""
    best, before = search.best.draft, search.before.draft
    if best == before:
        return best
    new, rules = scores.of(best), scores.of(search.judge.rules.draft)
    if not any(new.code_right.values()):  # it has only been fitted to the calls that its author saw
        return before
    gains = {tool: new.right[tool] - rules.right[tool] for tool, count in new.code_total.items() if count}
    choices = [best, *(without(best, tools, search.edited) for tools in tools_to_drop(gains)), before]
    return max(choices, key=lambda draft: scores.of(draft).share)
