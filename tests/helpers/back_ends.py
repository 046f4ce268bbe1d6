"""Small back ends with records, and a way to record them and to score the records learner on them."""

import json
import random
import re
import uuid
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from simlayer.core.records import Episode, Step
from simlayer.learn.program import Program
from simlayer.learn.records import learn_records
from simlayer.learn.tools import collect_tools
from simlayer.runtime.world import World
from simlayer.world.folder import Contents
from simlayer.world.spec import FORMAT, WorldSpec

WORDS = "amber brook cedar delta ember flint grove harbor iris jade kelp lotus maple north opal pine".split()  # noqa: SIM905
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


class Refused(Exception):
    pass


class BackEnd:
    """A tool is a method. `choose` plays the agent, and gives the next call."""

    names = ()  # pairs of a method and the tool's name, where they differ

    def __init__(self, chance):
        self.chance, self.clock = chance, datetime(2025, 3, 1, tzinfo=UTC) + timedelta(hours=chance.randrange(3))
        self.start()

    def now(self):
        self.clock += timedelta(milliseconds=self.chance.randrange(900, 9000))
        return self.clock.strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"

    def phrase(self):
        return " ".join(self.chance.sample(WORDS, 3))

    def uuid(self):
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))

    def some(self, **arguments):
        return {name: value for name, value in arguments.items() if self.chance.random() < 0.5}

    def step(self, tool, **arguments):
        try:
            reply, failed = getattr(self, tool)(**arguments), False
        except Refused as refusal:
            reply, failed = str(refusal), True
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return Step(dict(self.names).get(tool, tool), arguments, text, is_error=failed)


class Tracker(BackEnd):
    """Users, their tickets and comments on them. Subclasses change one thing each."""

    key = "id"

    def start(self):
        self.users, self.tickets, self.comments, self.count = {}, {}, {}, dict.fromkeys("utc", 0)
        self.gone = []

    def new_id(self, kind):
        self.count[kind] += 1
        return f"{kind.upper()}-{self.count[kind]}"

    def view(self, ticket):
        return ticket

    def found(self, table, key, noun):
        if key not in table:
            raise Refused(f"Error: {noun} {key} not found")
        return table[key]

    def add_user(self, name):
        key = self.new_id("u")
        self.users[key] = {self.key: key, "name": name}
        return self.users[key]

    def rename_user(self, user, name):
        self.found(self.users, user, "user")["name"] = name
        return self.users[user]

    def open_ticket(self, title, owner, priority="normal"):
        self.found(self.users, owner, "user")
        key = self.new_id("t")
        self.tickets[key] = {self.key: key, "title": title, "owner": owner, "priority": priority, "status": "open"}
        return self.view(self.tickets[key])

    def get_ticket(self, ticket):
        return self.view(self.found(self.tickets, ticket, "ticket"))

    def edit_ticket(self, ticket, **fields):
        self.found(self.tickets, ticket, "ticket").update(fields)
        return self.view(self.tickets[ticket])

    def close_ticket(self, ticket):
        self.found(self.tickets, ticket, "ticket")["status"] = "closed"
        return self.view(self.tickets[ticket])

    def drop_ticket(self, ticket):
        self.found(self.tickets, ticket, "ticket")
        self.gone.append(self.tickets.pop(ticket)[self.key])
        self.comments = {key: each for key, each in self.comments.items() if each["ticket"] != ticket}
        return "Done"

    def list_tickets(self, status=None):
        return [self.view(each) for each in self.tickets.values() if status in (None, each["status"])]

    def comment(self, ticket, body):
        self.found(self.tickets, ticket, "ticket")
        key = self.new_id("c")
        self.comments[key] = {self.key: key, "ticket": ticket, "body": body}
        return self.comments[key]

    def list_comments(self, ticket=None):
        return [each for each in self.comments.values() if ticket in (None, each["ticket"])]

    def choose(self):
        chance = self.chance
        if not self.users or chance.random() < 0.05:
            return "add_user", {"name": self.phrase()}
        user, priority = chance.choice(list(self.users)), chance.choice(["low", "high"])
        if not self.tickets or chance.random() < 0.15:
            return "open_ticket", {"title": self.phrase(), "owner": user, **self.some(priority=priority)}
        ticket = chance.choice(list(self.tickets)[-4:] * 4 + self.gone[-2:] + [self.unknown()])
        return chance.choice(
            [
                *[("get_ticket", {"ticket": ticket})] * 3,
                (
                    "edit_ticket",
                    {"ticket": ticket, **(self.some(title=self.phrase(), owner=user) or {"priority": priority})},
                ),
                ("close_ticket", {"ticket": ticket}),
                ("drop_ticket", {"ticket": ticket}),
                ("list_tickets", self.some(status=chance.choice(["open", "closed"]))),
                *[("comment", {"ticket": ticket, "body": self.phrase()})] * 2,
                ("list_comments", self.some(ticket=ticket)),
                ("rename_user", {"user": user, "name": self.phrase()}),
            ]
        )

    def unknown(self):
        return f"T-{self.chance.randrange(500, 999)}"


