"""A report as JUnit XML: a suite for each task, and a case for each of its cells."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from simlayer.core.phrasing import counted
from simlayer.testing.report import SuiteReport

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(report: SuiteReport) -> bytes:
    root = Element("testsuites", name="simlayer")
    for task, row in report.table.items():
        suite = SubElement(root, "testsuite", name=_text(task))
        for condition, cell in row.items():
            runs = report.runs_of(task, condition)
            seconds = f"{sum(run.seconds for run in runs):.3f}"
            case = SubElement(suite, "testcase", classname=_text(task), name=_text(condition), time=seconds)
            if cell.failed:
                lines = [f"seed {run.seed}: {run.reason}" for run in runs if run.status == "failed"]
                lines += [each.command for each in report.failures if (each.task, each.condition) == (task, condition)]
                message = ", ".join([f"{cell.failed} of {counted(cell.planned, 'run')} failed", *cell.gaps])
                SubElement(case, "failure", message=message).text = _text("\n".join(lines))
            elif cell.passed < cell.planned:
                lines = [f"seed {run.seed}: {run.reason}" for run in runs if run.status == "inconclusive"]
                lines += [f"stopped early: {report.stopped}"] if cell.unmade else []
                message = ", ".join([f"{cell.passed} of {counted(cell.planned, 'run')} passed", *cell.gaps])
                SubElement(case, "error", message=message).text = _text("\n".join(lines))
            elif cell.untested:
                SubElement(case, "skipped", message="no fault fired, so it was not tested")
            if doubts := [f"seed {run.seed}: {run.reason}" for run in runs if run.status == "passed" and run.reason]:
                SubElement(case, "system-out").text = _text("\n".join(doubts))
    # A gate can fail where every run passed, as when a task of the baseline is gone.
    if report.exit_status and report.gate and (report.confirmation or report.total.passed == report.total.planned):
        case = SubElement(SubElement(root, "testsuite", name="gate"), "testcase", classname="gate", name="gate")
        SubElement(case, "error", message=_text("; ".join(report.gate.findings)))
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _text(text: str) -> str:
    """XML has no way to write most control characters, so they are spelled out."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
