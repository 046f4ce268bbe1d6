"""`simlayer view`, in real Chromium."""

import base64
import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import httpx2
import pytest
from agent_testing import RELEASED_REPORT, function_in, run_suite
from playwright.sync_api import expect, sync_playwright
from serving import SIMLAYER
from support import KEY_VALUE, make_world, missing, run_cli, write_lines

from simlayer.fidelity.shadow.findings import Comparison, Drift, append_findings

pytestmark = pytest.mark.slow

MARKUP = "</pre><img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>{{ 7*7 }}"


@contextmanager
def viewing(*paths, **env):
    command = [*SIMLAYER, "view", *map(str, paths)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | env) as process:
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.terminate()


def step(tool, observation, **arguments):
    return {"tool": tool, "arguments": arguments, "observation": observation}


def episode(name, *steps, **fields):
    return {"format": 1, "id": name, "domain": "mcp", "steps": list(steps), **fields}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    recorded = episode(
        "kept", step("set", "OK", key="b", value="2"), step("get", "2", key="b"), step("get", "9", key="a")
    )
    tasks = "tasks: [{id: t, prompt: Set b., checks: [\"state.items.b == '2'\"]}]\n"
    make_world(folder / "world", KEY_VALUE + tasks, {"items": {"a": "1"}}, [recorded])
    long = [
        step("set", "OK", key="n", value=str(n // 2)) if n % 2 == 0 else step("get", str(n // 2), key="n")
        for n in range(130)
    ]
    odd = episode(MARKUP, step(MARKUP, f"{MARKUP}\u202e\ud800", text=MARKUP), task=MARKUP, state={MARKUP: MARKUP})
    write_lines(folder / "live.jsonl", [recorded | {"id": "wrong"}, episode("long", *long), odd])
    miss = Comparison(tool="get", episode="e", source="rule", agreed=False, similarity=0, diff=["- 9", f"+ {MARKUP}"])
    hit = Comparison(tool="get", episode="e", source="rule", agreed=True, similarity=1)
    append_findings(folder / "live.jsonl.shadow", [miss, hit, hit, hit, Drift(tool=MARKUP, of="reply", change=MARKUP)])
    (folder / "score.json").write_text(run_cli("score", folder / "world", folder / "live.jsonl", "--json").stdout)
    (folder / "agent.py").write_text("def act(task, env):\n    return 'Done.'\n")
    options = "--agent", f"{folder / 'agent.py'}:act", "--faults", "error", "--seeds", 2, "-o", folder / "report"
    assert run_cli("test", folder / "world", *options).returncode == 1
    (folder / "run").mkdir()
    write_lines(
        folder / "run/metrics.jsonl", [{"step": n, "loss": 1 / n, f"share/{MARKUP}": 0.5} for n in range(1, 1000)]
    )
    rate = {"episodes": 10, "passed": 0.4, "interval": [0.2, 0.7]}
    (folder / "run/pass-rates.json").write_text(json.dumps({"after": {"clean": rate}}))
    (folder / "broken.jsonl").write_text('{"format": 1, "domain": "mcp", "id": oops}\n')
    (folder / "outside.jsonl").symlink_to(shutil.copy(folder / "live.jsonl", tmp_path_factory.mktemp("elsewhere")))
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with viewing(folder) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or missing("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, url):
    with browser.new_page() as page:
        asked = []
        page.on("request", lambda request: asked.append((request.resource_type, request.url)))

        def open_links(*names):
            page.goto(url)
            for name in names:
                follow(page, page.locator("main a").filter(has_text=name))
            return page

        yield open_links
        assert [each for each in asked if each[0] != "document" or not each[1].startswith(url)] == []


def follow(page, links):
    """Click the first of the links, and wait for any work that its page starts."""
    links.first.click()
    page.wait_for_load_state()
    page.wait_for_selector("main:not(:has(progress)), body > header")


def bars(page):
    return page.locator(".bars").first.inner_text().split("\n")


def test_a_prediction_stands_beside_the_real_reply_with_its_source_and_changes(opened):
    page = opened("live.jsonl", "wrong")
    assert page.locator(".step header .tag").all_inner_texts() == ["exact", "exact", "miss"]
    assert "rule · confidence 1.00" in page.locator("#step-3").inner_text()
    assert page.locator("#step-3 del, #step-3 ins").all_inner_texts() == ["- 9", "+ 1"]
    page.locator("#step-1 summary").click()
    assert page.locator("#step-1 .changes").inner_text().strip() == "add /items/b 2"
    page.select_option("[name=world]", "none")
    page.click("button")
    page.wait_for_url("**world=none*")
    assert (page.locator(".real").count(), page.locator(".predicted").count()) == (3, 0)


def test_a_search_leads_to_a_later_page_whose_predictions_follow_the_earlier_steps(opened):
    page = opened("live.jsonl")
    page.fill("[name=q]", '"value":"60"')
    page.press("[name=q]", "Enter")
    page.get_by_text("long, step 121").click()
    assert page.locator("#step-122 .predicted").inner_text() == "60"
    assert page.locator("#step-101 .changes").text_content().startswith("replace")
    page.locator("[rel=prev]").first.click()
    page.wait_for_selector("#step-51")
    assert page.locator(".step .tag.good").count() == 50


def test_a_rule_stands_beside_the_steps_that_it_applies_to(opened, url):
    page = opened(re.compile("world$"))
    links = [link.get_attribute("href") for link in page.locator("td a", has_text="get").all()]
    found = []
    for link in links:
        page.goto(url + link[1:])
        page.wait_for_selector(".rule")
        assert "tool: get" in page.locator(".rule").inner_text()
        found.append(page.locator(".step .tag").all_inner_texts())
    assert [tags for tags in found if tags] == [["miss", "exact"]]


def test_results_are_charts(opened, folder):
    match = json.loads((folder / "score.json").read_text())["next_step"]["match"]
    assert bars(opened("score.json"))[:2] == ["next step", f"{match:.1%}"]
    assert bars(opened("live.jsonl", "fidelity"))[:2] == ["next step", f"{match:.1%}"]
    page = opened("live.jsonl.shadow")
    assert bars(page)[:2] == ["get", "75.0%"]
    filled, whole = (page.locator(part).first.bounding_box()["width"] for part in (".track i", ".track"))
    assert filled / whole == pytest.approx(0.75, abs=0.01)
    assert bars(opened("report.json"))[:3] == ["clean", "0.0%", "0 of 2"]
    assert "Set b." in opened("report.json", "every run").content()
    page = opened("/run")
    assert bars(page)[:2] == ["clean", "40.0%"]
    assert page.locator("svg polyline").count() == 2


def test_a_test_that_stopped_early_or_met_no_fault_is_not_shown_as_passed(tmp_path, browser):
    report = run_suite(tmp_path, function_in(tmp_path), faults=["partial_batch,lost_reply"], seeds=range(2))
    assert report.exit_status == 1
    with viewing(tmp_path / "out", RELEASED_REPORT) as url, browser.new_page() as page:
        page.goto(f"{url}0")
        assert bars(page)[3:6] == ["partial_batch", "n/a", "not tested: no fault fired"]
        assert page.locator(".notice.bad b").inner_text() == "Gate: failed"
        page.goto(f"{url}0/runs")
        assert page.locator("tbody td b").all_inner_texts() == ["2/2", "not tested", "0/2"]
        for address in ("1", "1/runs"):
            page.goto(url + address)
            assert "3 of 10 runs passed, 7 not run" in page.locator("h1").inner_text()
            assert "the budget of 3 runs is spent" in page.locator("body").inner_text()
            assert page.locator(".track .good, td.good").count() == 0


@pytest.mark.parametrize("links", [["live.jsonl"], ["live.jsonl", "7*7 }}"], ["shadow"], ["score.json"], ["/run"]])
def test_recorded_text_stays_text(opened, links):
    page = opened(*links)
    assert "<img src=x" in page.locator("main").text_content()
    assert (page.locator("img, script").count(), page.title() == "run") == (0, False)
    assert "\u202e" not in page.content()


def test_a_broken_file_is_named_and_a_growing_one_is_read_again(opened, tmp_path):
    assert "broken.jsonl:1: not valid JSON" in opened("broken.jsonl").inner_text("main")
    assert "outside" not in opened().inner_text("main")
    write_lines(tmp_path / "log", [episode("a")])
    with viewing(tmp_path / "log") as url:
        assert "1 episode," in httpx2.get(f"{url}0").text
        write_lines(tmp_path / "log", [episode("a"), episode("b")])
        assert "2 episodes" in httpx2.get(f"{url}0").text


def test_a_tool_whose_name_is_not_unicode_is_listed(tmp_path):
    with viewing(write_lines(tmp_path / "log", [episode("a", step("get\ud800", "1"))])) as url:
        assert "1 episode," in httpx2.get(f"{url}0").text


def test_only_its_own_pages_are_served_and_only_to_this_machine(url):
    assert httpx2.get(url, headers={"Host": "rebound.example"}).status_code == 403
    assert httpx2.get(url, headers={"Origin": "http://other.example"}).status_code == 403
    assert httpx2.post(url).status_code == 405
    assert "default-src 'none'" in httpx2.get(url).headers["content-security-policy"]
    for path in ("99", "1/episodes/9", "1/rules/0", "1/runs", "world/world.yaml", "%2e%2e/etc/passwd"):
        assert httpx2.get(url + path).status_code == 404
    assert httpx2.get(f"{url}1?from=-x&world=99").status_code == 200


def test_with_a_token_the_browser_is_asked_for_it_as_a_password(folder, browser):
    assert "needs a bearer token" in run_cli("view", folder, "--host", "0.0.0.0").stderr
    with viewing(folder, SIMLAYER_TOKEN="right") as url:
        for given in (base64.b64encode(b"me:wrong").decode(), "!x"):
            assert httpx2.get(url, headers={"Authorization": f"Basic {given}"}).status_code == 401
        with browser.new_page(http_credentials={"username": "", "password": "right"}) as page:
            assert page.goto(url).status == 200


def test_a_path_with_nothing_to_show_is_refused(tmp_path):
    (tmp_path / "chat.json").write_text("[]")
    done = run_cli("view", tmp_path / "chat.json")
    assert (done.returncode, "simlayer import" in done.stderr) == (2, True)


TOOLS = """\
import pathlib, time
import simlayer

@simlayer.tool
def delete(ctx, args):
    if args["key"] not in ctx.state["items"]:
        raise simlayer.ToolError("Nothing to delete")
    del ctx.state["items"][args["key"]]
    return "OK"  # {markup}

@simlayer.tool
def list(ctx, args):
    while not pathlib.Path({gate!r}).exists():
        time.sleep(0.01)
    return ctx.state["items"]
"""
LONG = "a-value-that-is-long-enough-to-need-several-lines-on-a-phone " * 3


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    """A world with rules and Python on a shared back end, a log with each kind of miss, and a test's report."""
    folder = tmp_path_factory.mktemp("causes")
    spec = KEY_VALUE.replace("- tool: delete\n  change:\n  - delete: state.items[args.key]\n  text: OK\n", "")
    spec = spec.replace("- tool: list\n  json: ${state.items}\n  structured: ${reply}\n", "")
    spec += "backend: shared\ntasks: [{id: t, prompt: Set b., checks: [\"state.items.b == '2'\"]}]\n"
    make_world(folder / "world", spec, {"items": {"a": "1"}}, [episode("kept", step("get", "1", key="a"))])
    (folder / "world/tools.py").write_text(TOOLS.format(markup=MARKUP, gate=str(folder / "gate")))
    lost = step("set", "Timed out", key="c", value="3") | {"fault": {"kind": "lost_reply", "applied": True}}
    rows = [
        episode("first", step("set", "OK", key="b", value=LONG), task="Keep the ledger tidy"),
        episode("sees-first", step("get", LONG, key="b"), lost | {"source": "fault", "is_error": True}),
        episode(
            "mistaken",
            *[step("get", "1", key="a")] * 60,
            step("get", "9", key="a"),
            step("delete", "OK", key="gone"),
            step("get", "Error: key is required") | {"is_error": True},
            step("scramble", "Shuffled"),
            step("get", "7", key="c"),
        ),
    ]
    write_lines(folder / "live.jsonl", rows)
    write_lines(folder / "slow.jsonl", [episode("slow", step("get", "1", key="a"), step("list", '{"a": "1"}'))])
    miss = Comparison(tool="get", episode="mistaken", step=61, source="rule", agreed=False, similarity=0)
    append_findings(folder / "live.jsonl.shadow", [miss])
    (folder / "agent.py").write_text("def act(task, env): env.step('get', {}), env.step('get', {'key': 'b'})\n")
    options = "--agent", "agent.py:act", "--faults", "none", "--seeds", 1, "--trials", 0, "--allow-code"
    assert run_cli("test", "world", *options, "-o", "report", cwd=folder).returncode == 1
    with viewing(folder, "--allow-code") as url:
        yield folder, url


@pytest.fixture(params=[400, 1280])
def visit(browser, causes, request):
    """Follows links from the first page, and holds every page on the way to the window's width."""
    with browser.new_page(viewport={"width": request.param, "height": 800}) as page:
        page.goto(causes[1])

        def open_links(*names, within="main"):
            for name in names:
                follow(page, page.locator(f"{within} a").filter(has_text=name))
                assert page.evaluate("document.documentElement.scrollWidth") <= request.param
                assert page.evaluate(CRAMPED) == []
            return page

        yield open_links


# The texts that wrap in a box of a few letters.
CRAMPED = """[...document.querySelectorAll('main pre, main td, main a, .bars > span')].filter(each => {
    const box = each.getBoundingClientRect(), range = document.createRange();
    range.selectNodeContents(each);
    return box.width < 120 && range.getBoundingClientRect().height > 45;
}).map(each => each.textContent)"""


def test_a_miss_leads_to_its_step_and_on_to_the_rule_with_its_predictions(visit):
    page = visit("live.jsonl", "fidelity", "mistaken, step 61")
    expect(page.locator("#step-61 .difference")).to_be_in_viewport()
    visit("rule 2", within="#step-61")
    assert "text: ${state.items[args.key]}" in page.inner_text(".rule")
    first = page.locator(".step").first
    assert [first.locator(part).inner_text() for part in (".tag", ".real", ".predicted")] == ["miss", "9", "1"]
    last = page.locator(".step").last
    last.evaluate("each => each.scrollIntoView()")
    rule, covered = page.locator(".beside").bounding_box(), last.bounding_box()
    assert rule["y"] + rule["height"] <= covered["y"] or rule["x"] + rule["width"] <= covered["x"]
    visit("mistaken, step 61")
    expect(page.locator("#step-61")).to_be_in_viewport()


def test_the_list_counts_misses_and_each_step_says_what_answered_and_why(visit):
    page = visit("live.jsonl")
    # The second episode reads what the first wrote, and its injected fault is no miss.
    assert page.locator(".missed").all_inner_texts() == ["0", "0", "5"]
    visit("5", within=".missed")
    assert page.locator(".misses a").all_inner_texts() == [f"step {number}" for number in range(61, 66)]
    assert page.inner_text("#step-63 h3 .tag").startswith("schema")
    assert "The tool has no rule" in page.inner_text("#step-64 .why")
    assert "An earlier scramble may have changed this" in page.inner_text("#step-65 .why")
    visit("See step 64", within="#step-65")
    expect(page.locator("#step-64:target")).to_be_in_viewport()
    visit("tools.py, line 7", within="#step-62")
    assert page.inner_text("li:target").strip() == 'raise simlayer.ToolError("Nothing to delete")'
    assert (MARKUP in page.inner_text("main"), page.locator("img, script").count()) == (True, 0)


def test_search_finds_what_is_copied_from_a_page_and_the_step_box_goes_to_its_step(visit):
    page = visit("live.jsonl", "sees-first")
    assert page.locator("#step-2 header .tag").all_inner_texts() == ["injected lost_reply, took effect"]
    copied = page.inner_text("#step-2 .call")
    visit("live.jsonl", within="nav")
    for query, place in (("LEDGER", "first"), (copied, "sees-first, step 2"), (" mistaken ", "mistaken")):
        page.fill("[name=q]", query)
        follow(page, page.locator("button"))
        assert (page.inner_text(".hit a"), page.inner_text("mark").lower()) == (place, query.strip().lower())
    visit("mistaken")
    for number in (40, 58):
        page.fill("[name=step]", str(number))
        page.press("[name=step]", "Enter")
        expect(page.locator(f"#step-{number}:target")).to_be_in_viewport()


def test_a_world_and_a_shadow_run_lead_to_their_rules_and_steps(visit):
    page = visit(re.compile("world$"), "delete")
    assert page.inner_text("li:target").strip() == "@simlayer.tool"
    visit("simlayer", within="nav")
    visit("shadow", "mistaken, step 61")
    expect(page.locator("#step-61:target")).to_be_in_viewport()


def test_a_failed_run_has_its_command_and_leads_to_the_rules_that_answered(visit, causes):
    page = visit("report.json", "t · clean · seed 0")
    command = page.inner_text(".command")
    assert shlex.split(command)[-2:] == ["--cwd", str(causes[0])]
    assert page.inner_text("#step-1 h3 .tag").startswith("schema")
    visit("rule 1", within="#step-2")
    assert "No key" in page.inner_text(".rule")
    visit("simlayer", within="nav")
    visit("report.json", "every run")
    visit("0/1", within="tbody")
    assert page.inner_text(".cell:target .command") == command
    assert page.locator(".cell:target .tags small").all_inner_texts() == ["schema", "rule"]


def test_fidelity_shows_its_progress_and_then_the_figures(browser, causes):
    folder, url = causes
    with browser.new_page() as page:
        page.goto(url)
        page.get_by_text("slow.jsonl").click()
        expect(page.get_by_role("status")).to_have_text(re.compile("Counting the misses: 1 of 2 steps"))
        fidelity = page.get_by_text("fidelity here").get_attribute("href")
    with browser.new_page() as page:
        page.goto(f"{url}{fidelity[1:]}#misses-1")
        expect(page.get_by_role("status")).to_have_text(re.compile("fidelity: 1 of 4 steps"))
        (folder / "gate").touch()
        expect(page.locator(".bars").first).to_contain_text("next step", timeout=30_000)