class Numbered(Tracker):
    key = "nr"

    def new_id(self, kind):
        return int(super().new_id(kind)[2:])

    def unknown(self):
        return self.chance.randrange(500, 999)


class German(Tracker):
    key = "nr"
    names = tuple(
        zip(
            "add_user rename_user open_ticket get_ticket edit_ticket close_ticket drop_ticket list_tickets".split(),  # noqa: SIM905
            "anmelden umbenennen erfassen zeigen aendern abschliessen verwerfen auflisten".split(),  # noqa: SIM905
            strict=True,
        )
    )


class OwnerNamed(Tracker):
    def view(self, ticket):
        return ticket | {"owner_name": self.users[ticket["owner"]]["name"]}


class OwnerEmbedded(Tracker):
    def view(self, ticket):
        return ticket | {"owner": self.users[ticket["owner"]]}


class Counting(Tracker):
    def view(self, ticket):
        return ticket | {"comments": len(self.list_comments(ticket["id"])), "url": f"https://t.example/{ticket['id']}"}


class Uuids(Tracker):
    def new_id(self, kind):
        return self.uuid()

    def unknown(self):
        return self.uuid()


class Timed(Tracker):
    def open_ticket(self, **arguments):
        ticket = super().open_ticket(**arguments)
        ticket["created"] = ticket["changed"] = self.now()
        ticket["closed"] = None
        return ticket

    def edit_ticket(self, ticket, **fields):
        return super().edit_ticket(ticket, **fields, changed=self.now())

    def close_ticket(self, ticket):
        self.found(self.tickets, ticket, "ticket")["closed"] = self.now()
        return super().close_ticket(ticket)


class Terse(Tracker):
    """Writes answer with an id or `OK`."""

    def open_ticket(self, **arguments):
        return super().open_ticket(**arguments)["id"]

    def edit_ticket(self, ticket, **fields):
        return super().edit_ticket(ticket, **fields) and "OK"

    def close_ticket(self, ticket):
        return super().close_ticket(ticket) and "OK"

    def comment(self, ticket, body):
        return super().comment(ticket, body) and "OK"


class Seeded(Tracker):
    def start(self):
        super().start()
        self.add_user("ada lovelace")
        for title in ("printer jams", "slow laptop", "lost badge"):
            self.open_ticket(title=title, owner="U-1")


class Projects(BackEnd):
    """Issues are numbered within a project, which replies do not show."""

    def start(self):
        self.issues = {"web": [], "api": [], "app": []}

    def create(self, project, title):
        self.issues[project].append({"number": len(self.issues[project]) + 1, "title": title, "labels": []})
        return self.issues[project][-1]

    def show(self, project, number):
        if number > len(self.issues[project]):
            raise Refused("404")
        return self.issues[project][number - 1]

    def label(self, project, number, label):
        self.show(project, number)["labels"].append(label)
        return "OK"

    def browse(self, project):
        return self.issues[project]

    def choose(self):
        project = self.chance.choice(list(self.issues))
        issue = {"project": project, "number": self.chance.randint(1, len(self.issues[project]) + 1)}
        return self.chance.choice(
            [
                *[("create", {"project": project, "title": self.phrase()})] * 2,
                *[("show", issue)] * 2,
                ("label", issue | {"label": self.chance.choice(WORDS)}),
                ("browse", {"project": project}),
            ]
        )


