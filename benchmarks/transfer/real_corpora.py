"""Two sets of real documents as search worlds, with questions about them. Both come from a Debian 12 system.

- Debian's index of packages, by the Debian project: a list of fields for each package.
- The Linux man-pages project's pages on system calls and library functions, as in the package `manpages-dev`. They are
  by Michael Kerrisk, Alejandro Colomar and many others, under the GPL and other free licences that each page names.

Neither is copied into this repository.
"""

import gzip
import re
import shutil
import subprocess
from collections import Counter, deque
from email import message_from_string
from itertools import islice
from pathlib import Path
from random import Random

import msgspec

import simlayer
from simlayer.core.errors import InputError
from simlayer.domains.search.pages import PAGES, Page, encode_pages
from simlayer.storage.files import write_json
from transfer.search_questions import VERSION, Question, has_value
from transfer.study import once

SETTINGS = {"results": 3}

_FIELDS = ("Package", "Version", "Installed-Size", "Maintainer", "Architecture", "Section", "Priority", "Description")
_ASKED = {
    "Version": "Which version of the package {} is in Debian?",
    "Installed-Size": "What is the installed size of the Debian package {}?",
    "Maintainer": "Who maintains the Debian package {}?",
}
_PERSON = r"(?!.*(?i:debian|team|group|maintainer|packag|develop|project))\w+(?:[ -]\w+)+"
_FORMS = {"Version": VERSION, "Installed-Size": r"\d+", "Maintainer": _PERSON}

_SECTIONS = ("LIBRARY", "DESCRIPTION", "VERSIONS", "STANDARDS")
_SINCE = r"(?:(?:added|appeared|introduced) (?:in|to|with)|(?:available|provided|present) (?:since|starting with))"
_RELEASE = r"\d+(?:\.\d+)+"
_ADDED = re.compile(
    rf"(?P<subject>[^.;]*?)\b{_SINCE} (?P<program>Linux|glibc) (?P<version>{_RELEASE})(?![\w-]|\.\w)"
    rf"(?:[.;] (?i:library |glibc )?[Ss]upport [a-z ]*?{_SINCE} glibc (?P<support>{_RELEASE}))?"
)
_WHOLE_PAGE = re.compile(r"(?:Th(?:is|ese) (?:functions?|system calls?) (?:first|is|are|was|were) )")
_MOST_ALIKE = 0.1  # the largest share of questions with one answer


def questions_in(folder, count, read):
    """Makes `folder` a world of the pages that `read` gives, and keeps the first `count` usable questions."""

    def make():
        pages, questions = read()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PAGES).write_bytes(encode_pages(pages))
        write_json(folder / "world.yaml", {"format": 1, "domain": "search", "settings": SETTINGS})
        kept = list(islice(_usable(questions, simlayer.load(folder).start(), _MOST_ALIKE * count), count))
        if len(kept) < count:
            raise InputError(f"{folder.name} gives only {len(kept)} of {count} questions; this needs Debian 12")
        return msgspec.to_builtins(kept)

    return msgspec.convert(once(folder.with_suffix(".json"), make), list[Question])


def _usable(questions, sim, most_alike):
    """A search for the name lists the page, and so does one for the whole question. Neither shows the answer.

    No answer is right more than `most_alike` times, so that a fixed guess earns little.
    """
    answers = Counter()
    for question in questions:
        replies = [sim.predict("web_search", {"query": query}) for query in (question.name, question.prompt)]
        found = all(question.page.url in [each["url"] for each in reply.structured["results"]] for reply in replies)
        shown = "\n".join([question.prompt, *(reply.text for reply in replies)])
        if found and not has_value(question, shown) and answers[question.answer] < max(int(most_alike), 1):
            answers[question.answer] += 1
            yield question


