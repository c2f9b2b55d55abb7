"""What part each turn plays in its run, worked out once for all signals."""

import string
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from annotation.suggestions.changes import Change, lasting_changes
from annotation.suggestions.mentions import first_mentions, spacing
from memory.findings.assumed import edits_code
from memory.findings.parsed_run import ParsedRun
from memory.text.prose import quoted
from memory.transcript import Turn

SHORTEST_MESSAGE = 60
REQUEST_CHARS = 150
RESULT_CHARS = 50_000

_LOWER_WORDS = spacing(string.punctuation).lower()


def pieces(text: str) -> list[bytes]:
    """Lower-case runs of letters and digits. Splitting bytes is much faster than a regex."""
    return _spaced(text).split()


def _spaced(text: str) -> bytes:
    return text.encode(errors="replace").translate(_LOWER_WORDS)


class TurnRoles(ParsedRun):
    def __init__(self, turns: Sequence[Turn]) -> None:
        super().__init__(turns)
        self.numbers = range(1, len(turns))

    def gist(self, number: int) -> str:
        """The start of what the agent said, as a quotation without Markdown's emphasis."""
        return quoted(self.said[number][:600].replace("**", "").replace("### ", ""), 110)

    @cached_property
    def is_conversation(self) -> bool:
        """A person keeps talking, so the task unfolds as the run goes on."""
        return any(self.heard[1:])

    @cached_property
    def idle(self) -> set[int]:
        """Turns that decide nothing: a program's output, a formula, or the request read out."""
        return self.program_turns | set(filter(self._says_nothing_new, self.numbers))

    def _says_nothing_new(self, number: int) -> bool:
        turn, said = self.turns[number], self.said[number]
        if turn.messages[0].speaker:
            request = self.heard[0].strip()[:REQUEST_CHARS]
            if len(request) >= SHORTEST_MESSAGE and request in said:
                return True
        is_formula = len(said) < SHORTEST_MESSAGE and not any(map(str.isdigit, said))
        return is_formula and not turn.tool_calls

    @cached_property
    def coordinating(self) -> set[int]:
        """The turns of a team's leader: it opens, speaks most, and speaks between the others."""
        # A leader's name may carry what it is doing, as in `Orchestrator (thought)`.
        titles = [turn.messages[0].speaker for turn in self.turns[1:]]
        names = [title.partition(" (")[0] for title in titles]
        if len(set(names)) < 2 or Counter(names)[names[0]] < len(names) * 2 / 3:
            return set()
        if any(names[0] not in pair for pair in pairwise(names)):
            return set()
        return {number for number, name in enumerate(names, 1) if name == names[0]}

    @cached_property
    def working(self) -> list[int]:
        """The turns in which an agent works on the task itself."""
        return [n for n in self.numbers if n not in self.idle and n not in self.coordinating]

    def first_seen(self, texts: Iterable[str]) -> dict[bytes, tuple[int, bool]]:
        """For the words of these texts: the turn that first has each, and whether the agent said
        it there."""
        places = [(t.number, m.role == "assistant") for t in self.turns for m in t.messages]
        first = first_mentions({piece for text in texts for piece in pieces(text)}, self._wording)
        return {piece: places[position] for piece, position in first.items()}

    @cached_property
    def _wording(self) -> list[bytes]:
        return [_spaced(m.text[:RESULT_CHARS]) for turn in self.turns for m in turn.messages]

    @cached_property
    def own_words(self) -> list[int]:
        """The working turns, less those of a teammate who passes on the pages that it opens: most
        of its messages have an address, and no code."""
        speakers = {n: self.turns[n].messages[0].speaker for n in self.working}
        lead: Counter[str] = Counter()
        for number, speaker in speakers.items():
            if speaker:
                said = self.said[number]
                lead[speaker] += 1 if "://" in said and "```" not in said else -1
        return [number for number, speaker in speakers.items() if lead[speaker] <= 0]

    @cached_property
    def changes(self) -> list[Change]:
        return list(lasting_changes(self))

    @cached_property
    def exploring(self) -> set[int]:
        """Turns whose calls only look, or do scratch work."""
        changing = {change.step.turn for change in self.changes}
        return {n for n in self.numbers if self.turns[n].tool_calls and n not in changing}

    @cached_property
    def remarks(self) -> set[int]:
        """Where an agent is left alone to work on files, words without a call change nothing."""
        if self.is_conversation or not edits_code(self):
            return set()
        return {n for n in self.working if not self.turns[n].tool_calls}
