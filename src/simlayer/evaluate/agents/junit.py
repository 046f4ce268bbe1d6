"""A report as JUnit XML: a suite for each task, and a case for each of its cells."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from simlayer.evaluate.agents.report import Report

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(report: Report) -> bytes:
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
                message = f"{cell.failed} of {cell.decided} runs failed"
                SubElement(case, "failure", message=message).text = _text("\n".join(lines))
            elif not cell.passed:
                reason = f"inconclusive: {runs[0].reason}" if runs else f"not run: {report.stopped}"
                SubElement(case, "skipped", message=_text(reason))
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _text(text: str) -> str:
    """XML has no way to write most control characters, so they are spelled out."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
