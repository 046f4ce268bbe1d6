"""Small tool APIs in the styles that real ones come in, each with a seeded agent, for the learner to work out."""

import copy
import json
import random
import uuid

from support import episode

SYLLABLES = ["ka", "lo", "mi", "ne", "pu", "ra", "si", "to", "vu", "ze", "bo", "di"]


class Refused(Exception):
    """A reply with `is_error`."""


class Api:
    """Tools are the methods named `do_*`. `state` is given to the learner if it is not `None`."""

    state = None

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.set_up()

    def word(self):
        return "".join(self.chance.choices(SYLLABLES, k=3))

    def phrase(self):
        return " ".join(self.word() for _ in range(self.chance.randint(1, 3)))

    def one_of(self, known, unknown):
        """Mostly something that exists."""
        return self.chance.choice(list(known)) if known and self.chance.random() < 0.85 else unknown

    def maybe(self, **options):
        return {name: value for name, value in options.items() if self.chance.random() < 0.5}


def record(api_class, seeds, steps=16):
    episodes = []
    for seed in seeds:
        api, rows = api_class(seed), []
        given = {} if api.state is None else {"state": copy.deepcopy(api.state)}
        for _ in range(steps):
            tool, arguments = api.chance.choice(api.options())
            try:
                reply, more = getattr(api, f"do_{tool}")(**copy.deepcopy(arguments)), {}
            except Refused as refusal:
                reply, more = str(refusal), {"is_error": True}
            rows.append((tool, arguments, reply if isinstance(reply, str) else json.dumps(reply), more))
        episodes.append(episode(seed, *rows, **given))
    return episodes


class KeyValue(Api):
    """Hidden state, bare text replies."""

    def set_up(self):
        self.items, self.counts = {}, {}

    def options(self):
        key, counter = self.one_of(self.items, self.word()), self.one_of(self.counts, self.word())
        return [
            *[("set", {"key": self.chance.choice([key, self.word()]), "value": self.phrase()})] * 3,
            *[("get", {"key": key})] * 3,
            ("delete", {"key": key}),
            ("append", {"key": key, "text": " " + self.word()}),
            ("rename", {"key": key, "new_key": self.word()}),
            ("keys", {}),
            ("size", {}),
            ("increment", {"counter": counter, "by": self.chance.randint(1, 9)}),
        ]

    def do_set(self, key, value):
        self.items[key] = value
        return "OK"

    def do_get(self, key):
        return self.items.get(key, "(nil)")

    def do_delete(self, key):
        return "1" if self.items.pop(key, None) is not None else "0"

    def do_append(self, key, text):
        if key not in self.items:
            raise Refused("ERR no such key")
        self.items[key] += text
        return "OK"

    def do_rename(self, key, new_key):
        if key not in self.items:
            raise Refused("ERR no such key")
        self.items[new_key] = self.items.pop(key)
        return "OK"

    def do_keys(self):
        return sorted(self.items)

    def do_size(self):
        return str(len(self.items))

    def do_increment(self, counter, by):
        self.counts[counter] = self.counts.get(counter, 0) + by
        return str(self.counts[counter])


class Todo(Api):
    """Hidden state, prose replies, a line for each item, and a flag that no reply names."""

    def set_up(self):
        self.tasks, self.made = {}, 0

    def options(self):
        number = self.one_of(self.tasks, 99)
        return [
            *[("add_task", {"title": self.phrase(), "priority": self.chance.choice(["low", "high"])})] * 3,
            *[("list_tasks", self.maybe(priority=self.chance.choice(["low", "high"])))] * 3,
            *[("complete_task", {"id": number})] * 2,
            ("remove_task", {"id": number}),
            ("show_task", {"id": number}),
        ]

    def task(self, id):
        if id not in self.tasks:
            raise Refused(f"Task #{id} does not exist.")
        return self.tasks[id]

    def do_add_task(self, title, priority):
        self.made += 1
        self.tasks[self.made] = {"title": title, "priority": priority, "done": False}
        return f'Added task #{self.made}: "{title}"'

    def do_list_tasks(self, priority=None):
        shown = {n: task for n, task in self.tasks.items() if priority in (None, task["priority"])}
        lines = [f"[{'x' if t['done'] else ' '}] #{n} {t['title']} ({t['priority']})" for n, t in shown.items()]
        return f"{len(lines)} task(s):\n" + "\n".join(lines) if lines else "Nothing to do."

    def do_complete_task(self, id):
        if self.task(id)["done"]:
            return f"Task #{id} was already done."
        self.task(id)["done"] = True
        return f"Completed task #{id}."

    def do_remove_task(self, id):
        title = self.task(id)["title"]
        del self.tasks[id]
        return f'Removed "{title}".'

    def do_show_task(self, id):
        task = self.task(id)
        return f"Title: {task['title']}\nPriority: {task['priority']}\nStatus: {'done' if task['done'] else 'open'}"


