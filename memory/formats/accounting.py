"""Checks a reader's work: conversation that ended up in no run makes that run incomplete."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from heapq import nlargest
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from memory.files.json_values import Json, at, unpacked
from memory.formats.conversation_text import MOST_PLACES, NOTHING, LeftOut, Path, Search
from memory.formats.mappings import as_expression
from memory.transcript import Transcript

LARGE_RECORD = 20_000
"""Characters. A log of this size is more than a task that was never answered."""
NO_TURN = "The log is large, but no reply of an agent was found in it."
PLACES_NAMED = 3
NEARBY = 20_000
MOST_SEARCHES = 3000
"""Of a record's whole text, each of which costs as much as the record is long."""
LETTER = re.compile(r"[^\W\d]")
TAGGED = re.compile(r"<(\w{1,40})>")
LABELS = "thought|think|action input|action|act|observation|final answer|calling tools"
MARKUP = re.compile(
    rf"<[^<>\n]{{1,80}}>|^(?i:{LABELS})[ \d]{{0,5}}:|^```\w{{0,40}}"
    r"""|\\(?:u\w{4}|[nrt])?|["'{}\[\]()`\t\r\n\x00]""",
    re.MULTILINE,
)


def accounted(
    runs: Sequence[Transcript],
    source: Json | dict[int, Any],
    *,
    left_out: LeftOut = NOTHING,
    lines: dict[int, int | None] | None = None,
    some_refused: bool = False,
) -> list[Transcript]:
    """The runs that were read from a record, or from rows by their position, with their gaps."""
    if not runs:
        return []
    text = _Text(runs)
    search = Search(text.strings, text.holds, left_out)
    if lines is None:
        search.record(source)  # type: ignore[arg-type]
    else:
        search.rows(source)  # type: ignore[arg-type]
    lost: dict[int, list[Path]] = defaultdict(list)
    owners = _Owners(runs, source)
    gave_up = len(search.places) >= MOST_PLACES or text.searches > MOST_SEARCHES
    for place in search.places:
        found = owners.of(place.path)
        for number in found if len(found) == 1 or not some_refused else ():
            lost[number].append(place.path)
    checked = []
    for number, run in enumerate(runs):
        paths = lost[number] or [place.path for place in search.places[:1] if gave_up]
        if paths:
            run = with_gap(run, _gap(paths, lines))
        if search.ambiguous_dates:
            run = replace(run, repairs=(*run.repairs, _undated(search.ambiguous_dates[0])))
        checked.append(run)
    return checked


def with_gap(run: Transcript, gap: str) -> Transcript:
    return (
        run if gap in run.incomplete else replace(run, incomplete=f"{run.incomplete} {gap}".strip())
    )


def with_size_checked(runs: list[Transcript], size: int) -> list[Transcript]:
    if size < LARGE_RECORD * len(runs) or any(len(run.turns) > 1 for run in runs):
        return runs
    return [with_gap(run, NO_TURN) for run in runs]


def _gap(paths: list[Path], lines: dict[int, int | None] | None) -> str:
    def named(path: Path) -> str:
        if lines is None or not (line := lines.get(path[0])):  # type: ignore[arg-type]
            return f"`{as_expression(path)}`"
        return f"`{as_expression(path[1:])}` in the record at line {line}"

    places = ", ".join(map(named, paths[:PLACES_NAMED]))
    more = f" and {len(paths) - PLACES_NAMED:,} more" if paths[PLACES_NAMED:] else ""
    return f"Text that looks like conversation was not read, at {places}{more}."


def _undated(written: str) -> str:
    return (
        f"Dates such as {written[:40]!r} were left out, as the day and the month could be either "
        "way round. Write the year first: 2024-05-03."
    )


