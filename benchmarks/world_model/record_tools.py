"""The `tools.py` of every generated world: a store of records that behaves and speaks as `DESIGN` says."""

import simlayer

DESIGN = {}


def tool(job):
    names = DESIGN.get("tools", {})
    return simlayer.tool(names[job]) if job in names else lambda function: function


def worded(ctx, form, **values):
    """`form` is text, or JSON data whose texts have blanks. A blank alone keeps its value's type."""

    def filled(part):
        if isinstance(part, dict):
            return {key: filled(value) for key, value in part.items()}
        if not isinstance(part, str):
            return part
        return values[part[1:-1]] if part[1:-1] in values else part.format(**values)

    return data if isinstance(data := filled(form), str) else ctx.json(data, DESIGN["spelling"])


def shown(record, brief=False):
    kept = {key: record[key] for key in DESIGN["brief"]} if brief else dict(record)
    if (line := DESIGN["line"]) is None:
        return kept
    return (DESIGN["between"] if brief else "\n").join(line.format(key=key, value=kept[key]) for key in kept)


def reply(ctx, job, record, **more):
    key, label = record[DESIGN["key"]], record[DESIGN["label"]]
    return worded(ctx, DESIGN["replies"][job], key=key, label=label, record=shown(record), **more)


def refusal(ctx, why, **values):
    text = worded(ctx, DESIGN["error"], why=DESIGN["reasons"][why].format(**values), code=DESIGN["codes"][why])
    return simlayer.ToolError(text, is_error=DESIGN["flags_errors"])


def records(ctx):
    return ctx.state[DESIGN["table"]]


def found(ctx, args):
    if (record := records(ctx).get(str(key := args[DESIGN["key"]]))) is None:
        raise refusal(ctx, "missing", key=key)
    return record


@tool("create")
def create(ctx, args):
    label = args[DESIGN["label"]]
    if DESIGN["unique"] and any(each[DESIGN["label"]] == label for each in records(ctx).values()):
        raise refusal(ctx, "taken", label=label)
    number = ctx.next_id(start=DESIGN["first"])
    key = DESIGN["ids"].format(number=number, hex=ctx.hex(8)) if DESIGN["ids"] else number
    record = {DESIGN["key"]: key} | DESIGN["defaults"] | {k: v for k, v in args.items() if k in DESIGN["defaults"]}
    records(ctx)[str(key)] = record
    return reply(ctx, "create", record)


@tool("get")
def get(ctx, args):
    return reply(ctx, "get", found(ctx, args))


@tool("update")
def update(ctx, args):
    record = found(ctx, args)
    record.update({key: value for key, value in args.items() if key in DESIGN["editable"]})
    return reply(ctx, "update", record)


@tool("delete")
def delete(ctx, args):
    record = found(ctx, args)
    text = reply(ctx, "delete", record)
    del records(ctx)[str(record[DESIGN["key"]])]
    return text


@tool("finish")
def finish(ctx, args):
    record, (field, value) = found(ctx, args), DESIGN["finished"]
    if record[field] == value:
        raise refusal(ctx, "finished", key=record[DESIGN["key"]])
    record[field] = value
    return reply(ctx, "finish", record)


@tool("list")
def listing(ctx, args):
    chosen = [each for each in records(ctx).values() if all(each.get(key) == args[key] for key in args)]
    items = [shown(each, brief=True) for each in chosen]
    if DESIGN["line"] is not None and not items:
        return DESIGN["replies"]["none"]
    items = items if DESIGN["line"] is None else "\n".join(DESIGN["bullet"] + item for item in items)
    return worded(ctx, DESIGN["replies"]["list"], items=items, count=len(chosen))
