import json

import pytest
from swe_worlds import CODE, FILES, FIX, numbered, swe_world, window

import simlayer
from simlayer.core.records import Action
from simlayer.domains import domain

CALC = "/project/calc.py"


def test_an_edit_reads_back_through_every_tool_and_stays_out_of_a_fork(tmp_path):
    world = swe_world(tmp_path)
    sim = world.start(strict=True)
    twin = sim.fork()
    assert sim.step("Edit", FIX).text == f"The file {CALC} has been updated successfully."
    for each in (sim, world.restore(json.loads(json.dumps(sim.snapshot())))):
        assert each.step("Read", {"file_path": "calc.py", "offset": 2, "limit": 1}).text == "2\t    return a + b"
        assert each.step("Bash", {"command": "grep -n + calc.py"}).text == "2:    return a + b"
        assert "\n2:    return a + b\n" in each.step("open", {"path": "calc.py"}).text
        assert "     2\t    return a + b\n" in each.step("str_replace_editor", {"command": "view", "path": CALC}).text
    assert twin.state["files"][CALC] == CODE


@pytest.mark.parametrize(
    ("tool", "arguments", "error"),
    [
        ("Read", {"file_path": "nope.py"}, "File does not exist. Note: your current working directory is /project."),
        ("Read", {"file_path": "tests"}, "EISDIR: illegal operation on a directory, read '/project/tests'"),
        ("Write", {"file_path": "calc.py/x", "content": ""}, "ENOTDIR: not a directory"),
        ("Edit", FIX | {"old_string": "nope"}, "<tool_use_error>String to replace not found in file.\nString: nope"),
        ("Edit", FIX | {"old_string": "return"}, "<tool_use_error>Found 2 matches of the string to replace"),
        ("Edit", FIX | {"new_string": "a - b"}, "<tool_use_error>No changes to make"),
        ("MultiEdit", {"file_path": CALC, "edits": [FIX, FIX]}, "<tool_use_error>String to replace not found"),
        ("Grep", {"pattern": "("}, "rg: regex parse error"),
        ("Glob", {"pattern": "*", "path": "nope"}, "<tool_use_error>Directory does not exist: nope."),
        ("Bash", {"command": "ls nope"}, "Exit code 2\nls: cannot access 'nope': No such file or directory"),
        ("open", {"path": "nope.py"}, "File nope.py not found\n"),
        ("goto", {"line_number": 1}, "No file open. Use the open command first.\n"),
        ("str_replace_editor", {"command": "create", "path": CALC, "file_text": ""}, "File already exists at"),
    ],
)
def test_a_refused_call_changes_nothing(tmp_path, tool, arguments, error):
    sim = swe_world(tmp_path).start(strict=True)
    before, reply = sim.state, sim.step(tool, arguments)
    assert reply.is_error
    assert reply.text.startswith(error)
    assert sim.state == before


def test_glob_and_grep_follow_ripgrep(tmp_path):
    files = FILES | {".gitignore": "build/\n", "build/calc.py": CODE, "a.md": "Return\n"}
    sim = swe_world(tmp_path, files).start(strict=True)

    def grep(**arguments):
        return sim.step("Grep", arguments).text

    assert sim.step("Glob", {"pattern": "calc.{py,c}"}).text == "build/calc.py\ncalc.py"
    assert sim.step("Glob", {"pattern": "/project/tests/**/*.py"}).text == "tests/test_calc.py"
    assert grep(pattern="return") == "Found 1 file\ncalc.py"
    assert grep(pattern="return", glob="*.md", **{"-i": True}) == "Found 1 file\na.md"
    assert grep(pattern="return", output_mode="count") == "calc.py:2\n\nFound 2 total occurrences across 1 file."
    assert grep(pattern="^def", path="calc.py", output_mode="content", **{"-A": 1}) == (
        "1:def add(a, b):\n2-    return a - b\n--\n5:def zero():\n6-    return 0"
    )
    assert grep(pattern=r"b\n+def", multiline=True, type="py") == "Found 1 file\ncalc.py"


def test_an_edit_keeps_carriage_returns_and_the_mode(tmp_path):
    sim = swe_world(tmp_path, {"run.bat": {"text": "a\r\nb\r\n", "mode": 0o755}}).start()
    assert sim.step("Read", {"file_path": "run.bat"}).text == numbered(1, "a", "b", "")
    sim.step("Edit", {"file_path": "run.bat", "old_string": "a\nb", "new_string": "b\nc"})
    assert sim.state["files"]["/project/run.bat"] == {"type": "file", "text": "b\r\nc\r\n", "mode": 0o755}


