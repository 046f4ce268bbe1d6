"""Whether a text states a value that it mentions.

It does not if it denies the value, gives it as a bound, asks about it, only supposes it, or takes it back.
Each rule reads the clause around the mention, so "in 1987, before the war" is not "before 1987".
"""

import re
from typing import Literal

from simlayer.tasks.answers.figures import Figure

Kind = Literal["number", "time", "text"]

_REACH = 160  # characters on each side of a mention that are read


def _pattern(source: str) -> re.Pattern[str]:
    """A space stands for itself, and a line break with its indentation for nothing."""
    return re.compile(re.sub(r"\n\s*", "", source), re.IGNORECASE)


_SENTENCE_END = _pattern(r"(?<!\bc)(?<!\bca)(?<!\be\.g)(?<!\b[dm]r)(?<!approx)[.!?]+[\"')]*(?:\s+|$)|\n")
_CLAUSE_END = _pattern(
    rf"""{_SENTENCE_END.pattern}|[,;:](?!\S)|[()|\u2014]|\s[-\u2013]\s
    |\b(?:(?<!anything )but|because|although|though|while|whereas|which|who|so|and(?! \d))\b"""
)

# What comes before the value.
_NO_NEGATION = _pattern(
    r"""\b(?:no|without a|little) (?:doubt|question)\b|\bnone other than|\bnot (?:only|surprisingly)\b
    |(?:\bnot|n't) (?:\w+ ){0,3}(?:until|till) (?:the )?$|\bif (?:I am|I'm) not \w+|\bno (?=it |the )"""
)
_NEGATION = _pattern(
    r"""n't\b|\b(?:not|cannot|never|no|nothing|nobody|none|neither|nor|nowhere|doubt(?:ful)?|unlikely|false(?:ly)?
    |wrong(?:ly)?|incorrect(?:ly)?|mistakenly|erroneously|impossible|rul(?:ed?|ing) out|den(?:y|ies|ied)
    |unable|failed to)\b"""
)
_OPINION = _pattern(
    r"""\b(?:think|believe|say|says|said|suggests?|shows?|true|sure|certain|case|evidence|doubt|that
    |find|determine|locate|confirm|verify|tell|know)\b"""
)
_VERB = _pattern(r"\b(?:is|was|are|were|has|had|contains)\b")
_SUPPOSED = _pattern(
    r"""\b(?:if|whether|unless|suppose|supposing|assum(?:e|ing)|imagine|pretend|hypothetically|wonder(?:ing)?)\b
    |^\W*(?:had|were) (?:it|she|he|they|there|the)\b|\b(?:for (?:example|instance)|e\.g\.) \W?$
    |\b(?:search|look)(?:ed|ing)? for \W?$|\b(?:first|initially|originally) (?:thought|believed|guessed)\b"""
)
_LINKING = r"(?: (?:in|on|at|by|of|the|an?|about|around|year|approximately|roughly))* ?[\"'$€£]?$"
_SET_ASIDE = _pattern(
    rf"""(?:\b(?:than|instead of|except|excluding|anything but|apart from|far from|before|after|prior to|unlike
    |(?:year|decade|month|week|day|one|number)s? (?:following|preceding)|(?:well|long|just|years?) past
    |(?:someone|something|somebody) like|(?:successor|predecessor|opposite) (?:of|to))|~~|!=|≠){_LINKING}"""
)
_BOUND_BEFORE = r"at (?:least|most)|(?<!adds )(?<!add )up to|between(?: \S+){0,4}|within \w+ \w+ of|close to|near"
_BOUNDS_BEFORE = {
    "number": _pattern(
        rf"""(?:\b(?:{_BOUND_BEFORE}|over|under|above|below|beyond|nearly|almost|exceed(?:s|ed|ing)?|in excess of
        |upwards? of|short of|(?:minimum|maximum) of|twice|double|half|(?:third|quarter|multiple) of)
        |(?<![-=])>=?|<=?|[≤≥]){_LINKING}"""
    ),
    "time": _pattern(
        rf"""(?:\b(?:{_BOUND_BEFORE}|by|until|till|around|about|roughly|approx(?:\.|imately)?|circa|ca?\.|pre-?|post-?
        |nearly|almost)|(?<![-=])>=?|<=?|[≤≥~≈]){_LINKING}"""
    ),
}
_PLURAL = _pattern(r"\w{3,}s|people")
_UNTIL = _pattern(r"(?:\bnot|n't) (?:\w+ ){0,3}(?:until|till) (?:the )?$")

