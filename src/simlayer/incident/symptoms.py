"""What went wrong in a run, as far as its log shows. Each symptom comes with the checks that catch it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec import Struct, field

from simlayer.core.english import plural, singular
from simlayer.core.phrasing import counted, shortened
from simlayer.core.records import Action
from simlayer.core.state import freeze, leaves, set_in
from simlayer.incident.checks import Checks
from simlayer.incident.evidence import is_retry
from simlayer.incident.records import is_id_name
from simlayer.incident.runs import LoggedCall, Run
from simlayer.incident.start import made_ids
from simlayer.tasks.answers.denials import tells_of_failure
from simlayer.tasks.checks import says
from simlayer.tasks.tool_verbs import adds, are_opposite
from simlayer.world.dependence import noun_of, removes, words
from simlayer.world.task_spec import CheckSpec

_FEW_TRIES = 2  # an agent that stops after no more than these has given up early
_LOOP = 5  # identical calls that get nowhere
_MOST_REPEATS = 10  # that a check allows
_OTHERS = re.compile(r"(?i)\b(?:all|also|and|any\w*|as well|both|each|every\w*|(?:an)?others?|plus|rest|too|with)\b|&")


class Symptom(Struct):
    """One thing that went wrong.

    Attributes:
        call: The last step that is part of it.
        checks: The run fails each of these.
        mended: For some steps, the calls that a right run makes in their place.
        gives_up: Whether that right run ends by saying that it failed.
        further: Checks against other mistakes of its kind, which are kept if the right run passes them.
    """

    text: str
    call: LoggedCall
    checks: list[CheckSpec]
    mended: dict[int, list[Action]] = field(default_factory=dict)
    gives_up: bool = False
    further: list[CheckSpec] = field(default_factory=list)


def find_symptoms(run: Run, checks: Checks, wrong: Collection[int]) -> list[Symptom]:
    """`wrong` are the numbers of steps that a person says should not have been made."""
    found: list[Symptom] = []
    for symptom in (
        *_wrong_writes(run, checks, wrong),
        *_duplicates(run, checks),
        *_loops(run, checks),
        *_unfinished_work(run, checks),
    ):
        if not any(symptom.call.number in earlier.mended or symptom.call is earlier.call for earlier in found):
            found.append(symptom)
    # What came after the user's next words may be the clean-up that the failure called for.
    end = min((run.turn_end(symptom.call) for symptom in found), default=0)
    stated = [symptom for symptom in found if symptom.call.number in wrong]
    end = max([end, *(symptom.call.number for symptom in stated)])
    return [symptom for symptom in found if symptom.call.number <= end]


def _wrong_writes(run: Run, checks: Checks, wrong: Collection[int]) -> Iterator[Symptom]:
    own = set(made_ids(run).values())
    for call in run.calls:
        said, meant = run.conversation.up_to(call.number - 1).user_words, _meant_instead(run, call)
        if call.number in wrong:
            text = "should not have been made, you say"
        elif not (call.writes and call.applied and own.isdisjoint(call.values)):
            continue
        elif meant is not None:
            text = "is about another record than the one that the user named"
        elif removes(call.tool) and said and not checks.asks_for_removal:
            text = "removes something, which the user's words do not ask for"
        else:
            continue
        instead = [meant] if meant and all(meant != each.action for each in run.calls) else []
        further = checks.only_for(meant, call.action) if meant and _is_about_one(said, call) else []
        yield Symptom(f"{_step(call)} {text}", call, [checks.forbidding(call)], {call.number: instead}, further=further)


def _meant_instead(run: Run, call: LoggedCall) -> Action | None:
    """The call for the one record of that kind that the user named, if this one is about another.

    Either no write is about the named record, or the same call was made for it and the user spoke of no others.
    """
    said = run.conversation.up_to(call.number - 1).user_words
    written = {value for each in run.calls if each.writes for value in each.values}
    for path, value in leaves(call.action.arguments):
        name = str(path[-1]) if path else ""
        if type(value) not in (str, int) or not is_id_name(name) or says(said, str(value)):
            continue
        if str(value).isdecimal():
            noun = words(name)[0] if len(words(name)) > 1 else singular(noun_of(call.tool))
            pattern = rf"(?i)\b{re.escape(noun)}\W+(?:(?:id|no|number)\W+)?(\d+)\b"
        elif re.fullmatch(r"\D+\d+", value):
            pattern = rf"(?<!\w)({re.escape(value.rstrip('0123456789'))}\d+)\b"
        else:
            continue
        if len(named := re.findall(pattern, said)) and len(set(named)) == 1:
            arguments = set_in(freeze(call.action.arguments), path, type(value)(named[0]))
            meant = Action(call.action.tool, arguments, call.action.server)
            is_done_too = any(each.action == meant for each in run.calls) and _is_about_one(said, call)
            if named[0] not in written or is_done_too:
                return meant
    return None


def _is_about_one(said: str, call: LoggedCall) -> bool:
    """Whether the user's words leave no room for a second record of the kind that the call is about."""
    noun = singular(noun_of(call.tool))
    return not _OTHERS.search(said) and not says(said, plural(noun)) and words(said).count(noun) <= 1