def test_the_viewer_moves_and_searches_also_through_bash(tmp_path):
    lines = [f"row {number}" for number in range(1, 31)]
    sim = swe_world(tmp_path, {"rows.txt": "\n".join(lines) + "\n"}, settings={"window": 12}).start(strict=True)
    path = "/project/rows.txt"
    assert sim.step("bash", {"command": "open rows.txt"}).text == window(path, 30, 1, lines[:12])
    assert sim.step("scroll_down").text == window(path, 30, 11, lines[10:22])
    assert sim.step("goto", {"line_number": 30}).text == window(path, 30, 19, lines[18:])
    sim.step("bash", {"command": "edit 2:29\nmiddle (\nend_of_edit"})
    assert sim.state["files"][path] == "row 1\nmiddle (\nrow 30\n"
    assert sim.step("search_file", {"search_term": "e ("}).text.split("\n")[1] == "Line 2:middle ("
    assert sim.step("search_dir", {"search_term": "row"}).text.split("\n")[1] == f"{path} (2 matches)"
    assert sim.step("find_file", {"file_name": "*.txt"}).text == f'Found 1 matches for "*.txt" in /project:\n{path}\n'


@pytest.mark.parametrize(
    ("text", "error"), [("return a", "E999 IndentationError"), ("    return c", "F821 undefined name 'c'")]
)
def test_the_viewer_refuses_an_edit_that_breaks_python(tmp_path, text, error):
    sim = swe_world(tmp_path).start()
    sim.step("open", {"path": "calc.py"})
    assert f"\n- {error}" in sim.step("edit", {"replacement_text": text, "start_line": 2, "end_line": 2}).text
    assert sim.state["files"][CALC] == CODE


def test_the_editor_undoes_its_edits_in_turn(tmp_path):
    sim = swe_world(tmp_path).start()
    sim.step("str_replace_editor", {"command": "str_replace", "path": CALC, "old_str": "a - b", "new_str": "a + b"})
    sim.step("str_replace_editor", {"command": "insert", "path": CALC, "insert_line": 0, "new_str": "# top"})
    assert sim.state["files"][CALC] == "# top\n" + CODE.replace("-", "+")
    failed = [sim.step("str_replace_editor", {"command": "undo_edit", "path": CALC}).is_error for _ in range(3)]
    assert (failed, sim.state["files"][CALC]) == ([False, False, True], CODE)


def test_settings_choose_a_version_of_the_tools(tmp_path):
    settings = {"numbering": "arrow", "read_first": True, "skip_unchanged": True}
    sim = swe_world(tmp_path, settings=settings).start()
    assert "has not been read yet" in sim.step("Edit", FIX).text
    assert sim.step("Read", {"file_path": CALC}).text.startswith("     1→def add")
    assert sim.step("Read", {"file_path": CALC}).text.startswith("File unchanged since last read.")
    assert not sim.step("Edit", FIX).is_error
    with pytest.raises(simlayer.InputError, match="numbring"):
        swe_world(tmp_path, settings={"numbring": "tab"})


def test_only_claude_codes_shell_returns_to_the_project(tmp_path):
    sim = swe_world(tmp_path).start()
    assert sim.step("Bash", {"command": "cd /tmp"}).text == "Shell cwd was reset to /project"
    assert sim.step("Bash", {"command": "cd tests"}).text == "(Bash completed with no output)"
    sim.step("bash", {"command": "cd /tmp"})
    assert sim.state["cwd"] == "/tmp"


def test_a_tool_of_the_same_name_with_other_arguments_is_left_to_later_sources(tmp_path):
    tools = [{"name": "Read", "inputSchema": {"type": "object"}}]
    sim = swe_world(tmp_path, tools=tools, recordings=[[("Read", {"uri": "x"}, "recorded")]]).start()
    assert sim.step("Read", {"uri": "x"}).text == "recorded"
    assert sim.step("Read", {"file_path": 3}).source == "guess"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("ls -l", Action("bash", {"command": "ls -l"})),
        ("open calc.py 3", Action("open", {"path": "calc.py", "line_number": 3})),
        ("open path=calc.py", None),
    ],
)
def test_a_person_may_type_commands(text, meant):
    assert domain("swe").parse_line(text, ["bash", "open"]) == meant
