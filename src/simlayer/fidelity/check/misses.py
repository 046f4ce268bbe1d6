"""Gives each miss its class, and groups the misses that have one cause."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.compare import Difference
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json
from simlayer.core.phrasing import shortened
from simlayer.fidelity.check.causes import cause_of
from simlayer.fidelity.check.gaps import Gaps
from simlayer.fidelity.check.order import list_items
from simlayer.fidelity.check.partial_records import PartialRecords
from simlayer.fidelity.check.recorded_values import RecordedValues, is_id_field, mentions, plain_text, step_text
from simlayer.fidelity.check.report import Cause, Miss, MissKind
from simlayer.fidelity.check.shapes import wording
from simlayer.fidelity.check.steps import Attempt, CheckedStep

_LOOK_BACK = 200  # misses, in search of one that explains another
_SHOWN = 300  # characters of a whole reply
_KINDS: Sequence[MissKind] = ("wrong", "order-only", "never-shown")  # the order in which causes are listed
_TOKEN = re.compile(r"[\w-]*\d[\w-]*")


class _Verdict(NamedTuple):
    """Misses with the same kind and title have one cause."""

    kind: MissKind
    title: str
    note: str = ""
    root: "_Found | None" = None


class _Found(NamedTuple):
    miss: Miss
    checked: CheckedStep
    verdict: _Verdict
    names: set[str]  # of the records that its call is about


class Misses:
    """The misses among `steps`, which are in the order in which they happened."""

    def __init__(self, steps: Sequence[CheckedStep], values: RecordedValues) -> None:
        self._steps, self._values = steps, values
        self._is_shared = values.world.spec.backend == "shared"
        self._found: list[_Found] = []
        self._texts = [step_text(each.step) for each in steps]
        self._partial = PartialRecords([each.step for each in steps], values)
        self._gaps = Gaps(values)
        start = 0
        for index, checked in enumerate(steps):
            if not self._is_shared and checked.episode is not steps[start].episode:
                start = index
            if checked.failed:
                verdict = self._verdict(checked, range(start, index))
                self._found.append(_Found(_miss(checked, verdict), checked, verdict, values.record_names(checked.step)))

    def listed(self, tools: Sequence[str] = ()) -> list[Miss]:
        return [found.miss for found in self._found if not tools or found.miss.tool in tools]

    def failing(self) -> list[Miss]:
        """Those that count against the world."""
        return [found.miss for found in self._found if (found.verdict.root or found).miss.kind != "never-shown"]

    def causes(self, tools: Sequence[str] = ()) -> list[Cause]:
        """The causes of these tools' misses, the one that explains most first. A cause may lie in another tool."""
        roots: dict[tuple[MissKind, str], dict[str, _Found]] = {}
        followers: dict[tuple[MissKind, str], list[str]] = {}
        for found in self._found:
            if not tools or found.miss.tool in tools:
                root = found.verdict.root or found
                roots.setdefault(root.verdict[:2], {})[root.miss.place] = root
                followers.setdefault(root.verdict[:2], []).extend([found.miss.place] * (root is not found))
        causes = [
            cause_of(title, [found[:2] for found in members.values()], followers[kind, title], self._steps)
            for (kind, title), members in roots.items()
        ]
        return sorted(causes, key=lambda cause: (_KINDS.index(cause.kind), -cause.count - cause.followers))

    def _verdict(self, checked: CheckedStep, earlier: range) -> _Verdict:
        attempt, tool = checked.failed[0], checked.step.action.tool_id
        if attempt.crash and attempt.mode == "next-step":
            return _Verdict("wrong", re.sub(r"(\w+Error): .*", r"\1", attempt.crash, flags=re.DOTALL), attempt.crash)
        if not attempt.answered and attempt.mode == "next-step":
            code = self._values.world.code
            return _Verdict(
                "wrong",
                f"{tool} passes the call on, and no rule answers it"
                if code and tool in code.tools
                else "no code or rule answers",
            )
        is_order = attempt.answered and _differs_in_order_only(attempt)
        if self._is_shared and not is_order and (gap := self._gaps.behind(checked)):
            return _Verdict("never-shown", "the recordings have a gap, in which others wrote", gap)
        if root := self._root(checked, must_be_related=is_order):
            return _Verdict("follows", "", f"follows from {root.miss.place} ({root.miss.tool})", root)
        # A free run takes in no reply of its own episode.
        is_blind = self._is_shared and attempt.mode == "free-run"
        observed = [i for i in earlier if not is_blind or self._steps[i].episode is not checked.episode]
        is_excusable = attempt.answered and not is_order
        if is_excusable and self._is_shared:
            is_excusable = not self._partial.gets_known_data_wrong(attempt, earlier.stop, len(observed))
        if is_excusable and self._is_shared and (name := self._partial.behind(attempt, earlier.stop, len(observed))):
            note = f"{name!r} is older than the recordings, and no reply that the world has seen shows all of it"
            return _Verdict("never-shown", f"{tool} depends on a record that is known only in part", note)
        if is_order and not self._is_shared and checked.is_right("free-run"):
            note = "it is right in a free run; one step at a time, only the records shown so far have their real values"
            return _Verdict("never-shown", f"the order of {tool} depends on values that no earlier step showed", note)
        if is_order:
            return _Verdict("order-only", f"{tool} lists the right items in another order")
        verdict = self._lacking_record(checked, observed) if attempt.answered else None
        if verdict and (is_excusable or verdict.kind == "wrong"):
            return verdict
        title, note = self._describe(attempt)
        notes, key = [attempt.crash or note], checked.step.action.key
        if self._values.writes(checked.step):
            repeated = [each.place for each in (self._steps[i] for i in earlier[-20:]) if each.step.action.key == key]
            notes += [f"it repeats the call at {place}" for place in repeated[-1:]]
        if attempt.mode == "free-run":
            notes.append("it is right one step at a time, so look at what the earlier calls stored")
        elif checked.is_right("free-run"):
            notes.append("it is right in a free run, so look at what observing the earlier real replies did")
        return _Verdict("wrong", title, "; ".join(filter(None, notes)))

    def _root(self, checked: CheckedStep, must_be_related: bool) -> _Found | None:
        """The earlier miss that left the state wrong for this call: one on the same record, or in a free run any."""
        attempt = checked.failed[0]
        is_free, difference = attempt.mode == "free-run", _difference(attempt)
        text = f"{step_text(checked.step)}\n{attempt.text}"
        fallback = None
        for found in reversed(self._found[-_LOOK_BACK:]):
            if found.checked.episode is not checked.episode and (is_free or not self._is_shared):
                break
            theirs = found.checked.failed[-1 if is_free else 0]
            if is_free and difference.reason and difference.real.strip('"') in found.checked.step.observation:
                return found.verdict.root or found  # that miss paired this real id or time with another record's
            lost = found.miss.kind == "never-shown" and (is_free or not self._is_shared)
            if not (lost or self._may_have_written(theirs)) or (is_free and theirs.mode != "free-run"):
                continue
            fallback = fallback or (found if is_free and not must_be_related else None)
            names = [name for name in found.names if mentions(text, name)]
            if names and (is_free or _lacks_effect(theirs) or _shows_again(theirs, attempt, names)):
                return found.verdict.root or found
        return fallback and (fallback.verdict.root or fallback)

    def _may_have_written(self, attempt: Attempt) -> bool:
        replayed = attempt.replayed
        changed = (
            replayed.predictor and replayed.predictor.sim_state.raw_state is not replayed.before.sim_state.raw_state
        )
        return self._values.writes(replayed.step) or bool(changed)

    def _lacking_record(self, checked: CheckedStep, earlier: Sequence[int]) -> _Verdict | None:
        """The verdict if the real reply is about a record that is not in the world's state."""
        attempt, tool = checked.failed[0], checked.step.action.tool_id
        if checked.step.reply.failed or not (candidates := list(self._records_shown(attempt))):
            return None
        state = plain_text(attempt.replayed.before.state)
        for name, *facts in candidates:
            if mentions(state, attempt.replayed.matcher.translate_data(name)):
                continue
            shown_at = [index for index in earlier if self._shows(index, name)]
            if shown_at:
                first = self._steps[shown_at[0]]
                if self._values.writes(first.step):
                    continue  # the world may hold it under another id
                advice = "have an observer store it" if self._is_shared else "put it in state.json"
                note = f"{first.place} showed {name!r}, as a record or in a field of one; {advice}"
                return _Verdict("wrong", f"the state lacks something that {first.step.action.tool_id} showed", note)
            known = "\n".join([state, *(self._texts[index] for index in earlier)])
            made = any(self._values.writes(self._steps[i].step) and self._shows(i, name) for i in self._own(checked))
            if made or (facts and all(mentions(known, fact) for fact in facts)):
                continue  # only its id is new
            others = {each.episode.id for index, each in enumerate(self._steps) if self._shows(index, name)}
            if len(others) > 1 and not self._is_shared and checked.episode.state is None:
                note = f"{len(others)} episodes show {name!r}, and none makes it: put it in state.json"
                return _Verdict("wrong", "the starting state lacks a record", note)
            note = f"no reply that the world has seen by then shows {name!r}"
            return _Verdict("never-shown", f"{tool} returns a record that no earlier step showed", note)
        return None

    def _own(self, checked: CheckedStep) -> Iterator[int]:
        """The earlier steps of its episode."""
        return (
            i for i, each in enumerate(self._steps) if each.episode is checked.episode and each.number < checked.number
        )

    def _shows(self, index: int, name: str) -> bool:
        return mentions(self._texts[index], name) and not self._steps[index].step.reply.failed

    def _records_shown(self, attempt: Attempt) -> Iterator[list[str]]:
        """The records of the real reply that the simulated one lacks: each one's name, and then its other texts."""
        step, simulated = attempt.replayed.step, attempt.replayed.prediction
        if simulated is not None and simulated.failed:
            looked_up = self._values.references(step)
            yield from ([value] for _, value in looked_up if self._values.is_looked_up(step, value))
        elif not self._values.writes(step):
            ids, data = set(self._values.generated_ids(step)), reply_data(step.observation)
            records = [
                [name, *(text for field, text in leaves(item) if field and text != name and text[:1].isalpha())]
                for item in list_items(data)
                for field, name in leaves(item)
                if name in ids or is_id_field(field) or name in self._values.referenced
            ]
            if isinstance(data, str):
                records = [
                    [token] for token in _TOKEN.findall(data) if token in ids or token in self._values.referenced
                ]
            yield from (record for record in records if not mentions(attempt.text, record[0]))

    def _describe(self, attempt: Attempt) -> tuple[str, str]:
        """A title that the misses of one cause share, and a note on this one."""
        step, simulated, difference = attempt.replayed.step, attempt.replayed.prediction, _difference(attempt)
        tool = step.action.tool_id
        if simulated is None or not attempt.answered:
            return f"{tool} gives no answer in a free run", ""
        if difference.field == "is_error":
            advice = "raise ToolError for it" if step.reply.is_error else "return this text, and raise no ToolError"
            return f"{tool} has the right text with the wrong error flag", advice
        entry = attempt.replayed.before.world.toolbox.find(step.tool, step.server)
        if attempt.source != "code" and simulated.failed and entry and entry.inputs.problem(step.arguments):
            advice = "the schema check answered; with @simlayer.tool(NAME, validate=False) the tool gets such calls"
            return "a call that breaks the tool's schema gets another reply", advice
        if step.reply.failed:
            what = "an error is worded otherwise" if simulated.failed else "the world accepts a call that gets"
            error = clip(wording(step.observation, step.arguments), 100)
            return (
                f"{what}: {error}",
                "",
            )
        if simulated.failed:
            return f"the world refuses a call that works: {clip(wording(simulated.text, step.arguments), 100)}", ""
        real, ours = reply_data(step.observation), reply_data(simulated.text)
        if counts := _unequal_lengths(real, ours):
            return (
                f"{tool} lists too {'few' if counts[0] > counts[1] else 'many'} items",
                "real {}, simulated {}".format(*counts),
            )
        if self._other_items(attempt):
            return f"{tool} lists other items, or in another order", ""
        if difference.field.startswith("line "):
            label = re.match(r'"\s*([^\W\d][\w ]{0,30}):', difference.real)
            return f"the line `{label[1]}:` differs" if label else f"the text of {tool} differs", difference.reason
        how = (
            "is missing"
            if difference.simulated == "nothing"
            else "is extra"
            if difference.real == "nothing"
            else "differs"
        )
        name = _last_name(difference.field)
        return f"`{name}` {how}" if name and name != "reply" else f"the reply of {tool} differs", difference.reason

    def _other_items(self, attempt: Attempt) -> bool:
        """Whether the two lists differ in the names of their records, and not only in those records' fields."""
        real, simulated = (
            [
                [text for field, text in leaves(item) if is_id_field(field) or field == "name"][:1]
                for item in list_items(data)
            ]
            for data in attempt.replies()
        )
        return real != simulated and any(name and name in simulated for name in real)