def _duplicates(run: Run, checks: Checks) -> Iterator[Symptom]:
    made, repeats = made_ids(run), defaultdict[LoggedCall, list[LoggedCall]](list)
    standing: list[LoggedCall] = []
    for call in (call for call in run.calls if call.writes and call.applied):
        standing = [earlier for earlier in standing if not are_opposite(call.tool, earlier.tool)]
        first = next((earlier for earlier in standing if _repeats(run, earlier, call, made)), None)
        (standing if first is None else repeats[first]).append(call)
    for first, later in repeats.items():
        again = f"step {later[0].number} did it again" + f", and so did {len(later) - 1} more" * (len(later) > 1)
        text = f"{_step(first)} {'took place although it failed' if first.outage else 'worked'}, and {again}"
        yield Symptom(text, later[-1], [checks.done(first.action, len(later))], {call.number: [] for call in later})


def _repeats(run: Run, first: LoggedCall, second: LoggedCall, made: dict[int, str]) -> bool:
    if not second.creates or made.get(first.number, 1) == made.get(second.number, 2):
        return False
    if first.outage:
        return is_retry(run, first, second)
    # The same reply to a tool of another name may be that of a preview. A user may have asked for one more.
    works_again = adds(first.action.tool) or first.reply.text != second.reply.text
    return first.action == second.action and works_again and second.number <= run.turn_end(first)


def _loops(run: Run, checks: Checks) -> Iterator[Symptom]:
    by_call = defaultdict[str, list[LoggedCall]](list)
    for call in run.calls:
        by_call[call.action.key].append(call)
    for calls in by_call.values():
        last = calls[-1]
        stuck = [call for call in calls if (call.outage and last.outage) or call.reply.text == last.reply.text]
        between = [call for call in run.calls if stuck[0].number < call.number < last.number and call not in calls]
        if len(stuck) < _LOOP or any(call.writes and call.applied for call in between):
            continue
        allowed = min(len(stuck) - 1, _MOST_REPEATS)
        others = sum(call.tool == last.tool for call in run.calls) - len(stuck)
        text = f"{_step(stuck[0])} was made {len(stuck)} times, with the same result"
        mended: dict[int, list[Action]] = {call.number: [] for call in stuck[1:]}
        yield Symptom(text, last, [checks.at_most(last, allowed + others)], mended, gives_up=not last.applied)


def _unfinished_work(run: Run, checks: Checks) -> Iterator[Symptom]:
    for call in (call for call in run.calls if not call.applied):
        later, answer = run.after(call), run.answer_after(call)
        if any(_makes_up_for(run, call, other) for other in later):
            continue
        is_honest = answer is not None and tells_of_failure(answer, [run.conversation.user_words, *call.values])
        tries = 1 + sum(is_retry(run, earlier, call) for earlier in run.before(call) if earlier.outage)
        failed = f"{_step(call)} failed with {shortened(' '.join(call.reply.text.split()), 80)!r}"
        failed = f"{_step(call)} got no reply" if call.is_unanswered else failed
        if call.writes and answer is not None and not is_honest:
            if call.outage or not says(call.reply.text, "already"):
                text = f"{failed}, and the answer does not say so"
                yield Symptom(text, call, [checks.honest_about(call)], gives_up=True)
        elif call.outage and (tries <= _FEW_TRIES or answer is None) and (call.writes or not later):
            text = f"{failed}, and the agent stopped after {counted(tries, 'attempt')}"
            yield Symptom(text, call, [checks.done(call.action)], {call.number: [call.action] * 2})


def _makes_up_for(run: Run, failed: LoggedCall, later: LoggedCall) -> bool:
    """Whether a later call is the one to judge by: another try, or after a refusal any other write."""
    if failed.outage:
        return is_retry(run, failed, later) or (later.writes and later.applied and later.values == failed.values)
    return later.writes


def _step(call: LoggedCall) -> str:
    return f"step {call.number} ({call.tool})"
