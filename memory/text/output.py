"""What a program printed, without its wrapping, colours and progress bars."""

import re

from memory.text.values import leaves, parse_json

PROGRESS_BAR = re.compile(
    r"%\||[█━]{3}|[=#]{3}>? {0,80}\]|\.\.\. {1,3}\d{1,3}%|: {1,3}\d{1,3}% \(\d"
)
VERDICT = re.compile(
    r"={0,80} ?\d{1,7} (?:passed|failed)|FAILED |Ran \d+ tests?"
    r"|(?:E )?[\w.]{1,60}(?:Error|Exception): "
)
"""At the start of a line: how a test run or a program ended."""

_RAISED = re.compile(
    r"(?m)^(?:Traceback \(most|FAILED\b|(?:E {1,8})?[\w.]{1,60}(?:Error|Exception): ).{0,200}"
)
_BEYOND_EDITS = re.compile(r"read-only|permission denied|not permitted|command not found", re.I)
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_PROGRESS = re.compile(rf"{PROGRESS_BAR.pattern}|\[ {{0,2}}\d{{1,3}}%\]|\d ?(?:it|[kKMG]i?B)/s")
_NOISE = re.compile(
    r"</?\w+>(?:-?\d+</\w+>)?$|Requirement already|Collecting|Downloading|Get:\d|Setting up|"
    r"Unpacking|Preparing to|Selecting prev|total \d|WARNING: Running pip"
)


def printed(result: str) -> str:
    """A result's text, out of any JSON around it, and without a harness's warning before it."""
    if "\\n" in result and isinstance(data := parse_json(result), dict):
        return "\n".join(text for _, text in leaves(data) if "\n" in text)
    if "<warning>" in result[:60]:
        return result.partition("</warning>")[2] or result
    return result


def error_shown(result: str) -> str:
    """The last error in an output. A script may catch one, print it, and still exit with 0."""
    return "".join(_RAISED.findall(printed(result)[-8_000:])[-1:])


def is_beyond_edits(error: str) -> bool:
    """The system's own words for what no change to the code can mend."""
    return bool(_BEYOND_EDITS.search(error))


def on_screen(line: str) -> str:
    """A line as it was left on the screen."""
    has_controls = "\r" in line or "\x1b" in line
    return _COLOUR.sub("", line.rstrip().rpartition("\r")[2]) if has_controls else line


def legible(line: str) -> str:
    """A line's words. Empty for a wrapper's tag or a sign of progress."""
    line = " ".join(on_screen(line).split())
    could_be_progress = "%" in line or "]" in line or "/s" in line or not line.isascii()
    return "" if _NOISE.match(line) or (could_be_progress and _PROGRESS.search(line)) else line
