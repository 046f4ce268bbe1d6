"""`learn --force` over a world loses nothing: no recording, state, edit, deletion or working rule."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import learn_environments as apis
import pytest
from support import episode, run_cli, write_lines

import simlayer
from simlayer.domains.starter import StarterOptions
from simlayer.learn import rule_search
from simlayer.learn.learner import learn_folder
from simlayer.learn.new_world import new_world
from simlayer.storage.document import Document
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import move_over

USERS = {name: {"name": name.title(), "age": 20 + at} for at, name in enumerate(["ada", "bob", "cyd", "dee", "eve"])}
DUMP = "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2), (3), (4), (5);"


def visit(name, user, stranger=None, **fields):
    stranger = stranger or f"x{name}"
    return episode(
        name,
        ("get_user", {"id": user}, json.dumps(USERS[user])),
        ("get_user", {"id": stranger}, f"No user {stranger}", {"is_error": True}),
        ("send", {"text": user + stranger}, f"pong {user}{stranger}"),
        **{"task": f"Look up {user}"} | fields,
    )


FIRST = [visit(1, "ada", "x1"), visit(2, "bob", "y2"), visit(3, "cyd", "z3")]


class Project:
    def __init__(self, root):
        self.root, self.folder, self.spec = root, root / "world", root / "world/world.yaml"

    def learn(self, episodes, state=None, **options):
        if state is not None:
            options["state"] = write_lines(self.root / "given.json", [state])
        return learn_folder([write_lines(self.root / "log.jsonl", episodes)], self.folder, force=True, **options)

    def edit(self, old, new):
        assert old in self.spec.read_text()
        self.spec.write_text(self.spec.read_text().replace(old, new, 1))

    def delete(self, *place):
        """Cut an entry's lines out of world.yaml, as a person would."""
        document = Document(self.spec)
        start = document.line_of(place)
        end = min(line for other, line in document.lines.items() if line > start and other[: len(place)] != place)
        lines = document.text.split("\n")
        alone = len(document.data[place[0]]) == 1
        self.spec.write_text("\n".join(lines[: start - 1 - alone] + lines[end - 1 :]))

    def delete_rule(self, text):
        self.delete("rules", next(at for at, rule in enumerate(self.data["rules"]) if text in json.dumps(rule)))

    def step(self, tool, **arguments):
        return simlayer.load(self.folder).start().step(tool, arguments)

    @property
    def data(self):
        return Document(self.spec).data

    @property
    def state(self):
        return json.loads((self.folder / "state.json").read_text())

    @property
    def recorded(self):
        return {each.id: len(each.steps) for each in read_episodes(self.folder / "recordings.jsonl")}


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path)


@pytest.fixture(params=["current", "first release"])
def project(request, empty):
    """A world learned from `FIRST` and `USERS`. The copy in `format1_world` is as the first release wrote it."""
    if request.param == "current":
        empty.learn(FIRST, {"users": USERS})
    else:
        shutil.copytree(Path(__file__).with_name("format1_world"), empty.folder)
    return empty


def test_recordings_state_and_rules_stay(project):
    summary = project.learn([visit(4, "dee")])
    assert (list(project.recorded), summary.added) == (["1", "2", "3", "4"], 1)
    assert project.state == {"users": USERS}
    assert json.loads(project.step("get_user", id="eve").text) == USERS["eve"]


def test_fresh_starts_over_but_keeps_what_a_person_wrote(project):
    project.edit("\nrules:\n", "\nrules:\n# Ours\n- tool: send\n  text: mine\n")
    project.learn([episode("new", ("other", {}, "hi"))], fresh=True)
    assert (project.recorded, project.state) == ({"new": 1}, {})
    assert project.step("send", text="a").text == "mine" and "# Ours" in project.spec.read_text()
    assert {tool["name"] for tool in project.data["tools"]} == {"send", "other"}


def test_fresh_keeps_the_start_of_a_recording_that_a_persons_task_needs(empty):
    empty.learn([visit(1, "ada", state={"users": USERS})])
    (empty.folder / "tasks.jsonl").write_text('{"id": "t", "prompt": "p", "recording": "1", "rubric": "r"}\n')
    empty.learn([visit(2, "bob")], fresh=True)
    assert empty.recorded == {"2": 3, "1": 0}
    assert simlayer.load(empty.folder).start(task="t").state["users"] == USERS


def test_declared_tools_stay_and_inferred_ones_are_inferred_again(empty):
    declared = [{"name": "get_user", "description": "Finds one."}, {"name": "unused"}]
    empty.learn([visit(1, "ada", tools=declared)])
    empty.learn([episode(2, ("send", {"text": "a", "loud": True}, "pong a"))])
    tools = {tool["name"]: tool for tool in empty.data["tools"]}
    assert [tools["get_user"], tools["unused"]] == declared and "loud" in tools["send"]["inputSchema"]["properties"]


