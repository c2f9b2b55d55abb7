"""What a command printed, in pieces: how it ended, or the lines that were taken up afterwards."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping

from memory.engines.extractive.quoting.pieces import Quoted, cut
from memory.text.code import GAP, definitions
from memory.text.output import VERDICT, legible, on_screen, printed
from memory.text.values import holds

LINE_CHARS = 200
SHORT_CHARS = 420
"""So little is kept whole, or not at all."""
ENDING_LINES = 6
VERDICT_LINES = 3
VERDICT_REACH = 25
WINDOW = 7
MATCHES = 6
OUTLINE = 14
FEW_DEFINITIONS = 3
LONGEST_STRETCH = 26
COMMON = 12
FAINT = 0.5

_WORDY = re.compile(r"\w")
_LISTED = re.compile(r"[-a-z][-rwxsStT]{9}")
_OK = re.compile(r"OK(?:$| \()")
_ADVERSE = re.compile(r"\b(?:FAIL|ERROR)|[✗❌]")
_WRAPPER = re.compile(r"</?\w+>(?:-?\d+</\w+>)?")
_CHANGED_LINE = re.compile(r"[+-](?![+-]{2} )")
_LINE_NUMBER = re.compile(r" {0,8}\d{1,7}[\t:→-]")


def lines_of(result: str, *, of_a_file: bool = False) -> list[str]:
    """Without the tags that a harness puts around them all. Only a file's blank lines matter."""
    lines = printed(result).strip("\n").split("\n")
    for end in (0, 0, -1):
        if lines and _WRAPPER.fullmatch(lines[end].strip()):
            del lines[end]
    return lines if of_a_file else list(filter(str.strip, lines))


def quote_ending(quote: Quoted, lines: list[str], worth: float, error: str = "") -> None:
    """A program says most in its verdict and at its end. `error` is the line that it failed by."""
    if not error and _quote_whole(quote, lines, worth):
        return
    quote.places = len(lines)
    last = range(len(lines))[: -VERDICT_REACH - 1 : -1]
    read = {n: text for n in last if _WORDY.search(text := legible(lines[n][: LINE_CHARS * 4]))}
    ending = list(read)
    distinct = {
        read[n]: n for n in reversed(ending) if VERDICT.match(read[n]) or _OK.match(read[n])
    }
    verdicts = sorted(distinct.values(), reverse=True)[:VERDICT_LINES]
    # The last few checks of a report may all have passed when an earlier one did not.
    verdicts += [n for n in ending if _ADVERSE.search(read[n])][: not verdicts]
    if start := error.partition(GAP)[0][:60].strip():
        word = max(start.split(), key=len)
        holders = (n for n in reversed(range(len(lines))) if word in lines[n])
        verdicts[:0] = [n for n in holders if start[:20] in " ".join(lines[n].split())][:1]
    # Some lines of a report would pass for all its findings, so they go from the end, unbroken.
    before = None
    for rank, place in enumerate(list(dict.fromkeys((*verdicts, *ending)))[:ENDING_LINES]):
        less = rank * 1.2 if distinct or error else max(rank - 2, 0) * 0.7
        piece = quote.add(worth - less, _shown(lines[place]), place)
        piece.needs, before = before, piece


def quote_matches(
    quote: Quoted, lines: list[str], worth: float, names: Iterable[str], since: str
) -> None:
    """Of a search or a listing, the lines that the agent went on to use."""
    used = [n for n, line in enumerate(lines[:400]) if _is_used(line, names, since)]
    if len(lines) <= 3 and _quote_whole(quote, lines, worth - (not used)):
        return
    quote.places = len(lines)
    worth -= 3 * (not used)
    for rank, place in enumerate((used or range(len(lines)))[:MATCHES]):
        if (text := _shown(lines[place])) and not _LISTED.match(text):
            quote.add(worth - 0.5 - rank * 0.6, text, place)


def _is_used(line: str, names: Iterable[str], since: str) -> bool:
    if " " not in (line := line.strip().removeprefix("./")):
        return "." in line and "__" not in line and line in since
    if (number := _LINE_NUMBER.match(line)) and holds(since, number[0][:-1].strip()):
        return True  # The next call reads from there.
    return not _LISTED.match(line) and any(map(line.__contains__, names))


