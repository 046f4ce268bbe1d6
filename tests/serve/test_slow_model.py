import asyncio
import threading

import httpx2
import pytest
from models.scripted import fails, observes, own_settings, server  # noqa: F401
from serving import SIMLAYER, Stdio, call, http_server, request, text
from support import KEY_VALUE

pytestmark = pytest.mark.slow


@pytest.fixture
def model(server):  # noqa: F811
    """A model that answers once the test lets it."""
    server.asked, server.go = threading.Event(), threading.Event()

    def answer(_):
        server.asked.set()
        server.go.wait(120)
        return observes("scrambled", [])

    server.will(answer)
    server.options = ("--model", "m", "--base-url", server.url)
    yield server
    server.go.set()


async def test_a_client_that_waits_for_the_model_holds_up_no_other(world, model):
    with http_server(world, *model.options) as served:
        async with httpx2.AsyncClient(trust_env=False, timeout=100) as http:
            slow = asyncio.create_task(http.post(served["url"] + "?episode=slow", json=call("scramble")))
            assert await asyncio.to_thread(model.asked.wait, 100)
            assert text((await http.post(served["url"] + "?episode=quick", json=call("get", key="a"))).json()) == "1"
            assert not slow.done()
            model.go.set()
            assert text((await slow).json()) == "scrambled"


def test_a_call_that_waits_for_the_model_can_be_cancelled(world, model):
    with Stdio(*SIMLAYER, "serve", world, *model.options) as served:
        served.send(slow := call("scramble"))
        assert model.asked.wait(100)
        assert served.ask(request("ping"))["result"] == {}
        served.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": slow["id"]}})
        assert text(served.ask(call("get", key="a"))) == "1"
        assert served.finish()[:2] == (0, "")


def test_a_model_that_is_down_is_the_simulators_failure(write_world, model):
    model.will(fails(500, "out of memory"))
    with Stdio(*SIMLAYER, "serve", write_world(KEY_VALUE + "model: {retries: 0}\n"), *model.options) as served:
        assert served.ask(call("scramble"))["error"]["data"] == {"simlayer": "ModelError"}
        assert served.finish()[0] == 3
