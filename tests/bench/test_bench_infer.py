import json
import signal
import subprocess
import sys
import threading
import types

import pytest
from bench_rows import bench, data_in, lines_of, row
from models.scripted import fails, observes, own_settings, says, server  # noqa: F401
from support import KEY_VALUE, episode, write_lines

from simlayer.bench.rubric import DIMENSIONS
from simlayer.core.errors import InputError, ModelError
from simlayer.models import connection, local
from simlayer.models.chat import Completion
from simlayer.storage.locks import exclusive

KEY = "sk-test-0123456789abcdef"


def echo(request):
    return request["messages"][-1]["content"]


@pytest.fixture
def arguments(server, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(connection, "_FIRST_PAUSE", 0)
    server.will(echo)
    model = ["--model-base-url", server.url, "--model-name", "m"]
    return ["infer", "--data-dir", tmp_path / "data", "--output-dir", tmp_path / "out", *model]


@pytest.fixture
def model(server):  # noqa: F811
    return server


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out" / "predictions.jsonl"


def test_a_request_is_the_official_one_and_the_row_comes_back_with_gen(arguments, model, output, tmp_path):
    given = row("c", before=[("a", "one\u2028line"), ("b", "two")], turn_idx=2, unknown={"kept": 1})
    (data_in(tmp_path, []) / "mcp_test.jsonl").write_text(json.dumps(given, ensure_ascii=False), encoding="utf-8")
    model.will("<think>hm</think>raw")
    bench(*arguments)
    roles = ("system", "user", "assistant", "user")
    texts = (given["system_str"], given["prompt"][0], given["response"][0], given["prompt"][1])
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    assert model.requests == [{"model": "m", "messages": messages, "max_tokens": 32768, "temperature": 0.6}]
    [written] = lines_of(output)
    del written["simlayer_infer"]
    assert written == given | {"gen": "<think>hm</think>raw"}


@pytest.mark.slow
def test_32_rows_are_in_flight_and_the_file_is_in_input_order(arguments, model, output, tmp_path):
    rows, together = [row(str(n)) for n in range(32)], threading.Barrier(32, timeout=30)
    data_in(tmp_path, rows)
    model.will(lambda request: (together.wait(), echo(request))[1])
    assert bench(*arguments)["failed"] == 0
    assert [each["gen"] for each in lines_of(output)] == [each["prompt"][0] for each in rows]


def test_after_a_kill_no_finished_row_is_asked_again(arguments, model, output, tmp_path):
    rows = [row(f"{n}\u2028") for n in range(20)]  # all with the same id and turn
    data_in(tmp_path, rows)
    stuck, released = threading.Barrier(5, timeout=60), threading.Event()
    model.will(*[echo] * 9, lambda _: (stuck.wait(), released.wait(60), None)[2])
    command = [sys.executable, "-m", "simlayer", "bench", *map(str, arguments), "--concurrency", "4"]
    with subprocess.Popen(command) as process:
        try:
            stuck.wait()  # each of the four workers has gone on to a row that gets no answer
        finally:
            process.kill()
            released.set()
    assert process.returncode == -signal.SIGKILL
    answered, asked = set(map(echo, model.requests[:9])), len(model.requests)
    assert "only 9 of 20 rows" in bench("score", "--predictions", output)["notes"][0]
    with output.open("ab") as file:
        file.write(b'{"task": "mcp", "prompt": ["torn \xe2\x80')
    model.will(echo)
    assert bench(*arguments)["reused"] == 9
    assert sorted(map(echo, model.requests[asked:])) == sorted({each["prompt"][0] for each in rows} - answered)
    assert [each["gen"] for each in lines_of(output)] == [each["prompt"][0] for each in rows]
    assert list(output.parent.iterdir()) == [output]


def test_equal_rows_each_keep_their_own_answer(arguments, model, output, tmp_path):
    data_in(tmp_path, [row("a"), row("a")])
    model.will("first", "second", "third")
    bench(*arguments, "--concurrency", 1, "--limit", 1)
    assert bench(*arguments)["reused"] == 1
    assert bench(*arguments)["reused"] == 2
    assert [each["gen"] for each in lines_of(output)] == ["first", "second"]


@pytest.mark.parametrize("change", [("--model-name", "other"), ("--temperature", 0), ("--force",)])
def test_other_settings_reuse_nothing_and_lose_nothing(arguments, model, output, tmp_path, change):
    data_in(tmp_path, [row("a")])
    model.will("old", "new")
    bench(*arguments)
    output.chmod(0o600)
    assert bench(*arguments, *change)["reused"] == 0
    assert {path.stat().st_mode & 0o777 for path in output.parent.iterdir()} == {0o600}
    assert [lines_of(path)[0]["gen"] for path in (output, output.with_suffix(".1.jsonl"))] == ["new", "old"]


def test_a_mistyped_model_leaves_earlier_results_in_place(arguments, model, output, tmp_path):
    data_in(tmp_path, [row("a")])
    model.will("old", fails(404, "no such model"))
    bench(*arguments)
    with pytest.raises(ModelError, match=r"every row failed.*no such model"):
        bench(*arguments, "--model-name", "typo")
    assert [lines_of(path)[0]["gen"] for path in output.parent.iterdir()] == ["old"]


def test_a_failed_request_is_tried_on_the_next_run_but_an_empty_answer_is_final(arguments, model, output, tmp_path):
    data_in(tmp_path, [row("a"), row("b"), row("c")])
    model.will(fails(400, "over the context length"), says("", "length"), fails(503, "busy"), None, "fine", "late")
    assert bench(*arguments, "--concurrency", 1)["failed"] == 2
    assert [each["gen"] for each in lines_of(output)] == ["", "", "fine"]
    assert bench(*arguments)["failed"] == 1
    assert [each["gen"] for each in lines_of(output)] == ["late", "", "fine"]
    assert "--max-tokens" in lines_of(output)[1]["error_message"]


def test_a_run_stops_when_every_request_fails_but_bad_rows_do_not_block_the_next(arguments, model, tmp_path):
    data_in(tmp_path, [row("bad")] * 12 + [row("good")] * 3)
    model.will(lambda request: fails(400, "no") if "bad" in echo(request) else "fine")
    with pytest.raises(ModelError, match="stopped after 10 failures in a row, with 0 of 15"):
        bench(*arguments, "--concurrency", 1)
    assert len(model.requests) == 10
    assert bench(*arguments, "--concurrency", 1)["failed"] == 12


def test_a_field_that_the_server_refuses_is_renamed(arguments, model, tmp_path):
    data_in(tmp_path, [row("a")])
    model.will(fails(400, "Unsupported parameter: max_tokens"), "fine")
    bench(*arguments, "--no-thinking")
    assert model.requests[1]["max_completion_tokens"] == 32768
    assert model.requests[1]["chat_template_kwargs"] == {"enable_thinking": False}


def test_the_key_goes_to_the_server_and_nowhere_else(arguments, model, tmp_path, caplog):
    data_in(tmp_path, [row("a"), row("b")])
    model.will(fails(401, f"wrong key {KEY}"), f"your key is {KEY}")
    result = bench(*arguments, "--model-api-key", KEY)
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "wrong key [key]" in result["first_failure"]
    assert KEY not in caplog.text + "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())


def test_two_runs_cannot_share_a_folder(arguments, output, tmp_path):
    data_in(tmp_path, [row("a")])
    with exclusive(output.parent), pytest.raises(InputError, match="another run"):
        bench(*arguments)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{oops\n", "not valid JSON"),
        ("[]\n", "not a benchmark row"),
        (json.dumps(row("a", turn_idx=0)), "turn_idx"),
        (json.dumps(row("a", turn_idx=3)), "turn_idx is 3, but the row has 1 prompt"),
    ],
)
def test_a_bad_row_is_named_before_any_request(arguments, model, tmp_path, line, message):
    (data_in(tmp_path, []) / "mcp_test.jsonl").write_text(f"{json.dumps(row('a'))}\n{line}")
    with pytest.raises(InputError, match=rf"mcp_test.jsonl:2: .*{message}"):
        bench(*arguments)
    assert not model.requests


