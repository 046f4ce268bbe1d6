"""What commands copy from a user's folder, or save of a session, holds no secret."""

import base64
import json

import pytest
from support import KEY_VALUE, run_cli

import simlayer
from simlayer.core.redaction import default_redactor
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

MARK = "MadeUp0nly"
PRIVATE_KEY = "-----BEGIN " + f"OPENSSH PRIVATE KEY-----\n{MARK * 5}\n-----END OPENSSH PRIVATE KEY-----\n"
CODE = 'def test_key():\n    connect(api_key="test_key")\n'
FILES = {
    "README.md": "# Shop\n\nStart it with `make`.\n",
    "prod.env": f"STRIPE={MARK}1\n",
    "deploy/secrets.yaml": f"stripe: {MARK}2\n",
    "kubeconfig": f"users:\n- user:\n    token: {MARK}3\n",
    "terraform.tfvars": f'datadog = "{MARK}4"\n',
    "id_rsa": PRIVATE_KEY,
    "deploy_key": PRIVATE_KEY,
    "a-log.txt": f"signed in with {MARK}5\n",
    "notes.md": f"# Notes\n\nexport DB_PASS={MARK}5\n",
    "secrets/stripe": f"{MARK}8\n",
    "api_key.txt": f"{MARK}9\n",
    "secrets/store.py": CODE,
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    (tmp_path / "project" / "windows.txt").write_text(f"API_KEY={MARK}6\n", encoding="utf-16")
    return tmp_path / "project"


@pytest.mark.parametrize("domain", ["terminal", "swe", "search"])
def test_a_new_world_holds_none_of_its_folders_secrets(project, tmp_path, domain):
    new_world(domain, tmp_path / "w", StarterOptions(directory=project))
    written = "".join(file.read_text() for file in (tmp_path / "w").iterdir())
    assert MARK not in written
    assert base64.b64encode((project / "windows.txt").read_bytes()).decode() not in written
    assert "Start it with" in written and "export DB_PASS=REDACTED_" in written


def test_code_keeps_its_names(project, tmp_path):
    new_world("swe", tmp_path / "w", StarterOptions(directory=project))
    code = simlayer.load(tmp_path / "w").state["files"]["/project/secrets/store.py"]
    assert code.startswith('def test_key():\n    connect(api_key="REDACTED_')


def test_a_played_episode_is_saved_without_secrets(write_world, tmp_path):
    script = f"set key=a value=DB_PASS={MARK}7\nget a\n"
    result = run_cli("play", write_world(KEY_VALUE), "-o", tmp_path / "played.jsonl", input=script)
    assert MARK in result.stdout
    saved = (tmp_path / "played.jsonl").read_text()
    assert MARK not in saved
    assert json.loads(saved)["steps"][1]["observation"].startswith("DB_PASS=REDACTED_")


def test_a_saved_episodes_id_does_not_depend_on_its_secrets(write_world, monkeypatch):
    world = simlayer.load(write_world(KEY_VALUE))
    sim = world.start()
    sim.step("set", {"key": "a", "value": "DB_PASS=271234"})
    saved = default_redactor().redact_episode(sim.episode)
    monkeypatch.setenv("SIMLAYER_REDACTION_KEY", "another" * 5)
    assert len({sim.episode.id, saved.id, default_redactor().redact_episode(sim.episode).id}) == 3


def test_text_typed_into_a_simulated_password_field_is_not_saved(write_world, tmp_path):
    screen = "RootWebArea 'Sign in'\n\t[1] textbox 'User'\n\t[2] textbox 'Code word', password"
    world = write_world(json.dumps({"format": 1, "domain": "web", "initial_observation": screen}))
    script = f'fill {{"bid": "1", "value": "ada-king"}}\nfill {{"bid": "2", "value": "{MARK}"}}\n'
    assert run_cli("play", world, "-o", tmp_path / "played.jsonl", input=script).returncode == 0
    saved = (tmp_path / "played.jsonl").read_text()
    assert "ada-king" in saved and MARK not in saved
