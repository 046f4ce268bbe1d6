import json
import random
import re

import pytest
from models.scripted import fails, own_settings, says, server  # noqa: F401
from support import episode, run_cli, write_lines

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.learn.proposals.prompt import GUIDE
from simlayer.rules.functions import FUNCTIONS

# ruff: noqa: F811

RIGHT = """Here you are.
```yaml
rules:
- tool: vowels
  text: "${join('-', reversed([c for c in args.word if c in 'aeiou']))}!"
```"""
WRONG = 'rules: [{tool: vowels, text: "${args.word}"}]'
NOTES = [
    {"name": "save_note", "description": "Store a note.", "inputSchema": {"properties": {"text": {"type": "string"}}}},
    {"name": "list_notes", "description": "All the notes so far."},
]
DRAFT = """
defaults: {notes: []}
rules:
- tool: save_note
  change: [{append: state.notes, value: "${args.text}"}]
  text: Saved
  learned: {by: search, support: 99, accuracy: 1, confidence: 1}
- {tool: list_notes, json: "${state.notes}"}
"""


def vowels(word):
    return "-".join(reversed([c for c in word if c in "aeiou"])) + "!"


def calls(number):
    chance = random.Random(number)
    words = ["".join(chance.choices("aeioustrl", k=9)) for _ in range(3)]
    steps = [("vowels", {"word": word}, vowels(word)) for word in [*words, "education", "aerious"]]
    return [*steps, *(("shout", {"word": word[:4]}, word[:4].upper()) for word in words)]


@pytest.fixture
def learn(tmp_path, server):
    def run(*answers, count=6, **fields):
        server.will(*answers)
        path = write_lines(tmp_path / "e.jsonl", [episode(n, *calls(n), **fields) for n in range(count)])
        summary = learn_folder([path], tmp_path / "world", model="m", base_url=server.url, force=True)
        return {verdict.tool: verdict for verdict in summary.proposals}, simlayer.load(tmp_path / "world")

    return run


def by_model(world):
    return [rule for rule in world.spec.rules if rule.learned and rule.learned.by == "model"]


def test_a_right_proposal_is_kept_and_answers_new_calls(learn, server):
    verdicts, world = learn(RIGHT)
    assert list(verdicts) == ["vowels"]  # the search explains `shout`
    assert verdicts["vowels"].reason == "right on 9 of 9 calls that the model was not shown"
    (rule,) = by_model(world)
    assert (rule.learned.support, rule.learned.accuracy, rule.written()) == (30, 1, False)
    reply = world.start().step("vowels", {"word": "simulator"})
    assert (reply.text, reply.source, len(server.requests)) == ("o-a-u-i!", "rule", 1)


def test_a_wrong_proposal_is_dropped_and_half_the_episodes_are_never_shown(learn, server):
    verdicts, world = learn(WRONG)
    assert not verdicts["vowels"].kept
    assert not by_model(world)
    assert "but the rules give" in server.last_turn()
    sent = json.dumps(server.requests)
    assert [any(step[1]["word"] in sent for step in calls(n)[:3]) for n in range(6)] == [True, False] * 3


def test_a_proposal_that_memorises_is_dropped_although_some_calls_repeat(learn, server):
    def memorise(request):
        seen = {s[1]["word"]: s[2] for n in range(6) for s in calls(n)[:5] if s[1]["word"] in json.dumps(request)}
        return json.dumps({"rules": [{"tool": "vowels", "text": f"${{{seen!r}[args.word]}}"}]})

    verdicts, world = learn(memorise)
    assert len(server.requests) == 1  # it was right on all that it saw
    assert verdicts["vowels"].reason == "right on 0 of 9 calls that the model was not shown"
    assert not by_model(world)


def test_a_memorised_case_is_cut_from_a_right_proposal(learn):
    case = f"- {{tool: vowels, when: args.word == 'education', text: {vowels('education')}}}\n"
    _, world = learn(RIGHT.replace("rules:\n", "rules:\n" + case))
    assert [rule.when for rule in by_model(world)] == [None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ("rules: [unclosed", "not valid YAML"),
        ("I cannot help with that.", "expected `object`"),
        ("rules: [{tool: vowel, text: a}]", "did you mean 'vowels'"),
        ("rules: [{tool: vowels, text: \"${open('x')}\"}]", "unknown function 'open'"),
        ("rules: [{tool: shout, text: a}]", "no rule for vowels"),
        ('rules: [{tool: vowels, text: "${range(10 ** 9)}"}]', "was stopped"),
        (says("```yaml\nrules:\n- tool: vowels\n  text: a", "length"), "token limit"),
    ],
)
def test_a_malformed_proposal_is_sent_back(learn, server, answer, complaint):
    verdicts, _ = learn(answer, RIGHT, count=4)
    assert complaint in server.last_turn()
    assert verdicts["vowels"].kept


