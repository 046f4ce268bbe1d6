"""A report's folder: `report.html`, `report.json`, `junit.xml`, and each failure's faults as a file."""

import re
from pathlib import Path

import msgspec

from simlayer.core import jsontext
from simlayer.storage.document import to_yaml
from simlayer.storage.files import replacing
from simlayer.testing.junit import junit_xml
from simlayer.testing.page import page_html
from simlayer.testing.report import SuiteReport

PAGE, DATA, JUNIT, FAILURES = "report.html", "report.json", "junit.xml", "failures"


def clear_report(folder: Path) -> None:
    """Empty an earlier report's files. They are not removed, so that the next report's get their permissions."""
    for earlier in filter(Path.is_file, (folder / name for name in (PAGE, DATA, JUNIT))):
        with replacing(earlier):
            pass
    for earlier in (folder / FAILURES).glob("[0-9]*-*.faults.yaml"):
        earlier.unlink()


def write_report(report: SuiteReport, folder: Path) -> None:
    """Write all of a report's files into `folder`."""
    files: dict[Path, bytes] = {}
    for number, failure in enumerate(report.failures, 1):
        if failure.faults:
            name = re.sub(r"[^\w-]+", "_", f"{failure.task}-{failure.condition}", flags=re.ASCII)[:100]
            path = folder / FAILURES / f"{number}-{name}.faults.yaml"
            failure.file = str(path)
            files[path] = f"# Use it with --seed {failure.run.seed}.\n{to_yaml({'faults': failure.faults})}".encode()
    files[folder / DATA] = jsontext.dumps(msgspec.to_builtins(report)) + b"\n"
    files[folder / JUNIT] = junit_xml(report)
    files[folder / PAGE] = page_html(report).encode(errors="backslashreplace")
    for path, content in files.items():
        with replacing(path) as file:
            file.write(content)
