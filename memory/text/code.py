"""Files and definitions: those that a call writes, and those that a result shows."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from textwrap import dedent
from typing import NamedTuple

from memory.text.effects import READ_CHARS
from memory.text.output import printed
from memory.text.steps import Step
from memory.text.values import leaves, parse_json

GAP = "…"
BODY_LINES = 40
BODY_CHARS = 1_600

_FILE = re.compile(r"[\w./~-]{0,200}\w\.[a-z]\w{0,6}")
_REDIRECT = re.compile(r"(?:(?<![-=2&>])>>? ?|\btee (?:-a )?)([\w./~-]{1,200})")
_PATCHED = re.compile(r"\*\*\* (Add|Update|Delete) File: ([\w./~-]{1,200})")
_IN_PLACE = re.compile(
    r"\b(?:(?:sed|perl) -\w{0,4}i|rm |mv |patch |git (?:checkout|restore) )([^\n;&|<]{0,400})"
)
_COPIED = re.compile(r"\bcp ([^\n;&|<>]{1,400})")
_HERE_DOCUMENT = re.compile(r"<<-? ?['\"]?(\w{1,40})")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_SEARCH = re.compile(r"\b(?:grep|rg)\b|^(?:cd \S+ && )?(?:find|ls|tree)\b")
_SHOWS_A_FILE = re.compile(r"(?:cd \S+ && )?(?:cat|head|nl|grep|rg|sed -n|git (?:diff|show))\b")
_WITH_CONTEXT = re.compile(r" -\w?[AC] ?\d")
_WHOLE_FILE_KEYS = {"content", "contents", "file_text", "text"}
_KEYWORDS = ("def ", "class ", "func ", "fn ", "function ")
_DEFINITION = re.compile(r"(def|class|func|fn|function) (\w{1,100}) ?[(:<{]")
_LEAD_IN = re.compile(r" {0,8}(?:\d{1,7}[\t:→-])?\s{0,60}(?:(?:async|export|pub|static) ){0,2}")
_LINE_NUMBER = re.compile(r" {0,8}(\d{1,7})(?:[\t:→-]|$)")


def is_file(value: str) -> bool:
    return bool(_FILE.fullmatch(value))


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_same_file(one: str, other: str) -> bool:
    """One may be given from the root, and the other from the working folder."""
    shorter, longer = sorted((one.removeprefix("./"), other.removeprefix("./")), key=len)
    return bool(shorter) and (longer == shorter or longer.endswith(f"/{shorter}"))


def paths_of(step: Step) -> Iterator[str]:
    """The files that a call names in its arguments."""
    return (value for key, value in leaves(step.call.arguments) if "path" in key.lower())


def files_written(step: Step) -> list[str]:
    """Those that the step writes whole. An edit does not make a file the agent's own."""
    arguments = step.call.arguments
    if not step.changes:
        return []
    if not step.command and isinstance(arguments, dict) and _WHOLE_FILE_KEYS & arguments.keys():
        return list(paths_of(step))
    # Only a here-document or a patch holds the agent's own words. Other redirects hold output.
    lines = (line for line in shell_lines(step.command) if "<<" in line and ">>" not in line)
    added = [path for verb, path in _patched(step) if verb == "Add"]
    return added + [path for line in lines for path in _REDIRECT.findall(line) if is_file(path)]


def files_changed(step: Step) -> list[str]:
    """Those that the step writes, edits or removes, as far as the call itself says."""
    if not step.changes:
        return []
    found = [path for _, path in _patched(step)]
    if not step.command:
        return found or list(paths_of(step))
    script = _QUOTED.sub(_if_file, "\n".join(shell_lines(step.command)))
    words = [*_REDIRECT.findall(script), *" ".join(_IN_PLACE.findall(script)).split()]
    words += (word for paths in _COPIED.findall(script) for word in paths.split()[-1:])
    return list(dict.fromkeys((*found, *filter(is_file, words))))


def _if_file(quoted: re.Match[str]) -> str:
    return quoted[0][1:-1] if is_file(quoted[0][1:-1]) else ""


def _patched(step: Step) -> list[tuple[str, str]]:
    is_patch = "patch" in step.call.name or "apply_patch" in step.command[:200]
    return _PATCHED.findall(step.call.arguments_text) if is_patch else []


@lru_cache(maxsize=256)
def shell_lines(command: str) -> tuple[str, ...]:
    """A command without the bodies of its here-documents."""
    lines: list[str] = []
    closing, room = "", READ_CHARS
    for line in command.split("\n"):
        if closing:
            closing = "" if line.strip() == closing else closing
        elif room > 0:
            lines.append(line[:room])
            room -= len(line) + 1
            closing = opened[1] if "<<" in line and (opened := _HERE_DOCUMENT.search(line)) else ""
    return tuple(lines)