class Twins(BackEnd):
    """Tags and teams have the same fields, and both count from 1."""

    def start(self):
        self.tables = {"tag": [], "team": []}

    def step(self, tool, **arguments):
        verb, self.kind = tool.split("_")
        self.names = [(verb, tool)]
        return super().step(verb, **arguments)

    def make(self, name):
        rows = self.tables[self.kind]
        rows.append({"id": len(rows) + 1, "name": name, "visible": True, "members": 0})
        return rows[-1]

    def all(self):
        return self.tables[self.kind]

    def choose(self):
        kind = self.chance.choice(list(self.tables))
        return self.chance.choice([(f"make_{kind}", {"name": self.phrase()}), (f"all_{kind}", {})])


class Store(BackEnd):
    """Values under names that the caller chooses. No reply shows a name."""

    def start(self):
        self.values = {}

    def put(self, name, value):
        self.values[name] = value
        return "OK"

    def fetch(self, name):
        if name not in self.values:
            raise Refused("Error: no such key")
        return {"value": self.values[name]}

    def forget(self, name):
        return self.fetch(name) and self.values.pop(name) and "OK"

    def choose(self):
        name = {"name": self.chance.choice([*list(self.values)[-3:] * 2, self.phrase().replace(" ", "/"), *WORDS[:2]])}
        return self.chance.choice([*[("put", name | {"value": self.phrase()}), ("fetch", name)] * 2, ("forget", name)])


class Contacts(BackEnd):
    """One tool both makes and updates a record."""

    def start(self):
        self.contacts = {}

    def save(self, email, **fields):
        contact = self.contacts.setdefault(email, {"email": email, "city": "", "note": "", "version": 0})
        contact.update(fields, version=contact["version"] + 1)
        return contact

    def look_up(self, email):
        if email not in self.contacts:
            raise Refused("Error: nobody has that address")
        return self.contacts[email]

    def choose(self):
        email = {
            "email": self.chance.choice([*list(self.contacts)[-2:], f"{self.phrase().replace(' ', '.')}@example.com"])
        }
        return self.chance.choice(
            [("save", email | self.some(city=self.phrase(), note=self.phrase())), ("look_up", email)]
        )


class Checklists(BackEnd):
    """A list inside a record, whose items have no key."""

    def start(self):
        self.lists = {}

    def begin(self, name):
        self.lists[name] = []
        return f"Started {name}"

    def add(self, name, text):
        self.lists[name].append({"text": text, "done": False})
        return "Added"

    def tick(self, name, position):
        self.lists[name][position]["done"] = True
        return "Ticked"

    def strike(self, name, position):
        del self.lists[name][position]
        return "Struck"

    def read(self, name):
        return {"entries": self.lists[name], "left": sum(not item["done"] for item in self.lists[name])}

    def choose(self):
        if not self.lists or self.chance.random() < 0.08:
            return "begin", {"name": f"{self.phrase().replace(' ', '-')}-{len(self.lists)}"}
        name = list(self.lists)[-1]
        calls = [("add", {"name": name, "text": self.phrase()}), ("read", {"name": name})] * 2
        if items := self.lists[name]:
            calls += [
                (tool, {"name": name, "position": self.chance.randrange(len(items))}) for tool in ("tick", "strike")
            ]
        return self.chance.choice(calls)


class Bank(BackEnd):
    """A call that names two records, and arithmetic."""

    def start(self):
        self.accounts = {}

    def open(self, holder, deposit):
        number = f"AC{1001 + len(self.accounts):06}"
        self.accounts[number] = {"account": number, "holder": holder, "balance": deposit}
        return self.accounts[number]

    def transfer(self, source, target, amount):
        self.accounts[source]["balance"] -= amount
        self.accounts[target]["balance"] += amount
        return {"ok": True, "amount": amount}

    def statement(self, account):
        return self.accounts[account]

    def choose(self):
        if len(self.accounts) < 2 or self.chance.random() < 0.1:
            return "open", {"holder": self.phrase(), "deposit": self.chance.randrange(500, 900)}
        source, target = self.chance.sample(list(self.accounts)[-3:], 2)
        transfer = "transfer", {"source": source, "target": target, "amount": self.chance.randrange(2, 90)}
        return self.chance.choice([transfer, *[("statement", {"account": source})] * 2])


