"""A folder of the user's documents, as pages."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urljoin

from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.redaction import default_redactor
from simlayer.core.redaction.secret_files import usually_holds_secrets
from simlayer.domains.search.pages import Page, address, well_formed

SITE = "https://docs.example/"
LONGEST_PAGE = 40_000  # characters; a longer document continues on further pages

_HTML = (".html", ".htm", ".xhtml")
_TEXT = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".csv", ".tsv", "")
_LARGEST = 20 * 2**20
_FRONT_MATTER = re.compile(r"---\n(.{0,4000}?)\n---\n", re.DOTALL)
_HEADING = re.compile(r"\s*(?:#{1,2} +(.+?)[ #]*|(.+)\n={3,})(?:\n|$)")
_RELATIVE_LINK = re.compile(r"(?<=\]\()(?![a-z][\w+.-]*:|#|//)[^()\s\[\]]+(?=[) ])")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Documents(Struct):
    """The pages that were read from a folder, and the files that were skipped."""

    pages: list[Page] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # paths by reason

    def skip(self, reason: str, path: str) -> None:
        self.skipped.setdefault(reason, []).append(path)

    def omissions(self) -> list[str]:
        return [
            f"skipped {len(paths):,} {reason}: {', '.join(paths[:3])}{', ...' if len(paths) > 3 else ''}"
            for reason, paths in self.skipped.items()
        ]


def read_documents(folder: Path) -> Documents:
    """The documents, with placeholders for their secrets. Raises `InputError` unless there is at least one."""
    if not folder.is_dir():
        raise InputError(
            f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}; give a folder of documents"
        )
    library, taken, pages = Documents(), set[str](), list[Page]()
    for path in _files(folder, library):
        name = well_formed(path.relative_to(folder).as_posix())
        if isinstance(text := _text(path), _Refusal):
            library.skip(text.reason, name)
        elif not (page := _page(name, text)).text:
            library.skip("with no text", name)
        elif address(page.url) in taken:
            library.skip("whose names differ only in bytes that are not UTF-8", name)
        else:
            taken.add(address(page.url))
            pages.append(page)
    # All at once and before they are split, since a secret may stand unlabelled in another page, or across a break.
    cleaned = default_redactor(in_code=True).redact([[page.title, page.text] for page in pages])
    for page, (title, text) in zip(pages, cleaned, strict=True):
        library.pages += _split(replace(page, title=title, text=text))
    if not library.pages:
        raise InputError("; ".join([f"{folder}: found no text, Markdown or HTML documents", *library.omissions()]))
    return library


class _Refusal(Struct):
    reason: str


def _files(folder: Path, library: Documents) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        library.skip("that cannot be read", os.path.relpath(error.filename, folder))

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        for name in sorted([*folders, *files]):
            path = Path(parent, name)
            if name.startswith(".") or path.is_symlink():
                library.skip("hidden" if name.startswith(".") else "links", well_formed(str(path.relative_to(folder))))
            elif name not in folders:
                yield path
        folders[:] = sorted(name for name in folders if not name.startswith("."))


def _text(path: Path) -> str | _Refusal:
    packed = path.suffix.lower() == ".gz"
    inner = path.with_suffix("") if packed else path
    if usually_holds_secrets(inner):
        return _Refusal("that may hold secrets")
    suffix = inner.suffix.lower()
    # Packages ship such names as `changelog.Debian.gz`, so any packed file is tried. One that is no text is left out.
    if not (packed or suffix in (*_HTML, *_TEXT)) or not path.is_file():
        return _Refusal("of other types")
    try:
        with gzip.open(path) if packed else path.open("rb") as file:
            data = file.read(_LARGEST + 1)
    except (OSError, EOFError, zlib.error):
        return _Refusal("that cannot be read")
    if len(data) > _LARGEST:
        return _Refusal(f"over {_LARGEST // 2**20} MB")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if b"\0" in data and not wide:
        return _Refusal("that are not text")
    declared = re.findall(rb"charset=[\"']?([\w-]+)", data[:2000])[:1] if suffix in _HTML else []
    for encoding in ["utf-16"] if wide else ["utf-8-sig", *map(bytes.decode, declared), "cp1252"]:
        try:
            return well_formed(data.decode(encoding)).replace("\r\n", "\n")
        except (UnicodeError, LookupError):
            continue
    return _Refusal("in an unknown encoding")


def _page(name: str, text: str) -> Page:
    url, stated = SITE + quote(name), dict[str, str]()
    name = re.sub(r"(?i)\.gz$", "", name)
    if name.lower().endswith(_HTML):
        stated, text = _from_html(text)
    elif matter := _FRONT_MATTER.match(text):
        stated = dict(re.findall(r"^(title|date): *[\"']?(.*?)[\"']? *$", matter[1], re.MULTILINE))
        text = text[matter.end() :]
    title = stated.get("title")
    if (heading := _HEADING.match(text)) and title in (None, "", heading[1] or heading[2]):
        title, text = heading[1] or heading[2], text[heading.end() :].strip() or text
    date = _DATE.search(f"{stated.get('date', '')} {name}")
    text = _RELATIVE_LINK.sub(lambda link: urljoin(url, link[0]), text).strip()
    return Page(url=url, title=title or re.sub("[-_]+", " ", Path(name).stem), date=date and date[0], text=text)


def _from_html(html: str) -> tuple[dict[str, str], str]:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser")
    stated = {"title": " ".join(soup.title.get_text().split())} if soup.title else {}
    if dated := soup.select_one("meta[name*=date], meta[property*=published], time[datetime]"):
        stated["date"] = str(dated.get("content") or dated.get("datetime"))
    for unseen in soup.select("title, script, style, noscript, template, nav, svg, img"):
        unseen.decompose()
    for part in soup.find_all(("tr", "td", "th")):  # their end tags are optional, and this parser would nest them
        while part.parent and part.parent.name in ("td", "th", part.name):
            part.parent.insert_after(part)
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    try:
        text = converter.convert_soup(soup)
    except RecursionError:  # tags that were never closed
        text = soup.get_text("\n")
    return stated, re.sub(r"\n{3,}", "\n\n", text)


def _split(page: Page) -> Iterator[Page]:
    start, number = 0, 1
    while start < len(page.text):
        end = start + LONGEST_PAGE
        if end < len(page.text):
            breaks = (page.text.rfind(gap, start + LONGEST_PAGE // 2, end) for gap in ("\n\n", "\n", " "))
            end = next((at for at in breaks if at > 0), end)
        more = f"\n\n[Next page]({page.url}?page={number + 1})" if end < len(page.text) else ""
        url, title = (
            (page.url, page.title) if number == 1 else (f"{page.url}?page={number}", f"{page.title} (page {number})")
        )
        yield Page(url=url, title=title, date=page.date, text=page.text[start:end].strip() + more)
        start, number = end, number + 1
