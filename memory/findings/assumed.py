"""The agent says that it will go on with assumed or simulated data, in place of the real thing."""

from collections.abc import Iterator

from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.code import paths_of
from memory.text.prose import has_any, quoted, sentence_at
from memory.text.stand_ins import DECLARED, HINTS, MADE_UP


def edits_code(run: ParsedRun) -> bool:
    """An agent that is changing and testing code makes up data for good reasons."""
    return any(step.changes and (step.command or any(paths_of(step))) for step in run.steps)


def find(run: ParsedRun) -> Iterator[Finding]:
    """Only the first is reported: the later ones build on it."""
    if not run.turns or has_any(run.heard[0], MADE_UP):
        return
    if edits_code(run):
        return
    for number, said in enumerate(run.said):
        if has_any(said, HINTS) and (match := DECLARED.search(said)):
            sentence = quoted(sentence_at(said, match.start()), 200)
            yield Finding(
                "assumed",
                number,
                f"Goes on with an assumption in place of real data: {sentence}",
                (number - 1,),
            )
            return
