import functools

import fault_worlds
import pytest


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    return functools.cache(lambda name: fault_worlds.build(name, tmp_path_factory.mktemp("case")))


@pytest.fixture(params=fault_worlds.NAMES)
def case(request, cases):
    return cases(request.param)


@pytest.fixture
def shop(cases):
    return cases("shop").world
