import json

import pytest
from hypothesis import example, given
from json_values import objects, seeded

from simlayer import InputError
from simlayer.storage.document import Document, SpecError, to_yaml


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "doc.yaml"

    def document(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Document(path)

    return document


@pytest.mark.slow
@seeded
@given(objects)
@example({"<<": {"a": 1}})
@example({"half": "an emoji \ud83d", "\udc00": ["\ud83d\n"]})
def test_what_is_written_reads_back_the_same(read, data):
    assert json.dumps(read(to_yaml(data)).data) == json.dumps(data)


def test_plain_words_that_look_like_other_things_stay_text(read):
    data = read("a: [no, on, 12:30, 2024-05-01, 007, 1_000, 1e999]\nb: [true, null, -3, 1.5, 1e3]\n404: x").data
    assert data == {
        "a": ["no", "on", "12:30", "2024-05-01", "007", "1_000", "1e999"],
        "b": [True, None, -3, 1.5, 1000.0],
        "404": "x",
    }


def test_json_with_escaped_emoji_is_yaml(read):
    assert read(json.dumps({"😀": ["\ufeff😀"]})).data == {"😀": ["\ufeff😀"]}


def test_anchors_and_merges_work(read):
    data = read("p: &p {a: 1, b: 1}\nq: &q {b: 2, c: 2}\none: {<<: *p, a: 3}\nboth: {<<: [*p, *q]}").data
    assert data["one"] == {"a": 3, "b": 1}
    assert data["both"] == {"a": 1, "b": 1, "c": 2}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_read_the_same(read, encoding):
    assert read("a: é\r\nb: |\r\n  x\r\n  y\r\n".encode(encoding)).data == {"a": "é", "b": "x\ny\n"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 10))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3\n", ":3: the key 'a' appears twice"),
        ("a: 1\n\tb: 2\n", ":2: not valid YAML"),
        ("a: 1\nb: 2\nc: \x07\n", ":3: not valid YAML"),
        ("a: 1\nb: !!python/object/apply:len [[]]\n", ":2: the tag .* is not supported"),
        ("a: 1\n---\nb: 2\n", ":3: a second YAML document"),
        ("a: *gone\n", ":1: the alias"),
        ("a: &a [*a]\n", ":1: the alias"),
        ("a: {{x}}\n", ":1: a key must be text"),
        ("[" * 500 + "]" * 500, "nested more than"),
        (BOMB, "aliases expand"),
        (b"a: 1\nb: \xe9\n", ":2: not UTF-8"),
    ],
    ids=range(11),
)
def test_bad_yaml_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_complaint_gets_the_line_of_the_nearest_place_that_exists(read):
    document = read("a:\n- x: 1\n- x: 2\n  y: 3\n")
    assert str(document.error(SpecError(["a", 1, "y"], "bad"))).endswith("doc.yaml:4: a[1].y: bad")
    assert "doc.yaml:3:" in str(document.error(SpecError(["a", 1, "z"], "missing")))


@pytest.mark.parametrize(
    ("text", "hint"), [("a:\n\tb: 1", "not tabs"), ("a:\xa01\nb: 2", "no-break space"), ("```yaml\na: 1", "fence")]
)
def test_a_cause_that_is_hard_to_see_is_named(text, hint):
    with pytest.raises(InputError, match=hint):
        Document("a.yaml", text)