class Shop(BackEnd):
    """Calls that write several records at once."""

    def start(self):
        self.products, self.count = {}, 0

    def stock(self, products):
        for product in products:
            self.products[product["sku"]] = product | {"active": True}
        return [self.products[product["sku"]] for product in products]

    def retire(self, skus):
        for sku in skus:
            self.products[sku] = self.products[sku] | {"active": False}
        return "Retired"

    def purge(self, skus):
        self.products = {sku: each for sku, each in self.products.items() if sku not in skus}
        return "Purged"

    def catalogue(self):
        return list(self.products.values())

    def choose(self):
        chance, size = self.chance, self.chance.randint(1, 2)
        if len(self.products) < 3 or chance.random() < 0.15:
            new = [{"sku": f"s{chance.getrandbits(24):06x}", "name": self.phrase()} for _ in range(size)]
            return "stock", {"products": new}
        skus = {"skus": chance.sample(list(self.products), size)}
        return chance.choice([("retire", skus), ("purge", skus), ("catalogue", {}), ("catalogue", {})])


class Clubs(BackEnd):
    """Many people in many clubs. No record holds the link."""

    def start(self):
        self.people, self.clubs = {}, {}

    def register(self, name, city):
        self.people[name] = []
        return {"name": name, "city": city, "number": len(self.people)}

    def found(self, club, topic):
        self.clubs[club] = {"club": club, "topic": topic}
        return self.clubs[club]

    def join(self, name, club):
        self.people[name].append(club)
        return "OK"

    def leave(self, name, club):
        self.people[name].remove(club)
        return "OK"

    def clubs_of(self, name):
        return {"clubs": [self.clubs[club] for club in self.people[name]]}

    def choose(self):
        if not self.people or self.chance.random() < 0.1:
            return "register", {"name": f"{self.phrase()} {len(self.people)}", "city": self.phrase()}
        if len(self.clubs) < 2 or self.chance.random() < 0.05:
            return "found", {"club": f"{self.phrase()} club", "topic": self.phrase()}
        name, club = self.chance.choice(list(self.people)[-2:]), self.chance.choice(list(self.clubs)[-3:])
        write = "leave" if club in self.people[name] else "join", {"name": name, "club": club}
        return self.chance.choice([write, ("clubs_of", {"name": name})])


class Cart(BackEnd):
    """The lines of a cart have the keys of the products."""

    def start(self):
        self.stock, self.lines = {f"P-{at}": f"{word} mug" for at, word in enumerate(WORDS[:6])}, {}

    def products(self):
        return [{"sku": sku, "name": name, "price": len(name)} for sku, name in self.stock.items()]

    def take(self, sku, quantity):
        self.lines[sku] = self.lines.get(sku, 0) + quantity
        return "Added"

    def put_back(self, sku):
        if self.lines.pop(sku, None) is None:
            raise Refused("Error: it is not in the cart")
        return "Removed"

    def view(self):
        return [{"sku": sku, "name": self.stock[sku], "quantity": count} for sku, count in self.lines.items()]

    def choose(self):
        sku = {"sku": self.chance.choice(list(self.stock))}
        take = "take", sku | {"quantity": self.chance.randint(1, 9)}
        return self.chance.choice([take, take, ("put_back", sku), ("view", {}), ("view", {}), ("products", {})])


