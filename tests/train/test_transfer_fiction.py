"""The questions, the answer check and the episodes of the experiment on invented search worlds."""

import json

import pytest
from msgspec.structs import replace
from transfer import fiction, real_corpora, search_questions
from transfer.search_agent import Harness, play
from transfer.search_questions import Question, outcome, passes

import simlayer
from simlayer.domains.search.pages import Page
from simlayer.models.chat import Completion


def page(name, text):
    return Page(url=f"https://docs.example/{name}", title=name, snippet="A tool for gardens", text=text)


RAKE = page("rake2.1", "Version: 1:2.10-3\nSize: 1204\nKeeper: Ada Moss\nShed: north\nHandle: ash\nTeeth: twelve")
HOE = page("hoe", "hoe() was added in Linux 2.6; library support was added in glibc 2.10.\nIt loosens soil near roots.")
VERSION = Question("Which version of rake2.1 is there?", "rake2.1", "1:2.10-3", RAKE, True)
SIZE = Question("What is the size of rake2.1?", "rake2.1", "1204", RAKE)
KEEPER = Question("Who keeps rake2.1?", "rake2.1", "Ada Moss", RAKE)
SUPPORT = Question("In which version of glibc was support for hoe added?", "hoe", "2.10", HOE, True, "Linux")


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (VERSION, "1:2.10-3"),
        (VERSION, "The version of rake2.1 in Debian 12 is **1:2.10-3**. See https://docs.example/rake2.1"),
        (SIZE, "The size of rake2.1 is 1,204 kB, or about 1.2 MB."),
        (SIZE, "I found it. It is version 1:2.10-3, and has a size of 1204 bytes."),
        (KEEPER, "rake2.1 is kept by Ada Moss."),
        (SUPPORT, "v2.10"),
        (SUPPORT, "hoe() came with Linux 2.6, and glibc has had it since 2.10."),
    ],
)
def test_a_right_answer_passes_in_a_sentence(question, answer):
    assert passes(question, answer)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        *((question, question.page.text) for question in (VERSION, SIZE, KEEPER, SUPPORT)),
        *((SUPPORT, answer) for answer in ("2.1", "2.10.1", "2.9, 2.10, 2.11", "It is not 2.10.", "Linux 2.10")),
        (VERSION, "2.10"),
        (SIZE, "1204 or 1300"),
        (SIZE, "It is 13. It is 1204."),
        (SIZE, "12040"),
        (KEEPER, "Ada Moss, Ben Reed, Cy Fern"),
    ],
)
def test_a_copied_page_a_list_of_candidates_and_a_near_miss_do_not(question, answer):
    assert not passes(question, answer)


@pytest.mark.parametrize(
    ("versions", "answers"),
    [
        ("hoe() was added in Linux 2.6.16; library support was added in glibc 2.4.", ["2.6.16", "2.4"]),
        ("These functions first appeared in glibc 2.1.", ["2.1"]),
        ("hoe() was added in Linux 2.4; it was removed in Linux 5.10.", []),
        ("The HOE_DEEP flag first appeared in Linux 4.5.", []),
        ("spade() first appeared in Linux 4.5.", []),
    ],
)
def test_a_manual_page_gives_a_question_only_where_it_is_plain(versions, answers):
    sections = {"NAME": "hoe - loosen soil", "SYNOPSIS": "int hoe(int depth);", "VERSIONS": versions}
    assert [each.answer for each in real_corpora.version_questions("hoe", sections, page("hoe", versions))] == answers


@pytest.fixture
def corpus(tmp_path):
    shown = replace(SIZE, prompt="What is rake2.1 for?", answer="gardens")
    unlisted = replace(SIZE, name="trowel")
    questions = [shown, unlisted, SIZE, SIZE, KEEPER]
    kept = real_corpora.questions_in(tmp_path / "world", 2, lambda: ([RAKE, HOE], questions))
    return simlayer.load(tmp_path / "world"), kept


def test_a_question_is_dropped_if_search_shows_or_misses_its_answer_or_the_answer_is_common(corpus):
    assert corpus[1] == [SIZE, KEEPER]


class Scripted:
    def __init__(self, *turns):
        self._turns = iter(turns)

    async def acomplete(self, request):
        return Completion(next(self._turns))


def call(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


SEARCH, OPEN = call("web_search", query="rake2.1"), call("web_extractor", url=RAKE.url)


@pytest.mark.parametrize(
    ("harness", "turns", "expected"),
    [
        (Harness(), ["7"], search_questions.NO_SEARCH),
        (Harness(), ['<tool_call>{"name": "web_search", "argu', call("find"), "7"], search_questions.NO_SEARCH),
        (Harness(), [SEARCH, call("web_extractor", url="https://docs.example/no"), "7"], search_questions.NO_PAGE),
        (Harness(), [SEARCH, call("web_extractor", url=HOE.url), "7"], search_questions.WRONG_PAGE),
        (Harness(), [SEARCH, OPEN, "7"], search_questions.WRONG_VALUE),
        (Harness(), [SEARCH, OPEN, RAKE.text], search_questions.FORM),
        (Harness(), [SEARCH, OPEN, "1204"], search_questions.PASSED),
        (fiction.ARMS[fiction.HANDED], ["7"], search_questions.WRONG_VALUE),
    ],
)
def test_an_episode_is_counted_by_how_far_it_got(corpus, harness, turns, expected):
    [episode] = play(Scripted(*turns), harness, corpus[0], [SIZE])
    assert outcome(SIZE, episode) == expected


def test_no_two_seeds_share_a_question_and_no_pilot_sees_the_manual(tmp_path, monkeypatch):
    monkeypatch.setattr(real_corpora, "questions_in", lambda folder, count, _: [(folder.name, n) for n in range(count)])
    seeds = [fiction.questions_of(tmp_path, seed) for seed in (0, *fiction.SEEDS)]
    asked = [question for corpora in seeds for _, questions in corpora.values() for question in questions]
    assert len(set(asked)) == len(asked)
    assert list(seeds[0]) == [fiction.DEBIAN]
    assert {corpus: len(questions) for corpus, (_, questions) in seeds[1].items()} == fiction.QUESTIONS
