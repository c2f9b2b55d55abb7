"""What a compaction dropped and the agent then went back for, told from its calls alone."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from memory.events import AnyEvent, Compaction
from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.code import file_name, files_written, is_same_file, paths_of
from memory.text.compactions import Placed, drops, placed
from memory.text.prose import quoted
from memory.text.steps import READ_CHARS, Step
from memory.text.values import holds
from memory.transcript import Turn

Kind = Literal["own_file", "error", "lookup"]
KINDS: tuple[Kind, ...] = ("own_file", "error", "lookup")
"""The most telling first."""
UNSOLVED_TURNS = 3
"""An error that was met this shortly before a compaction was still being worked on."""
EDIT_TURNS = 2
"""A file that is changed this soon after it is read was only opened for that."""
LEAST_RESULT = 40

_LOOKS = re.compile(r"(?:cd \S+ && )?(?:cat|head|tail|nl|less|sed -n|grep|rg|find|ls|tree)\b")
_PRINTS = re.compile(r"(?:cd \S+ && )?(?:cat|head|tail|nl|less|sed -n)\b([^|;&\n]*)")


class NeededAgain(NamedTuple):
    kind: Kind
    subject: str
    """The file, the error or the call."""
    first_turn: int
    """Where the agent wrote the file, or last met the error or made the call."""
    turn: int
    """Where it went back for it."""
    compaction: Compaction
    """The one that dropped the agent's last sight of it."""
    in_summary: bool
    """The summary that the agent had by then names it."""

    @property
    def text(self) -> str:
        lost = f"The compaction before turn {self.compaction.turn} dropped that"
        if self.kind == "own_file":
            unnamed = "" if self.in_summary else ", and the summary does not name the file"
            return (
                f"Reads `{self.subject}`, which it wrote itself at turn {self.first_turn}. "
                f"{lost}{unnamed}."
            )
        if self.kind == "error":
            met = f"Meets an error that it had met at turn {self.first_turn}"
            return f"{met}: {quoted(self.subject)} {lost}."
        return f"Repeats {self.subject} from turn {self.first_turn}, with the same result. {lost}."


def needed_again(run: ParsedRun) -> list[NeededAgain]:
    compactions = [event for event in run.events if isinstance(event, Compaction)]
    return list(_Search(run, compactions).needs()) if compactions else []


def needed_after(
    turns: Sequence[Turn], events: Sequence[AnyEvent], compaction: Compaction
) -> list[NeededAgain]:
    """What this compaction cost, the most telling first."""
    own = (one for one in needed_again(ParsedRun(turns, events)) if one.compaction == compaction)
    return sorted(own, key=lambda one: (KINDS.index(one.kind), one.in_summary, one.turn))


def find_own_file(run: ParsedRun) -> Iterator[Finding]:
    """Nothing in the agent's context says that the file is its own work."""
    for need in needed_again(run):
        if _is_taken_as_new(need, run):
            yield Finding("own_file", need.turn, need.text, (need.first_turn,))


def find(run: ParsedRun) -> Iterator[Finding]:
    for need in needed_again(run):
        if not _is_taken_as_new(need, run):
            yield Finding("needed_again", need.turn, need.text, (need.first_turn,))


def _is_taken_as_new(need: NeededAgain, run: ParsedRun) -> bool:
    if need.kind != "own_file" or need.in_summary:
        return False
    soon = run.steps_by_turn[need.turn : need.turn + EDIT_TURNS + 1]
    name = file_name(need.subject)
    return not any(s.changes and name in s.call.arguments_text for steps in soon for s in steps)


class _Search:
    """One pass over the steps, which remembers where each thing was last in view."""

    def __init__(self, run: ParsedRun, compactions: Sequence[Compaction]) -> None:
        self._run = run
        self._waiting = sorted(compactions, key=lambda one: -one.turn)
        self._messages = placed(run.whole_turns)
        self._in_view: list[Placed] = []
        self._placed = 0
        self._summary = ""
        self._dropped_by: dict[tuple[int, str], Compaction] = {}
        """By a message's turn and the id of the call that it answers, which a reply lacks."""
        self._written: dict[str, tuple[str, int]] = {}
        """By a file's name: its path, and the turn that first wrote it."""
        self._last: dict[tuple[Kind, str], Step] = {}

    def needs(self) -> Iterator[NeededAgain]:
        for step in self._run.steps:
            while self._waiting and self._waiting[-1].turn <= step.turn:
                self._compact(self._waiting.pop())
            found = [*self._files(step), *self._repeats(step)]
            yield from found[:1]

    def _compact(self, compaction: Compaction) -> None:
        while self._placed < len(self._messages):
            if (one := self._messages[self._placed]).turn >= compaction.turn:
                break
            self._in_view.append(one)
            self._placed += 1
        gone = set()
        for position, turn, message in drops(compaction, self._in_view):
            gone.add(position)
            if message.role in ("assistant", "tool"):
                self._dropped_by[turn, message.call_id] = compaction
        self._in_view = [one for one in self._in_view if one.position not in gone]
        self._summary = compaction.summary or self._summary

    def _lost(self, kind: Kind, key: str, step: Step) -> tuple[Step, Compaction] | None:
        """The last step with this thing in it, if that is gone. `step` takes its place."""
        last, self._last[kind, key] = self._last.get((kind, key)), step
        if last is None:
            return None
        compaction = self._dropped_by.get((last.turn, "" if last.changes else last.call.id))
        return (last, compaction) if compaction else None

    def _files(self, step: Step) -> Iterator[NeededAgain]:
        if step.failed:
            return
        for path in files_written(step):
            self._written.setdefault(file_name(path), (path, step.turn))
            self._last["own_file", file_name(path)] = step
        for path in _files_read(step):
            written, first_turn = self._written.get(file_name(path), ("", 0))
            if is_same_file(path, written) and (
                lost := self._lost("own_file", file_name(path), step)
            ):
                named = holds(self._summary, file_name(path))
                yield NeededAgain("own_file", written, first_turn, step.turn, lost[1], named)

    def _repeats(self, step: Step) -> Iterator[NeededAgain]:
        if step.failed and step.complaint:
            lost = self._lost("error", step.complaint, step)
            if lost and lost[0].turn < lost[1].turn - UNSOLVED_TURNS:
                named = step.complaint in self._summary
                yield NeededAgain("error", step.complaint, lost[0].turn, step.turn, lost[1], named)
        elif _is_lookup(step):
            lost = self._lost("lookup", step.signature, step)
            if lost and lost[0].result == step.result:
                yield NeededAgain("lookup", step.label, lost[0].turn, step.turn, lost[1], False)


def _is_lookup(step: Step) -> bool:
    only_reads = not step.changes and (not step.command or bool(_LOOKS.match(step.command)))
    return only_reads and not step.failed and len(step.result) >= LEAST_RESULT


def _files_read(step: Step) -> list[str]:
    if step.changes:
        return []
    if not step.command:
        return list(paths_of(step))
    printed = _PRINTS.match(step.command[:READ_CHARS])
    return [word.strip("'\"") for word in printed[1].split()] if printed else []
