import pytest
from support import write_lines

import simlayer
from simlayer.formats.importer import import_logs


@pytest.fixture
def imported(tmp_path):
    def run(*records, format):
        """The episodes, and the counts of what was skipped. `format` is what must be detected."""
        write_lines(tmp_path / "log.jsonl", records)
        result = import_logs([tmp_path / "log.jsonl"], tmp_path / "out.jsonl", force=True)
        assert result.formats == {format: 1}
        return simlayer.read_episodes(tmp_path / "out.jsonl"), {item.reason: item.count for item in result.skipped}

    return run
