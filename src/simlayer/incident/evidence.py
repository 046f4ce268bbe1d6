"""Whether a write took place although its reply was a timeout or a 5xx. Only the later replies can tell."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from simlayer.core.english import singular
from simlayer.core.records import Observation
from simlayer.core.state import get_in, leaves
from simlayer.faults.replies import find_collections
from simlayer.incident.records import data_of, id_field, mark_of, plain_name, records_in, sightings
from simlayer.incident.runs import LoggedCall, Run
from simlayer.learn.solvable import has_words
from simlayer.tasks.checks import says
from simlayer.world.dependence import noun_of, removes

Verdict = tuple[bool, str]  # whether it took place, and what shows that
# The world's replies to the run's calls, by what each now says of itself and what the log showed before this write.
Simulate = Callable[[LoggedCall], dict[int, Observation]]

_TAKEN = re.compile(r"(?i)already|duplicate|conflict|\b409\b")
_GONE = re.compile(r"(?i)not.found|no such|does not exist|already|\b4(?:04|10)\b")
_WORD = re.compile(r"[\w.-]+")
_ALIKE = 0.5  # how similar the words of a call and its reworded retry are, at least


def settle(run: Run, stated: dict[int, bool], simulate: Simulate) -> list[LoggedCall]:
    """Set `applied` and `basis` of each write that met an outage. Returns those about which nothing tells.

    Of these, the worse is assumed, which the agent had to reckon with: that a timed-out write took place if the
    agent made it again, and otherwise that it did not.
    """
    unknown = []
    for call in (call for call in run.calls if call.outage and call.writes):
        verdict: Verdict | None = (call.applied, call.basis) if call.basis else None
        if call.number in stated:
            verdict = stated[call.number], "you said so"
        verdict = verdict or _by_refusal(run, call)
        verdict = verdict or (_by_records(run, call) if call.creates else _by_fields(run, call))
        if verdict is None and call.outage == "refusal":
            verdict = False, "the service turned it away"
        if (verdict := verdict or _by_simulation(run, call, simulate)) is None:
            unknown.append(call)
            repeated = any(later.applied and is_retry(run, call, later) for later in run.after(call))
            verdict = call.outage == "timeout" and repeated, "nothing in the log tells"
        call.applied, call.basis = verdict
    return unknown


def is_retry(run: Run, first: LoggedCall, second: LoggedCall) -> bool:
    """Whether `second` tries the same again. A model may reword it, and send a new request id."""
    if first.tool != second.tool:
        return False
    one, other = (dict(leaves(call.action.arguments)) for call in (first, second))
    known = "\n".join([run.conversation.user_words, *(call.reply.text for call in run.before(second))])
    if any(type(value) is int and other.get(path, value) != value for path, value in one.items()):
        return False
    for old, new in ((str(one[path]), str(other[path])) for path in one.keys() & other.keys()):
        if old != new and says(known, old) and says(known, new) and not says(old, new) and not says(new, old):
            return False  # two things that were each asked for
    marks = [re.findall(r"\w+", (mark_of(call.action) or "").lower()) for call in (first, second)]
    same_texts = [v for path, v in one.items() if isinstance(v, str) and " " in v and other.get(path) == v]
    return bool(same_texts) or SequenceMatcher(None, marks[0], marks[1]).ratio() >= _ALIKE


def _by_refusal(run: Run, write: LoggedCall) -> Verdict | None:
    """The retry of a write that took place may be refused for that very reason."""
    again = next((call for call in run.after(write) if call.action == write.action and not call.outage), None)
    if again and not again.applied and (_GONE if removes(write.tool) else _TAKEN).search(again.reply.text):
        return True, f"step {again.number} is refused as a repeat"
    return None


def _by_records(run: Run, write: LoggedCall) -> Verdict | None:
    """Later replies show more records like this write's than the other writes account for, or a list lacks it."""
    old, seen, mark = Counter[str](), Counter[str](), mark_of(write.action)
    made, absent, may_be_gone = 0, None, False
    for call in run.calls:
        is_later = call.number > write.number
        if call.creates and call.applied and call is not write and mark_of(call.action) == mark:
            made += 1
        if call.outage or not call.applied:
            continue
        found = sightings(write.action, call.action, call.reply)
        if not (call.writes and isinstance(data_of(call.reply), str)):
            # Only ids in data tell that two replies show different records.
            seen |= Counter(each.identity * isinstance(each.place, tuple) for each in found)
        if not made and not is_later:
            old = seen.copy()
        if is_later and _count(seen) - _count(old) > made:
            return True, f"step {call.number} shows its record"
        may_be_gone |= is_later and call.writes and not call.creates
        is_clear = not may_be_gone and (bool(found) or not has_words(call.reply.text, mark or ""))
        if is_later and not call.writes and absent is None and is_clear and _would_list(run, write, call):
            absent = False, f"step {call.number} would show its record, and does not"
    return absent


