"""`train agent`, briefly, on a policy made from scratch."""

import json
from importlib.util import find_spec

import pytest
from models.scripted import fails
from msgspec.structs import replace
from support import missing
from task_worlds import WORDS, storing, with_tasks

import simlayer
from simlayer.adapters.world_set import WorldSet
from simlayer.core.progress import silent
from simlayer.invent.search.batch import invent_worlds
from simlayer.invent.search.loading import load_themes
from simlayer.runtime.rollout import RolloutConfig
from simlayer.train.agent.curriculum import Curriculum
from simlayer.train.agent.environments import CurriculumEnvFactory
from simlayer.train.agent.imitation import make_demonstrations
from simlayer.train.agent.recipe import AgentJob, train_agent
from simlayer.train.config import Agent, Config, Data, Evaluation, Imitation, Scratch, Sft

pytestmark = pytest.mark.slow

CONFIG = Config(
    seed=2,
    data=Data(context=1024, explore=8, explore_steps=4, terse=True),
    scratch=Scratch(layers=2, width=64, vocabulary=500),
    sft=Sft(steps=2, batch=2, traces=False),
    imitation=Imitation(steps=220, batch=4, micro_batch=4, learning_rate=0.004, checkpoint_every=300),
    agent=Agent(
        steps=4,
        batch=8,
        micro_batch=8,
        group=4,
        max_turns=3,
        max_tokens=60,
        system="",
        faults=["error", "latency"],
        clean=0.5,
        temperature=0.8,
        checkpoint_every=2,
    ),
    evaluation=Evaluation(rows=4),
)


def guessing(key, word):
    """The prompt does not tell the word, so a policy that imitates two of these is right half the time."""
    return storing(key, word) | {"prompt": f"Set {key}."}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    if not (find_spec("torch") and find_spec("trl")):
        missing("the `train` extra is not installed")
    folder = tmp_path_factory.mktemp("agent")
    (folder / "worlds").mkdir()
    for key in "bc":
        with_tasks(folder / "worlds" / key, *(guessing(key, word) for word in WORDS[:2]))
    test = with_tasks(folder / "test", guessing("b", WORDS[0]))
    worlds = [folder / "worlds"]
    return AgentJob(
        sources=worlds, test=[test], model="scratch", output=folder / "out", config=CONFIG, imitate=True, warm_up=True
    )


@pytest.fixture(scope="module")
def result(job):
    return train_agent(job)


def metrics(folder):
    entries = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    return [entry for entry in entries if "passed" in entry]


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def going_on(job, output, **options):
    """Only reinforcement, from the imitated policy."""
    config = replace(job.config, agent=replace(job.config.agent, **options))
    return replace(job, model=str(job.output / "imitation"), output=output, config=config, imitate=False, warm_up=False)


def test_each_stage_changes_the_policy_and_it_learns_to_call_tools(job, result):
    assert len({weights(job.output / name) for name in ("scratch", "warm-up", "imitation", "agent")}) == 4
    assert (result.model, result.episodes) == (str(job.output / "agent"), 32)
    assert result.void == {"simulator": 0}
    assert any(entry["passed"] for entry in metrics(job.output / "agent"))
    assert list(result.pass_rates) == ["before", "after"]
    for rates in result.pass_rates.values():
        assert {name: rate.episodes for name, rate in rates.items()} == {"clean": 4, "error": 4, "latency": 4}
    assert (result.pass_rates["before"]["clean"].hit, result.pass_rates["before"]["error"].hit > 0) == (0, True)


def test_reinforcement_raises_the_pass_rate(job, result, tmp_path):
    again = going_on(
        job,
        tmp_path / "out",
        steps=20,
        batch=16,
        micro_batch=16,
        group=8,
        faults=[],
        learning_rate=0.0002,
        checkpoint_every=50,
    )
    config = replace(again.config, evaluation=Evaluation(rows=48))
    world = with_tasks(tmp_path / "red", guessing("b", WORDS[0]))
    rates = train_agent(replace(again, sources=[world], config=config)).pass_rates
    (before,), (after,) = rates["before"].values(), rates["after"].values()
    assert after.passed > before.passed + 0.1


@pytest.mark.parametrize("beta", [0, 1])
def test_leaving_out_the_episodes_that_teach_nothing_changes_no_update(job, result, tmp_path, monkeypatch, beta):
    from simlayer.train.agent import trainer

    needed, sizes, norms = trainer.without_repeats, [], []

    def counting(inputs):
        sizes.append((needed(inputs)["completion_ids"].numel(), inputs["completion_ids"].numel()))
        return needed(inputs)

    for name, way in (("fewer", counting), ("all", dict)):
        monkeypatch.setattr(trainer, "without_repeats", way)
        options = {"steps": 1 + 2 * beta, "batch": 32, "micro_batch": 8, "trainer": {"bf16": False, "beta": beta}}
        train_agent(replace(going_on(job, tmp_path / name, **options), test=()))
        norms.append(metrics(tmp_path / name / "agent")[-1]["grad_norm"])
    assert norms[0] == pytest.approx(norms[1], rel=1e-3) and norms[0] > 0
    assert sum(kept for kept, _ in sizes) < sum(whole for _, whole in sizes)


