"""Small Python worlds without limit. Each has its own names, ids and wording, so a model must read its prompt."""

import re
from pathlib import Path
from pprint import pformat
from pydoc_data.topics import topics
from random import Random

from simlayer.storage.files import write_json

_WORDS = sorted(set(re.findall(r"\b[a-z]{4,9}\b", " ".join(topics.values()))))
_NOUNS = """account alarm album article asset badge batch bookmark booking branch campaign channel claim cluster coupon
course device draft driver grant invoice job lead lesson license loan locker meter order parcel patient permit pet plan
playlist policy poll product queue quote recipe refund report room route sample seat sensor shift shipment survey
tenant token tour vendor visit volume voucher webhook widget zone""".split()  # noqa: SIM905
_VERBS = {
    "create": ("create add register open new", "created added registered saved stored"),
    "get": ("get read show fetch describe", "found loaded"),
    "update": ("update edit change set patch", "updated changed modified saved"),
    "delete": ("delete remove drop discard", "deleted removed dropped discarded"),
    "list": ("list search find query", "found listed"),
}
_ENDINGS = [("close", "closed"), ("approve", "approved"), ("archive", "archived"), ("cancel", "cancelled")]
_SENTENCES = (
    "{Noun} {{key}} {done}",
    "{Noun} '{{label}}' was {done} successfully.",
    "{Done} {noun} {{key}} ({{label}})",
    'Successfully {done} {noun} "{{label}}" with {key} {{key}}',
    "{word}: {noun} {{key}} has been {done}.",
    "OK, {done} [{{key}}] {{label}} in {word}",
    "{Done}.",
)
_REASONS = {
    "missing": ("{Noun} {{key}} not found", "No {noun} with {key} '{{key}}'", "unknown {noun}: {{key}}", "Not Found"),
    "taken": ("{Noun} '{{label}}' already exists", "duplicate {label}: {{label}}", "That {label} is taken"),
    "finished": ("{Noun} {{key}} is already {ended}", "cannot {end} {{key}} twice", "Invalid transition to {ended}"),
}


def write_world(folder: Path, seed: int) -> None:
    random = Random(f"world {seed}")
    design, schemas, values = _design(random)
    source = Path(__file__).with_name("record_tools.py").read_text(encoding="utf-8")
    state = {design["table"]: {}}
    for number in random.sample(range(1, design["first"]), random.randint(2, 4)):
        record = {name: random.choice(choices) for name, choices in values.items()}
        blanks = {"number": number, "hex": f"{random.getrandbits(32):08x}"}
        key = design["ids"].format(**blanks) if design["ids"] else number
        state[design["table"]][str(key)] = {design["key"]: key} | record
    keys = [record[design["key"]] for record in state[design["table"]].values()]
    folder.mkdir(exist_ok=True)
    (folder / "tools.py").write_text(source.replace("DESIGN = {}", f"DESIGN = {pformat(design, sort_dicts=False)}"))
    write_json(folder / "state.json", state)
    generated = {"id": {"kind": "id", "form": "[0-9a-f]{8}"}} if "hex" in design["ids"] else {}
    spec = {"format": 2, "domain": "mcp", "tools": _tools(design, schemas, keys), "generated": generated}
    write_json(folder / "world.yaml", spec)