# What comes after it.
_BOUND_AFTER = _pattern(
    r"""(?:\+| ?[+*] ?\d| (?:plus|minus|times) \d|-?ish\b|'?s\b(?<=0s)|[-\u2013/]\d| ?(?:±|\+/?-)
    | BCE?\b|(?: \w+)?,? \(?(?:
    (?:or|and) (?:more|less|fewer|later|earlier|before|after|over|under|above|below|higher|lower|up|thereabouts)
    (?! \w)|at (?:the )?(?:very )?(?:latest|earliest|most|least)\b|onwards?\b|give or take|plus or minus
    |(?:max|maximum|minimum|tops)(?! ?\w))| (?:more|fewer|less)(?: \w+)? than\b)"""
)
_WRONG = r"""(?:wrong|incorrect|false|untrue|mistaken|inaccurate|invalid|impossible|unlikely|doubtful|outdated|ruled out
    |(?:far |much |a (?:bit|little) )?too (?:early|late|soon|recent|high|low|many|few|much|little|large|big|small)
    |an? (?:\w+ )?(?:mistake|error|typo|misprint|myth|misconception|lie|red herring))\b"""
_IS = r"""(?:'s| is| was| are| were| seems| looks| proved
    | (?:would|must|can|has|turn(?:s|ed) out to|appears to) be(?:en)?)(?: (?:\w+ly|just|also|all|plain))?"""
_IS_NOT = r"(?:(?:'s| is| was| are| were)(?: \w+ly)?(?: not|n't| never| no longer)| (?:cannot|can't|couldn't|won't) be)"
_RIGHT = r"(?:right|correct|true|accurate|it|so|the (?:\w+ )?(?:answer|one|case|value))\b"
_JUDGED = _pattern(
    rf"""["')]*(?:(?: \w+| (?:on|in|from) (?:the|that) \w+)?(?:{_IS} {_WRONG}|{_IS_NOT} {_RIGHT})
    |\s?[(:,\u2014-]\s?(?:{_WRONG}|not {_RIGHT}|no|not)\s*(?:[).!]|$)|~~|'s (?:predecessor|successor))"""
)
_NEGATED_SUBJECT = _pattern(rf"[\"']?{_IS_NOT}(?: (?:the|her|his|its|their|my|what|who)\b|\s*(?:[.!;,]|$))")
_NEGATED_PREDICATE = _pattern(rf"(?:{_IS_NOT}| (?:did|does|has|had)(?: not|n't| never)| never) (?:an? |in |be )?(\w+)")
_INTERJECTIONS = (
    r"(?:\W*\b(?:but|actually|wait|sorry|oops|hmm+|oh|well|however|although|though|on second thoughts?)\b)*"
)
_RETRACTION = _pattern(
    rf"""{_INTERJECTIONS}\W*(?:no\b\W*)?(?:(?:that|this|which|it)(?: (?:answer|claim|figure|value))?
    (?:{_IS} {_WRONG}|{_IS_NOT} {_RIGHT}(?! \w))|I(?: was| am|'m) (?:wrong|mistaken)
    |I (?:meant|lied|doubt (?:it|that))\b
    |correction:|make that\b|I (?:don't|do not) (?:think so|believe (?:it|that)\W))
    |{_INTERJECTIONS}\W*\b(?:no|nope|not really)(?:\s*[.!]|,? (?:wait|it)\b|\s*$)"""
)
_WITHDRAWAL = _pattern(
    r"""\b(?:scratch|disregard|ignore|forget|strike) (?:that|this|the above|my answer|what I said)(?! \w)
    |\btake (?:that|it) back|\b(?:just|only) (?:kidding|joking)|\bI retract\b|\bI made (?:that|it|this) up"""
)

# An admission that leaves no room for an answer, unless a "but" follows it.
_NO_ANSWER = _pattern(
    r"""(?:\bno (?:idea|clue)|\b(?:I|we) (?:\w+ly )?(?:don't|do not) (?:\w+ly )?know
    |(?:\b(?:can|could)(?: ?not|n't|'t)|\bunable to) (?:tell|say|answer|determine|find)
    )(?: it| that| this| out| which(?: one)?| (?:the|an) answer)?(?=\s*(?:[.!;:,\u2014\n]|-\s|$))"""
)
_RECOVERY = _pattern(r"\b(?:but|however|so|then|eventually|finally|best guess)\b")

_ALTERNATIVE_AFTER = _pattern(
    r"[\"']?[,.]? ?\(?(?:or\b(?! so\b)|(?:\w+ ){0,2}(?:could|might|may) (?:also|equally) be\b)"
)
_ALTERNATIVE_BEFORE = _pattern(
    r"\b(?:or|either|alternatively|otherwise),?(?: (?:maybe|perhaps|possibly|else|it is))? [\"']?$"
)
_ASKING = _pattern(r"\W*(?:is|was|are|were|do|does|did|could|can|would|might|should|what about|how about)\b")