def clip(text: str, length: int) -> str:
    """At most so many characters, on one line."""
    return shortened(text, length).replace("\n", "\\n")


def _difference(attempt: Attempt) -> Difference:
    """Where one side is an error or absent, the whole replies say more than their first fields."""
    step, simulated, comparison = attempt.replayed.step, attempt.replayed.prediction, attempt.replayed.comparison
    if not attempt.answered or simulated is None or comparison is None or comparison.difference is None:
        return Difference("reply", clip(step.observation, _SHOWN), "nothing")
    if step.reply.failed != simulated.failed and comparison.difference.field != "is_error":
        return Difference("reply", clip(step.observation, _SHOWN), clip(simulated.text, _SHOWN))
    return comparison.difference


def _miss(checked: CheckedStep, verdict: _Verdict) -> Miss:
    step, attempt = checked.step, checked.failed[0]
    difference = _difference(attempt)
    return Miss(
        episode=checked.episode.id,
        step=checked.number,
        tool=step.action.tool_id,
        arguments=step.arguments,
        modes=[each.mode for each in checked.failed],
        kind=verdict.kind,
        source=attempt.source,
        field=difference.field,
        real=difference.real,
        simulated=difference.simulated,
        note=verdict.note,
        follows=verdict.root.miss.place if verdict.root else None,
    )


