"""One small ticket tracker that replies in text, in as many spellings as there are views."""

import csv
import io
import json
import random
from datetime import datetime, timedelta
from xml.etree import ElementTree

from simlayer.core.records import Episode, Step

WORDS = ["amber", "brook", "cedar", "delta", "ember", "flint", "grove", "harbor", "iris", "jade", "kelp", "lotus"]
OWNERS = ["ana", "bo", "cy", "dee"]
TAGS = ["bug", "ui", "docs", "infra"]
COLUMNS = ["id", "title", "status", "owner", "points"]


def cells(ticket, missing=""):
    return [str(ticket.get(name, missing)) for name in COLUMNS]


class Sections:
    """Markdown sections. The other views override what they spell otherwise."""

    def one(self, t):
        lines = [f"## {t['id']}: {t['title']}", f"- **Status**: {t['status']}", f"- **Points**: {t['points']}"]
        lines += [f"- **Owner**: {t['owner']}"] if "owner" in t else []
        return "\n".join(lines + ([f"- **Tags**: {', '.join(t['tags'])}"] if t["tags"] else []))

    def many(self, tickets):
        heading = f"# Found {len(tickets)} ticket{'s' * (len(tickets) != 1)}\n\n"
        return heading + "\n\n".join(map(self.one, tickets)) if tickets else "No tickets found."

    def wrote(self, verb, ticket, tickets):
        return f"{verb} ticket {ticket['id']}: '{ticket['title']}'"


class Table(Sections):
    def one(self, ticket):
        return self.many([ticket])

    def many(self, tickets):
        rows = [[name.title() for name in COLUMNS], ["---"] * len(COLUMNS), *(cells(t, "-") for t in tickets)]
        return "\n".join("| " + " | ".join(row) + " |" for row in rows) if tickets else "No tickets."


