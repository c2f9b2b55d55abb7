"""What a run's reasons say of its turns. They are added as a run is ranked, and never stored."""

from collections.abc import Iterable

from annotation.models.clues import Clue, Clues
from memory.grades.grade import Reason
from memory.text.prose import listed, quoted

SIGNALS = ("graded_call", "graded_refusal", "graded_reply")
LATER_CALL = 0.6
"""A later wrong call often follows from the first."""


def add_reasons(clues: Clues, reasons: Iterable[Reason]) -> None:
    strength = 1.0
    for reason in reasons:
        turn, tool = reason.turn or 0, reason.subject
        if not 0 < turn <= len(clues):
            continue
        own = clues[turn - 1]
        if reason.kind in ("wrong_call", "unwanted_call"):
            names = list(dict.fromkeys(one.name for one in reason.differences))
            fault = f"has the wrong {listed(names[:3])}" if names else "was not wanted"
            text = f"By the grader's report, this call of {tool} {fault}."
            own.setdefault("graded_call", Clue(turn, strength, text))
            strength = LATER_CALL
        elif reason.kind == "missing_call":
            text = f"The task needed {tool}, and the agent gave it up after this refusal."
            own.setdefault("graded_refusal", Clue(turn, 1, text, reason.cites))
        elif reason.kind == "missing_output":
            text = f"The agent's last words, and it has not said {quoted(tool)}."
            own.setdefault("graded_reply", Clue(turn, 1, text))
        # In a longer run the wrong answer is where a mistake shows, and seldom where it was made.
        elif reason.kind == "wrong_answer" and len(clues) == 1:
            own.setdefault("graded_reply", Clue(turn, 1, reason.summary))
