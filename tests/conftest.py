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


def _rest_server(name):
    @pytest.fixture(scope="session", name=name)
    def server(tmp_path_factory):
        import rest_servers

        with getattr(rest_servers, f"running_{name}")(tmp_path_factory.mktemp(name)) as api:
            yield api

    return server


gitea, kinto, json_server = map(_rest_server, ("gitea", "kinto", "json_server"))
