import json
import re
import subprocess
import sys
import threading

import pytest
from models.scripted import fails, own_settings, server  # noqa: F401
from support import shared
from variant_trials import passes_in_simulation

import simlayer
from simlayer.invent.variants.run import _tool_lists, invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.models import open_model

# ruff: noqa: F811

WORDS = ["fern", "moss", "reed", "sage", "yarrow", "thyme"]


def tool_list(path, noun):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"tools": [{"name": f"add_{noun}"}, {"name": f"get_{noun}"}]}))
    return path


def scenario(noun, word, **changes):
    return {
        "state": {"things": {"old": "kept"}},
        "request": f"We got a {word}; note it as {word}-{noun}.",
        "solution": [{"tool": f"add_{noun}", "arguments": {"name": f"{word}-{noun}", "kind": word}}],
    } | changes


def author(request):
    """Writes code, scenarios or a rewording, as the request asks."""
    system, task = (message["content"] for message in request["messages"][:2])
    if "Rewrite the request" in system:
        return f"<request>Howdy. {task}</request>"
    noun = re.search(r"add_(\w+)", task)[1]
    if "practice scenarios" in system:
        words = WORDS[3:] if "exist already" in task else WORDS[:3]
        return f"```json\n{json.dumps([scenario(noun, word) for word in words])}\n```"
    return f"""```python
import simlayer

@simlayer.tool
def add_{noun}(ctx, args):
    ctx.state.setdefault("things", {{}})[args.get("name", "")] = args.get("kind")
    return "OK"

@simlayer.tool
def get_{noun}(ctx, args):
    if args.get("name") not in ctx.state.get("things", {{}}):
        raise simlayer.ToolError("None such")
    return ctx.state["things"][args["name"]]
```"""


def vary(tmp_path, server, **options):
    source, model = tool_list(tmp_path / "plants.json", "plant"), open_model("m", server.url)
    summary = invent_variants(source, tmp_path / "out", VariantOptions(count=8), model=model, **options)
    worlds = [simlayer.load(part.world) for part in summary.parts]
    return [(world, task) for world in worlds for task in world.tasks.values()]


def test_a_tool_list_is_enough(tmp_path, server):
    server.will(author)
    tasks = vary(tmp_path, server, reword=True)
    assert len(tasks) == 8
    for world, task in tasks:
        assert task.prompt.startswith("Howdy.")
        assert passes_in_simulation(world, task, task.spec.solution)
        assert not world.start(task=task.id).grade(task.prompt)


def test_the_model_is_told_what_is_wrong_with_its_scenarios(tmp_path, server):
    look = [{"tool": "get_plant", "arguments": {"name": "old"}}]
    flawed = [
        scenario("plant", "fern", request="Add something."),
        scenario("plant", "fern", solution=[{"tool": "water"}]),
        scenario("plant", "fern", solution=look, state={}),
        scenario("plant", "fern", solution=look, answer="lost"),
        scenario("plant", "fern", solution=look, answer="kept", request="Is it kept?"),
        scenario("plant", "fern", solution=look),
    ]
    server.will(author, "no JSON here", json.dumps(flawed), author)
    assert len(vary(tmp_path, server)) == 8
    assert "not valid JSON" in server.last_turn(2)
    reasons = ["gives 'fern-plant'", "'water'", "fails in this state", "shows the answer", "answer away", "nothing"]
    assert all(reason in line for reason, line in zip(reasons, server.last_turn(3).split("\n"), strict=False))


def test_a_model_that_never_gets_it_right_is_reported(tmp_path, server):
    server.will(author, "[]")
    with pytest.raises(simlayer.InputError, match="the model wrote no task that works"):
        vary(tmp_path, server)
    assert not (tmp_path / "out").exists()


def test_a_rewording_that_loses_a_value_is_dropped(tmp_path, server, caplog):
    server.will(author, author, author, "<request>Do the usual.</request>")
    assert not any("usual" in task.prompt for _, task in vary(tmp_path, server, reword=True))
    assert "unchanged, since the model's wording" in caplog.text


def test_no_model_changes_the_sense_of_a_prompt_unasked(tmp_path, server):
    def contrary(request):
        return author(request).replace("Howdy.", "Whatever you do, do not do this:")

    server.will(contrary)
    assert not any("Whatever" in task.prompt for _, task in vary(tmp_path, server))


def test_a_key_in_a_tool_list_is_not_written(tmp_path, server, monkeypatch):
    monkeypatch.setenv("GARDEN_API_KEY", key := "g4rd3n-8f1c27aa90b3")
    tools = [{"name": "add_plant", "description": f"Posts to the garden with {key}"}, {"name": "get_plant"}]
    (tmp_path / "tools.json").write_text(json.dumps({"tools": tools}))
    server.will(author)
    invent_variants(
        tmp_path / "tools.json", tmp_path / "out", VariantOptions(count=2), model=open_model("m", server.url)
    )
    written = (tmp_path / "out/train/world.yaml").read_text()
    assert "Posts to the garden" in written and key not in written


@pytest.mark.slow
def test_a_killed_run_goes_on_where_it_stopped(tmp_path, server, monkeypatch):
    for noun in ("apple", "berry", "cedar"):
        tool_list(tmp_path / "lists" / f"{noun}.json", noun)
    (tmp_path / "lists" / "broken.json").write_text("{oops")
    reached = threading.Event()
    server.will(lambda request: (reached.set() or fails(503, "busy")) if "cedar" in str(request) else author(request))
    command = ["invent", "variants", tmp_path / "lists", "-o", tmp_path / "out", "--count", "6"]
    with subprocess.Popen(
        [sys.executable, "-m", "simlayer", *command, "--model", "m", "--base-url", server.url]
    ) as run:
        assert reached.wait(120)
        run.kill()
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["apple", "berry"]

    monkeypatch.setenv("SIMLAYER_CACHE_DIR", str(tmp_path / "empty cache"))
    server.will(author)
    server.requests.clear()
    summary = invent_variants(
        tmp_path / "lists", tmp_path / "out", VariantOptions(count=6), model=open_model("m", server.url)
    )
    assert summary.resumed == 2
    assert not re.search("apple|berry", str(server.requests))
    assert sum(len(simlayer.load(part.world).tasks) for part in summary.parts) == 18
    assert len(summary.problems) == 1 and "broken.json:1" in summary.problems[0]
    with pytest.raises(simlayer.InputError, match="already exists"):
        invent_variants(
            tmp_path / "lists", tmp_path / "out", VariantOptions(count=7), model=open_model("m", server.url)
        )


def test_files_of_one_tool_each_make_one_list(tmp_path):
    lists = _tool_lists(shared("data/mcp-tools"), tmp_path)
    assert len(lists["github"]) > 100
    assert [file.name for file in lists["servers-server-memory"]] == ["server-memory.json"]
