"""The real REST servers that `tests/setup/programs.sh` installs, each on loopback with a little data in it.

`tests/conftest.py` makes them the session fixtures `gitea`, `kinto` and `json_server`. Tests share them, so each
works on records of its own.
"""

import base64
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import httpx2
from support import ROOT, missing

TOOLS = ROOT / ".tools"
KINTO_USER = ("tester", "only-for-tests-1")
GITEA_LABELS = ["bug", "docs", "idea"]


@dataclass
class Api:
    url: str  # with no path
    headers: dict = field(default_factory=dict)  # its credentials
    spec: str | None = None  # the path at which it publishes its spec

    def client(self, url=None, episode=None):
        """A client of this API, or of a proxy or a world at `url`."""
        headers = self.headers | ({"X-Simlayer-Episode": episode} if episode else {})
        return httpx2.Client(base_url=url or self.url, headers=headers, trust_env=False, timeout=60)


def program(name, path):
    if not (TOOLS / name / ".pins").exists():
        needs = ", which needs micromamba for it" if name == "gitea" else ""
        missing(f".tools/{name} is not installed; run tests/setup/programs.sh{needs}")
    return str(TOOLS / name / path)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, port, folder, env=None):
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        for _ in range(1200):
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@contextmanager
def running_json_server(folder):
    """It has `/users`, and empty `/posts` and `/comments`."""
    users = [{"id": number, "name": name} for number, name in enumerate(["ada", "bo", "cy"], 1)]
    (folder / "db.json").write_text(json.dumps({"users": users, "posts": [], "comments": []}))
    script = program("json-server", "node_modules/json-server/lib/cli/bin.js")
    node, port = shutil.which("node") or missing("node is not installed"), free_port()
    with running([node, script, "db.json", "--host", "127.0.0.1", "--port", str(port), "--quiet"], port, folder) as url:
        yield Api(url)


@contextmanager
def running_kinto(folder):
    """Its API is under `/v1`. It has the bucket `shop`, with the empty collection `orders`."""
    port = free_port()
    (folder / "kinto.ini").write_text(
        f"""
[server:main]
use = egg:waitress#main
listen = 127.0.0.1:{port}
[app:main]
use = egg:kinto
multiauth.policies = basicauth
kinto.userid_hmac_secret = only-for-tests
kinto.bucket_create_principals = system.Authenticated
"""
        + "".join(f"kinto.{part}_backend = kinto.core.{part}.memory\n" for part in ("storage", "cache", "permission"))
    )
    with running([program("kinto", "bin/pserve"), "kinto.ini"], port, folder) as url:
        credentials = base64.b64encode(":".join(KINTO_USER).encode()).decode()
        api = Api(url, {"Authorization": f"Basic {credentials}"}, "/v1/__api__")
        with api.client() as client:
            for path in ("/v1/buckets/shop", "/v1/buckets/shop/collections/orders"):
                client.put(path, json={}).raise_for_status()
        yield api


@contextmanager
def running_gitea(folder):
    """Its API is under `/api/v1`. The user `tester` has the repositories `site` and `app`, with `GITEA_LABELS`."""
    port = free_port()
    (folder / "app.ini").write_text(
        f"""
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""
    )
    gitea = [program("gitea", "bin/gitea"), "--work-path", str(folder), "--config", str(folder / "app.ini")]
    env = os.environ | {"HOME": str(folder), "USER": os.environ.get("USER", "root")}
    with running([*gitea, "web"], port, folder, env) as url:
        user = "--username tester --email tester@example.com --random-password --must-change-password=false"
        create = [*gitea, "admin", "user", "create", *user.split(), "--access-token"]
        token = subprocess.run(create, env=env, check=True, capture_output=True, text=True).stdout.split()[-1]
        api = Api(url, {"Authorization": f"token {token}"}, "/swagger.v1.json")
        with api.client() as client:
            for name in ("site", "app"):
                client.post("/api/v1/user/repos", json={"name": name}).raise_for_status()
                for label in GITEA_LABELS:
                    body = {"name": label, "color": "#336699"}
                    client.post(f"/api/v1/repos/tester/{name}/labels", json=body).raise_for_status()
        yield api