def debian():
    listed = _output("apt-cache", "dumpavail")
    records = ({field: record[field] for field in _FIELDS} for record in map(message_from_string, listed.split("\n\n")))
    whole = {each["Package"]: each for each in records if all(each.values())}
    if len(whole) < 10_000:
        raise InputError(f"apt knows only {len(whole)} packages; run `apt-get update`")
    packages = [each | {"Maintainer": each["Maintainer"].partition("<")[0].strip(' "')} for each in whole.values()]
    return list(map(_package_page, packages)), _package_questions(Random(0).sample(packages, len(packages)))


def _package_page(package):
    return Page(
        url=f"https://debian.example/packages/{package['Package']}",
        title=package["Package"],
        snippet=package["Description"].partition("\n")[0],
        text="\n".join(f"{field}: {value}" for field, value in package.items()),
    )


def _package_questions(packages):
    """The fields take turns. A team's name can be guessed from the package's, so only people are asked for."""
    fields = deque(_ASKED)
    for package in reversed(packages):
        name, field, value = package["Package"], fields[0], package[fields[0]]
        if re.fullmatch(_FORMS[field], value):
            page, aside = _package_page(package), "Debian" if field == "Installed-Size" else ""
            yield Question(_ASKED[field].format(name), name, value, page, field == "Version", aside)
            fields.rotate(-1)


def manual():
    listed = _output("dpkg-query", "--listfiles", "manpages-dev").split("\n")
    paths = [path for path in map(Path, sorted(listed)) if path.match("man[23]/*.gz") and not path.is_symlink()]
    pages, questions = [], []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} is missing: this system's dpkg leaves out manual pages")
        if "NAME" in (sections := _sections(path)):
            name, _, chapter = path.stem.rpartition(".")
            sections["DESCRIPTION"] = sections.get("DESCRIPTION", "").partition("\n\n")[0]
            page = Page(
                url=f"https://manpages.example/man{chapter}/{name}",
                title=f"{name}({chapter})",
                snippet=sections["NAME"],
                text="\n\n".join(f"{heading}\n{sections[heading]}" for heading in _SECTIONS if sections.get(heading)),
            )
            pages.append(page)
            questions += version_questions(name, sections, page)
    return pages, Random(0).sample(questions, len(questions))


def _sections(path):
    """By heading, with each paragraph on one line."""
    source = gzip.decompress(path.read_bytes()).decode()
    text = _output("groff", "-man", "-t", "-Tascii", "-P-cbou", "-rLL=9000n", "-rHY=0", given=source)
    _, *parts = re.split(r"(?m)^([A-Z][A-Z ]*)\n", text)
    bodies = (re.sub(r"(?m)^ +| +(?= )", "", body).strip() for body in parts[1::2])
    return dict(zip(parts[::2], bodies, strict=True))


def version_questions(name, sections, page):
    """When a function came to Linux or glibc, if VERSIONS opens with that and the page names no other release."""
    if not (said := _ADDED.match(sections.get("VERSIONS", ""))):
        return
    named = re.findall(r"(\w+)\(\)", said["subject"])
    subject = named[0] if named else name if _WHOLE_PAGE.match(said["subject"]) else None
    declared = re.findall(r"(?:SYS_)?(\w+)[(,]", sections.get("SYNOPSIS", ""))
    if subject not in declared or subject not in re.findall(r"\w+", sections["NAME"]):
        return
    for program, version, what in (
        (said["program"], said["version"], subject),
        ("glibc", said["support"], f"support for {subject}"),
    ):
        if set(re.findall(rf"{program} ({_RELEASE})", page.text)) == {version}:
            prompt = f"In which version of {program} was {what} added?"
            yield Question(prompt, subject, version, page, True, aside="glibc" if program == "Linux" else "Linux")


def _output(program, *arguments, given=None):
    if not shutil.which(program):
        raise InputError(f"this needs Debian 12 with manpages-dev and groff-base, and {program} is not installed")
    done = subprocess.run([program, *arguments], input=given, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{program} failed: {done.stderr.strip()}")
    return done.stdout