def test_a_starter_keeps_the_built_in_tools_that_no_episode_used(empty):
    new_world("terminal", empty.folder, StarterOptions())
    tools = set(simlayer.load(empty.folder).toolbox.entries)
    for name in ("one", "two"):
        empty.learn([episode(name, ("bash", {"command": f"echo {name}"}, f"{name}\n"), domain="terminal")])
        assert set(simlayer.load(empty.folder).toolbox.entries) == tools > {"bash"}


def test_the_database_stays_and_a_new_state_joins_it(empty):
    (dump := empty.root / "dump.sql").write_text(DUMP)
    reads = [episode(n, ("query", {"sql": f"SELECT n FROM t WHERE n = {n}"}, f'[{{"n": {n}}}]')) for n in range(1, 5)]
    empty.learn(reads[:3], sql=dump)
    for state in (None, {"users": USERS}, None):
        empty.learn(reads[3:], state)
        assert empty.step("query", sql="SELECT sum(n) AS n FROM t").text == '[{"n": 15}]'
    assert empty.state["users"] == USERS


def test_the_state_of_earlier_episodes_stays_for_those_that_bring_none(empty):
    empty.learn([row | {"state": {"users": USERS}} for row in FIRST])
    empty.learn([visit(4, "dee")])
    assert empty.state == {"users": USERS}


def test_an_edited_state_outlasts_the_same_option_and_is_put_aside_for_another(empty):
    empty.learn(FIRST, {"users": USERS})
    (empty.folder / "state.json").write_text(edited := json.dumps({"users": USERS, "mine": 1}))
    for fresh in (False, True):
        empty.learn(FIRST, {"users": USERS}, fresh=fresh)
        assert (empty.folder / "state.json").read_text() == edited
    empty.learn(FIRST, {"users": USERS, "other": 2})
    [spare] = empty.folder.glob("state.edited-*.json")
    assert (json.loads(spare.read_text())["mine"], empty.state["other"]) == (1, 2)


def test_a_search_worlds_own_pages_stay(empty):
    page = {"url": "https://example.test/mine", "title": "Mine", "text": "Written by hand."}
    for number in (1, 2):
        fetch = ("fetch", {"url": f"https://example.test/{number}"}, "Some words.")
        empty.learn([episode(number, fetch, domain="search")])
        if number == 1:
            with (empty.folder / "pages.jsonl").open("a") as file:
                print(json.dumps(page), file=file)
    assert page in map(json.loads, (empty.folder / "pages.jsonl").read_text().splitlines())


@pytest.mark.slow
def test_no_episode_is_added_twice(project):
    project.learn(FIRST)
    learn_folder([project.folder / "recordings.jsonl"], project.folder, force=True)
    project.learn([FIRST[0] | {"id": "copy"}, FIRST[1] | {"steps": FIRST[1]["steps"][:1]}])
    assert project.recorded == {"1": 3, "2": 3, "3": 3}
    more = episode(3, ("send", {"text": "on"}, "pong on"), first_step=3)
    summary = project.learn([*FIRST, more, visit(4, "dee")])
    assert (project.recorded, summary.added, summary.continued) == ({"1": 3, "2": 3, "3": 4, "4": 3}, 1, 1)


def test_a_file_that_holds_only_the_rest_of_an_episode_continues_it(project):
    for _ in range(2):
        project.learn([episode(3, ("send", {"text": "on"}, "pong on"), first_step=3)])
        assert project.recorded == {"1": 3, "2": 3, "3": 4}


def test_different_episodes_with_one_id_and_repeated_runs_are_all_kept(project):
    for _ in range(2):
        project.learn([visit(1, "eve"), FIRST[1], FIRST[1] | {"id": "second run"}])
        assert list(project.recorded) == ["1", "2", "3", "1~2", "second run"]


def test_a_short_run_that_recurs_among_new_episodes_is_no_copy(project):
    project.learn([FIRST[0] | {"id": "again"}, *(visit(number, "eve") for number in range(4, 8))])
    assert list(project.recorded) == ["1", "2", "3", "again", "4", "5", "6", "7"]


def test_an_import_with_other_placeholders_is_the_same_episode(empty):
    for name, secret in (("a", "0123" + "a" * 12), ("a", "4567" + "b" * 12), ("b", "c" * 12)):
        empty.learn([episode(name, ("login", {"password": f"REDACTED_{secret}"}, "Welcome"))])
    assert empty.recorded == {"a": 1}


