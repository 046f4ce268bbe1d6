"""Who is sent which key. Requests go only to the tests' own servers."""

import threading

import pytest
from agent_testing import TASK, run_suite
from bench_rows import bench, data_in, row
from models.scripted import Scripted, fails, observes
from support import KEY_VALUE

import simlayer
from simlayer.models import open_model
from simlayer.models.chat import ChatRequest

OPENAI = {
    "OPENAI_API_KEY": "private-key-0123456789",
    "OPENAI_ADMIN_KEY": "private-admin-0123456789",
    "OPENAI_ORG_ID": "private-organisation",
    "OPENAI_PROJECT_ID": "private-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway-Auth: private-gateway\nX-Team: private-team",
}


@pytest.fixture(autouse=True)
def openai_variables(own_settings, monkeypatch):
    for name, value in OPENAI.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def other_server():
    with Scripted() as scripted:
        threading.Thread(target=scripted.serve_forever, args=(0.01,), daemon=True).start()
        yield scripted
        scripted.shutdown()


def language_model(url, _folder=None):
    """As a world model, a teacher, and the model of `learn`, `new` and `invent` are opened."""
    open_model("m", url).complete(ChatRequest([{"role": "user", "content": "hi"}], 0))


def agent_judge_and_user(url, folder):
    task = TASK | {"user": {"persona": "Brief."}, "rubric": "It is polite.", "checks": []}
    roles = {f"{role}_{k}": v for role in ("agent", "user", "judge") for k, v in (("model", "m"), ("base_url", url))}
    run_suite(folder, tasks=[task], setup=roles, limits={"max_calls": 1})


def bench_model(url, folder):
    bench("infer", "--data-dir", data_in(folder, [row("a")]), "-o", folder / "out", "--model", "m", "--base-url", url)


CLIENTS = [language_model, agent_judge_and_user, bench_model]


@pytest.mark.parametrize("client", CLIENTS)
def test_another_server_gets_none_of_the_openai_variables(client, server, tmp_path):
    server.will("Which?", "Two.", "<verdict>pass</verdict>")
    client(server.url, tmp_path)
    assert server.headers
    assert not any("private" in str(headers) for headers in server.headers + server.listing_headers)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_server_at_openai_base_url_gets_them(client, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.will("<verdict>pass</verdict>")
    client(server.url, tmp_path)
    names = ("Authorization", "OpenAI-Organization", "OpenAI-Project", "X-Team")
    assert {tuple(headers[name] for name in names) for headers in server.headers} == {
        ("Bearer private-key-0123456789", "private-organisation", "private-project", "private-team")
    }


def test_two_servers_each_get_their_own_key(server, other_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("SIMLAYER_API_KEY", "for-the-other")
    for each in (server, other_server):
        each.will("ok")
        language_model(each.url)
    assert server.headers[0]["Authorization"] == "Bearer private-key-0123456789"
    assert other_server.headers[0]["Authorization"] == "Bearer for-the-other"


def test_a_redirect_to_another_origin_takes_nothing_along(server, other_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.will((307, b"", {"Location": f"{other_server.url}/chat/completions"}))
    other_server.will("ok")
    language_model(server.url)
    assert "private" not in str(other_server.headers[0])


def test_a_server_that_wants_the_withheld_key_is_explained(server):
    server.will(fails(401, "no key"))
    with pytest.raises(simlayer.ModelError, match=r"set SIMLAYER_API_KEY.*only to OPENAI_BASE_URL"):
        language_model(server.url)


def test_a_worlds_file_cannot_name_a_server(write_world, server):
    server.will(observes("OK"))
    with pytest.raises(simlayer.InputError, match="base_url"):
        simlayer.load(write_world(f"{KEY_VALUE}model: {{base_url: '{server.url}'}}\n"), model="m")
    assert not server.headers + server.listing_headers


@pytest.mark.parametrize(
    ("openai_base_url", "url", "sent"),
    [
        ("", "https://api.openai.com/v1", True),
        ("", "HTTPS://API.OpenAI.com:443/v1", True),
        ("", "https://eu.api.openai.com/v1", True),
        ("", "http://api.openai.com/v1", False),
        ("", "https://api.openai.com:8443/v1", False),
        ("", "https://api.openai.com.example/v1", False),
        ("", "https://myapi.openai.com/v1", False),
        ("", "https://gateway.example/api.openai.com/v1", False),
        ("https://gateway.example/v1/", "https://Gateway.example:443/other", True),
        ("https://gateway.example", "https://gateway.example.test/v1", False),
        ("https://gateway.example/v1", "http://gateway.example/v1", False),
        ("http://localhost:8000/v1", "http://localhost:8001/v1", False),
        ("https://gateway.example/v1", "https://api.openai.com/v1", False),
        ("http://[broken", "https://api.openai.com/v1", False),
    ],
)
def test_the_key_is_chosen_by_origin(openai_base_url, url, sent, monkeypatch):
    """Only the choice is made: no connection is opened."""
    from simlayer.models.credentials import credentials_for

    monkeypatch.setenv("OPENAI_BASE_URL", openai_base_url)
    chosen = credentials_for(url)
    assert (chosen.key, bool(chosen.headers)) == (OPENAI["OPENAI_API_KEY"] if sent else None, sent)
