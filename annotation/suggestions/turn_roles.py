"""What part each turn plays in its run, worked out once for all signals."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from annotation.suggestions.changes import Change, lasting_changes
from memory.findings.parsed_run import ParsedRun, pieces
from memory.text.prose import has_any, quoted
from memory.transcript import Turn

SHORTEST_MESSAGE = 60
REQUEST_CHARS = 150
RESULT_CHARS = 50_000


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

    @cached_property
    def first_seen(self) -> dict[bytes, tuple[int, bool]]:
        """For each word, the turn that first has it, and whether the agent said it there."""
        first: dict[bytes, tuple[int, bool]] = {}
        for turn in reversed(self.turns):
            for message in reversed(turn.messages):
                place = (turn.number, message.role == "assistant")
                first.update(dict.fromkeys(pieces(message.text[:RESULT_CHARS]), place))
        return first

    @cached_property
    def own_words(self) -> list[int]:
        """The working turns, less those in which an agent passes on a page that it opened."""
        return [n for n in self.working if not has_any(self.said[n], ("screenshot of", "viewport"))]

    @cached_property
    def changes(self) -> list[Change]:
        return list(lasting_changes(self))

    @cached_property
    def exploring(self) -> set[int]:
        """Turns whose calls only look, or do scratch work."""
        changing = {change.step.turn for change in self.changes}
        return {n for n in self.numbers if self.turns[n].tool_calls and n not in changing}
