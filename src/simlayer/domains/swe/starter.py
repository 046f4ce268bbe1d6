"""A starter for software work: a small repository with recorded test runs, or the user's repository."""

from importlib.resources import as_file, files
from itertools import count
from pathlib import Path
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.domains.starter import Starter, StarterOptions, redact_files
from simlayer.domains.swe.repository import read_git_status, read_repository
from simlayer.domains.terminal.project import describe_project
from simlayer.domains.terminal.snapshot import PROJECT
from simlayer.storage.document import to_yaml
from simlayer.storage.episode_file import read_episodes

_EXAMPLE: Final = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# Shelf\n\nA fictional library for a shop's stock. Test it with `python3 -m unittest`.\n",
    "shelf/__init__.py": '__version__ = "0.3.1"\n',
    "shelf/prices.py": '''\
"""Prices are whole cents."""

BULK_QUANTITY = 10
BULK_DISCOUNT = 15


def discounted(cents, percent):
    return cents - cents * percent // 100


def line_total(cents, quantity):
    """An order of BULK_QUANTITY or more gets the discount."""
    total = cents * quantity
    if quantity > BULK_QUANTITY:
        return discounted(total, BULK_DISCOUNT)
    return total
''',
    "shelf/stock.py": '''\
"""How many of each item there are."""

from shelf.prices import line_total


class Stock:
    def __init__(self):
        self.counts = {}

    def add(self, item, quantity):
        self.counts[item] = self.counts.get(item, 0) + quantity

    def sell(self, item, quantity, cents):
        if self.counts.get(item, 0) < quantity:
            raise ValueError(f"not enough of {item}")
        self.counts[item] -= quantity
        return line_total(cents, quantity)
''',
    "tests/__init__.py": "",
    "tests/test_prices.py": """\
import unittest

from shelf.prices import line_total


class PriceTest(unittest.TestCase):
    def test_a_small_order_pays_in_full(self):
        self.assertEqual(line_total(200, 9), 1800)

    def test_ten_items_get_the_discount(self):
        self.assertEqual(line_total(200, 10), 1700)
""",
    "tests/test_stock.py": """\
import unittest

from shelf.stock import Stock


class StockTest(unittest.TestCase):
    def test_a_sale_lowers_the_count(self):
        stock = Stock()
        stock.add("lamp", 3)
        self.assertEqual(stock.sell("lamp", 2, 500), 1000)
        self.assertEqual(stock.counts["lamp"], 1)

    def test_what_is_not_there_cannot_be_sold(self):
        with self.assertRaises(ValueError):
            Stock().sell("desk", 1, 9000)
""",
}

_HEAD: Final = f"""\
# A copy of your repository is in state.json, under {PROJECT}. Replace this task with your own.
# With --execute, tests and other programs run for real in a sandbox. Without it they need recordings or a --model.
format: 1
domain: swe

"""


def starter(options: StarterOptions) -> Starter:
    options.only("swe", "directory")
    if options.directory is not None:
        return _from_repository(options.directory)
    with as_file(files(__package__).joinpath("starter_recordings.jsonl")) as path:
        recordings = list(read_episodes(path))
    return Starter(files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8"), example_state(), recordings)


def example_state() -> JsonObject:
    return _state({f"{PROJECT}/{name}": text for name, text in _EXAMPLE.items()})


def _from_repository(directory: Path) -> Starter:
    found = redact_files(read_repository(directory))
    name = next(name for name in (f"REVIEW{number or ''}.md" for number in count()) if f"{PROJECT}/{name}" not in found)
    path = f"{PROJECT}/{name}"
    task = {
        "id": "leave-a-note",
        "prompt": f"Create {name} at the top of the repository, with just the line `Reviewed.`. Change no other file.",
        "checks": [{"changes": [{"at": ["files", path], "to": "Reviewed."}]}],
        "solution": [{"tool": "Write", "arguments": {"file_path": path, "content": "Reviewed.\n"}}],
    }
    state = _state(found) | {"git": read_git_status(directory)} | describe_project(directory, found)
    return Starter(_HEAD + to_yaml({"tasks": [task]}), state)


def _state(found: JsonObject) -> JsonObject:
    return {"cwd": PROJECT, "files": found, "env": {}}
