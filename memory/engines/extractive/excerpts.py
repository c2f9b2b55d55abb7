"""What a cue keeps of a command's output or a file of code: its verdict, its outline, or a few
lines that stood together."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import islice

from memory.engines.extractive.notes import Note, NoteSource
from memory.text.code import Definition, code_shown, definitions, is_search, paths_of
from memory.text.output import VERDICT, legible, printed
from memory.text.prose import excerpt
from memory.text.steps import Step
from memory.text.values import parse_json

WINDOW = 6
LINE_CHARS = 150
VERDICT_LINES = 3
ENDING_LINES = 25
OUTLINE_NAMES = 12
LINES_READ = 80

_SHOWS_A_FILE = re.compile(r"(?:cd \S+ && )?(?:cat|head|nl|sed -n|git (?:diff|show|log))\b")
_LISTS_A_FOLDER = re.compile(r"(?:cd \S+ && )?ls(?: [^|;&]{0,200})?$")
_OUTCOME = re.compile(r"(?:\d{1,7}[:→-]? ?)?(?:return|raise|throw|yield)\b")
_REMARK = re.compile(r"(?:\d{1,7}[:→-]? ?)?(?:#|//|\"\"\"|:param|$)")
_MODE = re.compile(r"[-a-z][-rwxsStT]{9}")
_WORDY = re.compile(r"\w")

Line = tuple[int, str]


def is_code(step: Step) -> bool:
    """Whether the step runs a command, or changes or shows a file."""
    is_about_files = any(paths_of(step)) or "\n@@ " in step.result
    return bool(step.command) or (is_about_files and parse_json(step.result) is None)


def excerpt_of(step: Step, label: str, spoken_of: Set[str]) -> list[Note]:
    """The most telling first. `spoken_of` are the names that the agent went on to use."""
    if any(paths_of(step)) and not step.command and (step.changes or step.failed):
        return []
    source = NoteSource(step.turn, 1, label)
    lines = list(filter(str.strip, printed(step.result).split("\n")))
    only_shows = not step.changes and (bool(_SHOWS_A_FILE.match(step.command)) or is_search(step))
    is_view = only_shows or not step.command
    chosen = [] if is_view else _verdicts(lines)
    if step.failed:
        chosen = [line for line in chosen if line[1][:60] != step.complaint[:60]]
    elif _LISTS_A_FOLDER.match(step.command):
        return _folder(source, lines)
    elif not chosen:
        defined = definitions(code_shown(step))
        if sum(not each.name.startswith("__") for each in defined) > 2:
            return [_outline(source, defined, spoken_of)]
        chosen = _window(lines, is_view, defined, step, spoken_of)
    return [
        Note(source, place, "fact", "line", excerpt(text, LINE_CHARS), frozenset(), 1, place=place)
        for place, text in chosen
    ]


def _legible(lines: list[str], places: Iterable[int]) -> Iterator[Line]:
    read = ((place, legible(lines[place][: LINE_CHARS * 4])) for place in places)
    return (line for line in read if _WORDY.search(line[1]))


def _verdicts(lines: list[str]) -> list[Line]:
    ending = list(_legible(lines, range(len(lines))[: -ENDING_LINES - 1 : -1]))
    found = [line for line in ending if VERDICT.match(line[1]) or line[1].startswith("OK")]
    return [(place, text.strip("= ")) for place, text in found[:VERDICT_LINES]]


def _window(
    lines: list[str],
    is_view: bool,
    defined: tuple[Definition, ...],
    step: Step,
    spoken_of: Set[str],
) -> list[Line]:
    """A program says most at its end. In a file or a search, start at what mattered."""
    places = range(len(lines))
    if not is_view:
        return list(islice(_legible(lines, reversed(places)), WINDOW))
    if "\n@@ " in step.result:
        edits = (n for n in places if lines[n][:1] in ("+", "-") and lines[n][:3] != "---")
        return list(islice(_legible(lines, edits), WINDOW))
    text = "\n".join(lines)
    asked = step.command or step.call.arguments_text
    named = [at for name in spoken_of if name not in asked and (at := text.find(name)) >= 0]
    start = min(named or [text.find(f"{each.keyword} {each.name}") for each in defined] or [0])
    first = text.count("\n", 0, start) if len(lines) > WINDOW + 4 else 0
    if not defined:
        return list(islice(_legible(lines, places[first:]), WINDOW))
    return _gist(
        list(
            _legible(
                lines, places[:LINES_READ] if first < LINES_READ else places[first:][:LINES_READ]
            )
        ),
        defined,
        spoken_of,
    )


def _gist(lines: list[Line], defined: tuple[Definition, ...], spoken_of: Set[str]) -> list[Line]:
    """Of code, the lines that the agent went on to speak of, or else those that return or raise.
    Each comes after the first line of its definition."""
    openings = tuple({f"{each.keyword} {each.name}" for each in defined[:OUTLINE_NAMES]})
    heading: Line | None = None
    ranked: list[tuple[int, Line, Line | None]] = []
    for line in lines:
        if any(map(line[1].__contains__, openings)):
            heading = line
        if not _REMARK.match(line[1]):
            score = 2 * sum(map(line[1].__contains__, spoken_of))
            score += bool(heading and _OUTCOME.match(line[1]))
            if score or heading is line:
                ranked.append((score, line, heading))
    ranked.sort(key=lambda each: -each[0])
    chosen = (each for _, line, heading in ranked for each in (heading, line) if each)
    return list(dict.fromkeys(chosen))[:WINDOW]


def _folder(source: NoteSource, lines: list[str]) -> list[Note]:
    """The names in a listing, without modes, dates and hidden files."""
    read = (text.split() for _, text in _legible(lines, range(len(lines))))
    entries = (each for words in read for each in (words[8:9] if _MODE.match(words[0]) else words))
    names = [name for name in entries if not name.startswith(".")]
    more = f" and {len(names) - OUTLINE_NAMES} more" if len(names) > OUTLINE_NAMES else ""
    text = f"lists {', '.join(names[:OUTLINE_NAMES])}{more}"
    return [Note(source, 0, "fact", "line", text, frozenset(), 1)] if names else []


def _outline(source: NoteSource, defined: tuple[Definition, ...], spoken_of: Set[str]) -> Note:
    named = {each.name: each.keyword for each in defined if not each.name.startswith("__")}
    ranked = sorted(named, key=lambda name: (name not in spoken_of, named[name] != "class"))
    kept = set(ranked[:OUTLINE_NAMES])
    names = ("class " * (named[name] == "class") + name for name in named if name in kept)
    more = f" and {len(named) - len(kept)} more" if len(named) > len(kept) else ""
    text = f"defines {', '.join(names)}{more}"
    return Note(source, 0, "fact", "line", text, frozenset(), 1)
