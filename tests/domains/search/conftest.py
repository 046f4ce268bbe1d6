import pytest

import simlayer
from simlayer.learn.starters.new import new_world
from simlayer.learn.starters.starter import Options


@pytest.fixture(scope="session")
def lighthouses(tmp_path_factory):
    """The folder of the starter world."""
    folder = tmp_path_factory.mktemp("search") / "world"
    new_world("search", folder, Options())
    return folder


@pytest.fixture(scope="session")
def web(lighthouses):
    return simlayer.load(lighthouses)
