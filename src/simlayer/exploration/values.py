"""Arguments for a tool, from its schema and from the values that the environment has shown so far."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from random import Random

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Observation
from simlayer.core.schemas import Schema
from simlayer.core.state import get_in, leaves
from simlayer.world.dependence import words

_WORDS = "amber birch cedar delta ember fjord garnet harbor indigo juniper kestrel lagoon maple nickel olive".split()  # noqa: SIM905
_PATH_WORDS = frozenset({"path", "file", "filename", "dir", "directory", "folder", "source", "destination", "cwd"})
_PROSE_WORDS = frozenset({"content", "text", "message", "description", "body", "note", "comment", "observation"})
_TOKEN = re.compile(r"[\w/~][\w./:@~+-]*[\w/]|\w")
_QUOTED = re.compile(r"""(?<!\w)['"`]([\w.:/ -]{1,40})['"`](?!\w)""")
_KEPT = 200  # values under one name
_READ = 500  # values from one reply


class Values:
    """The values that calls accepted and replies showed, by the name that they came under, newest last."""

    def __init__(self, random: Random, given: Mapping[str, Sequence[Json]], hints: Iterable[str]) -> None:
        self._random, self._given = random, given
        self._accepted: dict[str, list[Json]] = {}
        self._seen: dict[str, list[Json]] = {}
        self._tried: Counter[tuple[str, str, str]] = Counter()
        self._worked: Counter[tuple[str, str, str]] = Counter()
        self.picks: dict[tuple[str, str, str], Json] = {}  # where the call in hand got its values
        for hint in hints:
            self._keep_token(hint)

    def learn(self, tool: str, arguments: JsonObject, reply: Observation) -> None:
        picks, self.picks = self.picks, {}
        if reply.failed:  # an error that quotes a value tells which one was wrong
            self._tried.update([key for key, value in picks.items() if str(value) in reply.text] or list(picks))
            return
        self._tried.update(list(picks))
        self._worked.update(list(picks))
        for name, value in _named_leaves(arguments):
            _keep(self._accepted, _stem(name), value)
            _keep(self._accepted, f"{tool} {name}", value)
        if (data := jsontext.parsed(reply.text)) is NOT_JSON:
            self._read_text(reply.text[:20_000], arguments)
        for part in (data, reply.structured):
            for name, value in _named_leaves(part) if isinstance(part, dict | list) else ():
                _keep(self._seen, _stem(name), value)
                if _kind(name) == "path" and isinstance(value, str):
                    self._keep_path(value)
                _keep(self._seen, _kind(name), value)
                _keep(self._seen, "", value)

    def arguments(self, tool: str, schema: Schema) -> JsonObject:
        for _ in range(5):
            self.picks.clear()
            made = self._make(tool, "", {"type": "object"} | schema.data, schema.data, 0)
            if isinstance(made, dict) and schema.problem(made) is None:
                return made
        return plain if isinstance(plain := schema.example(), dict) else {}

    def _read_text(self, text: str, arguments: JsonObject) -> None:
        folders = [v for name, v in arguments.items() if _kind(name) == "path" and isinstance(v, str)]
        for line in islice(text.split("\n"), _READ):
            label, colon, rest = line.partition(": ")
            if colon and 0 < len(words(label)) <= 2 and rest.strip():
                _keep(self._seen, _stem(label), rest.strip())
            tokens = _TOKEN.findall(line)
            for token in tokens:
                self._keep_token(token)
            # A listing of a folder has a name on each line, after at most a marker.
            if 0 < len(tokens) <= 2 and not colon and line.endswith(tokens[-1]):
                _keep(self._seen, "", tokens[-1])
                if len(folders) == 1 and _is_folder(folders[0]) and "/" not in tokens[-1]:
                    self._keep_path(f"{folders[0].rstrip('/')}/{tokens[-1]}")

    def _keep_path(self, path: str) -> None:
        _keep(self._seen, "folder" if _is_folder(path) else "file", path)

    def _keep_token(self, token: str) -> None:
        if "://" in token:
            _keep(self._seen, "url", token)
        elif token.startswith("/") or re.fullmatch(r"[\w./-]+\.[a-z]{1,4}", token):
            self._keep_path(token)
        elif token.isdecimal() and len(token) < 16:
            _keep(self._seen, "id", int(token))
        elif re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{4,}", token):
            _keep(self._seen, "id", token)
            _keep(self._seen, "", token)

    def _make(self, tool: str, name: str, schema: Json, root: JsonObject, depth: int) -> Json:
        random = self._random
        if self._given.get(name):
            return random.choice(self._given[name])
        if depth > 12:
            return None
        schema = schema if isinstance(schema, dict) else {}
        if isinstance(reference := schema.get("$ref"), str):
            return self._make(tool, name, get_in(root, reference.split("/")[1:], None), root, depth + 1)
        if "const" in schema:
            return schema["const"]
        if isinstance(choices := schema.get("enum"), list) and choices:
            return random.choice(choices)
        if isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list) and "properties" not in schema:
            useful = [option for option in options if option != {"type": "null"}] or options
            return self._make(tool, name, random.choice(useful), root, depth + 1)
        kind = schema.get("type") or ("object" if "properties" in schema else "string")
        match random.choice([k for k in kind if k != "null"] or ["null"]) if isinstance(kind, list) else kind:
            case "object":
                fields, required = schema.get("properties"), schema.get("required")
                return {
                    key: self._make(tool, key, part, root, depth + 1)
                    for key, part in (fields.items() if isinstance(fields, dict) else ())
                    if (isinstance(required, list) and key in required) or key in self._given or random.random() < 0.25
                }
            case "array":
                least = _number(schema, "minItems", 0)
                count = min(max(least, random.choice((1, 1, 2))), _number(schema, "maxItems", 100), 100)
                return [self._make(tool, name, schema.get("items"), root, depth + 1) for _ in range(int(count))]
            case "boolean":
                return random.random() < 0.5
            case "integer" | "number":
                return self._integer(tool, name, schema)
            case "string":
                return self._string(tool, name, schema)
        return None

    def _integer(self, tool: str, name: str, schema: JsonObject) -> Json:
        low, high = _number(schema, "minimum", None), _number(schema, "maximum", None)
        small = self._random.randint(1, 5) + (low - 1 if low is not None and low > 1 else 0)
        small = small if high is None else min(small, high)
        # Only ids are reused. Another number may be a duration or a size, so it stays small.
        return self._pick(tool, name, int, [], small) if _kind(name) == "id" else small

    def _string(self, tool: str, name: str, schema: JsonObject) -> Json:
        examples = schema["examples"] if isinstance(schema.get("examples"), list) else []
        documented = [schema.get("default"), *examples, *_QUOTED.findall(str(schema.get("description", "")))]
        return self._pick(tool, name, str, documented, self._invented(name, schema.get("format")))

    def _invented(self, name: str, form: Json) -> str:
        random, kind = self._random, _kind(name)
        word = f"{random.choice(_WORDS)}{random.randint(1, 99)}"
        if kind == "path":
            folders = self._seen.get("folder")
            return (f"{random.choice(folders).rstrip('/')}/" if folders else "") + word + random.choice(("", ".txt"))
        if kind == "url" or form == "uri":
            return f"https://example.com/{word}"
        if kind == "email" or form == "email":
            return f"{word}@example.com"
        if isinstance(form, str) and (example := Schema({"type": "string", "format": form}, name).example()):
            return str(example)
        return " ".join(random.sample(_WORDS, 3)) if kind in _PROSE_WORDS else word

    def _pick(self, tool: str, name: str, kind: type, documented: list[Json], invented: Json) -> Json:
        """Each source of values has a prior weight, scaled by how often it has worked for this argument."""
        sort = _kind(name)
        sources = {
            "documented": (6, documented),
            "invented": (8 if sort in _PROSE_WORDS else 3, [invented]),
            "worked here": (1, self._accepted.get(f"{tool} {name}", [])),
            "worked elsewhere": (2, self._accepted.get(_stem(name), [])),
            "same name": (3, self._seen.get(_stem(name), [])),
        }
        if sort == "path":
            sources |= {"file": (4, self._seen.get("file", [])), "folder": (4, self._seen.get("folder", []))}
        else:
            sources["same kind"] = 4, self._seen.get(sort, [])
        if sort not in ("path", "url"):
            sources |= {"a name": (2, self._seen.get("name", [])), "anything": (1, self._seen.get("", []))}
        pools = {source: [v for v in found if type(v) is kind] for source, (_, found) in sources.items()}
        keys = [(tool, name, source) for source, pool in pools.items() if pool]
        weights = [sources[key[2]][0] * ((1 + self._worked[key]) / (1 + self._tried[key])) ** 2 for key in keys]
        (key,) = self._random.choices(keys, weights)
        pool = pools[key[2]]
        # What was seen last is the likeliest to exist still.
        self.picks[key] = self._random.choice(pool[-4:] if self._random.random() < 0.6 else pool)
        return self.picks[key]


