import pytest
from incidents import STATE, TRACKER
from support import make_world


@pytest.fixture
def tracker(tmp_path):
    return make_world(tmp_path / "world", f"# Ours\n{TRACKER}", STATE)
