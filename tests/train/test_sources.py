import json

import pytest
from back_ends import Uuids, record
from support import write_lines

from simlayer.core.redaction import Redactor
from simlayer.train.data.sources import read_sources


@pytest.mark.slow
def test_each_episode_in_a_file_of_a_shared_back_end_starts_where_it_did(tmp_path):
    write_lines(tmp_path / "episodes.jsonl", [each.to_json() for each in record(Uuids, 12, shared=True)])
    (source,) = read_sources(tmp_path / "episodes.jsonl", None, 0, Redactor(), allow_code=False)
    sizes = [len(json.dumps(episode.state)) for episode in source.episodes]
    assert sizes[0] < sizes[1] < sizes[-1]
    assert source.world_from(source.episodes).spec.backend is None