def quote_view(
    quote: Quoted, lines: list[str], worth: float, names: Mapping[str, float], since: str
) -> None:
    """Of a file, the one stretch that was spoken of most, less its docstrings, under the line that
    opens its definition. If none was, the definitions."""
    if _quote_whole(quote, lines, worth - 1):
        return
    quote.places = len(lines)
    text = "\n".join(lines)
    openings = [text.count("\n", 0, each.start) for each in definitions(text)[:200]]
    code = list(_without_docstrings(lines))
    scores = dict.fromkeys(code, 0.0)
    for place, score in _spoken_of(lines, text, names, since):
        if place in scores:
            scores[place] += score * (1.5 if place in openings else 1)
    if any(line.startswith("@@ ") for line in lines[:8]):
        scores = {place: 2.0 * bool(_CHANGED_LINE.match(lines[place])) for place in code}
    values = list(scores.values())
    marked = (at for at, score in enumerate(values) if score)
    first = max(marked, key=lambda at: sum(values[at : at + WINDOW]) + values[at], default=0)
    if (best := sum(values[first : first + WINDOW])) < FAINT:
        if len(openings) > FEW_DEFINITIONS:
            quote.is_prose = True
            for rank, place in enumerate(
                sorted(openings, key=lambda n: _depth(lines[n]))[:OUTLINE]
            ):
                quote.add(worth - 3 - rank / 10, _shown(lines[place]).strip(), place)
            return
        first = bisect_left(code, openings[0]) if openings else 0
    elif first and code[first] not in openings:
        first -= 1
    worth += min(best, 5) / 5 - 1 if best >= 1 else -2 if openings else -3
    places = code[first : first + LONGEST_STRETCH]
    before = None
    for place in [n for n in openings if places and n < places[0]][::-1]:
        if places[0] not in openings and _depth(lines[place]) < _depth(lines[places[0]]):
            places.insert(0, place)
            break
    for rank, place in enumerate(places):
        if shown := _shown(lines[place]):
            start = before.stop if before and not any(lines[before.stop : place]) else place
            less, text = (rank > WINDOW) * (1.5 + rank / 10), "\n" * (place - start) + shown
            piece = quote.add(worth - less, text, start, place + 1 - start)
            piece.needs, before = before, piece


def _without_docstrings(lines: list[str]) -> Iterator[int]:
    in_docstring = False
    for place, line in enumerate(lines):
        if in_docstring:
            in_docstring = '"""' not in line
        elif '"""' in line and place and lines[place - 1].rstrip().endswith(":"):
            in_docstring = line.count('"""') == 1
        else:
            yield place


def _spoken_of(
    lines: list[str], text: str, names: Mapping[str, float], since: str
) -> Iterator[tuple[int, float]]:
    """A line that was quoted counts most. A name counts for less the more lines have it."""
    blocks = "\n".join(since.split("```")[1::2])
    for place, line in enumerate(lines if blocks else ()):
        if line[-20:] in blocks and len(code := _code(line).strip()) > 20 and code in blocks:
            yield place, 1.0
    for name, weight in names.items():
        if 0 < (times := text.count(name)) <= COMMON:
            holders = (n for n, line in enumerate(lines) if name in line and "import " not in line)
            yield from ((place, weight / times**0.7) for place in holders)


def _code(line: str) -> str:
    return line[number.end() :] if (number := _LINE_NUMBER.match(line)) else line


def _depth(line: str) -> int:
    return len(code := _code(line)) - len(code.lstrip())


def _quote_whole(quote: Quoted, lines: list[str], worth: float) -> bool:
    if len(lines) > 12 or sum(map(len, lines)) > SHORT_CHARS:
        return False
    texts = list(map(_shown, lines))
    if shown := [n for n, text in enumerate(texts) if text]:
        span = range(shown[0], shown[-1] + 1)
        quote.add(worth, "\n".join(texts[n] or GAP * bool(lines[n].strip()) for n in span))
    return True


def _shown(line: str) -> str:
    """Empty for a sign of progress."""
    line = cut(on_screen(line).rstrip(), LINE_CHARS)
    return (line.strip("= ") if line.startswith("===") else line) if legible(line) else ""
