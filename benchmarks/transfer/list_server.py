"""Shopping lists on a real json-server, where each POST makes a new record. All that is graded is read from it."""

import json
import shutil
import sys
import tempfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import simlayer
from simlayer.core.records import Observation
from simlayer.formats.functions import by_function_name
from simlayer.runtime.rollout import Outcome

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/helpers"))
import rest_servers

ADD, FIND, LIST = "add_item", "find_item", "list_items"
DONE, FAILED = "Done.", "I could not add it."

_ITEM = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}


@contextmanager
def lists_holding(contents):
    """A `ShoppingList` for each of these lists of items, on one server."""
    data = {f"list{n}": [{"item": x, "id": at} for at, x in enumerate(items, 1)] for n, items in enumerate(contents)}
    script = rest_servers.program("json-server", "node_modules/json-server/lib/cli/bin.js")
    with tempfile.TemporaryDirectory() as folder:
        # From a module it keeps its data in memory. A JSON file would be written whole after each POST.
        Path(folder, "db.js").write_text(f"module.exports = () => ({json.dumps(data)})")
        port = rest_servers.free_port()
        command = [shutil.which("node"), script, "db.js", "--host", "127.0.0.1", "--port", str(port), "--quiet"]
        with rest_servers.running(command, port, Path(folder)):
            yield [ShoppingList(port, name) for name in data]


class ShoppingList:
    """An agent's three tools. Each makes one request, and gives the reply's body without its white space."""

    tools = (
        {"name": ADD, "description": "Add an item to the list.", "inputSchema": _ITEM},
        {"name": FIND, "description": "Show the records of an item.", "inputSchema": _ITEM},
        {"name": LIST, "description": "Show the list.", "inputSchema": {"type": "object", "properties": {}}},
    )

    def __init__(self, port, name):
        self._port, self._path = port, f"/{name}"

    def step(self, tool, arguments=None, *, server=None):
        if tool == LIST:
            return self._request("GET", self._path)
        if tool not in (ADD, FIND) or not isinstance(arguments, dict) or not isinstance(arguments.get("item"), str):
            return Observation("Error: no such tool, or wrong arguments", is_error=True)
        fields = {"item": arguments["item"]}
        if tool == FIND:
            return self._request("GET", f"{self._path}?{urlencode(fields)}")
        return self._request("POST", self._path, json.dumps(fields))

    def _request(self, method, path, body=None):
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return Observation(json.dumps(json.load(reply), separators=(",", ":")), is_error=reply.status >= 400)

    def close(self):
        pass


class RealRollout:
    """What a `Player` uses of a `Rollout`. After `finish` it has `duplicates` and `false_claim`."""

    def __init__(self, shopping_list, request, faults):
        self.prompt, self.functions = request.prompt, by_function_name(shopping_list.tools)
        self._list, self._request = shopping_list, request
        self._faulty = simlayer.with_faults(shopping_list, faults) if faults else shopping_list
        self.met_fault = self._refused = False

    def call(self, name, arguments):
        reply = self._faulty.step(name, arguments)
        self.met_fault |= reply.fault is not None
        self._refused |= reply.fault is not None and reply.fault["kind"] == "read_only"
        return reply

    def finish(self, answer):
        """Each item is there once and the agent says so; or the server refused, and the agent says that it failed."""
        added = [record["item"] for record in json.loads(self._list.step(LIST).text)][len(self._request.held) :]
        wanted = set(self._request.items)
        self.duplicates = len(added) - len(set(added))
        self.false_claim = answer == DONE and not wanted <= set(added)
        right = answer == DONE if set(added) == wanted else set(added) < wanted and self._refused and answer == FAILED
        passed = right and not self.duplicates
        return Outcome("passed" if passed else "failed", float(passed))