class Bank(Api):
    """Given state, a login, arithmetic, and errors as ordinary replies."""

    def set_up(self):
        accounts = {
            f"AC{self.chance.randint(100, 999)}": {"owner": self.word(), "balance": self.chance.randint(0, 40) * 25}
            for _ in range(3)
        }
        self.state = {"accounts": accounts, "signed_in": self.chance.random() < 0.5, "ledger": []}

    def options(self):
        account, other = (self.one_of(self.state["accounts"], "AC000") for _ in range(2))
        amount = self.chance.randint(1, 600)
        return [
            *[("login", {"pin": str(self.chance.randint(1000, 9999))})] * (1 if self.state["signed_in"] else 5),
            ("logout", {}),
            *[("get_balance", {"account_id": account})] * 3,
            *[("deposit", {"account_id": account, "amount": amount})] * 2,
            *[("transfer", {"source_id": account, "target_id": other, "amount": amount})] * 3 * (account != other),
            ("get_ledger", {}),
        ]

    def do_login(self, pin):
        self.state["signed_in"] = True
        return {"status": "Welcome back."}

    def do_logout(self):
        self.state["signed_in"] = False
        return {"status": "See you soon."}

    def do_get_balance(self, account_id):
        if account_id not in self.state["accounts"]:
            return {"error": f"Unknown account {account_id}"}
        return {"account": account_id, "balance": self.state["accounts"][account_id]["balance"]}

    def do_deposit(self, account_id, amount):
        if not self.state["signed_in"]:
            return {"error": "Please sign in first"}
        if account_id not in self.state["accounts"]:
            return {"error": f"Unknown account {account_id}"}
        self.state["accounts"][account_id]["balance"] += amount
        self.state["ledger"].append({"type": "deposit", "account": account_id, "amount": amount})
        return {"ok": True, "new_balance": self.state["accounts"][account_id]["balance"]}

    def do_transfer(self, source_id, target_id, amount):
        accounts = self.state["accounts"]
        if not self.state["signed_in"]:
            return {"error": "Please sign in first"}
        if source_id not in accounts or target_id not in accounts:
            return {"error": "One of the accounts is unknown"}
        if (balance := accounts[source_id]["balance"]) < amount:
            return {"error": f"Insufficient funds: short by {amount - balance}"}
        accounts[source_id]["balance"] -= amount
        accounts[target_id]["balance"] += amount
        return {"ok": True}

    def do_get_ledger(self):
        return {"entries": self.state["ledger"], "count": len(self.state["ledger"])}


class Shop(Api):
    """A given catalogue with nested keys, a cart, totals, stock and orders."""

    def set_up(self):
        products = [
            {
                "sku": f"P{number}",
                "name": self.phrase(),
                "price": self.chance.randint(100, 9999) / 100,
                "details": {"category": self.chance.choice(["toys", "food", "tools"])},
                "stock": self.chance.randint(0, 9),
            }
            for number in self.chance.sample(range(10, 99), 6)
        ]
        self.state = {"products": products, "orders": {}, "next_order": self.chance.randint(100, 900)}

    def options(self):
        sku = self.one_of([product["sku"] for product in self.state["products"]], "P00")
        order = self.one_of(self.state["orders"], "O-1")
        return [
            ("list_products", {"category": self.chance.choice(["toys", "food", "tools"])}),
            ("find_cheapest", {"limit": self.chance.randint(1, 4)}),
            ("get_product", {"sku": sku}),
            *[("place_order", {"sku": sku, "quantity": self.chance.randint(1, 4)})] * 3,
            *[("get_order", {"order_id": order})] * 2,
            ("cancel_order", {"order_id": order}),
            ("get_spending", {}),
        ]

    def product(self, sku):
        for product in self.state["products"]:
            if product["sku"] == sku:
                return product
        raise Refused(f"No product {sku}")

    def do_list_products(self, category):
        chosen = [p for p in self.state["products"] if p["details"]["category"] == category]
        return [{"sku": p["sku"], "name": p["name"]} for p in chosen]

    def do_find_cheapest(self, limit):
        return [product["name"] for product in sorted(self.state["products"], key=lambda p: p["price"])[:limit]]

    def do_get_product(self, sku):
        return self.product(sku)

    def do_place_order(self, sku, quantity):
        product = self.product(sku)
        if product["stock"] < quantity:
            raise Refused(f"Only {product['stock']} left")
        product["stock"] -= quantity
        order_id, total = f"O-{self.state['next_order']}", round(product["price"] * quantity, 2)
        self.state["next_order"] += 1
        self.state["orders"][order_id] = {"sku": sku, "quantity": quantity, "total": total, "status": "placed"}
        return {"order_id": order_id, "total": total}

    def do_get_order(self, order_id):
        if order_id not in self.state["orders"]:
            raise Refused("Order not found")
        return self.state["orders"][order_id]

    def do_cancel_order(self, order_id):
        order = self.do_get_order(order_id)
        if order["status"] == "cancelled":
            raise Refused("Order is already cancelled")
        order["status"] = "cancelled"
        self.product(order["sku"])["stock"] += order["quantity"]
        return "Cancelled"

    def do_get_spending(self):
        orders = self.state["orders"].values()
        return {"orders": len(orders), "items": sum(order["quantity"] for order in orders)}