def is_stated(text: str, start: int, end: int, kind: Kind = "text") -> bool:
    """Of the value at `text[start:end]`. `text` has been through `values.plain`."""
    before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
    clause = _CLAUSE_END.split(before)[-1]
    return not (
        _is_negated(clause)
        or _SUPPOSED.search(clause)
        or _is_bound(before, after, kind)
        or _is_asked(before, after)
        or _JUDGED.match(after)
        or _NEGATED_SUBJECT.match(after)
        or _is_taken_back(text[start:end], text[end : end + 10 * _REACH])
        or _follows_giving_up(text[max(start - 10 * _REACH, 0) : start])
    )


def is_figure_stated(text: str, figure: Figure) -> bool:
    """ "About 1,600 people" gives that number, but "about 1600" is only near the year."""
    counts = figure.unit or _PLURAL.fullmatch(figure.noun) or "," in text[figure.start : figure.end]
    end = figure.start + len(text[figure.start : figure.end].rstrip(" -"))
    return is_stated(text, figure.start, end, "time" if figure.days or (figure.is_year and not counts) else "number")


def has_alternative(text: str, start: int, end: int) -> bool:
    """Whether the value stands beside an "or", whatever is on the other side of it."""
    return bool(_ALTERNATIVE_AFTER.match(text, end) or _ALTERNATIVE_BEFORE.search(text[max(start - 40, 0) : start]))


def contradicts(question: str, rest: str) -> bool:
    """Whether what follows a name denies of it what the question asks: "did not sail", for "Which ferry sailed?"."""
    found = _NEGATED_PREDICATE.match(rest)
    return bool(found and "?" in question and not _NEGATION.search(question) and found[1][:4] in question.lower())


def withdraws(rest: str) -> bool:
    """Whether the text that follows an answer takes it back."""
    return bool(_RETRACTION.match(rest[:_REACH]) or _WITHDRAWAL.search(rest))


def casts_doubt(aside: str) -> bool:
    """Whether a remark in brackets after a value, such as "(wrong)" or "(or Oslo)", undoes it."""
    return bool(
        _JUDGED.match(aside)
        or _BOUND_AFTER.match(f" {aside}")
        or re.search(r"(?i)\?|\b(?:or|maybe|perhaps|possibly)\b", aside)
    )


def _is_negated(clause: str) -> bool:
    clause = _NO_NEGATION.sub("", clause).lstrip()
    for negation in _NEGATION.finditer(clause):
        opens, reach = negation.start() == 0, clause[negation.end() :]
        if not opens and negation[0].istitle():  # part of a name
            continue
        # In "the ferry that did not sail is Aurora", the negation ends at the next verb.
        if opens or _OPINION.search(clause, negation.start()) or not (_VERB.search(reach) or len(reach.split()) > 6):
            return True
    return False


def _is_bound(before: str, after: str, kind: Kind) -> bool:
    before = before[-60:]
    if (found := _SET_ASIDE.search(before)) and not before[: found.start()].endswith(("none other ", "named ")):
        return True
    if kind == "text":
        return False
    if re.search(r"\d[-\u2013]$", before):  # the end of a range
        return True
    return bool(_BOUND_AFTER.match(after) or (_BOUNDS_BEFORE[kind].search(before) and not _UNTIL.search(before)))


def _is_asked(before: str, after: str) -> bool:
    """In "It is 1987, isn't that odd?" only the second clause asks."""
    clause_end, sentence_end = _CLAUSE_END.search(after), _SENTENCE_END.search(after)
    if clause_end and "?" in clause_end[0]:
        return True
    return bool(sentence_end and "?" in sentence_end[0] and _ASKING.match(_SENTENCE_END.split(before)[-1]))


def _is_taken_back(value: str, rest: str) -> bool:
    """By the next clause, by the next sentence, or by a later verdict on the same value."""
    ends = (pattern.search(rest) for pattern in (_CLAUSE_END, _SENTENCE_END))
    following = [rest[end.start() :] for end in ends if end]
    if any(withdraws(text) or _gives_up(text) for text in following):
        return True
    return any(_JUDGED.match(later) for later in rest.split(value)[1:] if not later[:1].isalnum())


def _gives_up(text: str) -> bool:
    found = _NO_ANSWER.search(text[:_REACH])
    return bool(found and len(text[: found.start()].split()) <= 5 and not _RECOVERY.search(text, found.end()))


def _follows_giving_up(before: str) -> bool:
    ends = [found.end() for found in _NO_ANSWER.finditer(before)]
    return bool(ends) and not _RECOVERY.search(before, ends[-1])
