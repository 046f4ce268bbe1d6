"""Reads of a small shop, learned from its recordings together with its writes, and tried in a free run."""

import random
from collections import Counter

import pytest
from back_ends import WORDS, BackEnd, Refused, learned_world, misses, record

KINDS = ["tea", "jam", "oil"]


class Shop(BackEnd):
    """Subclasses give it a read, and the arguments with which an agent calls that."""

    def start(self):
        self.goods = {}

    def stock(self, name, kind, price):
        key = f"G{len(self.goods) + 1}"
        self.goods[key] = {"sku": key, "name": name, "kind": kind, "price": price}
        return self.goods[key]

    def show(self, sku):
        if sku not in self.goods:
            raise Refused("No such article")
        return self.goods[sku]

    def reprice(self, sku, price):
        self.show(sku)["price"] = price
        return self.goods[sku]

    def of_kind(self, kind):
        return [each for each in self.goods.values() if kind in (None, each["kind"])]

    def choose(self):
        chance = self.chance
        price, sku = chance.randrange(100, 999), f"G{chance.randint(1, len(self.goods) + 1)}"
        if len(self.goods) < 4 or chance.random() < 0.2:
            return "stock", {"name": self.phrase(), "kind": chance.choice(KINDS), "price": price}
        read = "read", self.some(kind=chance.choice(KINDS)) | self.arguments()
        return chance.choice([read, read, ("show", {"sku": sku}), ("reprice", {"sku": sku, "price": price})])

    def arguments(self):
        return {}


class Offsets(Shop):
    def read(self, kind=None, limit=3, offset=0):
        found = self.of_kind(kind)[::-1]
        page = {"total": len(found), "limit": limit, "offset": offset, "more": offset + limit < len(found)}
        return {"goods": found[offset : offset + limit], **page}

    def arguments(self):
        return self.some(limit=self.chance.choice([1, 2, 5]), offset=self.chance.choice([1, 2, 3]))


class NoEmptyList(Shop):
    def read(self, kind=None, least=0):
        found = [each for each in self.of_kind(kind) if each["price"] >= least]
        return {"goods": found} if found else {}

    def arguments(self):
        return self.some(least=self.chance.randrange(300, 999))


class NullForEmpty(NoEmptyList):
    def read(self, **arguments):
        return {"ok": True, "goods": super().read(**arguments).get("goods")}


class Edges(Shop):
    def read(self, kind=None):
        return {"edges": [{"node": each, "type": "article"} for each in self.of_kind(kind)]}