def _lacks_effect(attempt: Attempt) -> bool:
    """Whether the world did not do what the real call did, or did what the real one refused."""
    simulated = attempt.replayed.prediction
    return not attempt.answered or simulated is None or simulated.failed != attempt.replayed.step.reply.failed


def _shows_again(write: Attempt, later: Attempt, names: list[str]) -> bool:
    """Whether a later reply is wrong as the write's was: in the same field, or for a read in the same value."""
    if (field := _last_name(_difference(write).field)) and field == _last_name(_difference(later).field):
        return True
    if later.replayed.step.action.tool_id in later.replayed.before.world.dependencies.writers:
        return False  # its reply mostly repeats its own arguments
    return any(all(mentions("\n".join(each.diff), name) for each in (write, later)) for name in names)


def _differs_in_order_only(attempt: Attempt) -> bool:
    step, simulated = attempt.replayed.step, attempt.replayed.prediction
    assert simulated is not None
    return attempt.replayed.matcher.ignoring_order().compare(step.action, step.reply, simulated).match


def _last_name(path: str) -> str:
    """`name` for `items[2].name`. A line's number names nothing."""
    return "" if path.startswith("line ") else re.sub(r"\[\d+\]", "", path).rpartition(".")[2]


def _unequal_lengths(real: Json, simulated: Json) -> tuple[int, int] | None:
    """The lengths of the first outermost list of records that has not the same in both."""
    if isinstance(real, list) and isinstance(simulated, list) and len(real) != len(simulated):
        return len(real), len(simulated)
    if isinstance(real, dict) and isinstance(simulated, dict):
        return next(filter(None, (_unequal_lengths(real[key], simulated.get(key)) for key in real)), None)
    return None
