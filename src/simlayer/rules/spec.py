"""A rule as `world.yaml` spells it. `docs/rules.md` is the reference."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, field

from simlayer.core.jsontext import digest
from simlayer.rules.styles import Style

Share = Annotated[float, Meta(ge=0, le=1)]


class ChangeSpec(Struct, omit_defaults=True, kw_only=True):
    """One change to the state. Exactly one of `set`, `merge`, `append`, `extend` and `delete` names its place."""

    each: str | None = None
    when: str | None = None
    set: str | None = None
    merge: str | None = None
    append: str | None = None
    extend: str | None = None
    delete: str | None = None
    value: Any = UNSET
    where: str | None = None

    @property
    def place(self) -> str:
        return self.set or self.merge or self.append or self.extend or self.delete or ""


class Evidence(Struct, omit_defaults=True, kw_only=True):
    """What `learn` knows of a rule that it made."""

    by: Literal["search", "model", "description"] = "search"
    support: Annotated[int, Meta(ge=0)]
    accuracy: Share
    confidence: Share
    checksum: str | None = None


class RuleSpec(Struct, omit_defaults=True, kw_only=True):
    """When a call meets `when`, make the changes and give the reply. The first rule that applies wins."""

    tool: str
    let: dict[str, Any] = field(default_factory=dict)
    when: str | None = None
    change: list[ChangeSpec] = field(default_factory=list)
    text: str | None = None
    json: Any = UNSET
    style: Style = "spaced"
    escape: bool = False
    structured: Any = UNSET
    is_error: bool = False
    code: int | None = None  # makes the reply a JSON-RPC error
    partial: bool = False
    learned: Evidence | None = None

    def checksum(self) -> str:
        return digest(msgspec.to_builtins(msgspec.structs.replace(self, learned=None)))[:8]

    def written(self) -> bool:
        """Whether a person wrote this rule, or edited it after `learn` did."""
        return self.learned is None or self.learned.checksum not in (None, self.checksum())
