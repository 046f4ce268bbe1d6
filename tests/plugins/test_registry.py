"""Plug-ins that are missing, broken or in each other's way."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
from support import KEY_VALUE, run_cli, write_lines

import simlayer
from simlayer.core.records import DOMAINS
from simlayer.faults.kinds import KINDS
from simlayer.formats.importer import import_logs
from simlayer.formats.registry import FORMATS
from simlayer.tasks.check_registry import CHECKS

FAULT = "import simlayer\n@simlayer.register_fault({!r})\nclass Mine(simlayer.Fault): pass\n"
CALL = {"id": "1", "type": "function", "function": {"name": "get", "arguments": "{}"}}
CHAT = {
    "messages": [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "1", "content": "a"}]
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a process in which some faulty packages are installed."""
    site = tmp_path_factory.mktemp("site")
    for package, source, entries in [
        ("crashes", "import absent_library\n", {"faults": "crash", "formats": "crash", "domains": "crash"}),
        ("silent", "", {"faults": "silent"}),
        ("first", FAULT.format("twin"), {"faults": "twin"}),
        ("second", FAULT.format("twin"), {"faults": "twin"}),
        ("usurper", FAULT.format("stale"), {"faults": "stale"}),
    ]:
        (site / f"{package}.py").write_text(source)
        (info := site / f"{package}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            "".join(f"[simlayer.{g}]\n{n} = {package}\n" for g, n in entries.items())
        )
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])}


def test_a_faulty_package_stops_only_the_use_of_its_names(installed, write_world):
    program = """
import json, sys, simlayer
world, said = simlayer.load(sys.argv[1]), {}
for kind in ("crash", "silent", "twin", "stale", "timeout", "os:system"):
    try:
        said[kind] = world.start(faults=[{"kind": kind}]).step("list").source
    except simlayer.InputError as error:
        said[kind] = str(error)
print(json.dumps(said))
"""
    said = json.loads(subprocess.check_output([sys.executable, "-c", program, write_world(KEY_VALUE)], env=installed))
    assert said["timeout"] == "fault"
    assert "of the package crashes cannot be loaded: ModuleNotFoundError" in said["crash"]
    assert "crashes.py:1" in said["crash"]
    assert "no decorator in silent registers that name" in said["silent"]
    assert "the package first and the package second each have a fault kind called 'twin'" in said["twin"]
    assert "simlayer and the package usurper each have" in said["stale"]
    assert "unknown fault kind 'os:system'" in said["os:system"] and ", twin" in said["os:system"]


def test_import_passes_over_a_broken_format_unless_it_is_named(installed, tmp_path):
    log = write_lines(tmp_path / "chat.jsonl", [CHAT])
    detected = run_cli("import", log, "-o", tmp_path / "a.jsonl", env=installed)
    assert detected.returncode == 0 and "openai-chat" in detected.stdout
    assert detected.stderr.count("the format 'crash' of the package crashes cannot be loaded") == 1
    named = run_cli("import", log, "-o", tmp_path / "b.jsonl", "--format", "crash", env=installed)
    assert named.returncode == 2 and "Traceback" not in named.stderr


def test_nothing_is_imported_until_it_is_needed(installed, write_world):
    program = (
        "import sys, simlayer.cli; early = set(sys.modules); import simlayer; simlayer.load(sys.argv[1]); "
        "print(sorted(early & {'simlayer.core.records', 'simlayer.core.plugins'}), "
        "sorted(set(sys.modules) & {'first', 'silent', 'simlayer.domains.web.domain', 'simlayer.formats.codex'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, write_world(KEY_VALUE)], env=installed) == b"[] []\n"


@pytest.mark.parametrize("registry", [KINDS, CHECKS, FORMATS, DOMAINS], ids=lambda registry: registry.noun)
def test_every_built_in_name_is_registered_by_its_module(registry):
    assert len([registry[name] for name in registry if registry[name] is not None]) == len(registry) >= 7


def test_a_decorator_refuses_a_taken_name_and_the_wrong_thing():
    with pytest.raises(simlayer.InputError, match=r"simlayer\.faults\.kinds\.timeout has that name"):
        simlayer.register_fault("timeout")(type("Mine", (simlayer.Fault,), {"__module__": "mine"}))
    with pytest.raises(simlayer.InputError, match=r"takes a subclass of simlayer\.Domain"):
        simlayer.register_domain("mine")(dict)
    with pytest.raises(simlayer.InputError, match="give the decorator the name of the check"):

        @simlayer.register_check
        def unnamed(setup): ...


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda call: 1 / 0, r"the fault kind 'mine' raised ZeroDivisionError: .*test_registry.py:\d+"),
        (lambda call: simlayer.Observation("x"), "must return None or a FaultEffect"),
        (lambda call: simlayer.FaultEffect(simlayer.Observation("x"), call.action), "did not `ask` for"),
    ],
)
def test_a_fault_that_misbehaves_is_named(write_world, act, message):
    @simlayer.register_fault("mine")
    class Mine(simlayer.Fault):
        def act(self, call):
            return act(call)

    sim = simlayer.load(write_world(KEY_VALUE)).start(faults=[{"kind": "mine"}])
    with pytest.raises(simlayer.SimlayerError, match=message):
        sim.step("list")
    with pytest.raises(simlayer.SimlayerError, match=message):
        simlayer.with_faults(sim.world.start(), [{"kind": "mine"}]).step("list")