class Pages(Shop):
    def read(self, kind=None, page=1, per_page=4):
        found = sorted(self.of_kind(kind), key=lambda each: each["price"])
        pages = -(-len(found) // per_page)
        meta = {"page": page, "pages": pages, "count": len(found), "next": page + 1 if page < pages else None}
        return {"meta": meta, "data": found[(page - 1) * per_page :][:per_page]}

    def arguments(self):
        return self.some(page=self.chance.choice([1, 2]), per_page=self.chance.choice([2, 3]))


class Lines(Shop):
    def read(self, kind=None, word=""):
        found = [each for each in self.of_kind(kind) if word in each["name"]]
        lines = [f"- {each['sku']}: {each['name']} ({each['price']} ct)" for each in found]
        return "\n".join([f"Found {len(found)} articles:", *lines]) if found else "Nothing found."

    def arguments(self):
        return self.some(word=self.chance.choice(WORDS))


class Renamed(Shop):
    def read(self, kind=None):
        return [{"value": each["sku"], "label": each["name"]} for each in self.of_kind(kind)]


class ChosenFields(Shop):
    def read(self, kind=None, fields="name,kind,price"):
        return [{name: each[name] for name in ["sku", *fields.split(",")]} for each in self.of_kind(kind)]

    def arguments(self):
        return self.some(fields=",".join(self.chance.sample(["name", "kind", "price"], self.chance.randint(1, 2))))


class Brief(Shop):
    def read(self, kind=None, brief=False):
        return [{name: each[name] for name in list(each)[: 2 if brief else 4]} for each in self.of_kind(kind)]

    def arguments(self):
        return self.some(brief=True)


class OneField(Shop):
    def read(self, sku, field, kind=None):
        return {field: self.goods[sku][field]}

    def arguments(self):
        return {"sku": self.chance.choice(list(self.goods)), "field": self.chance.choice(["name", "kind", "price"])}


class Names(Shop):
    def read(self, kind=None):
        return {"names": sorted(each["name"] for each in self.of_kind(kind))}


class Kinds(Shop):
    def read(self, kind=None):
        return sorted({each["kind"] for each in self.of_kind(kind)})


class Totals(Shop):
    def read(self, kind=None):
        return {"count": len(self.of_kind(kind)), "worth": sum(each["price"] for each in self.of_kind(kind))}


class CountInWords(Shop):
    def read(self, kind=None):
        return f"There are {len(self.of_kind(kind))} articles in stock."


class CountByKind(Shop):
    def read(self, kind=None):
        return dict(Counter(each["kind"] for each in self.of_kind(kind)))


class GroupRows(Shop):
    def read(self, kind=None):
        counts = Counter(each["kind"] for each in self.of_kind(kind))
        return [{"kind": name, "count": count} for name, count in sorted(counts.items())]


class Joined(Shop):
    """Articles are picked by a field of their maker, which they only refer to."""

    def start(self):
        super().start()
        self.makers = {}

    def sign(self, firm, land):
        key = f"M{len(self.makers) + 1}"
        self.makers[key] = {"code": key, "firm": firm, "land": land}
        return self.makers[key]

    def stock(self, maker, **fields):
        (article := super().stock(**fields))["maker"] = maker
        return article

    def read(self, kind=None, land=None):
        return [each for each in self.of_kind(kind) if land in (None, self.makers[each["maker"]]["land"])]

    def choose(self):
        land = self.chance.choice(["Peru", "Laos"])
        if len(self.makers) < 3:
            return "sign", {"firm": self.phrase(), "land": land}
        tool, arguments = super().choose()
        more = {"stock": {"maker": self.chance.choice(list(self.makers))}, "read": self.some(land=land)}
        return tool, arguments | more.get(tool, {})


class Formula(Shop):
    """An argument in a language of its own, of which the agent only uses a few sentences. Numbers are text."""

    def step(self, tool, **arguments):
        return super().step(tool, **{name: str(value) for name, value in arguments.items()})

    def read(self, sku, formula, value, kind=None):
        price = int(self.goods[sku]["price"])
        return self.reprice(sku, str(price + int(value) if formula == "price += :v" else price - int(value)))

    def arguments(self):
        formula, value = self.chance.choice(["price += :v", "price -= :v"]), str(self.chance.randrange(2, 50))
        return {"sku": self.chance.choice(list(self.goods)), "formula": formula, "value": value}


SHOPS = [Offsets, Pages, Lines, Renamed, ChosenFields, OneField, Names, Kinds, Totals, CountInWords, CountByKind]
SHOPS += [Edges, NoEmptyList, NullForEmpty, Brief, GroupRows, Joined, Formula]


@pytest.mark.parametrize("shop", SHOPS)
def test_a_read_is_right_in_a_free_run(shop):
    world = learned_world(record(shop, 10, steps=22))
    assert misses(world, record(shop, 4, seed=1, steps=22))[:2] == []


class Stocked(Shop):
    """It begins with given articles, and a new one is never read back."""

    def start(self):
        super().start()
        for at, word in enumerate(WORDS[:5]):
            super().stock(word, KINDS[at % 3], 100 + at)

    def stock(self, name, kind, price):
        return super().stock(name, kind, price)["sku"]

    def choose(self):
        if len(self.goods) == 5 and self.chance.random() < 0.4:
            return "stock", {"name": self.phrase(), "kind": "tea", "price": self.chance.randrange(999)}
        return "show", {"sku": f"G{self.chance.randint(1, 5)}"}


def test_a_record_that_no_recording_reads_back_is_stored():
    gates = [{"gate": f"G{at}", "hall": word} for at, word in enumerate(WORDS)]  # whose ids are the same by chance
    state = {"goods": list(Stocked(random.Random()).goods.values()), "gates": gates}
    world = learned_world(record(Stocked, 6, steps=6), state=state)
    sim = world.start()
    assert [sim.step("stock", {"name": name, "kind": "oil", "price": 7}).text for name in ("a", "b")] == ["G6", "G7"]
    assert sim.step("show", {"sku": "G7"}).text == '{"sku": "G7", "name": "b", "kind": "oil", "price": 7}'
