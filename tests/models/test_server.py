import asyncio
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from models.scripted import fails, says

from simlayer import InputError, ModelError, Unanswerable
from simlayer.models import open_model
from simlayer.models.chat import ChatRequest, Usage
from simlayer.models.settings import ModelSettings


def opened(server, **settings):
    return open_model("m", server.url, ModelSettings(**settings))


def ask(text="hi", seed=0):
    return ChatRequest([{"role": "user", "content": text}], seed)


def test_settings_reach_the_server_and_tokens_are_counted(server, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_THINKING", "on")
    server.will("hello")
    model = opened(server, temperature=0.2, max_tokens=77)
    assert [model.complete(ask("a \ud800", 5)).text for _ in range(2)] == ["hello", "hello"]
    assert server.requests == [
        {
            "model": "m",
            "messages": [{"role": "user", "content": "a \\ud800"}],
            "seed": 5,
            "temperature": 0.2,
            "max_tokens": 77,
            "chat_template_kwargs": {"enable_thinking": True},
        }
    ]
    assert model.usage == Usage(requests=1, cache_hits=1, prompt_tokens=11, completion_tokens=5, reused_tokens=3)


@pytest.mark.parametrize("reply", [says("a", reasoning_content="hm"), says("a", reasoning="hm"), "<think>hm</think>a"])
def test_reasoning_is_kept_apart(server, reply):
    server.will(reply)
    completion = opened(server).complete(ask())
    assert (completion.text, completion.reasoning) == ("a", "hm")


@pytest.mark.parametrize("spent", [says(None, "length", reasoning_content="hm"), says("<think>hm", "length")])
def test_reasoning_that_uses_up_the_budget_gets_a_try_without_thinking(server, spent):
    server.will(spent, "plain")
    model = opened(server, thinking=True)
    assert model.complete(ask()).text == "plain"
    assert [request["chat_template_kwargs"]["enable_thinking"] for request in server.requests] == [True, False]
    assert model.usage.completion_tokens == 10


@pytest.mark.slow
def test_a_retry_waits_as_long_as_the_server_asks(server):
    server.will(fails(429, "slow down", Retry_After="1.2"), lambda _: None, "done")
    assert opened(server).complete(ask()).text == "done"
    assert len(server.requests) == 3
    assert server.times[1] - server.times[0] >= 1.2  # a lower bound, which load cannot break


def test_retries_end_and_the_failure_is_not_cached(server):
    server.will(*[fails(503, "overloaded", Retry_After="0.01")] * 3, "back")
    model = opened(server, retries=2)
    with pytest.raises(ModelError, match="503: overloaded"):
        model.complete(ask())
    assert model.complete(ask()).text == "back"


def test_fields_that_a_server_refuses_are_left_out(server):
    def strict(request):
        refused = [name for name in ("chat_template_kwargs", "max_tokens") if name in request]
        return fails(400, f"Unsupported parameter: '{refused[0]}'") if refused else "fine"

    server.will(strict)
    model = opened(server, max_tokens=9)
    assert [model.complete(ask(text)).text for text in "ab"] == ["fine", "fine"]
    assert len(server.requests) == 4
    assert server.requests[-1]["max_completion_tokens"] == 9


def test_the_key_is_sent_but_never_shown_or_stored(server, monkeypatch, tmp_path):
    key = "sk-" + "test" * 5
    monkeypatch.setenv("SIMLAYER_API_KEY", key)
    server.will("fine", fails(401, f"{key} has expired"))
    model = opened(server)
    model.complete(ask("a"))
    with pytest.raises(ModelError, match="set SIMLAYER_API_KEY") as raised:
        model.complete(ask("b"))
    assert server.headers[0]["Authorization"] == f"Bearer {key}"
    assert key not in "".join(traceback.format_exception(raised.value))
    assert [key.encode() in file.read_bytes() for file in (tmp_path / "cache").iterdir()] == [False]


@pytest.mark.parametrize("body", [b"<html>a proxy</html>", {"choices": []}])
def test_a_reply_that_is_no_completion_is_a_model_error(server, body):
    server.will((200, body, {}))
    with pytest.raises(ModelError, match="other than a chat completion"):
        opened(server).complete(ask())


def test_a_server_that_is_down_is_a_plain_model_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = open_model("m", f"http://127.0.0.1:{closed.getsockname()[1]}/v1", ModelSettings(retries=0, timeout=2))
        with pytest.raises(ModelError, match=r"127\.0\.0\.1") as raised:
            model.complete(ask())
    assert not isinstance(raised.value, Unanswerable)


def test_a_server_that_hangs_times_out(server):
    release = threading.Event()
    server.will(lambda _: release.wait(30) and None)
    with pytest.raises(ModelError, match="raise `timeout`"):
        opened(server, timeout=0.2, retries=0).complete(ask())
    release.set()


async def test_one_bound_holds_over_threads_and_tasks(server):
    three, active, peaks = threading.Barrier(3, timeout=30), [], []

    def held(_):
        active.append(1)
        three.wait()
        threading.Event().wait(0.05)  # time for a fourth request to arrive, if one could
        peaks.append(len(active))
        active.pop()
        return "ok"

    server.will(held)
    model = opened(server, concurrency=3)
    with ThreadPoolExecutor(6) as pool:
        threads = [asyncio.wrap_future(pool.submit(model.complete, ask(seed=n))) for n in range(6)]
        await asyncio.gather(*threads, *(model.acomplete(ask(seed=n)) for n in range(6, 12)))
    assert (len(peaks), max(peaks)) == (12, 3)


async def test_equal_requests_share_one_and_outlive_a_caller_who_leaves(server):
    arrived, release = threading.Event(), threading.Event()
    server.will(lambda _: arrived.set() or (release.wait(30) and "shared"))
    model = opened(server)
    first, *others = [asyncio.create_task(model.acomplete(ask())) for _ in range(4)]
    await asyncio.to_thread(arrived.wait, 30)
    first.cancel()
    await asyncio.sleep(0.05)
    release.set()
    assert [completion.text for completion in await asyncio.gather(*others)] == ["shared"] * 3
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("listing", "stated", "context"),
    [
        ({"id": "m", "max_model_len": 4096}, None, 4096),
        ({"id": "m", "max_model_len": 4096}, 9000, 4096),
        ({"id": "m.gguf", "meta": {"n_ctx": 2048, "n_ctx_train": 8192}}, None, 2048),
        (None, 9000, 9000),
        (None, None, 128_000),
    ],
)
def test_the_context_comes_from_the_server_and_the_settings(server, listing, stated, context):
    server.listing = listing
    assert opened(server, context=stated).context == context