def test_a_hub_data_set_is_read_from_its_download_and_rows_can_be_chosen(arguments, output, tmp_path, monkeypatch):
    folder = data_in(tmp_path, [row("a")])
    write_lines(folder / "web_test.jsonl", [row(name, task="gui/web") for name in "bcd"])
    hub = types.SimpleNamespace(
        snapshot_download=lambda name, repo_type, **_: {"dataset o/n": folder}[f"{repo_type} {name}"]
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    bench("infer", *arguments[3:], "--dataset", "o/n", "--domain", "web", "--limit", 2)
    assert [each["task"] for each in lines_of(output)] == ["gui/web"] * 2
    with pytest.raises(InputError, match="cannot fetch the data set o/other"):
        bench("infer", *arguments[3:], "--dataset", "o/other")


def test_a_local_model_whose_weights_have_changed_starts_over(output, tmp_path, monkeypatch):
    class Weights:
        identity = "first"

        async def prepare(self):
            return 2048

        async def generate(self, request):
            return Completion(f"{self.identity}, seed {request.seed}")

    monkeypatch.setattr(local, "LocalBackend", lambda _: Weights())
    command = ["infer", "--data-dir", data_in(tmp_path, [row("a")]), "-o", output.parent, "--model", "m", "--seed", 3]
    assert [bench(*command)["reused"] for _ in range(2)] == [0, 1]
    Weights.identity = "retrained"
    bench(*command)
    assert lines_of(output)[0]["gen"] == "retrained, seed 3"


def test_an_export_does_not_write_where_another_run_does(tmp_path):
    episodes = write_lines(tmp_path / "episodes.jsonl", [episode(1, ("get", {}, "1"))])
    with exclusive(tmp_path / "rows"), pytest.raises(InputError, match="another run"):
        bench("export", episodes, "-o", tmp_path / "rows")


def test_rows_are_reused_only_while_the_same_weights_answer(arguments, model, tmp_path):
    data_in(tmp_path, [row("a")])
    elsewhere = ("--base-url", model.url.replace("/v1", "/v2"))
    model.listing = {"id": "m", "root": "first/weights"}
    bench(*arguments)
    assert bench(*arguments, *elsewhere)["reused"] == 1
    model.listing = {"id": "m", "root": "second/weights"}
    assert bench(*arguments)["reused"] == 0
    model.listing = {"id": "m"}
    assert [bench(*arguments, *more)["reused"] for more in ((), (), elsewhere)] == [0, 1, 0]


def test_a_worlds_rows_are_not_reused_when_its_model_changes(arguments, model, tmp_path, write_world, monkeypatch):
    data_in(tmp_path, [row('{"name": "scramble", "arguments": {}}')])
    model.will(observes("OK", []))
    arguments += ["--world", write_world(KEY_VALUE)]
    assert [bench(*arguments)["reused"] for _ in range(2)] == [0, 1]
    model.listing = {"id": "m", "root": "other/weights"}
    assert bench(*arguments)["reused"] == 0
    monkeypatch.setenv("SIMLAYER_MODEL_THINKING", "on")
    assert bench(*arguments)["reused"] == 0


def test_a_secret_in_recordings_reaches_no_row_model_or_judge(arguments, model, output, tmp_path):
    secret = "ghp_" + "a1B2" * 9
    episodes = write_lines(tmp_path / "episodes.jsonl", [episode(1, *[("login", {"with": secret}, secret)] * 2)])
    bench("export", episodes, "-o", tmp_path / "data")
    exported = tmp_path / "data/mcp_test.jsonl"
    assert secret not in exported.read_text()
    write_lines(exported, [each | {"system_str": secret} for each in lines_of(exported)])  # as older exports have it
    bench(*arguments)
    assert secret not in output.read_text()
    write_lines(output, [each | {"gen": secret} for each in lines_of(output)])
    model.will(json.dumps({"scores": dict.fromkeys(DIMENSIONS, 5)}))
    judge = ("--judge-model", "m", "--judge-base-url", model.url)
    assert bench("judge", "--predictions", output, "-o", output.parent, *judge)["failed"] == 0
    assert secret not in json.dumps(model.requests) + (output.parent / "judged.jsonl").read_text()


def test_an_export_hides_a_secret_that_only_a_later_episode_names(tmp_path):
    earlier, later = episode(1, ("echo", {}, "Tr0ub4dor-3x")), episode(2, ("login", {"password": "Tr0ub4dor-3x"}, "OK"))
    bench("export", write_lines(tmp_path / "episodes.jsonl", [earlier, later]), "-o", tmp_path / "rows")
    assert "Tr0ub4dor" not in (tmp_path / "rows/mcp_test.jsonl").read_text()


def test_a_published_row_loses_only_the_environments_secrets_and_known_shapes(
    arguments, model, output, tmp_path, monkeypatch
):
    monkeypatch.setenv("DEPLOY_TOKEN", "my-own-0123456789")
    data_in(tmp_path, [row("export DB_PASSWORD=made-up-123; echo my-own-0123456789 ghp_" + "a1B2" * 9)])
    bench(*arguments)
    for text in (model.last_turn(), output.read_text()):
        assert ("made-up-123" in text, "my-own" in text, "ghp_" in text) == (True, False, False)
