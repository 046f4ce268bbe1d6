"""What `import` does for every format: pipes, gzip, secrets, and logs too large for memory."""

import gzip
import json
import shutil
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import nested, run_cli, write_lines

import simlayer
from simlayer.formats import guessing, json_stream, log, pairing
from simlayer.formats.importer import import_logs


def exchange(arguments, reply, **more):
    call = {"id": "a", "function": {"name": "login", "arguments": arguments}}
    return [
        {"role": "assistant", "tool_calls": [call], **more},
        {"role": "tool", "tool_call_id": "a", "content": reply, **more},
    ]


def test_gzip_and_stdin_give_what_the_file_gives_and_messages_name_stdin(tmp_path):
    text = json.dumps([{"id": "e", "messages": exchange({}, "é")}, {}], indent=1)
    (tmp_path / "log.json.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    import_logs([tmp_path / "log.json.gz"], tmp_path / "zipped")
    piped = run_cli("import", "-", "-o", tmp_path / "piped", input=text)
    assert "first at" in piped.stdout and " stdin:" in piped.stdout
    assert (tmp_path / "zipped").read_bytes() == (tmp_path / "piped").read_bytes()
    assert simlayer.read_episodes(tmp_path / "piped")[0].steps[0].observation == "é"
    broken = run_cli("import", "-", "-o", tmp_path / "none", input=text[:-9])
    assert (broken.returncode, broken.stderr.startswith("simlayer: stdin:")) == (2, True)
    (tmp_path / "cut.gz").write_bytes(gzip.compress(text.encode())[:-9])
    with pytest.raises(simlayer.InputError, match="damaged or cut off"):
        import_logs([tmp_path / "cut.gz"], tmp_path / "none")


def test_secrets_are_hidden_unless_that_is_turned_off(tmp_path):
    said = [*exchange({}, "you are ticket-77"), *exchange({"password": "hunter2-x9"}, "welcome, hunter2-x9")]
    write_lines(tmp_path / "log", [said])
    done = run_cli("import", tmp_path / "log", "-o", tmp_path / "hidden", "--redact", r"ticket-\d+", "--json")
    assert json.loads(done.stdout)["redacted"] == 2
    assert not any(secret in (tmp_path / "hidden").read_text() for secret in ("hunter2", "ticket-77"))
    run_cli("import", tmp_path / "log", "-o", tmp_path / "plain", "--no-redact", "--domain", "search")
    [episode] = simlayer.read_episodes(tmp_path / "plain")
    assert (episode.domain, episode.steps[1].observation) == ("search", "welcome, hunter2-x9")


def test_what_could_not_be_read_again_is_not_written(tmp_path):
    write_lines(tmp_path / "log", [exchange({"a": nested(300)}, "ok")])
    with pytest.raises(simlayer.InputError, match="nested more than"):
        import_logs([tmp_path / "log"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_broken_json_in_a_folder_is_counted_apart(tmp_path):
    (tmp_path / "logs").mkdir()
    write_lines(tmp_path / "logs/good.jsonl", [exchange({}, "ok")])
    (tmp_path / "logs/bad.json").write_text('[{"role": }]')
    (tmp_path / "logs/notes.txt").write_text("hello")
    skipped = import_logs([tmp_path / "logs"], tmp_path / "out").skipped
    assert [(item.reason[:10], item.count) for item in skipped] == [("JSON files", 1), ("files with", 1)]


def test_a_log_that_breaks_halfway_does_not_stop_its_folder(tmp_path):
    (tmp_path / "logs").mkdir()
    line = json.dumps({"messages": exchange({}, "ok")}) + "\n"
    (tmp_path / "logs/bad.jsonl").write_text(line * 2 + '{"messages": ]}\n' + line)
    (tmp_path / "logs/good.jsonl").write_text(line)
    result = import_logs([tmp_path / "logs"], tmp_path / "out")
    assert [(item.reason[:10], item.count) for item in result.skipped] == [("logs that ", 1)]
    assert simlayer.read_episodes(tmp_path / "out")[-1].id.startswith("good")


def test_a_log_in_the_folder_is_never_replaced_but_earlier_episodes_are(tmp_path):
    for name in "ab":
        write_lines(tmp_path / name, [exchange({}, "ok")])
    before = (tmp_path / "a").read_bytes()
    with pytest.raises(simlayer.InputError, match="is one of the logs"):
        import_logs([tmp_path], tmp_path / "a", force=True)
    assert (tmp_path / "a").read_bytes() == before
    for _ in range(2):
        assert import_logs([tmp_path], tmp_path / "out.jsonl.gz", force=True).episodes == 2
    assert gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).count(b"\n") == 2


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_called_one(tmp_path, kind):
    (tmp_path / "logs").mkdir()
    write_lines(tmp_path / "logs/a.jsonl", [exchange({}, "ok")])
    with pytest.raises(simlayer.InputError, match="an archive; unpack it"):
        import_logs([shutil.make_archive(tmp_path / "packed", kind, tmp_path / "logs")], tmp_path / "out")


def spans(numbers, reply):
    known = {"gen_ai.tool.args": "{}", "gen_ai.output": reply}
    return [{"trace_id": n % 7, "span_id": n, "name": "execute_tool a", "attributes": known} for n in numbers]


SHAPES = {
    "an array on one line": lambda ns, text: json.dumps([exchange({"n": n}, text) for n in ns]),
    "one long session": lambda ns, text: "\n".join(json.dumps(m) for n in ns for m in exchange({"n": n}, text)),
    "requests": lambda ns, text: "\n".join(
        json.dumps({"model": "m", "messages": exchange({"n": n}, text)}) for n in ns
    ),
    "one object of spans": lambda ns, text: json.dumps({"spans": spans(ns, text)}),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_a_log_is_never_in_memory_whole(tmp_path, monkeypatch, shape):
    for module, name in ((pairing, "_PART"), (guessing, "_SAMPLED"), (json_stream, "_PIECE"), (log, "_PEEKED")):
        monkeypatch.setattr(module, name, 100_000)
    size = (tmp_path / "log").write_text(SHAPES[shape](range(600), "x" * 20_000))
    tracemalloc.start()
    try:
        result = import_logs([tmp_path / "log"], tmp_path / "out")
        assert tracemalloc.get_traced_memory()[1] < size / 4
    finally:
        tracemalloc.stop()
    episodes = simlayer.read_episodes(tmp_path / "out")
    assert (len(episodes), sum(len(episode.steps) for episode in episodes)) == (result.episodes, 600)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(VALUES, max_size=4), st.sampled_from([None, 1]), st.booleans(), st.integers(1, 9), st.data())
def test_json_in_pieces_reads_as_the_standard_library_reads_it(tmp_path_factory, items, indent, plain, size, data):
    text, path = json.dumps(items, indent=indent, ensure_ascii=plain), tmp_path_factory.getbasetemp() / "pieces.json"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_PIECE", size)
        path.write_bytes(text.encode())
        assert [value for _, value in json_stream.values_in(path)] == items
        path.write_bytes(f'{{"a": 1, "data": {text}}}'.encode())
        assert [value for _, value in json_stream.values_in(path, ["data"])] == items
        path.write_bytes(text[: data.draw(st.integers(1, len(text) - 1))].encode())
        with pytest.raises(simlayer.InputError, match="not valid JSON"):
            list(json_stream.values_in(path))