def test_a_proposal_that_harms_another_tool_is_dropped(learn):
    # It is right about `shout` on all but one shown call, so only the comparison with the search can object.
    word = calls(0)[5][1]["word"]
    harm = f"- {{tool: shout, text: \"${{'' if args.word == '{word}' else args.word.upper()}}\"}}\n"
    verdicts, world = learn(RIGHT.replace("rules:\n", "rules:\n" + harm))
    assert verdicts["vowels"].reason == "it makes shout worse"
    assert not by_model(world)


def test_one_episode_cannot_check_a_proposal(learn, server):
    verdicts, _ = learn(RIGHT, count=1)
    assert "too few" in verdicts["vowels"].reason
    assert not server.requests


def test_tools_with_no_recordings_get_unverified_drafts(learn):
    _, world = learn(RIGHT, DRAFT, tools=NOTES)
    drafts = [rule.learned for rule in world.spec.rules if rule.tool.endswith(("note", "notes"))]
    assert [(e.by, e.support, e.confidence) for e in drafts] == [("description", 0, 0.2)] * 2


def test_proposals_and_drafts_stay_when_learning_again_without_a_model(learn, tmp_path):
    learn(RIGHT, DRAFT, tools=NOTES)
    learn_folder([write_lines(tmp_path / "more.jsonl", [episode(9, *calls(9))])], tmp_path / "world", force=True)
    world = simlayer.load(tmp_path / "world")
    sim = world.start()
    sim.step("save_note", {"text": "hi"})
    assert [sim.step("vowels", {"word": "piano"}).text, sim.step("list_notes").text] == ["o-a-i!", '["hi"]']
    assert [rule.learned.support for rule in by_model(world)] == [35]


def test_a_deleted_proposal_is_not_taken_again(learn, tmp_path):
    learn(RIGHT)
    spec = tmp_path / "world/world.yaml"
    start = spec.read_text().index("- tool: vowels")
    spec.write_text(spec.read_text()[:start] + spec.read_text()[start:].partition("\n\n")[2])
    verdicts, world = learn(RIGHT.replace("c for c in args.word if c", "v for v in args.word if v"))
    assert not verdicts["vowels"].kept and not by_model(world)


@pytest.mark.slow
def test_new_drafts_a_working_world_from_a_tool_list(tmp_path, server):
    server.will("rules: [{tool: save_note}]", DRAFT)
    (tmp_path / "tools.json").write_text(json.dumps(NOTES))
    options = "--tools", tmp_path / "tools.json", "--model", "m", "--base-url", server.url
    done = run_cli("new", "mcp", "-o", tmp_path / "world", *options)
    assert "unverified" in done.stdout, done.stderr
    sim = simlayer.load(tmp_path / "world").start()
    sim.step("save_note", {"text": "milk"})
    reply = sim.step("list_notes")
    assert (reply.text, reply.source, reply.confidence) == ('["milk"]', "rule", 0.2)
    assert "drafted from a description" in run_cli("audit", tmp_path / "world").stdout


@pytest.mark.slow
def test_a_model_that_is_down_writes_no_world(tmp_path, server):
    server.will(fails(401, "no key"))
    path = write_lines(tmp_path / "e.jsonl", [episode(n, *calls(n)) for n in range(4)])
    done = run_cli("learn", path, "-o", tmp_path / "world", "--model", "m", "--base-url", server.url)
    assert done.returncode == 3
    assert not (tmp_path / "world").exists()


def test_what_the_model_is_taught_is_true(write_world):
    example = GUIDE.split("```")[1].removeprefix("yaml")
    spec = "format: 1\ndomain: mcp\ntools: [{name: dim_lamp}]" + example
    sim = simlayer.load(write_world(spec, state={"lamps": {"hall": {"level": 5}}})).start()
    assert sim.step("dim_lamp", {"room": "hall", "by": 2}).text == '{"room": "hall", "level": 3}'
    assert set(re.findall(r"\w+", re.sub(r"\(.*?\)", "", GUIDE.partition("Functions:")[2]))) <= FUNCTIONS.keys()
