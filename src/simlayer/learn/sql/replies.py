"""How a server words what SQLite gave it: rows, counts, errors, and its own refusals."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject, same_reply
from simlayer.core.records import Step
from simlayer.core.state import ABSENT, freeze
from simlayer.learn.decode import spelling
from simlayer.learn.search.synthesis.search import synthesize
from simlayer.learn.search.synthesis.source import table_keys
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.learn.search.writing import template
from simlayer.learn.sources import field, literal
from simlayer.rules import styles
from simlayer.rules.expression import MISMATCH
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.rules.styles import STYLES
from simlayer.rules.template import escape
from simlayer.storage.document import SpecError

FAILS = "result.error"

_MOST_EXAMPLES = 40
# Statements that servers treat alike, so that one stands for those of its family that were never recorded.
_FAMILIES = (("INSERT", "UPDATE", "DELETE", "REPLACE"), ("CREATE", "DROP", "ALTER"), ("SELECT", "WITH", "VALUES"))
_LAYOUTS = ("csv", "markdown", " | ", "|", "\t", ", ")
_NULLS = ("", "None", "NULL", "null")


@dataclass(eq=False)
class Sample:
    """A recorded call, and what SQLite made of it."""

    step: Step
    args: JsonObject
    result: JsonObject  # without its `database`
    wrote: bool = False

    @property
    def was_refused(self) -> bool:
        """Whether the server refused the statement, or passed on SQLite's error in any wording."""
        error = self.result["error"]
        return self.step.reply.failed or bool(error and error in self.step.observation)


def reply_rules(samples: Sequence[Sample]) -> list[RuleSpec]:
    """Rules with only a `when` and a reply, over `args` and `result`. The first is for errors."""
    failures = [s for s in samples if s.result["error"] and s.was_refused]
    successes = [s for s in samples if not s.result["error"] and not s.was_refused]
    if not successes:
        return []
    # With no error on record, the wording is a stand-in, and a recording would win over it.
    unseen = RuleSpec(tool="", text="Error: ${result.error}", is_error=True, partial=True)
    rules = [replace(_fit_rule(failures) if failures else unseen, when=FAILS)]
    empty = [s for s in successes if s.result["columns"] and not s.result["rows"]]
    usual = _by_verb([s for s in successes if s not in empty] or successes)
    if missed := [s for s in empty if not any(count_reproduced(rule, [s]) for rule in usual)]:
        if 2 * len(missed) > len(empty):
            rules.append(replace(_fit_rule(missed), when="result.columns and not result.rows"))
    return rules + usual


def _by_verb(samples: Sequence[Sample]) -> list[RuleSpec]:
    """One reply for each set of statements that the server answers alike."""
    whole = _fit_rule(samples)
    if count_reproduced(whole, samples) == len(samples) and not _branches(whole):
        return [whole]
    verbs, families = defaultdict(list), defaultdict(list)
    for sample in samples:
        verbs[verb := sample.result["verb"]].append(sample)
        families[next((family for family in _FAMILIES if verb in family), (verb,))].append(sample)
    parts = {tuple(part) for part in (*families.values(), *verbs.values())} - {tuple(samples)}
    ordered = sorted(parts, key=lambda part: (-len(part), samples.index(part[0])))
    candidates = sorted([*map(_fit_rule, ordered), whole], key=lambda r: (_branches(r), -count_reproduced(r, samples)))
    chosen = {v: max(range(len(candidates)), key=lambda at: count_reproduced(candidates[at], verbs[v])) for v in verbs}
    for family, members in families.items():
        usual = Counter(chosen[sample.result["verb"]] for sample in members).most_common(1)[0][0]
        chosen |= {verb: usual for verb in family if verb not in chosen}

    def commonest(some: Sequence[Sample]) -> int:
        return Counter(chosen[sample.result["verb"]] for sample in some or samples).most_common(1)[0][0]

    # Any other statement is answered as the queries are if it has columns, and else, like BEGIN, as the rest are.
    last, plain = (commonest([s for s in samples if bool(s.result["columns"]) == has]) for has in (True, False))
    rules = []
    for at in sorted(dict.fromkeys(chosen.values()), key=lambda at: at == plain):
        if at != last:
            when = f"result.verb in {sorted(verb for verb in chosen if chosen[verb] == at)!r}"
            if at == plain:
                others = sorted(verb for verb in verbs if chosen[verb] == last)
                when += f" or not (result.columns or result.verb in {others!r})"
            rules.append(replace(candidates[at], when=when))
    return [*rules, candidates[last]]


def _branches(rule: RuleSpec) -> bool:
    """Whether the reply has a condition in it, which may tell the kinds of statement apart only by accident."""
    return " else " in str(rule.json if rule.text is None else rule.text)


def count_reproduced(reply: RuleSpec, samples: Sequence[Sample]) -> int:
    """How many of the samples' replies a rule gives exactly."""
    try:
        rule = Rule(replace(reply, let={"result": "${state}"}, structured=UNSET))
    except SpecError:
        return 0
    hits = 0
    for sample in samples:
        try:
            fired = rule.fire({"args": sample.args, "state": sample.result})
        except MISMATCH:
            continue
        hits += bool(fired and fired.reply and same_reply(fired.reply.text, sample.step.observation))
    return hits