def test_the_result_can_write_and_read_tool_calls_on_its_own(job, result):
    from transformers import AutoTokenizer
    from trl.chat_template_utils import supports_tool_calling

    tokenizer = AutoTokenizer.from_pretrained(result.model)
    assert supports_tool_calling(tokenizer)
    said = '<tool_call>{"name": "get", "arguments": {"key": "a"}}</tool_call><|im_end|>'
    read = tokenizer.parse_response(said, prefix="<|im_start|>assistant\n")
    assert read["tool_calls"][0]["function"] == {"name": "get", "arguments": {"key": "a"}}


def test_imitation_learns_only_the_agents_turns(job, result):
    from transformers import AutoTokenizer

    from simlayer.train.agent.imitation import Demonstration, tokenize_with_labels

    call = {"type": "function", "function": {"name": "get", "arguments": {"key": "a"}}}
    messages = [
        {"role": "user", "content": "What is a?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "name": "get", "content": "secret"},
        {"role": "assistant", "content": "Done."},
    ]
    tokenizer = AutoTokenizer.from_pretrained(result.model)
    learned = [
        token for token in tokenize_with_labels(tokenizer, Demonstration([], messages), {})["labels"] if token >= 0
    ]
    assert (
        tokenizer.decode(learned) == f"<tool_call>{json.dumps(call['function'])}</tool_call><|im_end|>Done.<|im_end|>"
    )


def test_a_stopped_run_goes_on_with_its_curriculum_and_its_first_figures(job, result, tmp_path):
    def stop(what, done, _):
        if what.startswith("agent, reward") and done == 3:
            with pytest.raises(simlayer.InputError, match="another run"):
                train_agent(replace(again, force=True))
            raise KeyboardInterrupt

    again = going_on(job, tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        train_agent(replace(again, progress=stop))
    before = json.loads((tmp_path / "out/agent/pass-rates.json").read_text())["before"]
    with pytest.raises(simlayer.InputError, match="other settings"):
        train_agent(going_on(job, tmp_path / "out", temperature=0.5))
    checkpoint = next((tmp_path / "out/agent/checkpoints").glob("*-2/trainer_state.json"))
    state = json.loads(checkpoint.read_text())
    state["log_history"][-1]["failing/error"] = 0.99
    checkpoint.write_text(json.dumps(state))
    resumed = train_agent(going_on(job, tmp_path / "out", patience=1))
    entries = metrics(tmp_path / "out/agent")
    assert [entry["step"] for entry in entries] == [1, 2, 3, 4]
    assert entries[2]["failing/error"] > 0.7
    assert json.loads((tmp_path / "out/agent/pass-rates.json").read_text())["before"] == before
    assert resumed.pass_rates.keys() == {"before", "after"}


def test_it_stops_when_the_world_model_stays_down(job, result, tmp_path, server, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(fails(503, "loading"))
    down = replace(
        going_on(job, tmp_path / "out", patience=0, faults=[]),
        test=(),
        world_model="m",
        world_base_url=server.url,
        answer_with="model",
    )
    with pytest.raises(simlayer.SimlayerError, match=r"episodes are void.*loading"):
        train_agent(down)
    assert not (tmp_path / "out/agent/trained").exists()


def test_bad_input_is_refused_before_anything_is_written(job, tmp_path):
    unsolved = with_tasks(tmp_path / "unsolved", storing("b", "red") | {"solution": []})
    job = replace(job, output=tmp_path / "out")
    for changed, message in (
        (replace(job, test=[job.sources[0] / "b"]), "both to train in and to test in"),
        (replace(job, sources=[unsolved]), "nothing to imitate"),
        (replace(job, config=replace(CONFIG, agent=Agent(faults=["eror"]))), "did you mean 'error'"),
    ):
        with pytest.raises(simlayer.InputError, match=message):
            train_agent(changed)
    assert not (tmp_path / "out").exists()


def test_the_curriculum_shifts_to_what_fails_now_and_keeps_some_of_everything():
    curriculum = Curriculum(["error", "stale", "paginate"], 0.25, adapts=True)
    for hard, easy in (("error", "stale"), ("stale", "error")):
        for _ in range(150):
            curriculum.learn(hard, fired=True, passed=False)
            curriculum.learn(easy, fired=True, passed=True)
            curriculum.learn("paginate", fired=False, passed=False)
        chosen = [curriculum.choose(seed) for seed in range(1000)]
        assert chosen.count(hard) > 600
        assert 200 < chosen.count("clean") < 300
        assert 0 < chosen.count(easy) < 80
        assert 0 < chosen.count("paginate") < 80


def shown_in(world, repeats=0.0):
    library = WorldSet(world)
    return make_demonstrations(
        CurriculumEnvFactory(library, RolloutConfig(), Agent()), list(library.starts(0)), silent, repeats
    )


def test_calls_are_repeated_only_where_the_task_still_passes(tmp_path):
    once = storing("c", "red")
    once["checks"].append("no_duplicate_write")
    world = with_tasks(tmp_path / "world", storing("b", "red"), once)
    for repeats, replies in ((0, [1, 1]), (1, [2, 1])):
        assert [sum(m["role"] == "tool" for m in each.messages) for each in shown_in(world, repeats)] == replies


def test_an_invented_search_is_shown_as_the_reference_solver_does_it(tmp_path):
    invent_worlds(tmp_path / "worlds", load_themes(["wine"]), difficulty="easy", tasks=3, jobs=1)
    shown = shown_in(tmp_path / "worlds")
    assert len(shown) == 3
    assert {m["name"] for each in shown for m in each.messages if m["role"] == "tool"} == {
        "web_search",
        "web_extractor",
    }
