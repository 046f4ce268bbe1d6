import pytest
from models.scripted import own_settings, server  # noqa: F401
from support import KEY_VALUE, make_world, write_lines
from train.store import episodes_of


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A file of 40 episodes of a key-value store."""
    return write_lines(tmp_path_factory.mktemp("recorded") / "store.jsonl", episodes_of(40))


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """A world with rules and those episodes."""
    return make_world(tmp_path_factory.mktemp("written") / "store", KEY_VALUE, {"items": {}}, episodes_of(40))