def _fit_rule(samples: Sequence[Sample]) -> RuleSpec:
    """A rule with the reply that best fits the samples, and no condition."""
    samples = samples[:: len(samples) // _MOST_EXAMPLES + 1]
    texts = [sample.step.observation for sample in samples]
    scopes = [{"result": sample.result, "args": sample.args} for sample in samples]
    pool = TermBank.over(scopes, {"result": Uses.REPLY, "args": Uses.ARGS})
    rule = RuleSpec(tool="", is_error=2 * sum(s.step.reply.is_error for s in samples) > len(samples))
    values: list[Json] = [freeze(v) if isinstance(v, dict | list) else ABSENT for v in map(styles.parse, texts)]
    if spelled := [text for text, value in zip(texts, values, strict=True) if value is not ABSENT]:
        rule.style, rule.escape = spelling(set(spelled))
    if len(spelled) == len(texts):
        rule.json = template(_fit_expression(pool, values))
    else:
        source = _fit_expression(pool.plus(list(_table_terms(pool, texts))), list(texts))
        text = template(source)
        rule = replace(rule, text=text if isinstance(text, str) else f"${{{source}}}", style="spaced", escape=False)
    if rows := [row for row, sample in enumerate(samples) if sample.step.structured is not None]:
        scopes = [scopes[row] | {"text": texts[row], "reply": values[row]} for row in rows]
        names = ("text", "result", "args") if rule.text is not None else ("reply", "text", "result", "args")
        pool = TermBank.over(scopes, dict.fromkeys(names, Uses.REPLY))
        rule.structured = template(_fit_expression(pool, [samples[row].step.structured for row in rows]))
    return rule


def _fit_expression(pool: TermBank, wanted: list[Json]) -> str:
    """The best expression, or a constant in place of a table of recorded replies, which no other query would fit."""
    source = synthesize(pool, wanted, "reply").source
    is_table = any(key != "result.verb" for key in table_keys(source))
    return literal(max(wanted, key=wanted.count)) if is_table else source


def _table_terms(pool: TermBank, texts: Sequence[str]) -> Iterator[Term]:
    """The rows in whichever layout most of the replies hold."""
    if not any(scope["result"]["rows"] for scope in pool.scopes):
        return
    sources = [f"json(result.{part}, {style!r})" for part in ("rows", "values") for style in STYLES]
    sources.append("table(result.values, 'tuples')")
    for cells in ("[result.columns] + result.values", "result.values"):
        sources += [f"table({cells}, {layout!r}, {null!r})" for layout in _LAYOUTS for null in _NULLS]
    shown = {source: pool.evaluate(source) for source in sources}

    def found(source: str) -> list[int]:
        return [len(v) for v, text in zip(shown[source], texts, strict=True) if isinstance(v, str) and v and v in text]

    best = max(sources, key=lambda source: sum(found(source)))
    if 2 * len(found(best)) >= len(texts):
        yield Term(best, shown[best], "rows", Uses.REPLY)
    yield Term("len(result.rows)", pool.evaluate("len(result.rows)"), "count", Uses.REPLY)


def refusal_rules(samples: Sequence[Sample], argument: str) -> tuple[list[RuleSpec], list[Sample]]:
    """Rules for statements that the server turns away by their first words, and the samples that they leave.

    `argument` names the one that holds the statement.
    """
    # A refused statement may also be one that SQLite rejects. That shows only if the server passes on SQLite's words.
    quoting = {s for s in samples if s.result["error"] and s.result["error"] in s.step.observation}
    own = (s for s in samples if s.was_refused and s not in quoting and (quoting or not s.result["error"]))
    texts = Counter(sample.step.observation for sample in own)
    rules, rest = [], list(samples)
    for text, _ in texts.most_common(5):
        starts = [sample.args[argument].strip().upper() for sample in rest]
        refused = [sample.step.observation == text for sample in rest]
        if not any(refused):
            continue
        wrong, _, negated, prefixes = min(_prefix_tests(starts, refused, "only" in text.lower()))
        if wrong > 0.2 * sum(refused):
            continue
        listed = prefixes[0] if len(prefixes) == 1 else prefixes
        when = f"{'not ' * negated}{field('args', argument)}.strip().upper().startswith({listed!r})"
        is_error = rest[refused.index(True)].step.reply.is_error
        rules.append(RuleSpec(tool="", when=when, text=escape(text), is_error=is_error))
        rest = [sample for sample, start in zip(rest, starts, strict=True) if start.startswith(prefixes) == negated]
    return rules, rest


def _prefix_tests(
    starts: Sequence[str], refused: Sequence[bool], says_only: bool
) -> Iterator[tuple[int, tuple[int, ...], bool, tuple[str, ...]]]:
    """Each test of the first one or two words, with how many calls it gets wrong and how unlikely it is."""
    for words in (1, 2):
        heads = [found[0] if (found := re.match(r"\w+" + r"(?: \w+)?" * (words - 1), s)) else s[:2] for s in starts]
        for negated in (False, True):
            votes = Counter[str]()
            for head, no in zip(heads, refused, strict=True):
                votes[head] += 1 if no != negated else -1
            if prefixes := tuple(sorted(head for head, vote in votes.items() if head and vote > 0)):
                wrong = sum((s.startswith(prefixes) != negated) != no for s, no in zip(starts, refused, strict=True))
                yield wrong, (words, negated != says_only, len(prefixes)), negated, prefixes