def parse_values(values: Iterable[str]) -> dict[str, list[Json]]:
    """The choices for each argument, from `NAME=VALUE` options."""
    given: dict[str, list[Json]] = {}
    for pair in values:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise InputError(f"--value takes NAME=VALUE, not {pair!r}")
        given.setdefault(name, []).append(text if (value := jsontext.parsed(text)) is NOT_JSON else value)
    return given


def _named_leaves(data: Json) -> list[tuple[str, Json]]:
    found = islice(leaves(data), _READ)
    return [(next((key for key in reversed(path) if isinstance(key, str)), ""), value) for path, value in found]


def _keep(pools: dict[str, list[Json]], name: str, value: Json) -> None:
    if type(value) is int or (isinstance(value, str) and 0 < len(value) <= 300 and "\n" not in value):
        pool = pools.setdefault(name, [])
        if value in pool:
            pool.remove(value)
        pool.append(value)
        del pool[:-_KEPT]


def _is_folder(path: str) -> bool:
    return "." not in path.rpartition("/")[2]


def _stem(name: str) -> str:
    return "_".join(word.removesuffix("s") for word in words(name))


def _kind(name: str) -> str:
    """What sort of thing a field holds, by the last word of its name."""
    last = _stem(name).rpartition("_")[2]
    if last in _PATH_WORDS:
        return "path"
    return {"uri": "url", "link": "url", "sha": "id", "hash": "id", "revision": "id", "number": "id"}.get(last, last)


def _number(schema: JsonObject, key: str, default: int | None) -> Json:
    return schema[key] if type(schema.get(key)) in (int, float) else default
