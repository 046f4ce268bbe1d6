import pytest

from simlayer.code.launch import open_runner
from simlayer.code.runner import Request
from simlayer.viewer.code_lines import ToolsFile

SOURCE = b"""import simlayer

def checked(n):
    if n < 0:
        raise simlayer.ToolError("negative")
    return n

@simlayer.tool
def name(ctx, args):
    n = checked(args["n"])
    for small in (1, 2):
        if n == small:
            return "in a loop"
    match n:
        case 3:
            return "in a case"
    try:
        if 1 / (n - 4) == 1:
            return "in a try"
    except ZeroDivisionError:
        raise simlayer.ToolError("in a handler")
    return "at the end"
"""


@pytest.mark.parametrize("n", [-1, 2, 3, 4, 5, 6])
def test_the_line_that_answered_is_found_from_the_branches_taken(n):
    runner, file = open_runner(SOURCE, "tools.py", allow_code=True), ToolsFile(SOURCE)
    result = runner.run(Request("name", {"n": n}, {}, 0, "seed"))
    assert f'"{result.text}"' in file.lines[file.answering_line(runner.definitions[0], result) - 1]