@pytest.fixture
def start(write_world):
    """A simulation of a task whose one check is `entry`, with a plug-in `mine` that runs `run`."""

    def start(run, entry="{check: mine, with: 1}"):
        @simlayer.register_check("mine")
        def mine(setup):
            return simlayer.Check(f"mine {setup.options(int)}", run)

        folder = write_world(KEY_VALUE + f"tasks:\n- id: t\n  prompt: Do it\n  checks:\n  - {entry}\n")
        return simlayer.load(folder).start(task="t")

    return start


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{check: mine, with: many}", r"world.yaml:\d+: tasks\[0\].checks\[0\].with: expected `int`"),
        ("{check: mien}", "unknown check 'mien'; did you mean 'mine'"),
        ("{check: 'os.path:exists'}", "unknown check 'os.path:exists'.*Installed: .*answer_contains"),
        ("{check: called, with: get}", "write a built-in check as"),
        ("{called: get, with: 1}", "`with` goes with `check`"),
        ("mine", "write a plug-in's check as {check: mine}"),
    ],
)
def test_a_bad_entry_for_a_check_is_refused_when_the_world_loads(start, entry, message):
    with pytest.raises(simlayer.InputError, match=message):
        start(None, entry)


def test_a_checks_options_may_be_a_dataclass_whose_keys_are_checked(write_world):
    @dataclass
    class Limits:
        most: int = 3

    simlayer.register_check("mine")(lambda setup: simlayer.Check(str(setup.options(Limits).most), lambda _: (True, "")))
    spec = KEY_VALUE + "tasks: [{id: t, prompt: Do it, checks: [{check: mine, with: {most: 1}}]}]"
    assert simlayer.load(write_world(spec)).start(task="t").grade("").checks[0].name == "1"
    with pytest.raises(simlayer.InputError, match="unknown key; did you mean 'most'"):
        simlayer.load(write_world(spec.replace("most", "mots")))


@pytest.mark.parametrize("run", [lambda e: None, lambda e: "no", lambda e: ("no", "why"), lambda e: e.state["absent"]])
def test_a_check_that_misbehaves_gives_no_verdict(start, run):
    with pytest.raises(simlayer.SimlayerError, match="the check 'mine'"):
        start(run).grade("")


@pytest.mark.parametrize(
    ("look", "status"),
    [
        (lambda episode: episode.state, "inconclusive"),
        (lambda episode: episode.calls[1]["text"], "inconclusive"),
        (lambda episode: episode.calls[1].get("is_error"), "inconclusive"),
        (lambda episode: [episode.calls[1]["args"], episode.calls[0]["text"], episode.before], "passed"),
    ],
)
def test_a_check_that_reads_what_the_world_does_not_know_is_inconclusive(start, look, status):
    sim = start(lambda episode: (look(episode) is not ..., ""))
    sim.step("list")
    assert sim.step("scramble").source == "guess"
    assert sim.grade("").status == status


@pytest.mark.parametrize(
    "episode",
    [
        {"id": "a"},
        simlayer.Episode(id="a", domain="absent", steps=[]),
        simlayer.Episode(id="a", domain="mcp", steps=[simlayer.Step("get", {}, None)]),
    ],
)
def test_a_format_that_yields_no_valid_episode_writes_nothing(tmp_path, episode):
    simlayer.register_format("mine", detect=lambda log: True)(lambda log: iter([episode]))
    with pytest.raises(simlayer.SimlayerError, match="the format 'mine' yielded"):
        import_logs([write_lines(tmp_path / "log", [CHAT])], tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()


def test_a_detector_that_trips_on_another_formats_log_does_not_stop_its_import(tmp_path, caplog):
    simlayer.register_format("mine", detect=lambda log: log.opens_with(lambda row: row["mine"]))(lambda log: iter([]))
    assert import_logs([write_lines(tmp_path / "log", [CHAT])], tmp_path / "out.jsonl").formats == {"openai-chat": 1}
    assert "the format 'mine' raised KeyError" in caplog.text


def test_a_domains_real_environment_is_launched_explored_and_recorded_under_its_name(tmp_path):
    def count() -> int:
        return 3

    @simlayer.register_domain("mine")
    class Mine(simlayer.Domain):
        def launch(self, options):
            return simlayer.Functions([count])

        def next_action(self, random, episode):
            return simlayer.Action("count", {})

    with simlayer.record(simlayer.launch("mine"), tmp_path / "log") as env:
        simlayer.explore(env, steps=2, allow=["count"])
    (episode,) = simlayer.read_episodes(tmp_path / "log")
    assert (episode.domain, [step.observation for step in episode.steps]) == ("mine", ["3", "3"])
