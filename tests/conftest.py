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
