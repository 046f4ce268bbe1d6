"""The manual against the product: links lead somewhere, commands parse, examples run, and no page is stale."""

import ast
import os
import re
import runpy
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import mcp_programs
import pytest
import typer
from serving import HELLO, SIMLAYER, Stdio, call, request, text
from support import ROOT, missing, run_cli

import simlayer
from simlayer.cli import app
from simlayer.faults.kinds import KINDS
from simlayer.formats.registry import FORMATS
from simlayer.rules.functions import FUNCTIONS
from simlayer.world.task_spec import CheckSpec

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CHANGELOG.md"]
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


@pytest.mark.slow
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


def test_every_page_is_linked_from_the_readme():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]*)", PAGES[0].read_text())}
    assert set(PAGES[1:]) <= linked


def test_pages_that_the_code_names_exist():
    sources = [*(ROOT / "src").rglob("*.py"), *(ROOT / "benchmarks").rglob("*.py")]
    named = {name for source in sources for name in re.findall(r"`(docs/[\w/-]+\.md)`", source.read_text())}
    assert named and not [name for name in named if not (ROOT / name).exists()]


@pytest.mark.slow
def test_what_the_benchmarks_import_from_simlayer_exists():
    """Most of them take too long to run here."""
    nodes = [node for path in (ROOT / "benchmarks").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    imports = {ast.unparse(n) for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("simlayer")}
    assert imports
    if not find_spec("trl"):
        missing("the `train` extra is not installed")
    exec("\n".join(imports), {})


@pytest.mark.slow
def test_the_generated_pages_are_current():
    pages = runpy.run_path(ROOT / "scripts/write_reference.py")["render_pages"]()
    stale = [path.name for path, rendered in pages.items() if path.read_text() != rendered]
    assert len(pages) == 3 and not stale, f"run `python scripts/write_reference.py` to renew {stale}"


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("faults", list(filter(KINDS.is_built_in, KINDS))),
        ("files", list(filter(FORMATS.is_built_in, FORMATS))),
        ("rules", list(FUNCTIONS)),
        ("checks", CheckSpec.__struct_encode_fields__),
    ],
)
def test_the_written_reference_names_everything_built_in(page, names):
    code = re.findall(r"`([^`]+)`", BLOCK.sub("", (ROOT / f"docs/reference/{page}.md").read_text()))
    assert names and not set(names) - set(re.findall(r"[\w-]+", " ".join(code)))


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path):
    """A block that starts with `# FILE` is saved. A `$` line is run, and prints each line that is shown under it."""
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    statuses, printed = [], ""
    for language, body in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        first, *rest = body.splitlines()
        if language == "console":
            done = subprocess.run(
                first.removeprefix("$ "), shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True
            )
            assert set(rest) - {"..."} <= set(done.stdout.splitlines()), done.stdout + done.stderr
            statuses.append(done.returncode)
            printed += done.stdout
        elif saved := re.fullmatch(r'# ([\w./]+)(?:, after "(.*)")?', first):
            file, line = tmp_path / saved[1], f"\n{saved[2]}\n"
            file.write_text(file.read_text().replace(line, line + body) if saved[2] else body)
        else:
            assert body in (tmp_path / "world/world.yaml").read_text()
    assert statuses == [0, 0, 0, 0, 0, 1, 0]
    assert re.search(r"^free run +100.0%", printed, re.MULTILINE) and "timed out" in printed


@pytest.mark.slow
def test_the_guide_to_extending_adds_a_fault_from_a_package(tmp_path):
    (tmp_path / "my-faults").mkdir()
    for body in blocks(ROOT / "docs/how-to/extend.md", "python", "toml")[:2]:
        (tmp_path / body.splitlines()[0].removeprefix("# ")).write_text(body)
    install = ["pip", "install", "--no-index", "--no-build-isolation", "--target", "site", "./my-faults"]
    subprocess.run([sys.executable, "-m", *install], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "faults.yaml").write_text("- {kind: bad_gateway, status: 504}")
    assert run_cli("new", "mcp", "-o", "world", cwd=tmp_path).returncode == 0
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(ROOT / "src")])}
    done = run_cli("play", "world", "--faults", "faults.yaml", input="list_notes\n", cwd=tmp_path, env=variables)
    assert "<h1>504 Bad Gateway</h1>" in done.stdout, done.stderr


def test_the_other_examples_of_extending_run(tmp_path):
    *definitions, checking = blocks(ROOT / "docs/how-to/extend.md", "python")
    (tmp_path / "counting").mkdir()
    task = "{id: add, prompt: Add 2., checks: [{check: max_calls, with: 1}, state.total == 2]}"
    (tmp_path / "counting/world.yaml").write_text(f"{{format: 2, domain: counter, tasks: [{task}]}}")
    grading = "sim = world.start(task='add'); sim.step('add', {'n': 2}); print(sim.grade().status)"
    program = "\n".join([*definitions, checking, grading])
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("passed\n"), done.stderr


def test_the_python_example_runs(tmp_path):
    assert run_cli("new", "mcp", "-o", "world", cwd=tmp_path).returncode == 0
    example = blocks(ROOT / "docs/how-to/use-from-python.md", "python")[0]
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True)
    assert [step.tool for step in simlayer.read_episodes(tmp_path / "run.jsonl")[0].steps] == ["add_note", "list_notes"]


def test_the_example_of_rules_works(tmp_path):
    (tmp_path / "world.yaml").write_text(blocks(ROOT / "docs/reference/rules.md", "yaml")[0])
    sim = simlayer.load(tmp_path).start(strict=True)
    assert '"id": 1' in sim.step("add_note", {"title": "Milk"}).text
    assert sim.step("add_note", {"title": "Milk"}).text == 'A note called "Milk" exists'


@pytest.mark.slow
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
