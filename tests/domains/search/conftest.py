import pytest

import simlayer
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world


@pytest.fixture(scope="session")
def lighthouses(tmp_path_factory):
    """The folder of the starter world."""
    folder = tmp_path_factory.mktemp("search") / "world"
    new_world("search", folder, StarterOptions())
    return folder


@pytest.fixture(scope="session")
def web(lighthouses):
    return simlayer.load(lighthouses)
