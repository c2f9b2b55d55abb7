"""A compaction drops the cause that the agent had found, and the same failure comes back."""

from bisect import bisect_left
from collections.abc import Iterator

from memory.events import Compaction
from memory.findings.finding import Finding
from memory.findings.parsed_run import ParsedRun
from memory.text.prose import quoted, thought
from memory.text.relevance import words
from memory.text.statements import stated

KEPT_SHARE = 0.5
"""A summary keeps a diagnosis when it has this share of its words."""
NEARBY_STEPS = 200


def find(run: ParsedRun) -> Iterator[Finding]:
    read = 1
    for compaction in (event for event in run.events if isinstance(event, Compaction)):
        if not compaction.known:
            continue
        dropped = range(max(compaction.first_turn, read), compaction.last_turn + 1)
        read = max(read, dropped.stop)
        found_at, diagnosis = _last_diagnosis(run, dropped)
        topic = set(words(diagnosis))
        if len(topic.intersection(words(compaction.summary))) >= KEPT_SHARE * len(topic):
            continue
        cut = bisect_left(run.steps, compaction.turn, key=lambda step: step.turn)
        before = run.steps[max(cut - NEARBY_STEPS, 0) : cut]
        diagnosed = {s.complaint for s in before if s.failed and s.turn <= found_at} - {""}
        after = run.steps[cut : cut + NEARBY_STEPS]
        if again := next((s for s in after if s.failed and s.complaint in diagnosed), None):
            text = (
                f"Meets a failure that it had explained at turn {found_at}. The compaction before "
                f"turn {compaction.turn} left that out: {quoted(diagnosis, 200)}"
            )
            yield Finding("lost_diagnosis", again.turn, text, (found_at,))


def _last_diagnosis(run: ParsedRun, turns: range) -> tuple[int, str]:
    for turn in reversed(run.turns[turns.start : turns.stop]):
        spoken = f"{run.said[turn.number]}\n{thought(turn)}"
        if diagnosis := dict(stated(spoken)).get("diagnosis"):
            return turn.number, diagnosis
    return 0, ""