class Jobs(BackEnd):
    """A record in groups of fields, pairs that replace each other, and a state that goes on to the children."""

    def start(self):
        self.queues, self.jobs = {}, {}

    def add_queue(self, name):
        key = f"Q-{len(self.queues) + 1}"
        self.queues[key] = {"queue": key, "name": name, "stage": "active"}
        return self.queues[key]

    def archive(self, queue):
        for each in (self.queues[queue], *(job["info"] for job in self.list_jobs(queue)["jobs"])):
            each["stage"] = "archived"
        return {}

    def get_queue(self, queue):
        return self.queues[queue]

    def add_job(self, queue, title):
        key = f"J-{len(self.jobs) + 1}"
        self.jobs[key] = {"info": {"job": key, "queue": queue, "title": title, "stage": "active"}, "data": {}}
        return {"job": self.jobs[key]}

    def tag(self, job, key, value):
        tags = {each["key"]: each["value"] for each in self.jobs[job]["data"].get("tags", ())} | {key: value}
        self.jobs[job]["data"]["tags"] = [{"key": name, "value": text} for name, text in tags.items()]
        return {}

    def get_job(self, job):
        return {"job": self.jobs[job]}

    def list_jobs(self, queue):
        return {"jobs": [job for job in self.jobs.values() if job["info"]["queue"] == queue]}

    def choose(self):
        queue = {"queue": f"Q-{len(self.queues)}"}
        if not self.queues or (self.get_queue(**queue)["stage"] != "active" and self.chance.random() < 0.3):
            return "add_queue", {"name": self.phrase()}
        is_active = self.get_queue(**queue)["stage"] == "active"
        if is_active and (not self.list_jobs(**queue)["jobs"] or self.chance.random() < 0.1):
            return "add_job", queue | {"title": self.phrase()}
        job = {"job": f"J-{len(self.jobs)}"}
        tag = "tag", job | {"key": self.chance.choice(WORDS[:3]), "value": self.phrase()}
        return self.chance.choice(
            [tag, tag, ("get_job", job), ("get_queue", queue), ("list_jobs", queue), *[("archive", queue)] * is_active]
        )


def record(kind, count, shared=False, seed=0, steps=14, meddle=None):
    """Episodes of random calls. `meddle(back_end)` acts between two episodes, unseen."""
    chance = random.Random(seed)
    back_end, episodes = kind(chance), []
    for number in range(count):
        calls = (back_end.choose() for _ in range(steps))
        episodes.append(Episode(id=f"e{number}", domain="mcp", steps=[back_end.step(t, **a) for t, a in calls]))
        if not shared:
            clock, back_end = back_end.clock, kind(chance)
            back_end.clock = clock
        if meddle:
            meddle(back_end)
    return episodes


def learned_world(episodes, shared=False, state=None):
    """A world with the rules of the records learner alone, all taken to be right."""
    spec = WorldSpec(format=FORMAT, domain="mcp", tools=collect_tools(episodes), backend="shared" if shared else None)
    contents = Contents(spec, state or {}, list(episodes), {})
    found = learn_records(World(contents), episodes)
    for rule in (rule for rules in found.rules.values() for rule in rules):
        rule.learned.support, rule.learned.accuracy = 10, 1
    return Program(found.rules, found.defaults, contents.state | found.state).world(contents)


def misses(world, episodes, shared=False):
    """The steps of a free run that differ from the real ones, apart from times and the choice of random ids."""
    running, wrong = world.start(), []
    for episode in episodes:
        sim, ours = running.fork(), {}
        for step in episode.steps:
            arguments = json.loads(UUID.sub(lambda found: ours.get(found[0], found[0]), json.dumps(step.arguments)))  # noqa: B023
            text = sim.step(step.tool, arguments).text
            ours = dict(zip(UUID.findall(step.observation), UUID.findall(text), strict=False)) | ours
            wanted = UUID.sub(lambda found: ours.get(found[0], found[0]), step.observation)  # noqa: B023
            if _comparable(text) != _comparable(wanted):
                wrong.append((step.tool, step.arguments, wanted, text))
        for step in episode.steps if shared else ():
            running.observe(step.tool, step.arguments, step.observation, is_error=step.is_error)
    return wrong


def _comparable(text):
    text = TIME.sub("", text)
    return json.loads(text) if text[:1] in ("[", "{") else text


def restarted(world):
    """The world's rules on an empty back end."""
    return World(Contents(replace(world.spec, backend=None), {}, [], {}))
