"""Which rows of a Claude Code session were taken back. Each row names the one before it."""

from collections.abc import Callable, Iterable

from memory.files.json_values import Json, at, first, objects, text

ROOT = ""


def rewound_rows(rows: Iterable[Json], by_person: Callable[[Json], bool]) -> dict[str, str]:
    """The uuid of each rewound row, with that of the prompt which opened its branch.

    The chain also forks at parallel calls and notices, so only a prompt opens such a branch.
    """
    by_id = {text(row["uuid"]): row for row in rows if row.get("uuid") and "parentUuid" in row}
    parents = {
        uuid: text(first(row, "parentUuid", "logicalParentUuid")) for uuid, row in by_id.items()
    }
    said = [uuid for uuid, row in by_id.items() if row.get("type") in ("user", "assistant")]
    live = _ancestors(said[-1:], parents)
    answered = _ancestors((u for u in said if by_id[u]["type"] == "assistant"), parents)
    # A rewind to the very first prompt starts a second chain. So does a new session.
    opening = next((by_id[uuid] for uuid in said if uuid in live), {})
    restarted = ROOT in {parents[uuid] for uuid in live} and by_person(opening)
    joined = set(live)
    branches: dict[str, str] = {}
    for uuid, row in by_id.items():
        parent = parents[uuid]
        if uuid in live:
            continue
        if parent in branches:
            branches[uuid] = branches[parent]
        elif parent in joined or (
            parent == ROOT
            and restarted
            and uuid in answered
            and row.get("sessionId") == opening.get("sessionId")
        ):
            joined.add(uuid)
            if _is_prompt(row) and (uuid in answered or by_person(row)):
                branches[uuid] = uuid
    return branches


def _ancestors(starts: Iterable[str], parents: dict[str, str]) -> set[str]:
    found: set[str] = set()
    for uuid in starts:
        while uuid in parents and uuid not in found:
            found.add(uuid)
            uuid = parents[uuid]
    return found


def _is_prompt(row: Json) -> bool:
    blocks = objects(at(row, "message", "content"))
    is_result = any(block.get("type") == "tool_result" for block in blocks)
    return row.get("type") == "user" and not is_result and not row.get("isMeta")
