"""Changing `world.yaml` so that it holds another spec, while every comment and all that did not change stay."""

import io
import json
import re
from collections.abc import Sequence
from copy import copy
from typing import Any, cast

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node
from ruamel.yaml.serializer import Serializer

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, canonical, dumps
from simlayer.core.records import tool_id
from simlayer.core.state import KeyPath
from simlayer.storage.document import Document, convert, scalar_tokens
from simlayer.storage.yaml_comments import Comment, read_comments, with_comments, without_comments
from simlayer.world.folder import spec_data, spec_yaml
from simlayer.world.spec import WorldSpec

_LISTS = (("rules",), ("tasks",), ("tools",))


def edited_text(document: Document, spec: WorldSpec) -> str:
    """The text of `document`, changed to say `spec`."""
    before, after = _meaning(document.data), _meaning(spec_data(spec))
    if dumps(before) == dumps(after):
        return document.text
    old = Document(document.path, document.text.replace("\r\n", "\n"))
    new = Document(document.path, spec_yaml(spec))
    merge, stream = _Merge(), io.StringIO()
    old_tree, new_tree = (_tree(each) for each in (old, new))
    _yaml().serialize(merge.node(old_tree, new_tree, before, after, (), ()), stream)
    bare = Document(document.path, stream.getvalue())
    comments = [moved for comment in read_comments(old) for moved in merge.moved(comment, before, bare)]
    comments = [c for c in read_comments(new) if c.place in merge.added] + comments
    text = with_comments(bare, comments)
    if canonical(_meaning(Document(document.path, text).data)) != canonical(after):
        raise InputError(
            f"{document.path}: cannot update it without changing its meaning, so it is left as it is; "
            "write out the keys that `<<` merges in, and run again"
        )
    return text.replace("\n", "\r\n") if "\r\n" in document.text else text


def _meaning(data: Json) -> JsonObject:
    """Without `x_` keys and defaults, and with one spelling for each number."""
    return spec_data(convert(data, WorldSpec))


def _tree(document: Document) -> Any:
    """ruamel.yaml misreads a block that starts with white space, and tabs in bare or folded text; these get quotes."""
    text = document.text
    for token in reversed(scalar_tokens(text)):
        is_block = token.style in ("|", ">")
        if (is_block and not token.value[:1].strip()) or ("\t" in token.value and (token.style or ">") == ">"):
            quoted = json.dumps(token.value, ensure_ascii=False) + "\n" * is_block
            text = text[: token.start_mark.index] + quoted + text[token.end_mark.index :]
    try:
        return _yaml().compose(without_comments(text))
    except MarkedYAMLError as error:
        raise InputError(f"{document.path}: cannot update it, so it is left as it is: {error.problem}") from None


class _Serializer(Serializer):
    def generate_anchor(self, node: Any) -> Any:
        """The name that the file gave it. Without this, anchors are numbered."""
        return node.anchor or super().generate_anchor(node)

    def serialize_node(self, node: Any, parent: Any, index: Any) -> None:
        # The parser marks each line end of folded text with \a, but the emitter can fold only between two words.
        if getattr(node, "style", None) == ">":
            node.value = re.sub(r"(?<!\S)\a|\a(?! \S)", "", node.value)
        super().serialize_node(node, parent, index)


def _yaml() -> Any:
    """Its nodes keep the spelling of each value, and the lines of folded text."""
    parser: Any = YAML()
    parser.width, parser.Serializer = 1_000_000, _Serializer
    parser.brace_single_entry_mapping_in_flow_sequence = True
    return parser