def _design(random):
    """The design, each field's schema, and each field's values."""
    pick, noun, (end, ended) = random.choice, random.choice(_NOUNS), random.choice(_ENDINGS)
    join = pick(("{}_{}".format, "{}_{}".format, lambda first, second: first + second.title()))
    key, label = pick(("id", join(noun, "id"))), pick(("name", "title", "label", "subject", join(noun, "name")))
    phase, phases = pick(("status", "state", "phase")), [pick(("open", "active", "new", "pending")), ended]
    values = {label: [" ".join(random.sample(_WORDS, random.randint(1, 2))) for _ in range(12)], phase: phases}
    schemas = {label: {"type": "string", "examples": values[label]}, phase: {"type": "string", "enum": phases}}
    editable = random.sample(_WORDS, random.randint(1, 3))
    for name in editable:
        values[name] = pick((random.sample(_WORDS, 4), random.sample(range(500), 8), [False, True]))
        schemas[name] = {"enum": values[name]}
    words = {"noun": noun, "Noun": noun.title(), "key": key, "label": label, "end": end, "ended": ended}
    verbs = {job: [pick(each.split()) for each in forms] for job, forms in _VERBS.items()} | {"finish": [end, ended]}
    line = pick((None, None, None, "{key}: {value}", "{key}={value}", "**{key}** {value}"))
    design = {
        "table": f"{noun}s",
        "key": key,
        "label": label,
        "tools": {job: join(verb, noun + "s" * (job == "list")) for job, (verb, _) in verbs.items()},
        "ids": pick(("", "", noun[:3].upper() + "-{number}", noun[0] + "_{hex}", "{hex}")),
        "first": random.randint(5, 400),
        "unique": random.random() < 0.5,
        "defaults": {name: choices[0] for name, choices in values.items()},
        "editable": editable,
        "finished": (phase, ended),
        "brief": [key, label, phase][: random.randint(2, 3)],
        "spelling": pick(("spaced", "compact", "compact", "indent2", "python")),
        "line": line,
        "between": pick((", ", " | ", "; ")),
        "bullet": pick(("- ", "* ", "", "  ")),
        "replies": {job: _reply(random, job, done, words, line is None) for job, (_, done) in verbs.items()}
        | {"none": pick((f"No {noun}s found.", f"There are no matching {noun}s", "(empty)"))},
        "reasons": {why: pick(forms).format(**words) for why, forms in _REASONS.items()},
        "codes": {why: pick((random.randint(400, 430), pick(_WORDS).upper())) for why in _REASONS},
        "error": pick(
            ("{why}", "Error: {why}", "Failed ({code}): {why}")
            if line
            else ("Error {code}: {why}", {"error": "{why}"}, {"ok": False, "code": "{code}", "message": "{why}"})
        ),
        "flags_errors": random.random() < 0.7,
    }
    return design, schemas, values


def _reply(random, job, done, words, as_json):
    pick, noun = random.choice, words["noun"]
    sentence = pick(_SENTENCES).format(**words, done=done, Done=done.title(), word=pick(_WORDS))
    fixed = pick(({}, {"success": True}, {"status": "ok"}, {pick(_WORDS): pick(_WORDS)}, {pick(_WORDS): None}))
    if job == "list" and as_json:
        items, count = pick(("items", "results", f"{noun}s")), pick(("count", "total"))
        return pick(("{items}", fixed | {items: "{items}"}, fixed | {count: "{count}", items: "{items}"}))
    if job == "list":
        return pick(("{items}", f"Found {{count}} {noun}(s):\n{{items}}", f"{noun.title()}s\n\n{{items}}"))
    whole = pick(("{record}", fixed | {pick(("data", "result", noun)): "{record}"}) if as_json else ("{record}",))
    if job == "get":
        return whole if as_json else pick((whole, f"{noun.title()} {{key}}\n---\n{{record}}"))
    if as_json:
        return pick((whole, whole, fixed | {"message": sentence}, fixed | {words["key"]: "{key}", done: True}))
    return pick((sentence, sentence, f"{sentence}\n{{record}}"))


def _tools(design, schemas, keys):
    label, editable, phase = design["label"], design["editable"], design["finished"][0]
    key = design["key"]
    schemas = schemas | {key: {"type": "string", "examples": keys} if design["ids"] else {"enum": _near(keys, design)}}
    takes = {
        "create": ([label], editable),
        "update": ([key, editable[0]], editable[1:]),
        "list": ([], [phase, editable[0]]),
    }
    tools = []
    for job, name in design["tools"].items():
        required, optional = takes.get(job, ([key], []))
        inputs = {"type": "object", "properties": {n: schemas[n] for n in required + optional}, "required": required}
        tools.append({"name": name, "inputSchema": inputs, "annotations": {"readOnlyHint": job in ("get", "list")}})
    return tools


def _near(keys, design):
    """The numbers worth asking for: those in use at the start, and the next two."""
    return [*keys, design["first"], design["first"] + 1]