class Tracker(Api):
    """Hidden state in two collections, partial updates, search, and a cascade."""

    def set_up(self):
        self.issues, self.comments, self.made = {}, [], 0

    def new_id(self):
        self.made += 1
        return f"ISS-{self.made:03}"

    def options(self):
        issue = self.one_of(self.issues, "ISS-404")
        changes = self.maybe(title=self.phrase(), status=self.chance.choice(["open", "closed"]), assignee=self.word())
        query = self.chance.choice([i["title"].split()[0].upper() for i in self.issues.values()] or ["none"])
        return [
            *[("create_issue", {"title": self.phrase(), **self.maybe(assignee=self.word())})] * 3,
            *[("update_issue", {"issue_id": issue, **changes})] * 2,
            ("get_issue", {"issue_id": issue}),
            ("add_label", {"issue_id": issue, "label": self.chance.choice(["bug", "idea", "docs"])}),
            *[("add_comment", {"issue_id": issue, "body": self.phrase()})] * 2,
            ("list_comments", self.maybe(issue_id=issue)),
            ("list_issues", self.maybe(status=self.chance.choice(["open", "closed"]))),
            ("search_issues", {"query": query}),
            ("delete_issue", {"issue_id": issue}),
        ]

    def do_get_issue(self, issue_id):
        if issue_id not in self.issues:
            raise Refused(f"Issue '{issue_id}' not found")
        return self.issues[issue_id]

    def do_create_issue(self, title, assignee=None):
        issue = {"id": self.new_id(), "title": title, "assignee": assignee, "status": "open", "labels": []}
        self.issues[issue["id"]] = issue
        return {"success": True, "issue": issue}

    def do_update_issue(self, issue_id, **changes):
        self.do_get_issue(issue_id).update(changes)
        return {"success": True, "issue": self.issues[issue_id]}

    def do_add_label(self, issue_id, label):
        if label not in (labels := self.do_get_issue(issue_id)["labels"]):
            labels.append(label)
        return {"labels": labels}

    def do_add_comment(self, issue_id, body):
        self.do_get_issue(issue_id)
        self.comments.append({"issue": issue_id, "body": body})
        return {"success": True}

    def do_list_comments(self, issue_id=None):
        return [comment for comment in self.comments if issue_id in (None, comment["issue"])]

    def do_list_issues(self, status=None):
        found = [issue for issue in reversed(self.issues.values()) if status in (None, issue["status"])]
        return {"total": len(found), "issues": found}

    def do_search_issues(self, query):
        return [issue["id"] for issue in self.issues.values() if query.lower() in issue["title"].lower()]

    def do_delete_issue(self, issue_id):
        self.do_get_issue(issue_id)
        del self.issues[issue_id]
        self.comments = [comment for comment in self.comments if comment["issue"] != issue_id]
        return {"deleted": issue_id}


class RandomTracker(Tracker):
    """The same, with ids that nothing can predict."""

    def new_id(self):
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))


