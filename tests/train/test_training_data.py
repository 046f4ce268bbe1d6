import json
from collections import Counter
from uuid import UUID

import pytest
from models.scripted import says
from support import KEY_VALUE, episode, make_world, missing, run_cli, write_lines
from train.store import episodes_of

import simlayer
from simlayer.core.progress import silent
from simlayer.core.records import Episode
from simlayer.models import answer, open_model
from simlayer.models.fitting import estimate
from simlayer.train.config import Config, Data, Evaluation, Keep, Pools, read_config
from simlayer.train.data.build import build_data
from simlayer.train.data.cleaning import clean_episode
from simlayer.train.data.masking import kind_of
from simlayer.train.data.rows import Example, Transcript, read_rows
from simlayer.train.evaluation import evaluate
from simlayer.train.rewards import rule_reward

TOOLS = [{"name": "get", "inputSchema": {"type": "object", "required": ["key"]}}, {"name": "run"}]
GET = ("get", {"key": "a"}, "1")


def built(folder, *sources, **data):
    return build_data(sources, folder, Config(data=Data(**{"without_state": 0, **data})))


@pytest.fixture(scope="module")
def folder(written, tmp_path_factory):
    built(path := tmp_path_factory.mktemp("data") / "rows", written)
    return path


def examples(folder, pools=("sft", "rl", "test")):
    return [row for pool in pools for row in read_rows(folder, pool, Example)]


@pytest.mark.parametrize(
    ("row", "kept", "reason"),
    [
        (episode(1, GET), 0, "episodes of under two turns"),
        (episode(1, GET, ("other", {}, "x"), tools=TOOLS), 0, "episodes that call an undeclared tool"),
        (episode(1, GET, ("get", {}, " "), domain="web"), 0, "episodes with a missing screen"),
        (episode(1, GET, ("run", {"command": " "}, ""), GET), 2, "turns with an empty action"),
        (episode(1, GET, GET, ("get", {}, "2"), domain="web"), 2, "turns that left the screen as it was"),
        (
            episode(1, GET, ("get", {}, "Error: no key"), GET, tools=TOOLS),
            2,
            "malformed calls that were then retried",
        ),
    ],
)
def test_cleaning_counts_what_it_leaves_out(row, kept, reason):
    result = clean_episode(Episode.from_json(row), dropped := Counter())
    assert (len(result.steps) if result else 0, dropped) == (kept, {reason: 1})


def test_a_refusal_of_a_well_formed_call_is_kept():
    row = episode(1, ("get", {"key": "b"}, "Error: no b"), GET, tools=TOOLS)
    assert len(clean_episode(Episode.from_json(row), Counter()).steps) == 2


@pytest.mark.parametrize(
    ("action", "observation", "kind"),
    [
        ("cat notes", "buy milk and eggs today", "retrieval"),
        ("find a b", "find a b gave one two three", "expansion"),
        ("send the message now", "done", "action"),
        ("echo hello world", "echo hello world", "echo"),
        ("save file a b", "save file a ok now", "boilerplate"),
        ("pick one of a b c d e", "a b", "transform"),
        ("a b c d e", "a a a a a a a a", "other"),
    ],
)
def test_turns_are_told_apart_by_their_words(action, observation, kind):
    assert kind_of(action, observation) == kind


def test_a_masked_turn_stays_as_context(tmp_path):
    turns = [
        ("say", {"text": "say name text arguments"}, "say name text arguments"),
        ("ask", {}, "something quite new"),
    ]
    log = write_lines(tmp_path / "log.jsonl", [episode(n, *turns, task=str(n)) for n in range(8)])
    for echo, expected in ((0, [False, False, False, False, True]), (1, [False, False, True, False, True])):
        built(tmp_path / str(echo), log, keep=Keep(echo=echo), asked=0)
        assert {tuple(row.learn) for row in read_rows(tmp_path / str(echo), "cpt", Transcript)} == {tuple(expected)}


