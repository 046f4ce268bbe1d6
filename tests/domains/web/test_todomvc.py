import shutil

import pytest
from support import ROOT, make_world, missing

import simlayer
from simlayer.core.records import Episode, Step
from simlayer.domains.gui.tree import parse
from simlayer.runtime.replay import replay

pytestmark = pytest.mark.slow

PAGE = ROOT / ".tools/todomvc/node_modules/todomvc/examples/vanillajs/index.html"


def recorded(name, script):
    """`+` adds an item, `x` ticks one, `-` deletes one, and any other line clicks a link."""
    with simlayer.launch("web", url=PAGE.as_uri()) as browser:
        first, steps = browser.episode_fields["initial_observation"], []

        def do(tool, name, offset=0, **arguments):
            nodes = parse(steps[-1].observation if steps else first).nodes
            arguments["bid"] = nodes[[node.name for node in nodes].index(name) + offset].id
            steps.append(Step(tool=tool, arguments=arguments, observation=browser.step(tool, arguments).text))

        for sign, text in ((line[0], line[1:]) for line in script.split(", ")):
            if sign == "+":
                do("fill", "What needs to be done?", value=text)
                do("press", "What needs to be done?", key_comb="Enter")
            elif sign == "-":
                do("hover", text)
                do("click", text, 1)
            else:
                do("click", *((text, -1) if sign == "x" else [sign + text]))
    return Episode(id=name, domain="web", initial_observation=first, steps=steps)


def test_the_list_of_a_new_run_is_the_real_one(tmp_path):
    if not (PAGE.exists() and shutil.which("chromium")):
        missing("Chromium, and TodoMVC from tests/setup/programs.sh")
    lesson = recorded("lesson", "+tea, +jam, +rye, xjam, Completed, All, xtea, Active, All, -jam, xtea, +oil")
    run = recorded("run", "+feed cat, +pack bags, +go, xgo, Completed, All, -feed cat")
    world = simlayer.load(make_world(tmp_path / "world", "format: 1\ndomain: web\n", {}, [lesson.to_json()]))
    *_, last = replay(world, run, "free-run")
    assert [list(item.values()) for item in last.after.state["items"]] == [["pack bags", False], ["go", True]]
    assert [node.name for node in parse(last.prediction.text).nodes] == [
        node.name for node in parse(last.step.observation).nodes
    ]
