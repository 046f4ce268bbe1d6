"""Recording real REST servers, and standing in for them."""

import json
import subprocess
from pathlib import Path
from random import Random

import pytest
import rest_traffic
from rest_programs import listening
from rest_servers import KINTO_USER, program
from support import run_cli

from simlayer.learn.learner import learn_folder

pytestmark = pytest.mark.slow

# These are the connection's or the moment's, and a changed address changes the length.
_VOLATILE = (
    "date",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "content-length",
    "content-encoding",
    "set-cookie",
)


def seen(response, address):
    headers = {name: value.replace(address, "@") for name, value in response.headers.items() if name not in _VOLATILE}
    return response.status_code, headers, response.content.replace(address.encode(), b"@")


@pytest.mark.parametrize("name", ["json_server", "kinto", "gitea"])
def test_direct_and_proxied_requests_get_equal_replies(name, request, tmp_path):
    api, file, compared = request.getfixturevalue(name), tmp_path / "episodes.jsonl", []

    def compare(response):
        """A request that changes nothing is made again, directly."""
        if response.request.method == "GET" or response.is_error:
            response.read()
            again = direct.request(response.request.method, response.request.url.raw_path.decode())
            assert seen(response, proxy.url) == seen(again, api.url)
            compared.append(response.status_code)

    with (
        listening("record", "--rest", api.url, "-o", file) as proxy,
        api.client() as direct,
        api.client(proxy.url) as client,
    ):
        client.event_hooks["response"].append(compare)
        getattr(rest_traffic, name)(client, Random(0), 40)
        client.get("/no/such/path")
    assert compared.count(200) > 8 and 404 in compared
    assert not any(value.split()[-1] in file.read_text() for value in api.headers.values())


def official_client(url):
    command = [program("kinto", "bin/python"), Path(__file__).with_name("kinto_client.py"), url, *KINTO_USER]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def kinto_world(kinto, tmp_path_factory):
    """Its recordings hold none of the official client's records."""
    folder = tmp_path_factory.mktemp("kinto_world")
    with kinto.client() as client:
        client.put("/v1/buckets/shop/collections/official")
    with listening("record", "--rest", kinto.url, "-o", folder / "e.jsonl") as proxy:
        for number in range(8):
            with kinto.client(proxy.url, f"e{number}") as client:
                rest_traffic.kinto(client, Random(number), collection="official")
                for n in range(2):  # the official client chooses its records' ids
                    data = {"item": f"chosen {number}", "state": "new", "total": 10 * number + n}
                    path = f"/v1/buckets/shop/collections/official/records/{Random(2 * number + n).randbytes(8).hex()}"
                    client.put(path, json={"data": data}, headers={"If-None-Match": "*"})
    learn_folder([folder / "e.jsonl"], folder / "world")
    return folder / "world"


def test_the_official_client_runs_against_a_learned_kinto_world(kinto_world):
    with listening("serve", kinto_world, "--rest") as served:
        assert official_client(served.url) == {"read": 2000, "gone": 404, "pages": [[1002, 1003, 1004], [2000]]}


def test_shadow_and_check_compare_the_world_with_the_real_api(kinto, kinto_world, tmp_path):
    header = f"Authorization: {kinto.headers['Authorization']}"
    options = ["--against", "--rest", kinto.url, "--header", header, "--steps", 10, "--json"]
    done = run_cli("check", kinto_world, *options)
    assert done.stdout and json.loads(done.stdout)["steps"] == 10, done.stderr
    file = tmp_path / "e.jsonl"
    with (
        listening("shadow", kinto_world, "--rest", kinto.url, "-o", file, "--json", "--drain", 60) as shadow,
        kinto.client(shadow.url) as client,
    ):
        path = "/v1/buckets/shop/collections/official/records"
        made = client.post(path, json={"data": {"item": "a b", "state": "new", "total": 5}}).json()["data"]
        client.get(f"{path}/{made['id']}")
    assert [tool["agreement"] for tool in json.loads(shadow.out)["tools"]] == [1, 1]