@pytest.mark.slow
def test_deleted_entries_stay_deleted_until_a_fresh_start(project):
    project.delete_rule("No user")
    for place in (("tasks", 1), ("errors", "default")):
        project.delete(*place)
    for number, user in ((4, "dee"), (5, "eve")):
        project.learn([visit(number, user)])
        assert "No user" not in json.dumps(project.data["rules"]) and "default" not in project.data.get("errors", {})
        assert "2" not in (ids := [task["id"] for task in project.data["tasks"]]) and "1" in ids
    project.learn(FIRST, {"users": USERS}, fresh=True)
    assert project.step("get_user", id="nobody").text == "No user nobody"


def test_a_deleted_tool_stays_deleted(project):
    project.delete_rule("pong")
    project.delete("tools", 1)
    for _ in range(2):
        project.learn([visit(4, "dee")])
        assert list(simlayer.load(project.folder).toolbox.entries) == ["get_user"]


def test_a_deleted_tool_setting_stays_deleted(empty):
    clock = [episode(n, *(("version", {}, "1.0"), ("save", {"n": n}, "OK")) * 3) for n in range(6)]
    empty.learn(clock[:4])
    empty.delete("behavior", "version")
    for more in clock[4:]:
        empty.learn([more])
        assert "version" not in empty.data.get("behavior", {})


def test_a_deleted_rule_does_not_come_back_in_other_words(empty):
    def greetings(names):
        return [episode(name, ("greet", {"name": name}, f"Hello there, {name.lower()}")) for name in names]

    refusals = [episode(n, ("greet", {"name": "", "n": n}, "No name", {"is_error": True})) for n in range(4)]
    empty.learn([*refusals, *greetings(USERS)])
    empty.delete_rule("Hello there, ${args.name}")
    empty.learn(greetings(name.title() * 2 for name in USERS))
    assert [rule["text"] for rule in empty.data["rules"]] == ["No name"]


def test_a_rule_whose_condition_was_edited_is_not_joined_by_its_original(project):
    guard = next(rule["when"] for rule in project.data["rules"] if "when" in rule)
    project.edit(f"when: {guard}", f"when: args.id != 'root' and ({guard})")
    project.learn([visit(4, "dee")])
    assert sum("when" in rule for rule in project.data["rules"]) == 1


def test_a_persons_fallback_stays_behind_the_learned_rules(project):
    project.edit("\ntasks:\n", "- tool: get_user\n  text: Who?\n\ntasks:\n")
    project.learn([visit(4, "dee")])
    assert json.loads(project.step("get_user", id="eve").text) == USERS["eve"]
    assert [rule for rule in project.data["rules"] if rule["tool"] == "get_user"][-1]["text"] == "Who?"


def test_a_working_rule_outlasts_recordings_that_defeat_the_search(project):
    noise = [episode(f"n{n}", ("send", {"text": f"t{n}"}, f"pong {n * 7919 % 1009}")) for n in range(16)]
    noise.insert(8, episode("usual", ("send", {"text": "again"}, "pong again")))  # or else the tool would have changed
    [send] = [tool for tool in project.learn(noise).tools if tool.name == "send"]
    assert (send.explained_before, send.explained, send.kept_earlier_rules) == (0.2, 0.2, True)
    reply = project.step("send", text="new")
    assert (reply.text, reply.source) == ("pong new", "guess") and reply.confidence < 0.3  # right on a fifth


@pytest.mark.slow
def test_rules_that_share_state_are_kept_together(empty, monkeypatch):
    """The new search is made to lay the state out otherwise, and to lose the rules of one tool that reads it."""
    empty.learn(apis.record(apis.KeyValue, range(8)))
    learn_candidates = rule_search.learn_candidates

    def without_get(part, progress):
        candidates = learn_candidates(part._replace(prefix="other_"), progress)
        for program in (candidates.tables, candidates.searched):
            program.rules.pop("get", None)
        return candidates

    monkeypatch.setattr(rule_search, "learn_candidates", without_get)
    echoes = [episode(name, ("echo", {"text": name}, f"Said {name}")) for name in USERS]
    tools = empty.learn([*apis.record(apis.KeyValue, [8]), *echoes]).tools
    assert all(tool.explained >= tool.explained_before for tool in tools)
    sim = simlayer.load(empty.folder).start()
    sim.step("set", {"key": "k", "value": "v"})
    sim.step("rename", {"key": "k", "new_key": "j"})
    assert [sim.step("get", {"key": "j"}).text, sim.step("keys").text] == ["v", '["j"]']
    assert sim.step("echo", {"text": "new"}).text == "Said new"