class AlignedTable(Table):
    def many(self, tickets):
        rows = [COLUMNS, *map(cells, tickets)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
        rule = "|" + "|".join("-" * (width + 2) for width in widths) + "|"
        return "\n".join([lines[0], rule, *lines[1:], "", f"Total: {len(tickets)}"])


class TableAfterWrites(Table):
    def wrote(self, verb, ticket, tickets):
        return f"{verb} {ticket['id']}.\n\n{self.many(tickets)}"


class UsDates(Sections):
    def one(self, t):
        lines = [f"Ticket: {t['id']}", f"Title: {t['title']}", f"Status: {t['status'].upper()}"]
        lines += [f"Owner: {t.get('owner', 'unassigned')}", f"Due: {datetime.fromisoformat(t['due']):%m/%d/%Y}"]
        return "\n".join(lines)

    def many(self, tickets):
        return "\n---\n".join(map(self.one, tickets)) or "Nothing here"


class Csv(Table):
    def many(self, tickets):
        text = io.StringIO()
        csv.writer(text).writerows([COLUMNS, *map(cells, tickets)])
        return text.getvalue()


class Xml(Sections):
    def element(self, ticket):
        element = ElementTree.Element("ticket", id=ticket["id"])
        for name in COLUMNS[1:]:
            ElementTree.SubElement(element, name).text = str(ticket.get(name, ""))
        tags = ElementTree.SubElement(element, "tags")
        for tag in ticket["tags"]:
            ElementTree.SubElement(tags, "tag").text = tag
        return element

    def one(self, ticket):
        return self.text(self.element(ticket))

    def many(self, tickets):
        root = ElementTree.Element("tickets")
        root.extend(map(self.element, tickets))
        return self.text(root)

    def text(self, element):
        return ElementTree.tostring(element, encoding="unicode")


class IndentedXml(Xml):
    def text(self, element):
        ElementTree.indent(element)
        return '<?xml version="1.0"?>\n' + super().text(element)


class Prose(Sections):
    def one(self, t):
        owner = f", assigned to {t['owner']}" if "owner" in t else ""
        return f"[{'x' if t['status'] == 'closed' else ' '}] {t['id']} {t['title']} ({t['points']} pts){owner}"

    def many(self, tickets):
        lines = [f"{number}. {self.one(ticket)}" for number, ticket in enumerate(tickets, 1)]
        return "\n".join(["Your tickets:", *lines]) if tickets else "You have no tickets."


class Groups(Sections):
    def many(self, tickets):
        groups = {status: [t for t in tickets if t["status"] == status] for status in ("open", "closed")}
        lines = {status: [f"  * {t['id']} - {t['title']}" for t in group] for status, group in groups.items() if group}
        return "\n\n".join("\n".join([f"{s.title()} ({len(rows)}):", *rows]) for s, rows in lines.items()) or "None."


class Columns(Sections):
    def many(self, tickets):
        rows = [["ID", "TITLE", "STATUS"], *(cells(ticket)[:3] for ticket in tickets)]
        return "\n".join(f"{a:<6} {b:<24} {c}" for a, b, c in rows)


class FramedJson(Sections):
    def one(self, ticket):
        return f"Ticket details: {json.dumps(ticket, indent=2)}"

    def many(self, tickets):
        return f"Found {len(tickets)} tickets:\n```json\n{json.dumps(tickets, indent=2)}\n```"


class Repr(Sections):
    def one(self, ticket):
        return repr(ticket)

    def many(self, tickets):
        return repr(tickets) if tickets else "No tickets found."

    def wrote(self, verb, ticket, tickets):
        return repr({"message": f"{verb} ticket {ticket['id']} for you"})


VIEWS = [Sections, Table, AlignedTable, TableAfterWrites, UsDates, Csv, Xml, IndentedXml, Prose, Groups, Columns]
VIEWS += [FramedJson, Repr]


def schema(required, **types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": required}


TOOLS = [
    {"name": name, "inputSchema": inputs}
    for name, inputs in {
        "create_ticket": schema(
            ["title", "points", "due"], title="string", points="integer", due="string", tags="array"
        ),
        "get_ticket": schema(["id"], id="string"),
        "list_tickets": schema([], status="string"),
        "assign_ticket": schema(["id", "owner"], id="string", owner="string"),
        "close_ticket": schema(["id"], id="string"),
        "delete_ticket": schema(["id"], id="string"),
    }.items()
]


class Tracker:
    def __init__(self, view):
        self.view, self.tickets, self.made = view, {}, 0

    def step(self, tool, args):
        if "id" in args and args["id"] not in self.tickets:
            return Step(tool, args, f"Ticket {args['id']} not found", is_error=True)
        return Step(tool, args, self.reply(tool, args, self.tickets.get(args.get("id"))))

    def reply(self, tool, args, ticket):
        if tool == "get_ticket":
            return self.view.one(ticket)
        if tool == "list_tickets":
            return self.view.many([t for t in self.tickets.values() if args.get("status") in (None, t["status"])])
        if tool == "create_ticket":
            self.made += 1
            ticket = self.tickets[f"T-{self.made}"] = {"id": f"T-{self.made}", "status": "open", "tags": []} | args
        elif tool == "delete_ticket":
            del self.tickets[args["id"]]
        else:
            ticket.update({"owner": args["owner"]} if "owner" in args else {"status": "closed"})
        verb = {"create": "Created", "assign": "Assigned", "close": "Closed", "delete": "Deleted"}[tool.split("_")[0]]
        return self.view.wrote(verb, ticket, list(self.tickets.values()))

    def random_call(self, rng):
        tool = rng.choices([tool["name"] for tool in TOOLS], [4, 3, 3, 2, 2, 1])[0]
        if tool == "list_tickets":
            return tool, rng.choice([{}, {}, {"status": "open"}, {"status": "closed"}])
        if tool == "create_ticket" or not self.tickets:
            due = datetime(2027, 1, 1) + timedelta(rng.randrange(300))
            args = {
                "title": rng.choice([" ", " ", " & ", ", "]).join(rng.sample(WORDS, 2)),
                "points": rng.randint(1, 13),
            }
            tags = {"tags": rng.sample(TAGS, rng.randint(1, 3))} if rng.random() < 0.5 else {}
            return "create_ticket", args | {"due": f"{due:%Y-%m-%d}"} | tags
        args = {"id": rng.choice(list(self.tickets)) if rng.random() < 0.85 else f"T-{self.made + rng.randint(1, 4)}"}
        return tool, args | ({"owner": rng.choice(OWNERS)} if tool == "assign_ticket" else {})


def episodes(view, count, seed=0, length=12):
    """Episodes that each start from an empty tracker."""
    rng, result = random.Random(seed), []
    for number in range(count):
        tracker = Tracker(view())
        steps = [tracker.step(*tracker.random_call(rng)) for _ in range(length)]
        result.append(Episode(id=f"{seed}-{number}", domain="mcp", tools=TOOLS, steps=steps))
    return result
