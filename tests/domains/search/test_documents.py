import gzip
import re

import pytest

import simlayer
from simlayer.domains.search.corpus import Corpus
from simlayer.domains.search.documents import LONGEST_PAGE, read_documents
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

HTML = """<html><head><title>Caf\xe9 menu</title><meta charset="latin-1"><meta name="date" content="2023-02-01">
<script>var hidden = 1</script></head><body>
<h1>Lunch</h1><p>Soup &amp; bread, as in the <a href="../guide.md">guide</a>.
<table><tr><th>Dish</th><th>Price</th></tr><tr><td>Soup<td>4<tr><td>Tea<td>2</table></body></html>"""


@pytest.fixture
def folder(tmp_path):
    files = {
        "guide.md": b"---\ntitle: Staff guide\ndate: 2024-06-01\n---\n# Staff guide\n\nRefunds take thirty days.\n",
        "site/menu.html": HTML.encode("latin-1"),
        "meeting notes #1.txt": "We chose the blue logo.\r\n".encode("utf-16"),
        "empty.txt": b"",
        "photo.png": b"\x89PNG",
        "program": b"\x7fELF\0",
        ".env": b"private",
    }
    for name, data in files.items():
        (tmp_path / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "docs" / name).write_bytes(data)
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "docs/link.txt").symlink_to(tmp_path / "outside.txt")
    return tmp_path / "docs"


def test_text_markdown_and_html_become_pages(folder):
    guide, notes, menu = read_documents(folder).pages
    assert (guide.title, guide.date, guide.text) == ("Staff guide", "2024-06-01", "Refunds take thirty days.")
    assert (notes.url, notes.text) == ("https://docs.example/meeting%20notes%20%231.txt", "We chose the blue logo.")
    assert (menu.title, menu.date) == ("Café menu", "2023-02-01")
    assert f"Soup & bread, as in the [guide]({guide.url})" in menu.text
    assert "| Soup | 4 |" in menu.text
    assert "hidden" not in menu.text


def test_new_reports_what_it_skips_and_writes_tasks_that_can_be_solved(folder, tmp_path, caplog):
    new_world("search", tmp_path / "w", StarterOptions(directory=folder))
    for name in ("empty.txt", "photo.png", "program", ".env", "link.txt"):
        assert name in caplog.text
    assert "private" not in (tmp_path / "w/pages.jsonl").read_text()
    world = simlayer.load(tmp_path / "w")
    assert len(world.tasks) == 3
    for task in world.tasks.values():
        sim = world.start(task=task.id)
        assert sim.grade("").score == 0
        url = sim.step("web_search", {"query": task.prompt}).structured["results"][0]["url"]
        assert not sim.step("web_extractor", {"url": url}).is_error
        assert sim.grade(url).passed


def test_a_long_document_continues_on_linked_pages(tmp_path):
    words = [f"w{number}" for number in range(LONGEST_PAGE // 3)]
    (tmp_path / "book.txt").write_text(" ".join(words))
    pages = read_documents(tmp_path).pages
    assert pages[0].text.endswith(f"[Next page]({pages[1].url})")
    assert [word for page in pages for word in re.findall(r"w\d+", page.text)] == words


def test_a_folder_without_documents_is_refused(tmp_path):
    (tmp_path / "a.pdf").write_bytes(b"%PDF")
    with pytest.raises(simlayer.InputError, match=r"found no text.*skipped 1 of other types: a\.pdf"):
        read_documents(tmp_path)
    with pytest.raises(simlayer.InputError, match="no such folder"):
        read_documents(tmp_path / "missing")


def test_gzipped_documents_are_read(tmp_path):
    (tmp_path / "menu.html.gz").write_bytes(gzip.compress(HTML.encode("latin-1")))
    (tmp_path / "changelog.Debian.gz").write_bytes(gzip.compress(b"Fixed the logo."))
    (tmp_path / "cut.txt.gz").write_bytes(gzip.compress(b"Half a file" * 50)[:20])
    (tmp_path / "huge.txt.gz").write_bytes(gzip.compress(b"a" * 21 * 2**20, 1))
    documents = read_documents(tmp_path)
    assert [page.title for page in documents.pages] == ["changelog", "Café menu"]
    assert documents.skipped == {"that cannot be read": ["cut.txt.gz"], "over 20 MB": ["huge.txt.gz"]}


def test_results_have_one_part_and_one_copy_of_a_document(tmp_path):
    manual = "\n\n".join(f"Step {n} of the refund takes {n * 7} minutes." for n in range(4000))
    (tmp_path / "manual.md").write_text(f"# Manual\n\n{manual}")
    (tmp_path / "old-manual.md").write_text(f"# Manual\n\nA draft.\n\n{manual}")
    for name in ("north", "south"):  # from one template, and not copies
        (tmp_path / f"{name}.md").write_text(f"The {name} desk gives a refund. {manual[:2000]}")
    pages = read_documents(tmp_path).pages
    assert len(pages) > 8
    assert sorted(page.title.split()[0] for page in Corpus.of(pages).search("refund", 4)) == [
        "Manual",
        "north",
        "south",
    ]
