import json

import pytest
from support import ROOT, missing, run_cli, shared

import simlayer
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
TOOL = {"name": "get", "description": "Get ${it}: now", "inputSchema": SCHEMA}
FUNCTION = {"name": "get", "description": TOOL["description"], "parameters": SCHEMA}


def from_tools(tmp_path, data):
    (tmp_path / "tools.json").write_text(json.dumps(data, indent=1))
    new_world("mcp", tmp_path / "w", StarterOptions(tools=tmp_path / "tools.json"))
    return simlayer.load(tmp_path / "w")


@pytest.mark.slow
def test_the_example_works_and_is_not_overwritten(tmp_path):
    assert run_cli("new", "mcp", "-o", tmp_path / "w").returncode == 0
    sim = simlayer.load(tmp_path / "w").start(strict=True)
    assert sim.step("add_note", {"text": "Milk"}).text == '{"id": 2, "text": "Milk"}'
    assert sim.step("list_notes", {"containing": "milk"}).text == '[{"id": 2, "text": "Milk"}]'
    assert [sim.step("delete_note", {"id": 2}).is_error for _ in range(2)] == [False, True]
    assert json.loads(sim.step("add_note", {"text": "Tea"}).text)["id"] == 3
    assert run_cli("new", "mcp", "-o", tmp_path / "w").returncode == 2


@pytest.mark.parametrize(
    "data",
    [
        TOOL,
        [TOOL],
        {"server": "s", "tools": [TOOL]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [TOOL]}},
        [{"type": "function", "function": FUNCTION}],
        [{"type": "function", "strict": True, **FUNCTION}],
        {"functions": [FUNCTION]},
        [{"name": "get", "description": TOOL["description"], "input_schema": SCHEMA}],
    ],
)
def test_every_spelling_of_a_tool_list_gives_the_same_world(tmp_path, data):
    assert from_tools(tmp_path, data).tools == [TOOL]


def test_the_rule_in_the_comments_works_when_uncommented(tmp_path):
    from_tools(tmp_path, [TOOL])
    spec = tmp_path / "w/world.yaml"
    head, rest = spec.read_text().split("# rules:")
    spec.write_text(head + "rules:" + rest.replace("\n# ", "\n"))
    assert simlayer.load(spec).start().step("get", {"key": "a"}).text == 'Called with {"key": "a"}'


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "lists no tools"),
        ([1, TOOL], "tools.json:2: not a tool list"),
        ([TOOL, {"name": "get"}], "two different tools"),
        ([{"name": "get", "inputSchema": "x"}], "must be an object"),
        ([{"name": "get", "outputSchema": "x"}], "tools.json.*must be an object"),
    ],
)
def test_a_bad_tool_list_leaves_no_world(tmp_path, data, message):
    with pytest.raises(simlayer.InputError, match=message):
        from_tools(tmp_path, data)
    assert not (tmp_path / "w").exists()


def test_real_tool_lists_are_kept_whole_and_every_tool_answers(tmp_path):
    folder = shared("data/mcp-tools")
    lists = {path: json.loads(path.read_bytes())["tools"] for path in (folder / "servers").iterdir()}
    lists[folder / "github"] = [json.loads(path.read_bytes()) for path in sorted((folder / "github").iterdir())]
    structured = 0
    for path, tools in lists.items():
        new_world("mcp", tmp_path / path.stem, StarterOptions(tools=path))
        world = simlayer.load(tmp_path / path.stem)
        assert world.tools == [{k: v for k, v in tool.items() if v is not None} for tool in tools]
        for name, entry in world.toolbox.entries.items():
            reply = world.start().step(name, arguments := entry.inputs.example())
            is_missing = reply.text.endswith(" not found")  # no record was created
            assert reply.is_error == bool(is_missing or entry.inputs.problem(arguments)), name
            if entry.outputs is not None and not reply.is_error:
                assert entry.outputs.problem(reply.structured) is None, name
                structured += 1
    assert structured


@pytest.mark.slow
def test_a_real_server_is_asked_for_its_tools(tmp_path):
    if not (server := ROOT / ".tools/mcp-npm/node_modules/.bin/mcp-server-filesystem").exists():
        missing("server-filesystem is not installed; run `make tools`")
    result = run_cli("new", "mcp", "-o", tmp_path / "w", "--json", "--", server, tmp_path)
    assert "read_text_file" in json.loads(result.stdout)["tools"]
    assert simlayer.load(tmp_path / "w").start().step("read_text_file", {}).is_error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [("mpc", "did you mean 'mcp'"), ("mcp --tools t.json -- x", "not both"), ("mcp -- ./gone", "gone")],
)
def test_bad_usage_is_one_line(tmp_path, arguments, message):
    result = run_cli("new", "-o", "w", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n"), message in result.stderr) == (2, 1, True)
