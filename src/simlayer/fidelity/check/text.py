"""The report of `check` as text, for a person or a coding model."""

import json
import os
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from simlayer.core.jsontext import Json
from simlayer.core.phrasing import counted
from simlayer.fidelity.check.misses import clip
from simlayer.fidelity.check.reading import STARTS, block
from simlayer.fidelity.check.report import Cause, CheckReport, Miss, ProbeReport, StepDetail, ToolSummary

_CLASSES = {
    "wrong": "wrong",
    "follows": "follows from an earlier miss",
    "order-only": "order only",
    "never-shown": "data never shown",
}
_PROBLEMS = {
    "broken": "does not load",
    "memorises": "memorises",
    "outside-state": "keeps state outside ctx.state",
    "not-deterministic": "is not deterministic",
    "key-taken": "uses a key that world.yaml has taken",
}
_MOST_CAUSES = 10
_MOST_BRANCHES = 15
_DIFF_LINES = 8
_DIFF_LENGTH = 200  # characters of a line


def report_text(report: CheckReport, *, everything: bool = False, each_miss: bool = False) -> str:
    """The tools' figures, the problems, the causes of the misses and what no recording reaches. Long lists are cut."""
    most_causes, most_branches = (None, None) if everything else (_MOST_CAUSES, _MOST_BRANCHES)
    sections = [[*_table(report.tools), STARTS[report.start]]]
    if report.problems:
        sections.append(["Problems in tools.py"])
        for problem in report.problems:
            where = f"line {problem.line} " if problem.line else "it "
            sections[-1].append(f"  {where}{_PROBLEMS[problem.kind]}: {problem.message}")
    sections += _causes(report.causes, most_causes, report.misses if each_miss or everything else ())
    if report.crashes:
        sections.append(["Calls that the schemas allow, and that would stop a simulation"])
        sections[-1] += [f"  {clip(crash, 400)}" for crash in report.crashes[:most_causes]]
        sections[-1] += _more(len(report.crashes) - len(report.crashes[:most_causes]), "  ")
    if report.unreached:
        shown = report.unreached[:most_branches]
        sections.append(["Branches that no recording reaches, so nothing shows that they are right"])
        sections[-1] += [f"  line {branch.line}: {clip(branch.text, 110)}" for branch in shown]
        if rest := Counter(branch.function for branch in report.unreached[len(shown) :]):
            functions = ", ".join(f"{name} {count}" for name, count in rest.most_common())
            sections[-1].append(f"{_more(rest.total(), '  ')[0]}: {clip(functions, 400)}")
    if unrecorded := [tool for tool in report.tools if tool.unrecorded]:
        sections.append(["Arguments and choices that no recording passes"])
        sections[-1] += [f"  {tool.name}: {clip(', '.join(tool.unrecorded), 400)}" for tool in unrecorded]
    sections.append(list(_verdict(report)))
    return "\n\n".join("\n".join(lines) for lines in sections)


def probe_text(report: ProbeReport, *, everything: bool = False) -> str:
    """The differences from the real environment, what was added to the recordings, and what to do next."""
    lines = [
        f"The world differs from the real environment in {len(report.misses):,} of {counted(report.steps, 'call')}."
    ]
    if report.newly_reached:
        lines.append(f"The calls reached {counted(report.newly_reached, 'branch')} of tools.py that no recording had.")
    if report.not_allowed:
        lines.append(f"Not called: {', '.join(report.not_allowed)}. --allow names the tools that may write.")
    if report.starts_elsewhere:
        lines.append(
            "The real environment did not start as the recordings do, so that episode stopped before any write and "
            "was not added. Empty or restore it first, or pass --reset."
        )
    if report.added:
        file, folder = shlex.quote(report.recordings), shlex.quote(str(Path(report.recordings).parent))
        lines.append(f"Added {counted(len(report.added), 'episode')} to {report.recordings}.")
        if any(miss.source in ("code", "crash") for miss in report.misses):
            lines.append(f"Mend tools.py until this passes: simlayer check {folder}")
        elif report.misses:
            lines.append(f"To learn from them: simlayer learn {file} -o {folder} --force")
    return "\n\n".join(map("\n".join, [*_causes(report.causes, None if everything else _MOST_CAUSES), lines]))


def _causes(causes: Sequence[Cause], most: int | None, listed: Sequence[Miss] = ()) -> list[list[str]]:
    """A paragraph for each of the first causes, with its other misses among `listed`, and a line for the rest."""
    shown = causes[:most]
    paragraphs = [list(_cause(number, cause)) for number, cause in enumerate(shown, 1)]
    for cause, paragraph in zip(shown, paragraphs, strict=True):
        others = [miss for miss in listed if miss.place in cause.places]
        paragraph += [line for miss in others[:most] for line in _miss(miss)]
        paragraph += _more(len(others) - len(others[:most]), "   ")
    return paragraphs + ([_more(len(causes) - len(shown), "")] if len(causes) > len(shown) else [])