class _Merge:
    """Builds the new tree from the nodes of the old one, wherever the data is the same."""

    def __init__(self) -> None:
        self.added: set[KeyPath] = set()
        self._new_place: dict[KeyPath, KeyPath] = {}  # of each item of `_LISTS` that is still there

    def node(self, old: Node, new: Node, before: Json, after: Json, was: KeyPath, now: KeyPath) -> Node:
        """`old` spells `before` at the place `was`, and `new` spells `after` at the place `now`."""
        if was in _LISTS:
            items = self._items(old, new, before, after, was)
            return _with_value(old, items) if dumps(before) != dumps(after) else old
        if dumps(before) == dumps(after):
            return old
        # Deeper down lies data, whose order of keys can show in a reply.
        if isinstance(old, MappingNode) and isinstance(new, MappingNode) and len(was) <= 2:
            return _with_value(old, self._pairs(old, new, before, after, was, now))
        return new

    def _pairs(
        self, old: Node, new: Node, before: JsonObject, after: JsonObject, was: KeyPath, now: KeyPath
    ) -> list[tuple[Node, Node]]:
        new_pairs = dict(zip(after, new.value, strict=True))
        pairs = []
        for key, value in old.value:
            if (name := key.value) not in before:  # an `x_` key, a merge, or a default that is spelled out
                pairs.append((key, new_pairs[name][1] if name in after else value))
            elif name in after:
                places = (*was, name), (*now, name)
                pairs.append((key, self.node(value, new_pairs[name][1], before[name], after[name], *places)))
        at = len(pairs)
        for name in reversed(after):
            if name in (names := [key.value for key, _ in pairs]):
                at = names.index(name)
            elif name not in before or before[name] != after[name]:
                pairs.insert(at, new_pairs[name])
                self.added.add((*now, name))
                if (name,) in _LISTS and not now:
                    self.added.update((name, index) for index in range(len(after[name])))
        return pairs

    def _items(self, old: Node, new: Node, before: list[Json], after: list[Json], section: KeyPath) -> list[Node]:
        items = list(new.value)
        counterparts = _counterparts(str(section[0]), before, after)
        for index in range(len(after)):
            now = (*section, index)
            if (source := counterparts.get(index)) is None:
                self.added.add(now)
                continue
            was = (*section, source)
            self._new_place[was] = now
            items[index] = self.node(old.value[source], items[index], before[source], after[index], was, now)
        return items

    def moved(self, comment: Comment, before: JsonObject, result: Document) -> list[Comment]:
        """The comment at its place in `result`. If that is gone, as near as can be, after a line that says so."""
        if (was := comment.place) is None:
            return [comment]
        is_item = was[:1] in _LISTS and len(was) > 1 and was[0] in before
        entry = self._new_place.get(was[:2]) if is_item else was[:2]
        if entry in result.lines:
            place = (*entry, *was[2:])
            return [comment._replace(place=place)] if comment.text or place in result.lines else []
        if not comment.text:
            return []
        name = _name(str(was[0]), before[str(was[0])][was[1]]) if is_item else was[:2][-1]
        section = was[:1] if was[:1] in result.lines else None
        note = f"# The next comment was on {name!r} in `{was[0]}`, which learning again removed."
        return [Comment(section, note), Comment(section, comment.text)]


def _with_value(old: Node, value: list[Any]) -> Node:
    """A copy, since an alias elsewhere may still stand for `old`."""
    node: Any = copy(old)
    node.value, node.anchor, node.flow_style = value, None, False
    return cast(Node, node)


def _name(section: str, item: JsonObject) -> str:
    return str(item["tool"] if section == "rules" else item["id"] if section == "tasks" else tool_id(item))


def _counterparts(section: str, before: Sequence[JsonObject], after: Sequence[JsonObject]) -> dict[int, int]:
    """For items of `after`, the index of the item of `before` that each replaces. The closest matches go first."""

    def keys(item: JsonObject) -> list[object]:
        name, reply = _name(section, item), canonical([item.get("text"), item.get("json")])
        return [dumps(item), (name, item.get("when"), reply), (name, item.get("when")), (name, reply), name]

    old, new = dict(enumerate(map(keys, before))), dict(enumerate(map(keys, after)))
    found = {}
    for closeness in range(5):
        for index in list(new):
            if (source := next((at for at in old if old[at][closeness] == new[index][closeness]), None)) is not None:
                found[index] = source
                del old[source], new[index]
    return found