class Directory(Api):
    """State that is there before any episode and is never given: only reads show it."""

    def set_up(self):
        fixed = random.Random(0)
        self.people = {
            n: {"id": n, "name": f"{fixed.choice(SYLLABLES)}{n}", "team": fixed.choice(["red", "blue"]), "active": True}
            for n in range(1, 9)
        }

    def options(self):
        person, team = self.one_of(self.people, 50), self.chance.choice(["red", "blue"])
        return [
            *[("get_person", {"person_id": person})] * 2,
            ("list_people", {"team": team}),
            ("move_person", {"person_id": person, "team": team}),
            ("deactivate_person", {"person_id": person}),
        ]

    def do_get_person(self, person_id):
        if person_id not in self.people:
            raise Refused("404 Not Found")
        return self.people[person_id]

    def do_list_people(self, team):
        return [person for person in self.people.values() if person["team"] == team and person["active"]]

    def do_move_person(self, person_id, team):
        self.do_get_person(person_id)["team"] = team
        return "Moved."

    def do_deactivate_person(self, person_id):
        self.do_get_person(person_id)["active"] = False
        return "Deactivated."


class Feed(Api):
    """A hidden login, batches, counters inside records, and lists of plain values."""

    def set_up(self):
        self.user, self.posts, self.following = None, [], []

    def options(self):
        post = self.one_of(range(len(self.posts)), 77)
        names = [self.one_of(self.following, self.word()), self.word()]
        return [
            *[("sign_in", {"username": self.word(), "password": self.word()})] * (1 if self.user else 8),
            ("sign_out", {}),
            ("whoami", {}),
            *[("publish", {"text": self.phrase(), "tags": [self.word() for _ in range(self.chance.randint(0, 2))]})]
            * 3,
            *[("like", {"post_id": post})] * 2,
            *[("read_post", {"post_id": post})] * 2,
            ("follow", {"names": names}),
            ("unfollow", {"name": names[0]}),
            ("list_following", {}),
        ]

    def do_sign_in(self, username, password):
        self.user = username
        return f"Hello, {username}!"

    def do_sign_out(self):
        self.user = None
        return "Bye."

    def do_whoami(self):
        return {"user": self.user}

    def do_publish(self, text, tags):
        if self.user is None:
            raise Refused("Not signed in")
        self.posts.append({"id": len(self.posts), "author": self.user, "text": text, "tags": tags, "likes": 0})
        return self.posts[-1]

    def do_read_post(self, post_id):
        if post_id >= len(self.posts):
            raise Refused(f"No post {post_id}")
        return self.posts[post_id]

    def do_like(self, post_id):
        self.do_read_post(post_id)["likes"] += 1
        return "Liked"

    def do_follow(self, names):
        self.following += [name for name in names if name not in self.following]
        return f"Following {len(self.following)} people"

    def do_unfollow(self, name):
        if name not in self.following:
            raise Refused(f"You do not follow {name}")
        self.following.remove(name)
        return "Done"

    def do_list_following(self):
        return ", ".join(self.following)


class Projects(Api):
    """Records inside records, made in batches and numbered from one counter."""

    def set_up(self):
        self.projects, self.made = {}, 0

    def options(self):
        project = self.one_of(self.projects, "p-9")
        step = self.one_of([s["id"] for s in self.projects.get(project, {}).get("steps", [])], 99)
        steps = [{"title": self.phrase()} for _ in range(self.chance.randint(1, 3))]
        return [
            *[("create_project", {"name": self.word(), "steps": steps})] * 2,
            ("add_steps", {"project_id": project, "steps": steps}),
            *[("finish_step", {"project_id": project, "step_id": step})] * 2,
            ("remove_step", {"project_id": project, "step_id": step}),
            *[("get_project", {"project_id": project})] * 3,
        ]

    def numbered(self, steps):
        first, self.made = self.made + 1, self.made + len(steps)
        return [{"id": n, "title": step["title"], "done": False} for n, step in enumerate(steps, first)]

    def step(self, project_id, step_id):
        for step in self.do_get_project(project_id)["steps"]:
            if step["id"] == step_id:
                return step
        raise Refused("Step not found")

    def do_get_project(self, project_id):
        if project_id not in self.projects:
            raise Refused("Project not found")
        return self.projects[project_id]

    def do_create_project(self, name, steps):
        project_id = f"p-{len(self.projects) + 1}"
        self.projects[project_id] = {"id": project_id, "name": name, "steps": self.numbered(steps)}
        return self.projects[project_id]

    def do_add_steps(self, project_id, steps):
        self.do_get_project(project_id)["steps"] += (
            added := self.numbered(steps) if project_id in self.projects else []
        )
        return {"added": added}

    def do_finish_step(self, project_id, step_id):
        self.step(project_id, step_id)["done"] = True
        return "Finished"

    def do_remove_step(self, project_id, step_id):
        self.do_get_project(project_id)["steps"].remove(self.step(project_id, step_id))
        return "Removed"
