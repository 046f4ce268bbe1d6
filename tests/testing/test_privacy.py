import json
import shlex
import sys

import pytest
from agent_testing import TASK, function_in, run_command, run_suite, world_in
from support import make_world

import simlayer

pytestmark = pytest.mark.slow

SHAPED = "sk-proj-" + "Zq8Lm3Xw" * 4
OPAQUE = "f3a9c1d7e5b2408697aa01bc"  # only the name of its variable says that it is a secret
FROM_FILE = "77c0de51aa9b43f2b6e1d0c8"

LEAKING = f"""
    import logging, subprocess
    keys = " ".join([{SHAPED!r}, os.environ["SERVICE_API_KEY"], open(".env").read().split("=")[1].strip()])
    env.step("set", {{"key": "b", "value": keys}})
    env.ask(keys)
    logging.warning(keys)
    subprocess.run(["echo", keys])
    if env.seed: raise ValueError("x" * 278 + os.environ["SERVICE_API_KEY"] + " " + keys)
    return keys
"""


def everything(folder, *results):
    files = [path.read_text() for path in folder.rglob("*") if path.is_file()]
    return "".join([*files, *(result.stdout + result.stderr for result in results)])


def test_no_key_reaches_a_file_or_the_log_and_checks_see_the_true_values(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", OPAQUE)
    (tmp_path / ".env").write_text(f"OTHER_API_KEY={FROM_FILE}\n")
    world_in(tmp_path, TASK | {"checks": ["state.items.b.startswith('sk-proj-Z') and answer == state.items.b"]})
    agent = function_in(tmp_path, LEAKING, f"print({SHAPED!r})\ndef agent(prompt, env):")
    faults = json.dumps([{"kind": "error", "at": [1], "arguments": {"value": f"{SHAPED}*"}}])
    options = "--faults", faults, "--seeds", 2, "--trials", 1
    results = [
        run_command(tmp_path, agent, *options),
        run_command(tmp_path, agent, "--task", "store", "--seed", 1, "--reproduce", "[]"),
        run_command(tmp_path, agent, *options, "--resume", "--json"),
    ]
    report = json.loads(results[-1].stdout)
    assert ([run["status"] for run in report["runs"][:2]], report["runs_made"]) == (["passed", "failed"], 0)
    assert report["runs"][0]["output"].count("REDACTED_") == 7
    published = everything(tmp_path / "simlayer-report", *results)
    assert [key for key in (SHAPED, OPAQUE, FROM_FILE) if key[:10] in published] == []


def test_a_key_that_a_check_quotes_in_part_is_hidden(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", OPAQUE)
    agent = function_in(tmp_path, f'env.step("set", {{"key": "b", "value": "{OPAQUE} " * 40}})')
    (run,) = run_suite(tmp_path, agent).runs
    assert "..." in run.reason and f" {OPAQUE[:1]}" not in run.reason + run.checks[0].detail


def test_a_command_lines_password_is_hidden_and_no_digest_tests_a_guess_at_it(tmp_path):
    def journal_keys(password, **options):
        (tmp_path / "settings.yaml").write_text(f'password: "{password}"')
        command = [sys.executable, str(tmp_path / "agent.py"), "--password", password, f"--api-key={SHAPED}"]
        report = run_suite(tmp_path, shlex.join(command), **options)
        assert shlex.split(shlex.split(report.failures[0].command)[4])[:3] == command[:3]
        assert password not in everything(tmp_path / "out") and SHAPED not in everything(tmp_path / "out")
        rows = map(json.loads, (tmp_path / "out/runs.jsonl").read_text().split("\n")[:2])
        return [row | {"run": None} for row in rows], report.runs_made

    (tmp_path / "agent.py").write_text("import sys\nprint(sys.argv)\nsys.exit(f'cannot log in with {sys.argv[2]}')")
    keys, _ = journal_keys("swordfish")
    assert journal_keys("marigold") == (keys, 1)
    assert journal_keys("swordfish", resume=True) == (keys, 0)


@pytest.mark.parametrize("as_command", [True, False])
def test_an_agent_that_cannot_start_does_not_show_its_key(tmp_path, as_command):
    function = function_in(tmp_path, "pass", f"raise ValueError({SHAPED!r})\nif 1:")
    with pytest.raises(simlayer.InputError, match="REDACTED_") as raised:
        run_suite(tmp_path, f"OPENAI_API_KEY={SHAPED} python agent.py" if as_command else function)
    assert SHAPED not in str(raised.value)


@pytest.mark.parametrize("ending", ["raise RuntimeError(key)", "os._exit(1)", "time.sleep(600)"])
def test_a_key_that_the_agent_loads_into_its_own_environment_is_hidden(tmp_path, ending):
    body = f"key = os.environ['VENDOR_API_KEY'] = {OPAQUE[::-1]!r}[::-1]\nprint('using', key)\n{ending}"
    (run,) = run_suite(tmp_path, function_in(tmp_path, body), limits={"timeout": 2}).runs
    assert "using REDACTED_" in run.output
    assert OPAQUE not in everything(tmp_path / "out")


@pytest.mark.parametrize("password", ["Wint3r!Kite", "marmalade"])
def test_what_the_agent_types_into_a_password_field_is_hidden(tmp_path, password):
    screen = "RootWebArea 'Login'\n\t[1] textbox 'User'\n\t[2] textbox 'Password', password"
    checks = [{"called": "fill"}, {"called": "fill", "arguments": {"value": "other"}}]
    spec = {"format": 1, "domain": "web", "initial_observation": screen, "tasks": [TASK | {"checks": checks}]}
    make_world(tmp_path / "world", json.dumps(spec))
    body = f"""
        env.step("fill", {{"bid": "1", "value": "margaret"}})
        env.step("fill", {{"bid": "2", "value": {password!r}}})
        print({password!r})
        return "I typed " + {password!r}
    """
    (run,) = run_suite(tmp_path, function_in(tmp_path, body)).runs
    assert (run.steps[0].arguments["value"], run.checks[0].passed) == ("margaret", True)
    assert password not in everything(tmp_path / "out")
