import json

import pytest
from support import shared

from simlayer.domains.gui.replies import split
from simlayer.domains.gui.tree import parse
from simlayer.formats.screen import Node
from simlayer.formats.screen_lines import line

SNAPSHOT = """### Page
- Page URL: http://shop.test/
- Page Title: Shop
### Snapshot
```yaml
- generic [ref=e1]:
  - textbox "Name" [active] [ref=e2]: "Ada: 1"
  - 'link "Step: 2" [ref=e3] [cursor=pointer]':
    - /url: /two
```"""


@pytest.mark.parametrize(
    "text", ["", "\n", "just words", "[1] a 'b\n\t\t??\n", "- a:\n- b\n  - c", "[1] x 'y',odd\r\n  z", "- 'a", SNAPSHOT]
)
def test_any_text_comes_back_as_it_was(text):
    assert parse(text).text == text


def test_what_a_recorder_writes_is_read_back():
    name, value = 'a "b", c\n', "x, y='1'"
    nodes = parse(line(0, "app", "It's") + "\n" + line(1, "text", name, 2, value, focused=True, box=(1, 2, 3, 4))).nodes
    assert nodes == (Node("app", "It's"), Node("text", name, "2", 1, value, (("focused", ""), ("box", "(1, 2, 3, 4)"))))
    assert nodes[1].box == (1, 2, 3, 4)


def test_a_playwright_snapshot_gives_refs_values_and_the_address():
    screen = parse(SNAPSHOT)
    assert [(n.id, n.name, n.value) for n in screen.nodes[1:3]] == [("e2", "Name", "Ada: 1"), ("e3", "Step: 2", None)]
    assert (screen.url, screen.title) == ("http://shop.test/", "Shop")
    assert not any(node.verbatim for node in screen.nodes)


def test_real_trees_come_back_with_every_id_found():
    paths = shared("data/web-tapes").glob("*.json")
    texts = {s["text"] for p in paths for s in json.loads(p.read_text())["steps"] if s["kind"] == "page_observation"}
    assert texts
    for text in texts:
        assert parse(text).text == text
        assert sum(node.id is not None for node in split(text)[1].nodes) == text.count("BID:")


def test_a_message_is_told_from_a_screen():
    assert split("Error: no such element") == ("Error: no such element", None)
    assert split("### Ran Playwright code\n```js\nawait page.goBack();\n```")[1] is None
    assert split(f"Error: late\n\n{SNAPSHOT}") == ("Error: late", parse(SNAPSHOT))
