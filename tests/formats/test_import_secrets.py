import gzip
import json

import pytest
from support import run_cli, write_lines

pytestmark = pytest.mark.slow

SECRET = "tR7kq92LmzXw41"


def chat(reply):
    call = {"id": "1", "type": "function", "function": {"name": "get", "arguments": "{}"}}
    answer = {"role": "tool", "tool_call_id": "1", "content": reply}
    return {"messages": [{"role": "assistant", "tool_calls": [call]}, answer]}


@pytest.mark.parametrize("output", ["out.jsonl", "out.jsonl.gz", "/dev/stdout"])
def test_a_secret_is_hidden_in_the_episodes_before_the_one_that_names_it(tmp_path, output):
    write_lines(tmp_path / "chat.jsonl", [chat(f"use {SECRET}"), chat(json.dumps({"password": SECRET})), chat("ok")])
    done = run_cli("import", ".", "-o", output, cwd=tmp_path)
    data = done.stdout.encode() if output == "/dev/stdout" else (tmp_path / output).read_bytes()
    written = (gzip.decompress(data) if output.endswith(".gz") else data).decode()
    assert (SECRET in written, written.count("REDACTED_"), written.count('"format"')) == (False, 2, 3)
    assert "3 steps in 3 episodes" in done.stdout and "in 2 of the steps" in done.stdout
    assert "skipped" not in done.stdout


def test_a_secret_of_this_process_is_hidden(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    assert run_cli("import", "-", "-o", tmp_path / "out.jsonl", input=json.dumps(chat(f"use {SECRET}"))).returncode == 0
    assert SECRET not in (tmp_path / "out.jsonl").read_text()
