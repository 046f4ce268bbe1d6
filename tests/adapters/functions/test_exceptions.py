"""A stand-in raises what its function raises: when replayed, learned, written by a person, or made by a fault."""

import json
import sys

import httpx2
import pytest
import requests
import ticket_api
from support import run_cli
from ticket_api import ApiError, Blame, NotFound, create_ticket, get_ticket, list_tickets

import simlayer

constructed = []


def get_with_httpx(id: int) -> dict:
    headers = {"Authorization": "Bearer only-for-tests"}
    return httpx2.get(f"{ticket_api.URL}/tickets/{id}", headers=headers).raise_for_status().json()


def get_with_requests(id: int) -> dict:
    response = requests.get(f"{ticket_api.URL}/tickets/{id}", headers={"Authorization": "Bearer only-for-tests"})
    response.raise_for_status()
    return response.json()


class NoSeat(Exception):
    def __init__(self, number):
        super().__init__(f"No seat {number}")


CLIENTS = [(get_with_httpx, httpx2.HTTPStatusError), (get_with_requests, requests.HTTPError)]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """For each way of getting a ticket, a world that was learned with it."""
    worlds = {}

    def world_of(get):
        if get not in worlds:
            folder = tmp_path_factory.mktemp("learned")
            with ticket_api.running():
                for number in range(6):
                    with simlayer.Functions([create_ticket, get, list_tickets], record=folder / "log.jsonl") as tools:
                        ticket_api.traffic(number, *tools.functions)
            assert "only-for-tests" not in (folder / "log.jsonl").read_text()
            assert run_cli("learn", folder / "log.jsonl", "-o", folder / "world").returncode == 0
            worlds[get] = simlayer.load(folder / "world")
        return worlds[get]

    return world_of


def raised(function, sim, *arguments, **options):
    with pytest.raises(Exception) as caught:
        simlayer.Functions([function], simulate=sim, **options).functions[0](*arguments)
    return caught.value


def answering(folder, function, reply, **start):
    """A simulation in which the function's every call gets this error."""
    spec = {"format": 1, "domain": "mcp", "tools": [{"name": function.__name__}]}
    text = reply if isinstance(reply, str) else json.dumps(reply)
    spec["rules"] = [{"tool": function.__name__, "text": text, "is_error": True}]
    (folder / "world.yaml").write_text(json.dumps(spec))
    return simlayer.load(folder).start(**start)


@pytest.mark.slow
@pytest.mark.parametrize("number", [10, 77], ids=["recorded", "never asked"])
def test_an_exception_keeps_its_class_and_attributes(learned, number):
    error = raised(get_ticket, learned(get_ticket).start(strict=True), number)
    assert type(error) is NotFound and str(error) == "404 not_found"
    assert vars(error) == vars(NotFound(404, "not_found", blame=Blame.CALLER))


@pytest.mark.slow
@pytest.mark.parametrize(("get", "kind"), CLIENTS)
def test_a_clients_error_keeps_its_request_and_response(learned, get, kind):
    error = raised(get, learned(get).start(strict=True), 77)
    assert type(error) is kind and (error.request.method, error.response.status_code) == ("GET", 404)
    assert str(error.request.url).endswith("/tickets/77") and "/tickets/77" in str(error)
    assert error.response.json() == {"error": {"code": "not_found", "message": "No ticket 77"}}
    error = raised(get, learned(get).start(faults=[{"kind": "rate_limit", "retry_after": 7}]), 1)
    assert type(error) is kind and (error.response.status_code, error.response.headers["Retry-After"]) == (429, "7")
    assert "Rate limit" in error.response.json()["error"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "status"), [("error", 500), ("lost_reply", 504), ("auth_expired", 401)])
def test_a_fault_raises_the_general_class_with_its_own_status(learned, fault, status):
    error = raised(create_ticket, learned(get_ticket).start(faults=[{"kind": fault}]), "Hello")
    assert (type(error), error.status, error.retryable) == (ApiError, status, status >= 500)


def get_with_a_given_client(client):
    return client.get()


@pytest.mark.parametrize(("get", "kind"), [*CLIENTS, (get_ticket, ApiError), (get_with_a_given_client, ApiError)])
def test_with_no_recorded_error_a_fault_raises_what_the_code_does(tmp_path, get, kind):
    error = raised(get, answering(tmp_path, get, "Error: no", faults=[{"kind": "rate_limit", "retry_after": 3}]), 1)
    assert type(error) is kind
    if kind is ApiError:
        assert (error.status, error.retry_after) == (429, 3)
    else:
        assert (error.response.status_code, error.response.headers["retry-after"]) == (429, "3")


