"""Which steps of a log read or edit lines that the episode had already shown. It uses nothing of simlayer.

Lines are shown by a read that prints them, and by a write or edit that supplies them. A read is chosen by what it asks
for, whatever came back. An edit is chosen if its file was shown, also when it fails. What a shell command did to a
file in between excuses nothing.
"""

import re

EVERYTHING = range(1, 10**9)


def visible(text):
    """A reply without the reminders and metadata that were appended to it."""
    text = re.split(r"\n+\[metadata\] |\n\n\[std(?:out|err)\]\n|\n+\[error\] tool reported failure", text)[0]
    return re.sub(r"\n+<system-reminder>\n.*?</system-reminder>", "", text, flags=re.DOTALL).rstrip()


def chosen_in_atif(steps):
    shown = {}  # ranges of line numbers, by path
    for number, step in enumerate(steps):
        arguments, ranges = step.arguments, shown.get(step.arguments.get("file_path"), [])
        if step.tool == "Edit" and ranges:
            yield number
        elif step.tool == "Write" and not step.is_error:
            shown[arguments["file_path"]] = [EVERYTHING]
        elif step.tool == "Read":
            first = max(arguments.get("offset") or 1, 1)
            asked = range(first, first + arguments.get("limit", 2000))
            if any(asked[0] in lines and asked[-1] in lines for lines in ranges):
                yield number
            if printed := [int(line) for line in re.findall(r"^ *(\d+)[\t→]", visible(step.observation), re.MULTILINE)]:
                reached_end = printed[-1] < asked[-1]
                shown[arguments["file_path"]] = [
                    *ranges,
                    range(printed[0], EVERYTHING.stop if reached_end else asked.stop),
                ]


def chosen_in_swe_agent(steps):
    """Every reply prints a window. A step is chosen if the text of each line in it was shown or sent before."""
    shown = {}  # texts of lines, by file name
    for number, step in enumerate(steps):
        if not (heading := re.search(r"\[File: (?:.*/)?(.*) \(\d+ lines total", step.observation)):
            continue
        printed = set(re.findall(r"^\d+:(.*?)\r?$", step.observation, re.MULTILINE))
        sent = [line.strip() for value in step.arguments.values() for line in str(value).split("\n") if line.strip()]
        earlier = shown.get(heading[1])
        if earlier is not None and all(
            line in earlier or any(part in line for part in sent) or not line for line in printed
        ):
            yield number
        shown[heading[1]] = printed | (earlier or set())