@pytest.mark.parametrize("url", ["localhost:8000", "", "http://", "http://me:hunter2@localhost/v1", "http://[x"])
def test_a_bad_url_is_refused_without_showing_a_password(url):
    with pytest.raises(InputError, match="base URL") as raised:
        open_model("m", url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("setting", ["MODEL_THINKING=maybe", "MODEL_CONCURRENCY=0", "MODEL_CONTEXT=8k", "CACHE_MB=-1"])
def test_a_bad_variable_is_named(server, monkeypatch, setting):
    monkeypatch.setenv(*f"SIMLAYER_{setting}".split("="))
    with pytest.raises(InputError, match=f"SIMLAYER_{setting}: expected"):
        opened(server)


@pytest.mark.parametrize(
    "change", [{"root": "other/weights"}, {"meta": {"size": 2}}, {"created": 1_700_000_000}, "retrained"]
)
def test_new_weights_under_one_name_do_not_get_the_old_answers(server, tmp_path, change):
    (weights := tmp_path / "run" / "model.safetensors").parent.mkdir()
    weights.write_text("first")
    server.listing = {"id": "m", "root": str(weights.parent), "created": int(time.time())}
    server.will("old", "new", "never asked for")
    assert opened(server).complete(ask()).text == "old"
    server.listing["created"] += 1  # as servers that give the present time do
    assert opened(server).complete(ask()).text == "old"
    if change == "retrained":
        weights.write_text("the second")
    else:
        server.listing |= change
    assert opened(server).complete(ask()).text == "new"
    server.listing = None
    assert opened(server).complete(ask()).text == "new"


def test_a_served_folder_is_asked_as_it_was_trained(server, tmp_path):
    (tmp_path / "simlayer.json").write_text('{"context": 1024, "terse": true}')
    model = open_model(str(tmp_path), server.url)
    assert (model.context, model.settings.terse) == (1024, True)