class _Text:
    """All that the runs hold, to look a string up in, even if reading cut it up or unwrapped it."""

    def __init__(self, runs: Sequence[Transcript]) -> None:
        self.runs = runs
        self.strings = dict.fromkeys(chain.from_iterable(map(_strings_of, runs)))
        self.searches = 0
        self._answers: dict[str, bool] = {}
        self._last_found = 0

    @cached_property
    def whole(self) -> str:
        return "\n".join(self.strings)

    @cached_property
    def details(self) -> str:
        kept = [(run.metadata, run.answer_key, run.tools) for run in self.runs]
        return "\n".join(_leaves(kept))

    def holds(self, said: str, has_speaker: bool) -> bool:
        """Text without a speaker may also have been kept among the run's details."""
        if (tagged := TAGGED.match(said)) and said.endswith(f"</{tagged[1]}>"):
            body = said[tagged.end() : -len(tagged[1]) - 3]
            if body.strip("\n") in self.strings:
                return True
        if said not in self._answers:
            self._answers[said] = _is_in(said, self._find)
        return self._answers[said] or (not has_speaker and _is_in(said, self.details.__contains__))

    def _find(self, piece: str) -> bool:
        """Text is mostly read in the order in which it lies, so the last find is a good start."""
        start = self._last_found
        found = self.whole.find(piece, max(start - NEARBY, 0), start + NEARBY)
        if found < 0:
            self.searches += 1
            if self.searches > MOST_SEARCHES:
                return True
            found = self.whole.find(piece, start)
            found = found if found >= 0 else self.whole.find(piece, 0, start + len(piece))
        self._last_found = found if found >= 0 else start
        return found >= 0


def _is_in(said: str, finds: Callable[[str], bool]) -> bool:
    """Judged by its longest stretches between tags, labels and quotes, which readers remove."""
    sample = said if len(said) <= 1000 else f"{said[:700]}\n{said[-300:]}"
    pieces = [piece.strip() for piece in MARKUP.split(sample)]
    if not pieces[1:]:
        return finds(pieces[0][:200])
    longest = nlargest(3, filter(LETTER.search, pieces), key=len)
    # A lone word among markup may be a name that the markup gives, such as `arguments`.
    telling = (
        piece for piece in longest if " " in piece or (len(piece) >= 16 and piece is longest[0])
    )
    return all(finds(piece[:200]) for piece in telling if 2 * len(piece) > len(longest[0]))


def _strings_of(run: Transcript) -> list[str]:
    found: list[str] = []
    for turn in run.turns:
        for message in turn.messages:
            found += (message.reasoning, message.content, message.speaker)
            for call in message.tool_calls:
                found += (call.name, call.id, *_leaves(call.arguments))
    return found + _leaves(msgspec.to_builtins(run.events))


def _leaves(value: Any) -> list[str]:
    found, level = [], [value]
    for one in level:
        if isinstance(one, str):
            found.append(one)
        elif isinstance(one, dict):
            level += one.values()
        elif isinstance(one, (list, tuple)):
            level += one
    return found


class _Owners:
    """Which of a record's runs a place belongs to: that whose own text or id lies nearest."""

    def __init__(self, runs: Sequence[Transcript], source: Any) -> None:
        self.runs, self.source = runs, source
        self._under: dict[Path, set[int]] = {}

    @cached_property
    def by_string(self) -> dict[str, int | None]:
        owners: dict[str, int | None] = {}
        for number, run in enumerate(self.runs):
            for said in (*_strings_of(run), run.source_id, run.task_id):
                owners[said] = number if said and owners.get(said, number) == number else None
        return owners

    def of(self, path: Path) -> set[int]:
        for length in range(len(path) - 1, 0, -1) if self.runs[1:] else ():
            if (around := path[:length]) not in self._under:
                owners = map(self.by_string.get, _leaves(self._at(around)))
                self._under[around] = {owner for owner in owners if owner is not None}
            if self._under[around]:
                return self._under[around]
        main = {number for number, run in enumerate(self.runs) if not run.parent_source_id}
        return main or set(range(len(self.runs)))

    def _at(self, path: Path) -> Any:
        value = self.source.get(path[0])
        for step in path[1:]:
            value = at(unpacked(value), step)
        return value
