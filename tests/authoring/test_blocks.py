from simlayer.authoring import blocks

SOURCE = """import math
import simlayer

LIMIT = 3

def rounded(x):
    return math.floor(x)

@simlayer.tool("a")
def first(ctx, args):
    return rounded(LIMIT)  # mine

@simlayer.tool("b")
def second(ctx, args):
    return 2
"""


def test_an_edited_tool_comes_back_with_what_it_needs():
    earlier = blocks.split(SOURCE)
    rewritten = 'import simlayer\n\n@simlayer.tool("a")\ndef renamed(ctx, args):\n    return 0\n'
    merged = blocks.with_edits(rewritten, earlier, [block for block in earlier if "mine" in block.text])
    exec(merged, names := {})
    assert names["first"](None, {}) == 3
    assert not names.keys() & {"renamed", "second"}


def test_a_dropped_tool_takes_along_what_only_it_used():
    assert [block.key for block in blocks.split(blocks.without_tools(SOURCE, {"a"}, []))][2:] == ["tool b"]


def test_a_dropped_tool_that_another_calls_stays_as_a_function():
    source = blocks.without_tools(SOURCE.replace("return 2", "return first(ctx, args)"), {"a"}, [])
    assert [block.key for block in blocks.split(source)][2:] == ["LIMIT", "rounded", "first", "tool b"]