def test_no_task_is_in_two_pools(folder):
    pools = {"cpt": read_rows(folder, "cpt", Transcript)} | {p: examples(folder, [p]) for p in ("sft", "rl", "test")}
    tasks = [{int(row.episode) // 2 for row in rows} for rows in pools.values()]
    assert all(tasks) and sum(map(len, tasks)) == len(set().union(*tasks)) == 20


def test_a_prompt_quotes_no_other_episode_of_its_own_pool(folder):
    values = {str(n): {s["arguments"].get("value") for s in e["steps"]} for n, e in enumerate(episodes_of(40))}
    rows = examples(folder)
    private = {row.episode for row in rows}
    for row in rows:
        text = json.dumps(row.prompt)
        assert not [v for other in private - {row.episode} for v in values[other] - {None} if f'{v}\\"' in text]


@pytest.mark.parametrize("terse", [False, True])
def test_a_row_is_the_prompt_of_inference_and_an_answer_that_inference_accepts(tmp_path, server, monkeypatch, terse):
    monkeypatch.setenv("SIMLAYER_MODEL_TERSE", str(terse))
    monkeypatch.setenv("SIMLAYER_MODEL_ANSWER_FORMAT", "tags")
    world = make_world(tmp_path / "w", KEY_VALUE, {"items": {}})
    recorded = make_world(tmp_path / "r", KEY_VALUE, {"items": {}}, episodes_of(1, 8))
    built(tmp_path / "rows", recorded, pools=Pools(cpt=0, sft=1, rl=0, test=0), terse=terse)
    rows = sorted(examples(tmp_path / "rows"), key=lambda row: row.step)
    ruled = simlayer.load(world).start()
    asked = simlayer.load(world, model="m", base_url=server.url, answer_with=["model"]).start(strict=True)
    assert len(rows) == 8 and any(row.reads_state for row in rows)
    for row in rows:
        call = json.loads(row.prompt[-1]["content"].split("```json\n")[1].split("\n```")[0])
        server.will(row.completion[0]["content"])
        assert asked.step(call["name"], call["arguments"]).text == ruled.step(call["name"], call["arguments"]).text
        assert server.requests[-1]["messages"] == row.prompt
        assert asked.state == ruled.state


def test_a_model_that_never_learned_terse_prompts_is_asked_in_full(folder, written, tmp_path, server):
    built(tmp_path, written, terse=True)
    rows, full = examples(tmp_path, ["test"]), examples(folder, ["test"])
    assert all(len(str(a.prompt)) < len(str(b.prompt)) / 2 for a, b in zip(rows, full, strict=True))
    server.will(lambda request: says("no"))
    evaluate(open_model("m", server.url), rows, Evaluation(), silent)
    expected = {str(prompt) for row in full for prompt in (row.prompt, row.prompt_without_state)}
    assert {str(request["messages"]) for request in server.requests} == expected


def test_a_limit_in_tokens_holds_for_sft_and_one_in_rows_for_the_other_pools(written, tmp_path):
    summary = built(tmp_path, written, per_domain=3, domain_tokens=9000)
    sizes = [sum(estimate(m["content"]) for m in row.prompt + row.completion) for row in examples(tmp_path, ["sft"])]
    assert 9000 - 2 * max(sizes) < sum(sizes) <= 9000
    assert summary.rows["sft"]["mcp"] > summary.rows["test"]["mcp"] == 3


def test_a_world_with_no_recordings_is_explored_and_its_rows_are_marked(tmp_path):
    built(tmp_path / "rows", make_world(tmp_path / "w", KEY_VALUE, {"items": {}}), explore=12, explore_faults=0.5)
    rows = examples(tmp_path / "rows")
    assert all(row.synthetic for row in rows) and any(row.fault for row in rows)
    assert "scramble" not in {row.tool for row in rows if not row.fault}  # it has no rule, and a guess teaches nothing


def test_rows_say_which_reads_need_the_state_and_which_replies_are_new(folder):
    held_out = examples(folder, ["test"])
    values = [row for row in held_out if row.truth.startswith("v")]
    assert values and all(row.reads_state and row.novel for row in values)
    assert not any(row.reads_state or row.novel for row in held_out if row not in values)
    for row in values:
        assert row.truth in row.prompt[-1]["content"].partition("**Current State:**")[2]
        assert "**Current State:**" not in row.prompt_without_state[-1]["content"]
        assert row.truth in json.dumps(row.prompt_without_state[1:-1])


def test_a_trace_tells_the_rule_and_the_change(folder):
    traces = {(row.tool, row.is_error): row.trace for row in examples(folder)}
    assert traces["get", True] == "Here args.key not in state.items. It fails and changes nothing."
    assert traces["set", False] == "It succeeds and changes items."


def test_a_fault_becomes_an_instruction_and_a_lost_write_keeps_its_patch(tmp_path):
    lost = {"source": "fault", "is_error": True, "fault": {"kind": "lost_reply", "applied": True}}
    steps = [("set", {"key": "a", "value": "1"}, "Timed out", lost), ("get", {"key": "a"}, "1")]
    world = make_world(tmp_path / "w", KEY_VALUE, {"items": {}}, [episode(1, *steps)])
    built(tmp_path / "rows", world, pools=Pools(cpt=0, sft=1, rl=0, test=0))
    faulted, after = sorted(examples(tmp_path / "rows"), key=lambda row: row.step)
    assert "lose its reply" in faulted.prompt[-1]["content"] and (faulted.fault, faulted.truth) == (
        "lost_reply",
        "Timed out",
    )
    assert answer.patch(faulted.answer) == [{"op": "add", "path": "/items/a", "value": "1"}]
    assert "Timed out" not in json.dumps(after.prompt)


def test_a_file_of_episodes_gets_its_state_from_a_world_learned_for_it(recorded, tmp_path):
    built(tmp_path / "rows", recorded)
    assert any(row.reads_state and not row.synthetic for row in examples(tmp_path / "rows", ["test"]))


@pytest.mark.slow
def test_the_folder_is_a_hugging_face_data_set(folder, tmp_path):
    try:
        from datasets import load_dataset
    except ImportError:
        missing("the `train` extra is not installed")
    rows = load_dataset(str(folder), "sft", split="train", cache_dir=tmp_path)
    assert rows[0]["completion"] == examples(folder)[0].completion and len(rows) == len(examples(folder, ["sft"]))


def test_the_command_keeps_a_finished_folder_and_refuses_to_mix(written, tmp_path):
    first = run_cli("train", "data", written, "-o", tmp_path / "rows", "--json")
    assert json.loads(first.stdout)["rows"]["sft"]["mcp"] > 0
    made = (tmp_path / "rows/sft.jsonl").stat().st_mtime_ns
    build_data([written], tmp_path / "rows", Config())
    assert (tmp_path / "rows/sft.jsonl").stat().st_mtime_ns == made
    with pytest.raises(simlayer.InputError, match="other episodes or settings"):
        build_data([written], tmp_path / "rows", Config(seed=1))


def test_a_world_given_by_its_spec_is_read_again_when_its_state_changes(tmp_path):
    world = make_world(tmp_path / "world", KEY_VALUE, {"items": {}}, episodes_of(4))
    built(tmp_path / "rows", world / "world.yaml")
    (world / "state.json").write_text('{"items": {"z": "1"}}')
    with pytest.raises(simlayer.InputError, match="other episodes or settings"):
        built(tmp_path / "rows", world / "world.yaml")


def test_sources_of_one_name_keep_their_episodes_apart(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        make_world(tmp_path / name / "train", KEY_VALUE, {"items": {}}, episodes_of(4))
    built(tmp_path / "rows", tmp_path / "a/train", tmp_path / "b/train")
    assert {row.source for row in examples(tmp_path / "rows")} == {"train", "train/2"}


def test_a_folder_of_the_users_own_is_not_written_into(written, tmp_path):
    (tmp_path / "test.jsonl").write_text("mine")
    with pytest.raises(simlayer.InputError, match="holds other files"):
        build_data([written], tmp_path, Config())
    assert (tmp_path / "test.jsonl").read_text() == "mine"


def test_a_mistake_in_the_settings_names_its_line(tmp_path):
    (path := tmp_path / "config.yaml").write_text("seed: 1\nsft:\n  step: 3\n")
    with pytest.raises(simlayer.InputError, match=r"config\.yaml:3: .*steps"):
        read_config(path, {})
    with pytest.raises(simlayer.InputError, match=r"lora\.rank"):
        read_config(None, {"lora.rank": 0})


@pytest.mark.parametrize("source", ["episodes", "world"])
def test_no_secret_reaches_the_rows(source, tmp_path, monkeypatch):
    shaped, own = "ghp_" + "a1B2" * 9, "my-own-0123456789"
    monkeypatch.setenv("DEPLOY_TOKEN", own)
    steps = [("set", {"key": "a", "value": shaped}, "OK"), ("get", {"key": "a"}, shaped), ("get", {"key": "b"}, own)]
    episodes = [episode(n, *steps, task=f"task {n}") for n in range(8)]
    (notes := tmp_path / "notes.txt").write_text(f"Deploy with {shaped}.")
    if source == "world":
        path = make_world(tmp_path / "world", KEY_VALUE, {"items": {"b": own}}, episodes)
    else:
        path = write_lines(tmp_path / "episodes.jsonl", episodes)
    built(tmp_path / "rows", path, text=[str(notes)])
    written = "".join(file.read_text() for file in (tmp_path / "rows").iterdir())
    assert shaped not in written and own not in written
    reads = [row for row in examples(tmp_path / "rows") if row.step == 1]
    assert reads and all(row.truth in json.dumps(row.prompt) and row.truth in row.answer for row in reads)


def test_a_second_run_on_one_folder_of_data_is_refused(written, tmp_path):
    refusals = []

    def second_run(*_):
        with pytest.raises(simlayer.InputError, match="another run") as raised:
            build_data([written], tmp_path / "rows", Config(seed=1))
        refusals.append(raised)

    build_data([written], tmp_path / "rows", Config(data=Data(per_domain=2)), progress=second_run)
    assert refusals


def test_prompts_quote_the_explored_episodes_of_a_world_with_no_recordings(tmp_path):
    built(tmp_path / "rows", make_world(tmp_path / "w", KEY_VALUE, {"items": {}}), explore=12, terse=True)
    assert {"**Similar steps:**" in str(row.prompt) for row in examples(tmp_path / "rows") if not row.fault} == {True}


def test_cpt_shows_the_state_and_asks_some_turns_as_a_simulation_does_without_quoting_them(tmp_path):
    world = make_world(tmp_path / "w", KEY_VALUE, {"items": {"z": "first"}}, episodes_of(12))
    built(tmp_path / "rows", world, terse=True, asked=0.5, pools=Pools(cpt=1, sft=0, rl=0, test=0))
    rows = read_rows(tmp_path / "rows", "cpt", Transcript)
    asked = [row for row in rows if answer.ASKED_FOR in row.messages[-2]["content"]]
    assert len(asked) == 36 and all(answer.observation(row.messages[-1]["content"]) for row in asked)
    assert all("first" in row.messages[0]["content"] for row in rows if row not in asked)
    for row in asked:
        quoted = row.messages[-2]["content"].partition("**Current State:**")[0]
        own = [step["arguments"].get("value") for step in episodes_of(12)[int(row.episode)]["steps"]]
        assert "Observation:" in quoted or "Error:" in quoted
        assert not [value for value in own if value and f'"{value}"' in quoted]


def test_a_row_knows_the_form_of_the_ids_that_its_tool_makes_up(tmp_path):
    def steps(number):
        key = str(UUID(int=hash((number, 1)) ** 2 % 2**128, version=4))
        note = json.dumps({"id": key, "text": f"note {number}"})
        return ("add_note", {"text": f"note {number}"}, note), ("get_note", {"id": key}, note)

    log = write_lines(tmp_path / "log.jsonl", [episode(n, *steps(n), task=str(n)) for n in range(16)])
    built(tmp_path / "rows", log, terse=True)
    adds = [row for row in examples(tmp_path / "rows") if row.tool == "add_note"]
    other = str(UUID(int=2**127 + 1, version=4))
    assert {rule_reward(row.answer.replace(json.loads(row.truth)["id"], other), row) for row in adds} == {1}