def detail_text(detail: StepDetail) -> str:
    miss = detail.miss
    verdict = "right" if miss is None else f"{_CLASSES[miss.kind]}, in {' and '.join(miss.modes)}; from {miss.source}"
    lines = [f"{detail.place}: {verdict}", *([miss.note] if miss and miss.note else [])]
    lines += ["", f"{detail.tool} {_json(detail.arguments, None)}", block("real:", detail.real, None)]
    if detail.simulated is not None:
        lines.append(block(f"simulated ({detail.mode}):", detail.simulated, None))
    if miss and detail.simulated is not None:
        lines += ["", f"First difference: {miss.field}: real {miss.real}, simulated {miss.simulated}"]
        lines += _diff(detail.diff, 60, "  ")
    if detail.earlier:
        lines += ["", "Earlier calls on the same records"]
    for call in detail.earlier:
        lines.append(f"  {call.place}{' (missed)' * call.missed} {call.tool} {_json(call.arguments, 500)}")
        lines.append(f"    -> {clip(call.reply, 500)}")
    lines += ["", f"The world's state before the call{'' if detail.state else ' is empty'}"]
    lines += [f"  {path} = {_json(value, 1500)}" for path, value in detail.state.items()]
    return "\n".join(lines)


def _table(tools: Sequence[ToolSummary]) -> Iterator[str]:
    tools, unrecorded = [tool for tool in tools if tool.steps], [tool for tool in tools if not tool.steps]
    width = max([4, *(len(tool.name) for tool in tools)])
    yield f"{'tool':{width}}  calls  next-step  free-run  answered by"
    for tool in tools:
        sources = ", ".join(
            f"{name} {count}" if len(tool.sources) > 1 else name for name, count in tool.sources.items()
        )
        yield f"{tool.name:{width}}  {tool.steps:5}  {tool.next_step:9}  {tool.free_run:8}  {sources or '-'}"
    for has_code, label in ((True, "with code"), (False, "without code")):
        if names := [tool.name for tool in unrecorded if tool.has_code == has_code]:
            listed = textwrap.shorten(", ".join(names), 400, placeholder=" ...")
            yield f"No recorded call of {len(names):,} {label}: {listed}"


def _cause(number: int, cause: Cause) -> Iterator[str]:
    followers = f", and {cause.followers:,} more that follow from them" if cause.followers else ""
    yield f"{number}. {_CLASSES[cause.kind]}: {cause.title}"
    yield f"   {cause.count:,} in {', '.join(cause.tools)}{followers}"
    for index, miss in enumerate(cause.examples):
        yield from _miss(miss)
        if index == 0 and miss.note:
            yield f"     {miss.note}"
        if index == 0 and (len(cause.diff) > 2 or "]: {" in "".join(cause.diff)):  # else the line above says it
            yield from _diff(cause.diff, _DIFF_LINES, "     ")


def _miss(miss: Miss) -> Iterator[str]:
    source = f" (from a {miss.source})" if miss.source in ("rule", "recording") else ""
    yield f"   {miss.place} {miss.tool} {_json(miss.arguments, 300)}{source}"
    if miss.field == "reply":
        yield f"     real:      {miss.real}"
        yield from [f"     simulated: {miss.simulated}"] if miss.simulated != "nothing" else []
    else:
        yield f"     {miss.field}: real {miss.real}, simulated {miss.simulated}"


def _diff(lines: Sequence[str], most: int, indent: str) -> list[str]:
    """Each side gets half of the lines, so that a long run on one does not hide the other."""
    counts, shown = Counter[str](), []
    for line in lines:
        counts[line[0]] += 1
        if counts[line[0]] <= most // 2 or len(lines) <= most:
            shown.append(f"{indent}{_from_difference(line, lines)}")
    rest = f"; {len(shown)} of {counted(len(lines), 'line')}" if len(shown) < len(lines) else ""
    return [f"{indent}(- real, + simulated{rest})", *shown] if shown else []


def _from_difference(line: str, lines: Sequence[str]) -> str:
    """A long line begins near the place where it parts from the other side's closest one."""
    if len(line) > _DIFF_LENGTH:
        others = (other[1:] for other in lines if other[0] != line[0] and other[1:] != line[1:])
        shared = max((len(os.path.commonprefix([line[1:], other])) for other in others), default=0)  # noqa: RUF071
        line = line if shared < _DIFF_LENGTH // 2 else f"{line[:40]}...{line[shared - 40 :]}"
    return clip(line, _DIFF_LENGTH)


def _verdict(report: CheckReport) -> Iterator[str]:
    def share(right: int) -> str:
        return f"{right:,} ({right * 1000 // report.steps / 10}%)"

    if not report.steps:
        yield "Failed. There is no recorded call to replay; `check --against` records some."
        return
    yield (
        f"{'Passed' if report.passed else 'Failed'}. Of {counted(report.steps, 'recorded reply')}, "
        f"{share(report.next_step)} are right one step at a time, and {share(report.free_run)} in a free run."
    )
    if kinds := Counter[str](miss.kind for miss in report.misses):
        yield "Misses: " + ", ".join(f"{kinds[kind]:,} {name}" for kind, name in _CLASSES.items() if kinds[kind]) + "."
        place = report.causes[0].examples[0].place
        yield f"--miss {place} shows one in full, and --tool NAME a tool's misses with an example of each reply."


def _more(count: int, indent: str) -> list[str]:
    return [f"{indent}... and {count:,} more with --all"] if count else []


def _json(data: Json, length: int | None) -> str:
    text = json.dumps(data, ensure_ascii=False)
    return text if length is None else clip(text, length)
