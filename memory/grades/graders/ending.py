"""How a run ended, when that was a limit, a crash or an empty reply."""

import re
from collections.abc import Iterator

from memory.files.json_values import text
from memory.grades.grade import Reason
from memory.text.effects import ToolEffects
from memory.text.prose import excerpt
from memory.transcript import Transcript

STATUSES = (
    *("exception", "exit_status", "termination", "termination_reason", "stop_reason"),
    *("finish_reason", "status"),
)
"""The fields of a run's metadata in which harnesses say how it ended."""
_ENDINGS = {
    "context limit": re.compile(r"context", re.I),
    "cost limit": re.compile(r"cost|budget", re.I),
    "time limit": re.compile(r"time_?d?[ _]?out|time[ _]?limit|execution_time|deadline", re.I),
    "token limit": re.compile(r"token|length", re.I),
    "turn limit": re.compile(
        r"max\w{0,4}[ _]?(?:step|turn|iter|round)|(?:step|turn)[ _]?limit", re.I
    ),
    "stuck in a loop": re.compile(r"stuck", re.I),
    "limit": re.compile(r"(?<!rate)(?<!rate[ _])limit|too_many", re.I),
    "crash": re.compile(r"error|exception|crash|exit_(?:format|api|environment)", re.I),
}
_ERROR_CLASS = re.compile(r"\b\w{1,60}(?:Error|Exception)\b")


def reasons(run: Transcript, effects: ToolEffects) -> Iterator[Reason]:
    last = len(run.turns) - 1
    subject, detail = _ending(run)
    if subject and not run.invalid:
        summary = f"The run was cut short: {subject}."
        yield Reason("stopped", subject, summary, last, detail=excerpt(detail, 1000))


def _ending(run: Transcript) -> tuple[str, str]:
    metadata = run.metadata
    if limit := text(metadata.get("limit")) if run.format == "inspect" else "":
        return f"{limit[:40]} limit", ""
    for status in (run.report.stopped, *(text(metadata.get(name)) for name in STATUSES)):
        if ending := _named(status):
            return f"{ending} ({status[:60]})", text(metadata.get("error") or "")
    if isinstance(error := metadata.get("error"), str | dict) and error:
        message = text(error)
        named = _ERROR_CLASS.search(message[:300])
        ending = _named(message[:200].partition("\n")[0]) or "crash"
        return f"{ending} ({named[0]})" if named and ending == "crash" else ending, message
    if run.report.stopped:
        return run.report.stopped, ""
    if _ran_out_of_turns(run):
        return "turn limit", ""
    reply = run.turns[-1].messages[0] if run.turns[1:] else None
    is_empty = reply and not (reply.content.strip() or reply.tool_calls or run.incomplete)
    return "empty reply" if is_empty else "", ""


def _named(status: str) -> str:
    return next(
        (name for name, pattern in _ENDINGS.items() if status and pattern.search(status[:200])), ""
    )


def _ran_out_of_turns(run: Transcript) -> bool:
    """tau-bench grades a run when it is over, so one that it cut off has a reward and no report."""
    key = run.answer_key
    if run.format != "tau-bench" or run.reward != 0 or "task" not in key or "grading" in key:
        return False
    last = run.turns[-1]
    return "###STOP###" not in last.text and all("human" not in c.name for c in last.tool_calls)
