"""A secret is off the disk as soon as the recorder knows it. No log is closed before the file is read."""

from contextlib import closing

import pytest

from simlayer.core.http import Request, Response, credentials_of, to_action, to_step
from simlayer.core.records import Step
from simlayer.core.redaction import Redactor, placeholder
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.episode_log import EpisodeLog

SECRET, UUID = "q8Zk3Vw9Lp2Xn7Rt5Yb1", "0c1f7a52-93be-4d10-8f6a-2b7e5d9c4a31"


@pytest.fixture
def log(tmp_path):
    with closing(EpisodeLog(tmp_path / "episodes.jsonl", Redactor())) as opened:
        yield opened


def step(text):
    return Step.from_json({"tool": "look", "arguments": {}, "observation": text})


@pytest.mark.parametrize("by_label", [True, False])
def test_a_value_that_turns_out_to_be_a_secret_is_hidden_at_once(log, by_label):
    episode = log.episode(task=f"Use {SECRET}")
    episode.append([step(f"here is {SECRET}")])
    assert SECRET in log.path.read_text()
    episode.append([step(f"password={SECRET}")]) if by_label else log.remember([SECRET])
    assert SECRET not in log.path.read_text()
    episode.append([step("bye")])
    [read] = read_episodes(log.path)
    assert [read.steps[at].observation for at in (0, -1)] == [f"here is {placeholder(SECRET)}", "bye"]


def test_a_field_that_waited_for_the_first_line_loses_a_secret_found_meanwhile(log):
    episode = log.episode(task=f"Use {SECRET}")
    log.remember([SECRET])
    episode.append([step("hi")])
    assert SECRET not in log.path.read_text()


@pytest.mark.parametrize("name", ["key", "appid", "user_key"])
def test_a_uuid_in_a_key_parameter_stays_an_argument_as_a_placeholder(log, name):
    request = Request("GET", f"http://shop.invalid/items?{name}={UUID}")
    log.remember(credentials_of(request))
    reply = Response(200, [("content-type", "text/plain")], f"hello {UUID}".encode())
    [written] = log.episode(domain="http").append([to_step(to_action(request), reply, request.origin)])
    assert written.arguments == {name: placeholder(UUID)} and UUID not in log.path.read_text()


def test_a_uuid_in_the_text_of_a_url_is_hidden_only_as_a_key():
    assert UUID not in Redactor().redact(f"curl 'https://shop.invalid/items?key={UUID}'")
    assert UUID in Redactor().redact(f"curl 'https://shop.invalid/items?id={UUID}'")
