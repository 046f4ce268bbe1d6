"""The full-text index of a corpus: in memory if it is small, else in the cache folder under the file's digest."""

import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tantivy import Document, Index, SchemaBuilder, Searcher

from simlayer.core import jsontext
from simlayer.domains.search.pages import Page, address, read_pages
from simlayer.domains.search.words import ANALYZER, pairs, prepare_text, words
from simlayer.models.settings import cache_folder
from simlayer.storage.files import file_errors

log = logging.getLogger(__name__)

SCHEMA = (
    SchemaBuilder()
    .add_text_field("address", tokenizer_name="raw", index_option="basic")
    .add_text_field("title", tokenizer_name="words", index_option="freq")
    .add_text_field("pairs", tokenizer_name="whitespace", index_option="freq")
    .add_text_field("text", tokenizer_name="words", index_option="freq")
    .add_bytes_field("page", stored=True)
    .build()
)

CACHED_FROM = 2 * 2**20  # bytes of pages
_FOLDER = "search-1"  # the number changes with `SCHEMA` and with how words are made
_KEPT = 16
_HEAP = 2**30  # a limit, not an allocation; below it there is one segment, and equal scores keep the file's order


def address_term(url: str) -> str:
    """A URL may be longer than a term can be."""
    return hashlib.blake2b(address(url).encode(), digest_size=12).hexdigest()


def in_memory(pages: Iterable[Page]) -> Searcher:
    return _searcher(_fill(Index(SCHEMA), pages))


def of_file(source: Path | bytes) -> Searcher:
    """Raises `InputError` for a bad line."""
    if (len(source) if isinstance(source, bytes) else source.stat().st_size) < CACHED_FROM:
        return in_memory(read_pages(source))
    folder = cache_folder() / _FOLDER / _digest(source)
    try:
        with suppress(ValueError, FileNotFoundError):  # it is not there, or is damaged
            os.utime(folder)
            return _searcher(Index.open(str(folder)))
        _store(source, folder)
        return _searcher(Index.open(str(folder)))
    except (OSError, ValueError) as error:
        log.warning("cannot keep the search index in %s (%s); set SIMLAYER_CACHE_DIR to another folder", folder, error)
        return in_memory(read_pages(source))


def _digest(source: Path | bytes) -> str:
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()[:32]
    with file_errors(source, "read"), source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _store(source: Path | bytes, folder: Path) -> None:
    log.warning("indexing the pages, once; later runs open the index in %s", folder)
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # the pages may be private
    draft = Path(tempfile.mkdtemp(prefix=".", dir=folder.parent))
    try:
        _fill(Index(SCHEMA, str(draft)), read_pages(source))
        with suppress(OSError):  # another process finished the same index first
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for unused in sorted(folder.parent.glob("[!.]*"), key=os.path.getmtime)[:-_KEPT]:
        shutil.rmtree(unused, ignore_errors=True)


def _fill(index: Index, pages: Iterable[Page]) -> Index:
    index.config_reader("manual")
    index.register_tokenizer("words", ANALYZER)
    writer = index.writer(_HEAP, num_threads=1)
    for page in pages:
        document = Document()
        document.add_text("address", address_term(page.url))
        document.add_text("title", prepare_text(page.title))
        document.add_text("pairs", " ".join(pairs(words(page.title))))
        document.add_text("text", prepare_text(page.content))
        document.add_bytes("page", jsontext.dumps(page))
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    return index


def _searcher(index: Index) -> Searcher:
    index.config_reader("manual")  # or a thread would watch for changes that never come
    index.reload()
    return index.searcher()
