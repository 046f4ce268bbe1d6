"""A request as a call, a response as a reply, and back."""

import base64
import gzip
import hashlib
import json

import httpx2
import pytest

from simlayer.core.http import (
    Request,
    Response,
    Routes,
    credentials_of,
    route_tool,
    to_action,
    to_observation,
    to_request,
    to_response,
    to_step,
)
from simlayer.core.http.paging import with_offsets
from simlayer.core.records import Action, Observation

REAL, SERVED = "https://api.example.test", "http://127.0.0.1:81"
JSON = ("Content-Type", "application/json; charset=utf-8")


def sent(method, path, **options):
    request = httpx2.Request(method, REAL + path, **options)
    return Request(method, str(request.url), request.headers.multi_items(), request.read())


@pytest.mark.parametrize(
    ("given", "tool", "arguments"),
    [
        (sent("GET", "/v2/tickets/12?open=true&n=007"), "GET /v2/tickets/{id}", {"id": 12, "open": True, "n": "007"}),
        (sent("GET", "/a/1/b/2?id=3&x=a&x=b"), "GET /a/{a_id}/b/{id}", {"a_id": 1, "id": 2, "?id": 3, "x": ["a", "b"]}),
        (sent("GET", "/files/a%2Fb%20c"), "GET /files/{id}", {"id": "a/b c"}),
        (sent("POST", "/t", json={"id": 1}), "POST /t", {"body": {"id": 1}}),
        (
            sent("PUT", "/t", json="x", headers={"If-Match": '"7"', "User-Agent": "me"}),
            "PUT /t",
            {"body": "x", "headers": {"if-match": 7}},
        ),
        (
            sent("POST", "/t", data={"n": "2", "s": "é &"}),
            "POST /t",
            {"body": {"n": 2, "s": "é &"}, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        ),
        (
            sent("POST", "/t", data={"n": "2"}, files={"f": ("a.png", b"\xff\r\n\0", "image/png")}),
            "POST /t",
            {
                "body": {
                    "n": 2,
                    "f": {"filename": "a.png", "content_type": "image/png", "content": {"base64": "/w0KAA=="}},
                },
                "headers": {"content-type": "multipart/form-data"},
            },
        ),
        (
            sent("POST", "/t", content=b"{broken", headers={"Content-Type": "application/json"}),
            "POST /t",
            {"body": "{broken", "headers": {"content-type": "application/json"}},
        ),
        (
            sent("POST", "/t", content=gzip.compress(b"[1]"), headers=[JSON, ("Content-Encoding", "gzip")]),
            "POST /t",
            {"body": [1]},
        ),
    ],
)
def test_a_request_is_a_call_and_the_call_is_that_request(given, tool, arguments):
    action = to_action(given)
    assert action == Action(tool, arguments)
    assert to_action(to_request(action, SERVED)) == action


def test_credentials_are_left_out_and_named_for_the_redactor():
    basic = "Basic " + base64.b64encode(b"ann:basic-secret").decode()
    headers = [("Authorization", basic), ("X-Api-Key", "header-secret"), ("Cookie", "s=cookie-secret-1")]
    request = Request("GET", "https://ann:url-secret@h.test/t?api_key=query-secret&page_token=abc&key=color", headers)
    assert to_action(request) == Action("GET /t", {"page_token": "abc", "key": "color"})
    expected = {"basic-secret", "header-secret", "cookie-secret-1", "query-secret", "url-secret"}
    assert expected <= set(credentials_of(request))


def test_named_routes_decide_the_tool_and_the_types():
    text = {"type": "string"}
    names = ["GET /users/{name}", "GET /users/me", "GET /raw/{+path}", "GET /diff/{sha}.{kind}"]
    routes = Routes(route_tool(name, {"name": text}) for name in names)
    calls = [to_action(sent("GET", path), routes) for path in ("/users/42", "/users/me", "/raw/a/b", "/diff/ab.patch")]
    assert [call.tool for call in calls] == names
    assert [call.arguments for call in calls] == [{"name": "42"}, {}, {"path": "a/b"}, {"sha": "ab", "kind": "patch"}]
    assert (
        routes.routed(Action("GET /users/{id}", {"id": 42})) == routes.routed(Action("GET /users/42", {})) == calls[0]
    )


def test_a_reply_has_the_status_and_headers_that_matter_and_the_serving_address():
    link = f'<{REAL}/t?q=a&page=2>; rel="next", <{REAL}/t?q=a&page=9>; rel="last"'
    headers = [JSON, ("Link", link), ("X-Total-Count", "17"), ("ETag", '"v3"'), ("Set-Cookie", "a=b"), ("Date", "now")]
    body = [{"url": f"{REAL}/t/1", "other": f"{REAL}.example/t/1"}]
    reply = to_observation(Response(200, headers, json.dumps(body).encode()), REAL, [("q", "a")])
    pages = {"next": {"page": 2}, "last": {"page": 9}}
    assert json.loads(reply.text)["headers"] == {"etag": "v3", "link": pages, "x-total-count": 17}
    served = to_response(reply, f"{SERVED}/t?q=a")
    assert dict(served.headers)["link"] == link.replace(REAL, SERVED)
    assert dict(served.headers)["etag"] == '"v3"'
    assert json.loads(served.body) == [{"url": f"{SERVED}/t/1", "other": f"{REAL}.example/t/1"}]


@pytest.mark.parametrize(("kind", "body"), [("text/csv", b"a,b\r\n"), ("image/png", b"\x89PNG"), ("text/plain", b"1")])
def test_other_bodies_come_back_as_they_were(kind, body):
    served = to_response(to_observation(Response(200, [("Content-Type", kind)], body), REAL), SERVED)
    assert (served.body, dict(served.headers)["content-type"]) == (body, kind)


def test_an_etag_that_hashes_the_body_is_computed_again():
    headers = [JSON, ("ETag", f'W/"{hashlib.md5(b"[1]").hexdigest()}"')]
    reply = to_observation(Response(200, headers, b"[1]"), REAL)
    other = Observation(reply.text.replace("[1]", "[2]"))
    assert dict(to_response(reply, SERVED).headers)["etag"] != dict(to_response(other, SERVED).headers)["etag"]


def test_a_header_cannot_hold_a_line_break():
    reply = Observation(json.dumps({"status": 302, "headers": {"location": "/a\r\nx: é"}}))
    assert dict(to_response(reply, SERVED).headers)["location"] == "/a%0D%0Ax: %C3%A9"


def test_a_passing_failure_is_not_taken_for_the_routes_answer():
    read, login = Action("GET /t", {}), Action("POST /login", {"body": {"password": "x"}})
    assert [to_step(read, Response(status), REAL).is_truth for status in (404, 401, 429, 503)] == [True] + [False] * 3
    assert to_step(login, Response(401), REAL).is_truth


def test_an_opaque_cursor_becomes_the_count_of_items_before_it():
    def page(query, following):
        headers = [JSON, ("Next-Page", f"{REAL}/t?size=2&after={following}")]
        return to_step(to_action(sent("GET", f"/t?size=2{query}")), Response(200, headers, b'{"data": [1, 2]}'), REAL)

    steps = with_offsets([page("", "xq"), page("&after=xq", "zk")])
    assert steps[1].arguments == {"size": 2, "after": 2}
    served = to_response(steps[1].reply, f"{SERVED}/t?size=2&after=2")
    assert dict(served.headers)["next-page"] == f"{SERVED}/t?size=2&after=4"


def test_a_call_may_be_written_with_its_query():
    routed = Routes([route_tool("GET /notes/{id}")]).routed(Action("GET /notes/7?full=true", {}))
    assert routed == Action("GET /notes/{id}", {"id": 7, "full": True})
