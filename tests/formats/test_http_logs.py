"""HTTP Archives and vcrpy's cassettes."""

import base64
import json

import pytest
import requests
import vcr

import simlayer
from simlayer.core.redaction import Redactor
from simlayer.formats.importer import import_logs

TOKEN = "MadeUpOnly4711"


def imported(path):
    result = import_logs([path], path.with_name("e.jsonl"), redactor=Redactor([]))
    return simlayer.read_episodes(result.output), {each.reason: each.count for each in result.skipped}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_a_cassette_gives_the_steps_that_a_recording_does(json_server, tmp_path, name):
    post = requests.post(f"{json_server.url}/posts", json={"title": "é, and compressed " * 90}).json()

    def traffic():
        for path in (f"/posts/{post['id']}", "/users?name=bo", "/posts/9999"):
            requests.get(json_server.url + path, headers={"Authorization": f"Bearer {TOKEN}"})

    with vcr.use_cassette(tmp_path / name, serializer=name[2:], decode_compressed_response=name == "a.json"):
        traffic()
    with simlayer.intercept(json_server.url, record=tmp_path / "direct.jsonl"):
        traffic()
    (episode,), _ = imported(tmp_path / name)
    assert (episode.domain, episode.steps) == ("http", simlayer.read_episodes(tmp_path / "direct.jsonl")[0].steps)


def entry(second, method, url, content, sent=None, status=200):
    request = {"method": method, "url": url, "headers": [{"name": "x-api-key", "value": TOKEN}], "postData": sent}
    response = {"status": status, "content": {"mimeType": "application/json", "size": 9, **content}}
    return {"startedDateTime": f"2026-01-01T00:00:0{second}Z", "request": request, "response": response}


def archive(tmp_path, *entries):
    (path := tmp_path / "a.har").write_text(json.dumps({"log": {"entries": entries}}, indent=1), encoding="utf-8-sig")
    return path


def test_an_archive_gives_its_api_calls_in_the_order_of_their_start(tmp_path):
    form = {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "title", "value": "a b"}]}
    echo = base64.b64encode(json.dumps({"seen": TOKEN}).encode()).decode()
    (episode,), skipped = imported(
        archive(
            tmp_path,
            entry(2, "GET", "https://a.example/notes/17", {"text": echo, "encoding": "base64"}),
            entry(1, "POST", "https://a.example/notes", {"text": '{"id": 17}'}, form, 201),
            entry(3, "GET", "https://cdn.example/app.css", {"text": "p {}", "mimeType": "text/css"}),
            entry(4, "GET", "https://a.example/notes", {}),
            entry(5, "GET", "https://a.example/notes", {}, status=0),
        )
    )
    made, read = episode.steps
    assert (made.tool, made.arguments["body"], made.server) == ("POST /notes", {"title": "a b"}, None)
    assert (read.tool, read.arguments) == ("GET /notes/{id}", {"id": 17})
    assert "seen" in read.observation
    assert TOKEN not in read.observation
    assert list(skipped.values()) == [1, 1, 1]


def test_requests_to_a_model_give_the_tool_calls_in_them(tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": "2"}]
    sent = {"mimeType": "application/json", "text": json.dumps({"model": "m", "messages": messages})}
    (episode,), _ = imported(archive(tmp_path, entry(1, "POST", "https://m.example/chat", {"text": "{}"}, sent)))
    assert [(step.tool, step.observation) for step in episode.steps] == [("add", "2")]


def test_a_broken_cassette_gets_its_line(tmp_path):
    (path := tmp_path / "a.yaml").write_text("interactions:\n- request:\n    body: 'cut off\n")
    with pytest.raises(simlayer.InputError, match=r"a\.yaml:4: not a whole cassette"):
        imported(path)
