"""The docs against the product: links lead somewhere, commands parse, and the README's first steps run."""

import re
import shlex
import subprocess
import sys

import mcp_programs
import pytest
import typer
from serving import HELLO, SIMLAYER, Stdio, call, request, text
from support import ROOT, run_cli

from simlayer.cli import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, *languages):
    return [body for language, body in BLOCK.findall(page.read_text()) if language in languages]


def commands(page):
    lines = "".join(blocks(page, "sh", "console")).replace("\\\n", "").split("\n")
    found = (re.match(r"(?:\$ )?simlayer (.*?)(?: [|>] .*)?$", line) for line in lines)
    return [shlex.split(each[1], comments=True) for each in found if each]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere_and_commands_have_their_options(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    for words in commands(page):
        command, rest = typer.main.get_command(app), words
        while hasattr(command, "commands"):
            command, rest = command.commands[rest[0]], rest[1:]
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        own = rest[: rest.index("--")] if "--" in rest else rest
        assert {word for word in own if re.fullmatch(r"--?[a-z][\w-]*", word)} <= known | {"--help"}, words


def test_the_readmes_first_steps_run_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = {" ".join(words[: 2 if words[0] == "invent" else 1]): words for words in commands(PAGES[0])}
    recording = [*written["record"][: written["record"].index("--") + 1], *mcp_programs.memory(tmp_path / "graph")]
    for name in ("ada", "bob", "cy", "di"):
        (tmp_path / "graph").unlink(missing_ok=True)
        with Stdio(*SIMLAYER, *recording) as client:
            client.ask(request("initialize", HELLO))
            client.ask(request("tools/list"))
            for each in (name, f"{name}'s friend"):
                client.ask(
                    call("create_entities", entities=[{"name": each, "entityType": name[0], "observations": [name]}])
                )
                client.ask(call("read_graph"))
            client.finish()
    assert run_cli(*written["learn"]).returncode == 0
    with Stdio(*SIMLAYER, *written["serve"]) as client:
        client.ask(request("initialize", HELLO))
        assert '"entities": []' in text(client.ask(call("read_graph")))
    (tmp_path / "my_agent.py").write_text("def run(task, env):\n    return env.step('read_graph').text\n")
    for name in ("test", "new", "invent variants"):
        done = run_cli(*written[name], *(["--count", 4] if "variants" in name else []))
        assert done.returncode == (1 if name == "test" else 0), done.stderr  # this agent does none of its tasks
    (tmp_path / "simlayer-demo").mkdir()
    (tmp_path / "world").rename(tmp_path / "simlayer-demo/world")
    printed = subprocess.run(
        [sys.executable, "-c", *blocks(PAGES[0], "python")], capture_output=True, text=True, check=True
    ).stdout
    assert "timed out" in printed and '"name": "billing"' in printed