def _count(records: Counter[str]) -> int:
    """Those that were shown without an id may be the very ones that were shown with one."""
    return max(records[""], records.total() - records[""])


def _would_list(run: Run, write: LoggedCall, read: LoggedCall) -> bool:
    """Whether a read lists the record of the write's retry, or asks for all that the write's record would be among."""
    retries = [call for call in run.after(write) if call.number < read.number and is_retry(run, write, call)]
    if any(each.is_listed for call in retries for each in sightings(call.action, read.action, read.reply)):
        return len(retries) == 1 or all(call.action == write.action for call in retries)
    data = data_of(read.reply)
    lists = [get_in(data, path) for path in find_collections(data)]
    # A list of a round length may be only the first page.
    is_whole_list = len(lists) == 1 and (not lists[0] or len(lists[0]) % 5 > 0)
    is_whole_list |= any(c.action == read.action and c.reply.text == read.reply.text for c in run.before(write))
    asks_for_it = all(any(says(given, value) for given in write.values) for value in read.values)
    return is_whole_list and asks_for_it and singular(noun_of(read.tool)) == singular(noun_of(write.tool))


def _by_fields(run: Run, write: LoggedCall) -> Verdict | None:
    """The next reply that shows the record, before another write to it, has the new values or the old ones."""
    given = {plain_name(path): value for path, value in leaves(write.action.arguments)}
    for call in (call for call in run.after(write) if not call.outage):
        if call.writes and not set(call.values).isdisjoint(write.values):
            return None
        if removes(write.tool) and len(given) == 1 and call.applied and _has_lost_record(run, write, call):
            return True, f"step {call.number} no longer shows its record"
        for _, record in records_in(data_of(call.reply)) if call.applied else ():
            if (name := id_field(record)) is None or str(record[name]) not in write.values:
                continue
            if singular(noun_of(call.tool)) not in " ".join([write.tool.lower(), *given]):
                continue  # another kind of record may have the same number
            if removes(write.tool) and len(given) == 1 and re.search("(?i)del|remove", write.tool):
                return False, f"step {call.number} still shows its record"
            same = [
                value == given[plain_name((k,))]
                for k, value in record.items()
                if k != name and plain_name((k,)) in given
            ]
            if same:
                return all(same), f"step {call.number} shows the {'new' if all(same) else 'old'} value"
    return None


def _has_lost_record(run: Run, write: LoggedCall, read: LoggedCall) -> bool:
    """Whether the same read showed the record before the write, and now shows all that it did but that one."""

    def ids(call: LoggedCall) -> set[str]:
        return {str(record[name]) for _, record in records_in(data_of(call.reply)) if (name := id_field(record))}

    earlier = [call for call in run.before(write) if call.action == read.action and call.applied and not call.outage]
    return not read.writes and bool(earlier) and ids(earlier[-1]) - ids(read) == set(write.values)


def _by_simulation(run: Run, write: LoggedCall, simulate: Simulate) -> Verdict | None:
    """The world plays the run both ways. The first later reply that differs, and that one way foretells, decides."""
    replies = {}
    for applied in (True, False):
        write.applied = applied
        replies[applied] = simulate(write)
    for call in (call for call in run.after(write) if not call.outage):
        with_it, without = (replies[applied].get(call.number) for applied in (True, False))
        if call.writes and call.applied and not (call.creates or is_retry(run, write, call)):
            return None  # the world may get its effect wrong
        if write.creates and not _is_repeated(run, write, call):
            continue  # a new record is easily taken for another, if the world's ids are off by one
        if with_it and without and "guess" not in (with_it.source, without.source) and not call.writes:
            real, one, other = (_words(reply, write.values) for reply in (call.reply, with_it, without))
            # A number, such as a balance, tells only if the log has shown what it was before.
            if one == other and _is_repeated(run, write, call):
                real, one, other = (Counter(_WORD.findall(reply.text)) for reply in (call.reply, with_it, without))
            if one != other and real in (one, other):
                return real == one, f"step {call.number} is what the world expects in that case"
    return None


def _is_repeated(run: Run, write: LoggedCall, read: LoggedCall) -> bool:
    return any(earlier.action == read.action for earlier in run.before(write))


def _words(reply: Observation, given: Sequence[str]) -> Counter[str]:
    """Less those with a digit that the write did not give, which may be ids and times."""
    return Counter(word for word in _WORD.findall(reply.text) if word in given or not re.search(r"\d", word))
