import itertools
import re

import pytest

from simlayer.core.records import DOMAINS, Action, Observation, Step
from simlayer.core.state import freeze, set_in
from simlayer.domains import domain
from simlayer.models.chat import UnusableAnswer
from simlayer.models.fitting import estimate
from simlayer.models.json_form import JsonBuilder
from simlayer.models.prompt import CallContext, DomainPrompt, EpisodeContext, PromptBuilder
from simlayer.models.state_slice import slice_state
from simlayer.models.terse import TerseBuilder

SHOP = freeze(
    {
        "users": {f"u{n}": {"name": f"Name {n}", "city": f"City{n % 50}"} for n in range(2000)},
        "orders": {f"o{n}": {"user": f"u{n * 7 % 2000}", "total": n} for n in range(2000)},
        "log": [{"line": f"event {n}"} for n in range(2000)],
        "open": True,
    }
)
TOOLS = [{"name": f"tool{n}", "description": "Does a thing. " * 30} for n in range(40)]
SHOWN = Step("tool1", {"id": "o1"}, "the recorded reply")
SCENE = EpisodeContext(tools=TOOLS, initial_state=SHOP, demonstrations=[SHOWN], instruction="Be slow.", task="Buy tea.")
BUILDER = PromptBuilder(domain("mcp").prompt, estimate)


def turns(count, size=10):
    return [(Action("tool1", {"id": f"o{n}"}), Observation(f"reply {n} " * size)) for n in range(count)]


def question(**arguments):
    return CallContext(action=Action("tool2", arguments), state=SHOP, tool=TOOLS[2], similar=[SHOWN], wants_patch=True)


def test_the_prompt_has_the_published_layout():
    system, user, assistant, last = BUILDER.build(SCENE, turns(1, 1), question(id="o5"), 8000).messages
    assert re.findall("^## (.*)", system["content"], re.MULTILINE) == [
        "Task Description",
        "Action Space",
        "Initial State",
        "Demonstrations",
        "Simulation Instruction",
    ]
    assert user["content"] == (
        '### Turn 1\n\n**Task Instruction:**\nBuy tea.\n**Action:**\n```json\n{"name": "tool1", '
        '"arguments": {"id": "o0"}}\n```'
    )
    assert assistant == {"role": "assistant", "content": "**Environment Observation:**\nreply 0 "}
    assert re.match(r"### Turn 2\n.*the recorded reply.*\*\*Current State:.*\*\*Action:", last["content"], re.DOTALL)
    assert ["<predicted_observation>" in m["content"] for m in (system, user, last)] == [False, False, True]


@pytest.mark.slow
def test_a_prompt_begins_with_the_last_one_except_when_old_turns_go():
    history = turns(120)
    prompts = [BUILDER.build(SCENE, history[:n], question(id=f"o{n}"), 12_000).messages[:-1] for n in range(120)]
    assert len({prompt[0]["content"] for prompt in prompts}) == 1
    breaks = sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(prompts))
    assert 0 < breaks <= 12
    assert "reply 118" in prompts[-1][-1]["content"]


@pytest.mark.parametrize("room", [900, 1500, 6000, 200_000])
@pytest.mark.parametrize("size", [1, 20_000])
@pytest.mark.parametrize("builder", [BUILDER, JsonBuilder(DomainPrompt(task="Play a shop."), estimate, nests=True)])
def test_a_prompt_and_its_follow_up_fit_the_room(builder, room, size):
    prompt = builder.build(SCENE, turns(30, size), question(id="o5", text="word " * size), room)
    for follow_up, said in ((builder.correction, "bad " * 9000), (builder.patch_request, Observation("bad " * 9000))):
        messages = prompt.messages + follow_up(prompt, said, "why " * 9000)
        assert sum(estimate(message["content"]) + 8 for message in messages) <= room
    assert "Be slow." in prompt.messages[0]["content"]


def test_an_instruction_that_cannot_fit_is_refused_not_cut():
    with pytest.raises(UnusableAnswer, match="raise `context`"):
        BUILDER.build(EpisodeContext(tools=[], initial_state={}, instruction="word " * 5000), [], question(), 2000)


def test_a_domain_fills_in_its_own_part():
    shell = DomainPrompt(task="You are a shell.", fence="bash", action=lambda action: action.arguments["id"])
    system, last = PromptBuilder(shell, estimate).build(SCENE, [], question(id="echo ```"), 8000).messages
    assert "You are a shell." in system["content"]
    assert "````bash\necho ```\n````" in last["content"]
    assert len({domain(name).prompt.task for name in DOMAINS}) == len(DOMAINS)


def test_the_slice_has_what_the_call_names_and_what_that_refers_to():
    shown = slice_state(SHOP, SHOP, Action("refund", {"id": "o1234"}), 1500)
    assert {"/orders/o1234", "/users/u638", "/open"} <= set(shown.whole)
    assert "Name 638" in shown.text
    assert len(shown.text) <= 1500


def test_the_slice_finds_entries_by_their_values():
    shown = slice_state(SHOP, SHOP, Action("find_users", {"city": "city17"}), 6000)
    assert {f"/users/u{n}" for n in range(17, 2000, 50)} <= set(shown.whole)


def test_the_slice_for_a_listing_has_the_episodes_changes_and_further_entries():
    state = set_in(set_in(SHOP, ["users", "new"], {"name": "Zed"}), ["log"], [*SHOP["log"], {"line": "made"}])
    shown = slice_state(state, SHOP, Action("list_users", {}), 2000)
    assert {"/users/new", "/log/2000", "/users/u0", "/users/u5"} <= set(shown.whole)


@pytest.mark.parametrize("room", [576, 1152, 8000])
def test_a_terse_prompt_fits_and_keeps_what_bears_on_the_call(room):
    prompt = TerseBuilder(domain("mcp").prompt, estimate).build(SCENE, turns(30), question(id="o5"), room)
    system, last = (message["content"] for message in prompt.messages)
    assert prompt.tokens + prompt.spare <= room
    assert "Be slow." in system and "tool7" not in system
    assert all(part in last for part in ('"total":5}', "the recorded reply", "<state_patch>"))


@pytest.mark.parametrize("arguments", [{"file_path": "/p/a.txt"}, {"pattern": "apple"}])
def test_a_terse_prompt_has_the_text_of_only_the_files_that_the_call_names_or_would_find(arguments):
    state = freeze({"cwd": "/p", "files": {"/p/a.txt": "apple pie", "/p/b.txt": "pear tart"}})
    asked = CallContext(action=Action("tool1", arguments), state=state)
    last = TerseBuilder(domain("swe").prompt, estimate).build(SCENE, [], asked, 2000).messages[-1]["content"]
    assert "apple pie" in last and "/p/b.txt" in last and "pear tart" not in last