def without_documents(command: str) -> str:
    """A command as it stands, with a mark for the body of each here-document."""
    lines: list[str] = []
    closing = ""
    for line in command.split("\n"):
        if not closing:
            closing = opened[1] if "<<" in line and (opened := _HERE_DOCUMENT.search(line)) else ""
            lines += [f"{line} {GAP}" if closing else line] * bool(line.strip())
        elif line.strip() == closing:
            lines[-1], closing = f"{lines[-1]} {closing}", ""
    return "\n".join(lines)


def is_search(step: Step) -> bool:
    """Its result lists matches or files, so lines that follow each other need not belong so."""
    command = step.command[:400]
    return bool(_SEARCH.search(command)) and not _WITH_CONTEXT.search(command)


def found_nothing(step: Step) -> bool:
    return step.failed and bool(_SEARCH.search(step.command[:400])) and not step.complaint


def is_code(step: Step) -> bool:
    """Whether the step runs a command, or changes or shows a file."""
    if step.command:
        return True
    return (any(paths_of(step)) or "\n@@ " in step.result) and parse_json(step.result) is None


def is_view(step: Step) -> bool:
    """Whether a step of code only shows lines of a file, as they stand together."""
    if step.changes or is_search(step):
        return False
    return not step.command or bool(_SHOWS_A_FILE.match(step.command))


class Definition(NamedTuple):
    keyword: str
    name: str
    start: int
    """Where its line starts in the text."""


def code_shown(step: Step) -> str:
    """The result, unless it is of a kind that shows code only in scraps."""
    in_scraps = step.failed or step.changes or is_search(step) or "\n@@ " in step.result
    return "" if in_scraps else printed(step.result)


@lru_cache(maxsize=256)
def definitions(text: str) -> tuple[Definition, ...]:
    found = []
    for match in _DEFINITION.finditer(text) if any(map(text.__contains__, _KEYWORDS)) else ():
        start = text.rfind("\n", max(match.start() - 100, 0), match.start()) + 1
        if match.start() - start < 100 and _LEAD_IN.fullmatch(text, start, match.start()):
            found.append(Definition(match[1], match[2], start))
    return tuple(found)


@lru_cache(maxsize=256)
def body_of(name: str, text: str) -> str:
    """The start of the one definition of `name` in a text, less docstring and comments.
    Empty if the text has several, or shows only the first line."""
    starts = [each.start for each in definitions(text) if each.name == name]
    if len(starts) != 1:
        return ""
    first, *rest = _adjacent(text[starts[0] : starts[0] + READ_CHARS].split("\n"))
    depth = len(first) - len(first.lstrip())
    lines, in_docstring = [first], False
    for line in takewhile(lambda line: not line.startswith("</"), filter(str.strip, rest)):
        indent = line[: len(line) - len(line.lstrip())]
        is_comment = len(indent) > depth and line.lstrip().startswith(("#", "//"))
        if in_docstring or is_comment or line.lstrip().startswith('"""'):
            lines += [] if lines[-1].strip() == GAP else [indent + GAP]
            in_docstring ^= line.count('"""') == 1
        elif len(indent) <= depth and line.lstrip()[0] not in ")}]{":
            break
        elif (
            len(lines) >= BODY_LINES
            or sum(len(each) - depth for each in (*lines, line)) > BODY_CHARS
        ):
            lines += [] if lines[-1].strip() == GAP else [indent + GAP]
            break
        else:
            lines.append(line.rstrip())
    else:  # The text ended, and the definition may not have.
        lines += [] if lines[-1].strip() == GAP else [" " * (depth + 4) + GAP]
    has_body = any(line.strip() != GAP and line[-1] != ":" for line in lines[1:])
    return dedent("\n".join(lines)) if has_body else ""


def owner_of(name: str, text: str) -> str | None:
    """The class in which a text defines `name`. Empty if it is nested in something that the text
    does not show, and None if it is not nested."""
    found = definitions(text)
    at = next(n for n, each in enumerate(found) if each.name == name)
    if not (depth := _depth(text, found[at])):
        return None
    outer = next((each for each in reversed(found[:at]) if _depth(text, each) < depth), None)
    return outer.name if outer and outer.keyword == "class" else ""


def _depth(text: str, definition: Definition) -> int:
    line = text[definition.start : definition.start + 100]
    line = line[number.end() :] if (number := _LINE_NUMBER.match(line)) else line
    return len(line) - len(line.lstrip())


def _adjacent(lines: list[str]) -> Iterator[str]:
    """Without their numbers, if they have any, and up to the first that is skipped."""
    if not (first := _LINE_NUMBER.match(lines[0])):
        yield from lines
        return
    for expected, line in enumerate(lines, int(first[1])):
        if not (number := _LINE_NUMBER.match(line)) or int(number[1]) != expected:
            return
        yield line[number.end() :]
