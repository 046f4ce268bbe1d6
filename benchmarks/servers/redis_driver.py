"""redis-mcp-server over a Redis that is emptied for each episode. Replies are prose. It needs `redis-server`."""

import subprocess
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from phrases import AREAS, THINGS, detail, title
from services import running

import simlayer

REGISTRY, PINS, PROGRAM = "pypi", ["redis-mcp-server==0.5.1", "mcp==1.30.0"], "redis-mcp-server"
MIX = {"set": 12, "get": 12, "hset": 18, "hget": 8, "hgetall": 10, "hdel": 5, "rpush": 12, "lrange": 8, "lpop": 5}
MIX |= {"llen": 4, "delete": 6}
FIELDS = ["owner", "state", "note", "priority"]


@contextmanager
def service(program: Path, folder: Path) -> Iterator[Callable[[], simlayer.Environment]]:
    with running(lambda port: ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], folder) as port:

        def connect() -> simlayer.Environment:
            subprocess.run(["redis-cli", "-p", port, "flushall"], check=True, capture_output=True)
            return simlayer.connect([program, "--host", "127.0.0.1", "--port", port])

        yield connect


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    texts, hashes, queues = (
        [f"{kind}:{rng.choice(AREAS)}:{rng.choice(THINGS)}" for _ in "ab"] for kind in ("page", "job", "queue")
    )
    yield "hset", {"name": hashes[0], "key": rng.choice(FIELDS), "value": title(rng)}
    while True:
        move, field = rng.choices(list(MIX), list(MIX.values()))[0], rng.choice(FIELDS[: rng.randint(1, 4)])
        text, record, queue = (names[rng.random() < 0.25] for names in (texts, hashes, queues))
        arguments = {
            "set": {"key": text, "value": detail(rng)},
            "get": {"key": text},
            "hset": {"name": record, "key": field, "value": title(rng)},
            "hget": {"name": record, "key": field},
            "hgetall": {"name": record},
            "hdel": {"name": record, "key": field},
            "rpush": {"name": queue, "value": title(rng)},
            "lrange": {"name": queue, "start": 0, "stop": -1},
            "lpop": {"name": queue},
            "llen": {"name": queue},
            "delete": {"key": rng.choice([text, record, queue])},
        }
        yield move, arguments[move]
