"""How long a search takes through `sim.step`, beside SQLite FTS5 on the same pages and queries.

python benchmarks/search_speed.py [--documents 100000]

The large corpus is generated: word frequencies follow Zipf's law over 200,000 words, the commonest of which are
English, and lengths are log-normal with a mean of about 300 words. Times are of the processor, not of the clock.
"""

import argparse
import os
import re
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path
from random import Random

import simlayer
from simlayer.domains.search.pages import PAGES, Page, encode_pages, read_pages
from simlayer.invent.search.batch import invent_worlds
from simlayer.invent.search.loading import load_themes

COMMON = """the of and to a in is was for that on as with by it at from his he are an this be which or has had were
not also but first one their its new after they two have been who her she other year time during city school more
world may into state most national over only such many when would some later used can up out film known between"""
QUERIES = 60


def vocabulary(chance):
    words = dict.fromkeys(COMMON.split())
    while len(words) < 200_000:
        syllables = 2 + (len(words) > 1000) + (len(words) > 30_000)
        words["".join(chance.choice("bdfgklmnprtvz") + chance.choice("aiou") for _ in range(syllables))] = None
    return list(words)


def large_world(folder, count):
    chance = Random(0)
    words = vocabulary(chance)
    urn = [word for rank, word in enumerate(words, 1) for _ in range(round(len(words) / rank))]

    def text(length):
        return " ".join(chance.choices(urn, k=length))

    pages = [
        Page(url=f"https://site.example/{n}", title=text(6), text=text(20 + int(chance.lognormvariate(5.3, 0.8))))
        for n in range(count)
    ]
    folder.mkdir()
    (folder / "world.yaml").write_text("format: 1\ndomain: search\n")
    (folder / PAGES).write_bytes(encode_pages(pages))
    kinds = {
        "rare words": lambda: " ".join(chance.sample(words[5000:], 3)),
        "a page's title": lambda: chance.choice(pages).title,
        "only the commonest words": lambda: " ".join(chance.sample(words[:20], 4)),
        "ten common words": lambda: " ".join(chance.sample(words[20:200], 10)),
        "forty common words": lambda: " ".join(chance.sample(words[:1000], 40)),
        "300 words of text": lambda: text(300),
    }
    return {name: [make() for _ in range(QUERIES)] for name, make in kinds.items()}


def fts5(folder):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE pages USING fts5(title, text, tokenize = 'porter unicode61')")
    database.executemany("INSERT INTO pages VALUES (?, ?)", ((p.title, p.text) for p in read_pages(folder / PAGES)))

    def search(query):
        match = " OR ".join(f'"{word}"' for word in dict.fromkeys(re.findall(r"\w+", query)))
        return database.execute("SELECT * FROM pages WHERE pages MATCH ? ORDER BY rank LIMIT 10", [match]).fetchall()

    return search


def milliseconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return (time.process_time() - start) * 1000


def first_search(folder):
    simlayer.load(folder).start().step("web_search", {"query": "first"})


def measure(title, folder, queries):
    first, again = (milliseconds(first_search, folder) for _ in range(2))
    print(f"\n{title}: load and first search {first:,.0f} ms, the next time {again:,.0f} ms")
    print(f"{'query':28}{'median ms':>10}{'worst ms':>10}{'FTS5 median':>13}")
    world, baseline = simlayer.load(folder), fts5(folder)
    world.start().step("web_search", {"query": "first"})
    for name, asked in queries.items():
        sim = world.start()
        ours = [milliseconds(sim.step, "web_search", {"query": query}) for query in asked]
        theirs = statistics.median(milliseconds(baseline, query) for query in asked[:3])
        print(f"{name:28}{statistics.median(ours):10.2f}{max(ours):10.2f}{theirs:13.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    count = parser.parse_args().documents
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SIMLAYER_CACHE_DIR"] = scratch
        invented = Path(invent_worlds(Path(scratch, "invented"), load_themes([])).worlds[0])
        pages = list(read_pages(invented / PAGES))
        queries = {
            "a page's title": [page.title for page in Random(0).sample(pages, QUERIES)],
            "a task's prompt": [task.prompt for task in simlayer.load(invented).tasks.values()],
        }
        measure(f"An invented world of {len(pages)} pages", invented, queries)
        large = Path(scratch, "large")
        measure(f"{count:,} documents", large, large_world(large, count))


if __name__ == "__main__":
    main()
