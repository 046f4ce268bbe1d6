"""A list's filters, order and pages, as the names of its arguments and fields tell them."""

from simlayer.core.jsontext import JsonObject
from simlayer.learn.schemas.records import Records, wrapped
from simlayer.learn.schemas.resources import Access
from simlayer.learn.schemas.shapes import Shape
from simlayer.learn.schemas.values import hole, snake

_SIZES = ("limit", "per_page", "page_size", "size", "count", "max_results", "max_items", "top", "first")
_OFFSETS = ("offset", "skip", "start", "start_at")
_PAGES = ("page", "page_number")
_CURSORS = ("cursor", "page_token", "next_token", "next_cursor", "start_cursor")
_TOTALS = ("total", "total_count", "count", "total_items", "total_results", "total_elements", "total_size")
_ORDERS = ("sort", "sort_by", "order_by", "ordering")
_DIRECTIONS = ("order", "direction", "sort_order")
_PRESENTATION = frozenset(("version", "fields", "expand", "include", "format", "sort", "order", "api", "token"))
_WORDS = ("q", "query", "search", "keyword")


def selection(access: Access, records: Records) -> tuple[JsonObject, JsonObject, list[str]]:
    """Gives the variables `found` and `page`, drawn from `rows`, and the values for the fields of the reply's envelope.

    The last result has the conditions without which the page is only a guess.
    """
    used: set[str] = set()

    def value_of(name: str) -> str:
        used.add(name)
        return f"{access.asked}.get({name!r})"

    def argument(names: tuple[str, ...], *types: str) -> str | None:
        fitting = (name for name, shape in access.options.items() if snake(name) in names and shape.type in types)
        return next((value_of(name) for name in fitting if name not in records.fields), None)

    found, by_name = "rows", {snake(name): name for name in records.fields} | {"id": records.id_field}
    conditions = []
    for name, shape in access.options.items():
        field = by_name.get(snake(name))
        stored = records.fields.get(field or "", records.id_shape)
        if field and stored and (stored.item if stored.type == "array" else stored).type != "object":
            test = "in" if "array" in (shape.type, stored.type) else "==" if shape.type == stored.type else "is like"
            unless = ", unless='all'" if "all" in shape.choices else ""
            where = f".where({field!r}, {test!r}, {value_of(name)}{unless})"
            is_made_up, is_required = records.is_made_up(field), name in access.required
            found += "" if is_made_up and is_required else where  # or else no list would show a new record
            if is_made_up:
                conditions.append(f"len(rows{where}) == len(rows)")
            elif is_required:  # the server may give a value to a field that the caller left out
                conditions.append(f"all([x.get({field!r}) not in [null, ''] for x in rows])")
    if words := argument(_WORDS, "string"):
        found = f"[x for x in {found} if mentions(x, {words} or '')]"
    if order := argument(_ORDERS, "string", "array"):
        direction = argument(_DIRECTIONS, "string")
        found += f".order_by({order}, {direction} == 'desc')" if direction else f".order_by({order})"
    size, cursor = argument(_SIZES, "integer", "number"), argument(_CURSORS, "string")
    offset, page = argument(_OFFSETS, "integer", "number"), argument(_PAGES, "integer", "number")
    start = (
        f"int({offset or cursor} or 0)" if offset or cursor else f"int(max({page} or 1, 1) - 1) * size" if page else "0"
    )
    variables = {"found": hole(found), "page": hole("found")}
    beside = {f"{name}:integer": hole("len(found)") for name in _TOTALS}
    more = "false"
    if size or start != "0":
        variables = {"found": hole(found), "size": hole(f"int({size} or len(found))" if size else "len(found)")}
        variables |= {"start": hole(start), "page": hole("found[start:start + size]")}
        more = "start + size < len(found)"
        beside |= {f"{name}:integer": hole("size") for name in _SIZES if name != "count"}
        beside |= {f"{name}:integer": hole("start") for name in _OFFSETS}
        beside |= {f"{name}:integer": hole(f"{page} or 1") for name in _PAGES if page}
    if cursor:
        for name in ("next_cursor", "next_page_token", "next_token", "cursor"):
            envelope = access.reply.shape.fields if access.reply else {}
            is_text = any(snake(key) == name and not field.fits(None) for key, field in envelope.items())
            beside[f"{name}:string"] = hole(f"str(start + size) if {more} else {'' if is_text else None!r}")
    beside |= {f"{name}:boolean": hole(more) for name in ("has_more", "has_next", "has_next_page")}
    if ignored := [
        name for name, shape in access.options.items() if name not in used and _selects(access, name, shape)
    ]:
        conditions.append(f"not (rows and any([{', '.join(map(value_of, ignored))}]))")
    return variables, beside, conditions


def _selects(access: Access, name: str, shape: Shape) -> bool:
    """Whether an option that no rule reads is likely to choose records, and not just to shape the reply."""
    if shape.keywords.get("default") or not _PRESENTATION.isdisjoint(snake(name).split("_")):
        return False
    return name in access.required or shape.type == "object" or "filter" in snake(name) or snake(name) == "where"


def page_reply(access: Access, records: Records, beside: JsonObject) -> JsonObject:
    if access.role == "count":
        return access.succeed(hole("len(found)"))
    if access.reply is None:
        return access.succeed(None)
    item = records.shown(access.reply, "x")
    return access.succeed(wrapped(access.reply, hole("page" if item == "x" else f"[{item} for x in page]"), beside))
