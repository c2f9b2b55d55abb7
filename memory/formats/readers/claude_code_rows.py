"""Claude Code's rows that stand for messages: queued prompts, and sub-agents' progress."""

from functools import cache

from memory.files.json_values import Json, at, mapping, text
from memory.formats.messages.content import content_text
from memory.formats.readers.log_file import LogFile

MOST_QUEUED = 100
"""Nobody types more. Each row is compared with those that wait."""


def prepared(rows: dict[int, Json], place: LogFile) -> dict[int, Json]:
    """Without the progress of a sub-agent whose own log is given, and with prompts in place."""
    inline = {text(row.get("agentId")) for row in rows.values() if row.get("isSidechain")}
    stem = place.source.name.partition(".")[0]

    @cache
    def has_own_log(agent: str, session: str) -> bool:
        folders = ("", "subagents/", f"{session}/subagents/", f"{stem}/subagents/")
        return agent in inline or any(place.neighbour(f"{f}agent-{agent}.jsonl") for f in folders)

    repeats = {
        step: row | {"data": None}
        for step, row in rows.items()
        if "data" in row
        and (agent := text(at(row, "data", "agentId")))
        and has_own_log(agent, text(row.get("sessionId")))
    }
    return _with_queued_prompts(rows | repeats)


def sub_agents_row(row: Json) -> Json:
    """The row of a sub-agent that a row of progress repeats, if it does."""
    inner, agent = mapping(at(row, "data", "message")), at(row, "data", "agentId")
    if not (agent and "message" in inner):
        return {}
    return {"timestamp": row.get("timestamp"), **inner, "isSidechain": True, "agentId": agent}


def _with_queued_prompts(rows: dict[int, Json]) -> dict[int, Json]:
    """Some versions log a prompt that was typed meanwhile only as entering and leaving a queue.

    The model first sees it with its next request. Those that are logged again, were taken back or
    still wait are left out.
    """
    placed: dict[int, Json] = {}
    queued: dict[int, str] = {}
    due: dict[int, str] = {}
    logged_again: set[int] = set()
    reply_id = None

    def deliver() -> None:
        for step in due:
            prompt = {"type": "queued_command", "prompt": rows[step]["content"]}
            placed[step] = rows[step] | {"type": "attachment", "attachment": prompt}
        due.clear()

    for step, row in rows.items():
        kind, operation = row.get("type"), row.get("operation")
        if kind == "queue-operation" and operation == "enqueue" and row.get("content"):
            queued[step] = content_text(row["content"]).strip()
            if len(queued) + len(due) > MOST_QUEUED:
                del queued[oldest := next(iter(queued))]
                placed[oldest] = rows[oldest]
        elif kind == "queue-operation" and operation and operation != "enqueue":
            for left in _leaving(row, queued):
                said = queued.pop(left)
                is_sent = operation == "remove" and row.get("reason") != "pulled_back"
                if is_sent and left not in logged_again:
                    due[left] = said
        else:
            if kind == "assistant" and not row.get("isSidechain"):
                if not reply_id or reply_id != at(row, "message", "id"):
                    deliver()
                reply_id = at(row, "message", "id")
            elif (queued or due) and (said := _prompt_in(row)):
                same = (n for n, one in (due | queued).items() if one in said)
                if (again := next((n for n in same if n not in logged_again), None)) is not None:
                    logged_again.add(again)
                    due.pop(again, None)
            placed[step] = row
    deliver()
    return placed


def _leaving(row: Json, queued: dict[int, str]) -> list[int]:
    if said := content_text(row.get("content")).strip():
        return [step for step, one in queued.items() if one == said][:1]
    waiting = list(queued)
    return {"popAll": waiting, "popOne": waiting[-1:]}.get(text(row["operation"]), waiting[:1])


def _prompt_in(row: Json) -> str:
    content = at(row, "attachment", "prompt") or at(row, "message", "content")
    is_result = at(content, 0, "type") == "tool_result"
    return "" if is_result else content_text(content)
