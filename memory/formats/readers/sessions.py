"""What the readers of coding agents' sessions and event streams share."""

from collections.abc import Callable

from memory.files.json_values import Json, at, first, text

NO_PROMPT = "This stream does not hold the prompt, so the run opens without it."


def by_session(rows: dict[int, Json], name: Callable[[Json], str]) -> dict[str, dict[int, Json]]:
    """Files are often joined. A row that names no session belongs to the one before it."""
    sessions: dict[str, dict[int, Json]] = {}
    latest = next(filter(None, map(name, rows.values())), "")
    for step, row in rows.items():
        latest = name(row) or latest
        sessions.setdefault(latest, {})[step] = row
    return sessions


def error_text(error: object) -> str:
    return text(at(error, "data", "message") or first(error, "message", "name") or error)
