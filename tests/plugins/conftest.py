import pytest

from simlayer.core.records import DOMAINS
from simlayer.faults.kinds import KINDS
from simlayer.formats.registry import FORMATS
from simlayer.tasks.check_registry import CHECKS


@pytest.fixture(autouse=True)
def _forget_what_a_test_registers():
    yield
    for registry in (DOMAINS, KINDS, FORMATS, CHECKS):
        registered = registry._registered
        for name in [name for name in registered if not registry.is_built_in(name)]:
            del registered[name]
