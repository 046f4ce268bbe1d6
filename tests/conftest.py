import itertools

import pytest
from support import KEY_VALUE, make_world

import simlayer


@pytest.fixture
def write_world(tmp_path):
    """Write a world from the text of its `world.yaml`, and return the folder."""
    numbers = itertools.count()
    return lambda spec, **parts: make_world(tmp_path / f"world{next(numbers)}", spec, **parts)


@pytest.fixture
def store(write_world):
    """A written key-value world."""
    return simlayer.load(write_world(KEY_VALUE, state={"items": {"a": "1"}}))


@pytest.fixture(scope="session")
def ticket_recordings(tmp_path_factory):
    """A folder with the same traffic twice: in `requests.jsonl`, and in `functions.jsonl` as the calls that made it."""
    import ticket_api

    folder = tmp_path_factory.mktemp("tickets")
    functions = [ticket_api.create_ticket, ticket_api.get_ticket, ticket_api.list_tickets]
    with ticket_api.running() as url:
        for number in range(6):
            with (
                simlayer.intercept(url, record=folder / "requests.jsonl"),
                simlayer.Functions(functions, record=folder / "functions.jsonl") as tools,
            ):
                ticket_api.traffic(number, *tools.functions)
    return folder


def _rest_server(name):
    @pytest.fixture(scope="session", name=name)
    def server(tmp_path_factory):
        import rest_servers

        with getattr(rest_servers, f"running_{name}")(tmp_path_factory.mktemp(name)) as api:
            yield api

    return server


gitea, kinto, json_server = map(_rest_server, ("gitea", "kinto", "json_server"))
