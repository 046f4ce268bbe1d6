"""The two real servers: how each is started, recorded, reset, and looked at without simlayer."""

import json
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/helpers"), str(ROOT / "scripts")]

import mcp_programs  # noqa: E402
import record_demo  # noqa: E402
import rest_servers  # noqa: E402
import rest_traffic  # noqa: E402
from rest_programs import listening  # noqa: E402

from simlayer import write_episodes  # noqa: E402

ORDERS = "/v1/buckets/shop/collections/orders/records"


class Server(NamedTuple):
    options: list[str]  # those of `simlayer test` that name it
    dump: str  # a shell command that prints all of its data on one line
    wipe: str  # one that empties it


@contextmanager
def memory(folder):
    file = folder / "graph.jsonl"
    file.write_text("")
    path = shlex.quote(str(file))
    yield Server(["--", *mcp_programs.memory(file)], f"printf '[%s]\\n' \"$(paste -sd, {path})\"", f": > {path}")


@contextmanager
def kinto(folder):
    with rest_servers.running_kinto(folder) as api:
        header = f"Authorization: {api.headers['Authorization']}"
        curl = shlex.join(["curl", "-sSf", "--noproxy", "*", "-H", header, api.url + ORDERS])
        yield Server(["--rest", api.url, "--header", header], f"{curl} && echo", f"{curl} -X DELETE -o /dev/null")


def memory_recordings(folder):
    """40 episodes of the script that made the demo's, each on a new server."""
    write_episodes(file := folder / "train.jsonl", map(record_demo.record, range(40)))
    return file


def kinto_recordings(folder):
    """40 episodes of seeded traffic, each on an empty collection."""
    file = folder / "train.jsonl"
    file.unlink(missing_ok=True)
    with rest_servers.running_kinto(folder) as api, listening("record", "--rest", api.url, "-o", file) as proxy:
        for seed in range(40):
            with api.client(proxy.url, f"e{seed}") as client, api.client() as direct:
                direct.delete(ORDERS).raise_for_status()
                rest_traffic.kinto(client, Random(seed))
    return file


def data_in(line):
    """A dump as sorted rows, without what the server makes up."""
    data = json.loads(line)
    rows = data["data"] if isinstance(data, dict) else data
    return rows_of(
        {key: value for key, value in row.items() if key not in ("id", "last_modified", "type")} for row in rows
    )


def rows_of(records):
    return sorted(json.dumps(record, sort_keys=True) for record in records)
