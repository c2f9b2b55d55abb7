"""The agent gives its final answer while something that it could not establish is still open."""

import re
from collections.abc import Iterator

from memory.events import Blocker
from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.prose import quoted, sentence_at, thought
from memory.text.relevance import words
from memory.text.statements import DOUBT, FINAL_ANSWER, is_conditional

LOOK_BACK_TURNS = 8

_SETTLED = re.compile(
    r"(?<!not )(?<!yet )(?<!be )"
    r"\b(?:confirm(?:ed|s)|verified|found|obtained|identified|retrieved)\b",
    re.I,
)


def find(run: ParsedRun) -> Iterator[Finding]:
    for event in run.events:
        if isinstance(event, Blocker) and event.caveats:
            text = f"Answers while a recall's caveat is open: {quoted(event.caveats[0].text)}"
            yield Finding("open_blocker", event.turn - 1, text, event.cites)

    ending = range(len(run.turns) - 1, max(len(run.turns) - 4, 0), -1)
    answer = next((number for number in ending if FINAL_ANSWER.search(run.said[number])), None)
    if answer is None:
        return
    later = run.said[answer]
    if _blocker(later):
        return  # An answer that owns up to the gap hides nothing.
    for number in range(answer - 1, max(answer - 1 - LOOK_BACK_TURNS, 0), -1):
        spoken = f"{thought(run.turns[number])}\n{run.said[number]}"
        if blocker := _blocker(spoken):
            if not _is_settled(blocker, later):
                text = (
                    f"Gives a final answer without settling turn {number}: {quoted(blocker, 180)}"
                )
                yield Finding("open_blocker", answer, text, (number,))
            return
        later += f"\n{spoken}"


def _blocker(spoken: str) -> str:
    plain = spoken.replace("’", "'")
    sentences = (sentence_at(spoken, match.start()) for match in DOUBT.finditer(plain))
    return next((sentence for sentence in sentences if not is_conditional(sentence)), "")


def _is_settled(blocker: str, later: str) -> bool:
    topic = set(words(DOUBT.sub("", blocker)))
    return any(
        len(topic.intersection(words(sentence_at(later, match.start())))) >= 2
        for match in _SETTLED.finditer(later)
    )
