import pytest

from simlayer import Observation, Step
from simlayer.core.jsontext import digest, same_reply
from simlayer.core.schemas import Schema


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ('{"a": 1, "b": [2]}', '{"b":[2],"a":1}', True),
        ('"\\u00e9"', '"é"', True),
        ('["\\ud83d"]', '[ "\\ud83d" ]', True),
        ("[1, 2]", "[2, 1]", False),
        ("1", "1.0", False),
        ("1", "true", False),
        ("OK", "OK\n", False),
        (str(10**30), str(10**30 + 1), False),
    ],
)
def test_exact_match_ignores_only_the_spelling_of_json(a, b, same):
    assert same_reply(a, b) is same


def test_a_record_with_half_an_emoji_has_a_digest():
    assert digest([Step("t", {}, "\ud83d")]) != digest([Step("t", {}, "\ud83e")])


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Error: no such user", True),
        ('{"error": "not found"}', True),
        ('{"error": null, "ok": true}', False),
        ("error.log\nmain.py", False),
        ("Errors: 0", False),
    ],
)
def test_a_refusal_is_recognised_from_its_text(text, failed):
    assert Observation(text).failed is failed


@pytest.mark.parametrize(
    "schema",
    [
        {
            "type": "object",
            "properties": {"a": {"enum": ["x"]}, "b": {"type": ["string", "null"]}},
            "required": ["a", "b"],
        },
        {"type": "array", "items": {"type": "string", "minLength": 2}, "minItems": 2},
        {"type": "integer", "exclusiveMinimum": 3},
        {"type": "integer", "minimum": 0.5},
        {"type": "integer", "minimum": 1, "exclusiveMaximum": 2},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "number", "maximum": -2},
        {"$defs": {"n": {"const": 4}}, "anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}]},
        {"allOf": [{"required": ["a"], "properties": {"a": {"type": "boolean"}}}, {"type": "object"}]},
    ],
)
def test_an_example_fits_its_schema(schema):
    compiled = Schema(schema, "it")
    assert compiled.problem(compiled.example()) is None


def test_a_problem_names_its_place():
    schema = Schema({"properties": {"rows": {"items": {"type": "string"}}}}, "it")
    assert schema.problem({"rows": ["a", 1]}).startswith("rows.1: ")


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "dict"},
        {"$ref": "#/nowhere"},
        {"type": "object", "required": True},
        {"type": "object", "properties": [], "required": ["a"]},
        {"type": "array", "minItems": "2"},
        {"anyOf": {"type": "string"}},
    ],
)
def test_an_invalid_schema_warns_and_accepts_everything(schema, caplog):
    compiled = Schema(schema, "the schema of get")
    assert compiled.problem(compiled.example()) is compiled.problem(1) is None
    assert "the schema of get is not valid JSON Schema" in caplog.text


def test_the_example_of_a_recursive_schema_is_small():
    node = {"type": "object", "properties": {name: {"$ref": "#"} for name in "abcdef"}, "required": list("abcdef")}
    assert len(str(Schema(node, "it").example())) < 1_000_000
