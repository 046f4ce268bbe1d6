import pytest
from support import KEY_VALUE

import simlayer
from simlayer.world.folder import read_folder, write_folder

HEAD = "format: 1\ndomain: mcp\ntools:\n- name: get\n"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", ":1: not a world"),
        ("domain: mcp\nformat: 3\n", ":2: .*format 3 is not supported"),
        ("format: 1\n", ":1: .*`domain`"),
        ("format: 1\ndomain: mpc\n", ":2: .*did you mean 'mcp'"),
        (HEAD + "rule: []\n", ":5: .*did you mean 'rules'"),
        (HEAD + "- name: get\n", ":5: .*declared twice"),
        (HEAD + "- description: x\n", ":5: .*needs a `name`"),
        (HEAD + "  inputSchema: object\n", ":4: .*must be an object"),
        (HEAD + "rules:\n- tool: got\n  text: x\n", ":6: .*did you mean 'get'"),
        (HEAD + "rules:\n- tool: get\n", ":6: .*does nothing"),
        (HEAD + "rules:\n- tool: get\n  text: x\n  json: 1\n", ":8: .*not both"),
        (HEAD + "rules:\n- tool: get\n  text: x\n  when: 1 +\n", ":8: .*cannot read the expression"),
        (HEAD + "rules:\n- tool: get\n  text: ${arg.key}\n", ":7: .*did you mean 'args'"),
        (HEAD + "rules:\n- tool: get\n  text: ${args.key\n", ":7: .*closing brace"),
        (HEAD + "rules:\n- tool: get\n  text: x\n  is_error: maybe\n", ":8: .*is_error"),
        (HEAD + "rules:\n- tool: get\n  change:\n  - value: 1\n    set: args.a\n", ":9: .*inside the state"),
        (HEAD + "rules:\n- tool: get\n  change:\n  - set: state.a\n", ":8: .*needs a `value`"),
        (HEAD + "behavior:\n  get:\n    depends_on: {put: never}\n", ":7: .*no tool is called 'put'"),
        (HEAD + "behavior:\n  get:\n    lenient: true\n    writes: 3\n", ":8: behavior.get.writes"),
        (HEAD + "errors:\n  unknown_tool:\n    text: ${nope}\n", ":7: .*unknown name"),
        (HEAD + "answer_with: []\n", ":5: answer_with: .*at least one"),
    ],
)
def test_a_malformed_world_is_refused_with_its_line(write_world, spec, message):
    with pytest.raises(simlayer.InputError, match=f"world.yaml{message}"):
        simlayer.load(write_world(spec))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("state.json", '{\n"a": }', "state.json:2: not valid JSON"),
        ("state.json", "[]", "state.json:1: a state is a JSON object"),
        ("recordings.jsonl", "\n{}\n", "recordings.jsonl:2: not an episode"),
    ],
)
def test_a_bad_file_beside_it_is_named(write_world, name, text, message):
    folder = write_world(HEAD)
    (folder / name).write_text(text)
    with pytest.raises(simlayer.InputError, match=message):
        simlayer.load(folder)


def test_a_missing_world_is_named(tmp_path):
    with pytest.raises(simlayer.InputError, match="gone: no such folder"):
        simlayer.load(tmp_path / "gone")
    with pytest.raises(simlayer.InputError, match=r"world\.yaml: no such file"):
        simlayer.load(tmp_path)


def test_an_argument_of_the_wrong_type_is_an_input_error(write_world):
    with pytest.raises(simlayer.InputError, match="path of its folder, not NoneType"):
        simlayer.load(None)
    with pytest.raises(simlayer.InputError, match=r"answer_with must be a list .* not int"):
        simlayer.load(write_world(HEAD), answer_with=5)


def test_a_world_reads_no_file_outside_its_folder(write_world, tmp_path):
    folder = write_world(HEAD)
    (tmp_path / "outside.json").write_text("{}")
    (folder / "state.json").symlink_to(tmp_path / "outside.json")
    with pytest.raises(simlayer.InputError, match="outside the world's folder"):
        simlayer.load(folder)


def test_users_own_keys_are_allowed_and_errors_can_be_reworded(write_world):
    spec = HEAD + "x_owner: me\nerrors:\n  unknown_tool: {text: 'No ${tool} here', code: -32602}\n"
    reply = simlayer.load(write_world(spec) / "world.yaml").start().step("put")
    assert (reply.text, reply.error) == ("No put here", {"code": -32602, "message": "No put here"})


def test_tools_of_one_name_are_told_apart_by_server(write_world):
    spec = """
    format: 1
    domain: mcp
    tools: [{name: get, server: a}, {name: get, server: b}]
    rules: [{tool: a/get, text: A}, {tool: b/get, text: B}]
    """
    sim = simlayer.load(write_world(spec)).start()
    assert (sim.step("get", server="a").text, sim.step("b/get").text, sim.step("get").is_error) == ("A", "B", True)


def test_a_written_world_reads_back_the_same_and_is_replaced_only_by_force(write_world, tmp_path):
    contents, _ = read_folder(write_world(KEY_VALUE, state={"items": {"é": [1.5]}}))
    target = tmp_path / "copy"
    write_folder(target, contents)
    (target / "notes.md").write_text("mine")
    with pytest.raises(simlayer.InputError, match="--force"):
        write_folder(target, contents)
    write_folder(target, contents, force=True)
    assert read_folder(target)[0] == contents
    assert (target / "notes.md").read_text() == "mine"