@pytest.mark.slow
def test_the_command_prints_accuracy_before_and_after_and_names_a_contradicted_rule(project):
    project.edit("\nrules:\n", "\nrules:\n- tool: get_user\n  when: args.id == 'dee'\n  text: Gone\n")
    new = [visit(4, "dee"), *(episode(name, ("echo", {"text": name}, f"Said {name}")) for name in USERS)]
    printed = run_cli("learn", write_lines(project.root / "new.jsonl", new), "-o", project.folder, "--force").stdout
    assert ["5", "1", "0%", "100%"] in [line.split()[2:] for line in printed.splitlines() if line.startswith("echo")]
    line = project.spec.read_text().split("\n").index("  when: args.id == 'dee'")
    assert f"{project.spec}:{line}: the recordings contradict your rule for get_user in 1 of 1 call," in printed
    assert "episode '4', step 1" in printed and '"age": 23' in printed and "your rule: Gone" in printed


@pytest.mark.slow
def test_every_comment_stays(project):
    lines, starts = project.spec.read_text().split("\n"), {line - 1 for line in Document(project.spec).lines.values()}
    for at in starts:
        lines[at] = f"# above {at}\n{lines[at]}  # beside {at}"
    project.spec.write_text("\n".join(lines) + "# the end\n")
    for episodes, fresh in (([visit(4, "dee")], False), ([episode(5, ("other", {}, "hi"))], True)):
        project.learn(episodes, fresh=fresh)
        text = project.spec.read_text()
        assert all(text.count(f"# {side} {at}\n") == 1 for at in starts for side in ("above", "beside"))
        assert text.endswith("# the end\n") and simlayer.load(project.folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["world.yaml", "state.json", "recordings.jsonl", "tasks.jsonl"])
def test_an_edit_that_is_saved_meanwhile_stays(project, name):
    edits = {
        "world.yaml": lambda text: text.replace("\nrules:\n", "\nrules:\n- {tool: send, text: meanwhile}\n"),
        "state.json": lambda text: json.dumps(json.loads(text) | {"meanwhile": 1}),
        "recordings.jsonl": lambda text: text + json.dumps(visit("meanwhile", "eve")) + "\n",
        "tasks.jsonl": lambda text: '{"id": "meanwhile", "prompt": "p", "rubric": "r"}\n',
    }
    path = project.folder / name

    def save(*_):
        if "meanwhile" not in (text := path.read_text() if path.exists() else ""):
            path.write_text(edits[name](text))

    project.learn([visit(4, "dee")], progress=save)
    assert "meanwhile" in path.read_text() and "4" in project.recorded and simlayer.load(project.folder)


@pytest.mark.slow
def test_a_second_run_on_the_same_output_is_refused(empty):
    second = []

    def start_another(*_):
        if not second:
            second.append(run_cli("learn", empty.root / "log.jsonl", "-o", empty.folder, "--force"))

    empty.learn(FIRST, progress=start_another)
    assert second[0].returncode == 2 and "another run" in second[0].stderr


KILLED = """
import os, sys
from simlayer.learn.learner import learn_folder
moves, replace = iter(range(int(sys.argv[1]))), os.replace
os.replace = lambda *paths: os._exit(9) if next(moves, None) is None else replace(*paths)
learn_folder(["new.jsonl"], "world", force=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("moves", [0, 1])
def test_a_kill_between_two_files_loses_nothing(empty, moves):
    empty.learn(FIRST, {"users": USERS})
    write_lines(empty.root / "new.jsonl", [visit(4, "dee")])
    assert subprocess.run([sys.executable, "-c", KILLED, str(moves)], cwd=empty.root, check=False).returncode == 9
    assert {"1", "2", "3"} <= empty.recorded.keys() and json.loads(empty.step("get_user", id="eve").text)
    empty.learn([visit(4, "dee")])
    assert len(empty.recorded) == 4 and empty.state == {"users": USERS}


def test_private_files_stay_private(project):
    for path in project.folder.iterdir():
        path.chmod(0o600)
    project.learn([visit(4, "dee")], {"users": USERS, "more": 1})
    assert {path.stat().st_mode & 0o777 for path in project.folder.iterdir()} == {0o600}


@pytest.mark.slow
def test_an_edit_that_is_saved_between_two_files_stays(project, monkeypatch):
    def move_and_edit(*paths):
        move_over(*paths)
        if "meanwhile" not in project.spec.read_text():
            project.edit("\nrules:\n", "\n# meanwhile\nrules:\n")

    monkeypatch.setattr("simlayer.world.folder.move_over", move_and_edit)
    project.learn([visit(4, "dee")])
    assert "# meanwhile\nrules:\n" in project.spec.read_text() and len(project.recorded) == 4
    assert project.data["rules"][0]["learned"]["support"] == 4
