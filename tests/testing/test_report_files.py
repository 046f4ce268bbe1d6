import os
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from agent_testing import TASK, function_in, run_command, run_suite, world_in
from support import missing

pytestmark = pytest.mark.slow

MARKUP = "</pre><script>document.title='ran'</script><img src=x>{{ 7 * 7 }}]]>"
TASKS = [
    TASK | {"id": f"a{MARKUP}", "prompt": MARKUP, "checks": [{"name": MARKUP, "expect": "false"}], "user": {}},
    TASK | {"checks": ["true"]},
]
AGENT = r"""
    text = prompt + "\x1b[2J\0\ud83d"
    env.step("set", {"key": text, "value": text})
    env.step("get", {"key": text})
    env.step(text)
    env.ask(text)
    print(text)
    if env.seed and env.task != "store": raise ValueError(text)
    return text
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.ids, self.text = set(), set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value for name, value in attributes if name in ("href", "src")}
        self.ids |= {f"#{value}" for name, value in attributes if name == "id"}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("report")
    run_suite(place, function_in(place, AGENT), tasks=TASKS, faults=["timeout"], seeds=range(2))
    return place / "out"


def test_recorded_text_stays_text_in_a_real_browser(folder, tmp_path):
    browser = shutil.which("chromium") or missing("chromium is not installed")
    quiet = "gpu quic background-networking component-update sync".split()  # noqa: SIM905
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path}", *(f"--disable-{name}" for name in quiet)]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, "--dump-dom", (folder / "report.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout)
    assert page.tags.isdisjoint({"script", "img", "link"})
    assert page.links and page.links <= page.ids
    assert "4 of 8 runs passed" in page.text
    assert f"answer {MARKUP}\\x1b[2J\\x00\\ud83d" in page.text


def test_junit_parses_and_has_a_case_for_each_cell(folder):
    root = ElementTree.parse(folder / "junit.xml").getroot()
    assert (root.get("tests"), root.get("failures"), root[0].get("name")) == ("4", "2", f"a{MARKUP}")
    assert f"ValueError: {MARKUP}\\x1b" in root.find(".//failure").text


def test_recorded_text_cannot_drive_the_terminal(tmp_path):
    world_in(tmp_path, *TASKS)
    agent = function_in(tmp_path, AGENT)
    for arguments in (["--faults", "none", "--seeds", 2], ["--task", TASKS[0]["id"], "--reproduce", "[]"]):
        printed = run_command(tmp_path, agent, *arguments).stdout
        assert "\\x1b[2J" in printed and "\x1b" not in printed
