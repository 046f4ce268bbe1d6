"""What variants copy from their world holds no secret."""

import pytest

import simlayer
from simlayer.code.evidence import Evidence, Score, checksum_of
from simlayer.core.redaction import placeholder
from simlayer.invent.variants.source import read_source
from simlayer.world.folder import write_folder

SECRET = "q8Zk3Vw9Lp2Xn7Rt5Yb1"
CODE = f'''import simlayer

ADMIN_PASSWORD = "{SECRET}"


@simlayer.tool
def log_in(ctx, args):
    password = args["password"]
    return "welcome" if password == ADMIN_PASSWORD else "refused"
'''


@pytest.mark.parametrize("state", [{}, {"last": SECRET}])
def test_tools_py_loses_its_secrets_but_not_its_behaviour_or_evidence(write_world, tmp_path, state):
    folder = write_world("format: 2\ndomain: mcp\ntools: [{name: log_in}]\n", state=state)
    (folder / "tools.py").write_text(CODE)
    evidence = Evidence(checksum=checksum_of(CODE.encode()), held_out={"log_in": Score(99, 99)})
    (folder / "evidence.json").write_bytes(evidence.encoded())
    write_folder(copy := tmp_path / "copy", read_source(folder, allow_code=True))
    assert (copy / "tools.py").read_text() == CODE.replace(SECRET, placeholder(SECRET))
    assert not any(SECRET in file.read_text() for file in copy.iterdir() if file.is_file())
    reply = simlayer.load(copy, allow_code=True).start().step("log_in", {"password": SECRET})
    assert reply.text == "welcome" and reply.confidence > 0.9