SESSION, CLIENT = requests.Session(), httpx2.Client()


def get_with_a_session(id):
    if (response := SESSION.get(f"{ticket_api.URL}/tickets/{id}")).status_code >= 400:
        raise ApiError(response.status_code, "failed")


def get_and_translate(id):
    try:
        CLIENT.get(f"{ticket_api.URL}/tickets/{id}")
    except httpx2.TransportError:
        raise ApiError(504, "timeout") from None


@pytest.mark.parametrize("fault", ["timeout", "lost_reply"])
@pytest.mark.parametrize(
    ("get", "kind"),
    [(get_with_httpx, httpx2.ReadTimeout), (get_with_a_session, requests.ReadTimeout), (get_and_translate, ApiError)],
)
def test_a_timeout_is_the_clients_own_unless_the_code_catches_it(tmp_path, get, kind, fault):
    assert type(raised(get, answering(tmp_path, get, "Error: no", faults=[{"kind": fault}]), 1)) is kind


def test_where_nothing_shows_a_class_it_is_the_one_named_or_a_built_in_one(tmp_path):
    sim = answering(tmp_path, abs, "Error: no", faults=[{"kind": "timeout"}])
    assert type(raised(abs, sim, 1)) is TimeoutError
    assert raised(abs, sim, 1, raises=ApiError).status == 504


@pytest.mark.parametrize(
    "error",
    [
        KeyError(7),
        NoSeat(7),
        ValueError(),
        FileNotFoundError(2, "No such file", "a.txt"),
        json.JSONDecodeError("Expecting value", "nope", 0),
        requests.ConnectionError("refused"),
        httpx2.ReadTimeout("timed out", request=httpx2.Request("GET", "http://tickets.invalid/a")),
    ],
    ids=lambda error: type(error).__name__,
)
def test_other_exceptions_come_back_as_they_were(tmp_path, error):
    def fail():
        raise error

    again = raised(fail, answering(tmp_path, fail, simlayer.Functions([fail]).step("fail").text))
    assert (type(again), again.args, str(again)) == (type(error), error.args, str(error))
    for name in ("errno", "filename", "pos", "response", "request"):
        assert repr(getattr(again, name, "absent")) == repr(getattr(error, name, "absent"))


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ({"exception": "NotFound", "message": "gone", "status": 404}, NotFound),
        ({"status": 404, "code": "not_found"}, ApiError),
        ("NotFound: 404 not_found", NotFound),  # as the first release recorded it
    ],
)
def test_an_error_that_a_person_wrote_or_that_lacks_attributes(tmp_path, reply, kind):
    (tmp_path / "tools.py").write_text(
        f"import simlayer\n@simlayer.tool('get_ticket')\ndef get(ctx, args):\n    raise simlayer.ToolError({reply!r})"
    )
    (tmp_path / "world.yaml").write_text("format: 2\ndomain: mcp\ntools: [{name: get_ticket}]")
    error = raised(get_ticket, simlayer.load(tmp_path, allow_code=True).start(), 1)
    assert (type(error), error.status, error.code, error.retryable) == (kind, 404, "not_found", False)


class Elsewhere(Exception):
    """It is loaded, but `get_ticket` does not name it."""

    def __init__(self, *arguments):
        constructed.append(arguments)


@pytest.mark.parametrize("name", ["this.Error", "print", "SystemExit", "requests.get", "Elsewhere"])
@pytest.mark.parametrize("form", ['{"exception": "%s", "__class__": 1}', '{"like": "%s"}', "%s: text"])
def test_a_reply_cannot_have_anything_imported_or_called(tmp_path, capsys, name, form):
    error = raised(get_ticket, answering(tmp_path, get_ticket, form % name), 1)
    assert type(error) is (Elsewhere if name == "Elsewhere" and "like" not in form else ApiError)
    assert "this" not in sys.modules and not constructed and not capsys.readouterr().out


@pytest.mark.slow
def test_shadow_compares_the_real_functions_with_a_world(learned, tmp_path):
    functions = [create_ticket, get_ticket, list_tickets]
    options = {"shadow": learned(get_ticket), "record": tmp_path / "log.jsonl"}
    with ticket_api.running(), simlayer.Functions(functions, **options) as tools:
        ticket_api.traffic(9, *tools.functions)
        assert len(ticket_api.tickets) == 1  # each function ran once
        ticket_api.tickets[0]["title"] = "Changed behind the world's back"
        tools.functions[1](1)
    assert (tools.report()["compared"], tools.report()["agreement"]) == (5, 0.8)
    assert len(simlayer.read_episodes(tmp_path / "log.jsonl")[0].steps) == 5
