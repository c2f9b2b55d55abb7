"""The sessions of Pi, and of OpenClaw, which is built on it. Also Pi's `--mode json` output."""

from collections.abc import Iterator

from msgspec.structs import replace

from memory.files.json_values import Json, at, count, joined, mapping, moment, present, text
from memory.formats.messages.builder import RunBuilder, is_system
from memory.formats.messages.message import harness_error, is_message, read_message
from memory.formats.readers.log_file import LogFile
from memory.formats.readers.sessions import by_session
from memory.transcript import Message, Transcript

BY_EXTENSIONS = ("custom", "hookMessage")
SUMMARIES = ("branchSummary", "compactionSummary")


def recognises(row: Json) -> bool:
    if row.get("type") == "session":
        return "id" in row and ("cwd" in row or "version" in row)
    return (
        "parentId" in row and row.get("type") in ("message", "model_change") and "role" not in row
    )


def is_further_row(row: Json) -> bool:
    return isinstance(row.get("type"), str) and "role" not in row


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    sessions = by_session(rows, lambda row: text(row.get("id")) * (row["type"] == "session"))
    for name, own in sessions.items():
        draft = _read_rows(own)
        if draft.messages:
            header = next((row for row in own.values() if row["type"] == "session"), {})
            models = (at(row, "message", "model") or row.get("modelId") for row in own.values())
            yield draft.finish(
                "pi",
                source_id=name,
                agent="Pi",
                model=text(next(filter(None, models), "")),
                started_at=moment(header.get("timestamp")),
                metadata=present(forked_from=header.get("parentSession")),
            )


def _read_rows(rows: dict[int, Json]) -> RunBuilder:
    tree, order = _Tree(), list(rows)
    draft = tree.draft
    steps = {text(row["id"]): step for step, row in rows.items() if row.get("id")}
    for step, row in rows.items():
        if "parentId" in row:
            tree.grow(text(row.get("id")), text(row["parentId"]))
        time = moment(row.get("timestamp") or at(row, "message", "timestamp"))
        said = [replace(one, timestamp=time, source_step=step) for one in _messages(row)]
        if row["type"] == "compaction":
            index = count(row.get("firstKeptEntryIndex"))
            by_index = order[index] if index is not None and index < len(order) else None
            _compact(draft, row, steps.get(text(row.get("firstKeptEntryId")), by_index))
            for summary in said:
                draft.add_summary(summary)
        else:
            draft.add(*said)
    return draft


class _Tree:
    """Each row names its parent. One that goes back to an earlier row opens a branch."""

    def __init__(self) -> None:
        self.draft = RunBuilder()
        self.parents: dict[str, str] = {}
        self.positions: dict[str, range] = {}
        """Of each row's messages."""
        self.path: dict[str, None] = {"": None}
        """The rows that the agent has now, from the root."""
        self.newest = ""

    def grow(self, row: str, parent: str) -> None:
        end = len(self.draft.messages)
        if not row or row in self.parents:
            return
        if self.newest:
            self.positions[self.newest] = range(self.positions[self.newest].start, end)
        parent = parent if parent in self.parents or not parent else self.newest
        if parent != self.newest:
            self._move_to(parent)
        self.parents[row], self.positions[row], self.newest = parent, range(end, end), row
        self.path[row] = None

    def _move_to(self, row: str) -> None:
        """The row may lie on a branch that was left, which the agent then has again."""
        regained = []
        while row not in self.path:
            regained.append(row)
            row = self.parents[row]
        while (last := next(reversed(self.path))) != row:
            del self.path[last]
        self.draft.rewind(self.positions[row].stop if row else 0)
        messages = self.draft.messages
        for again in reversed(regained):
            self.path[again] = None
            for position in self.positions[again]:
                if messages[position].unseen == "rewound":
                    messages[position] = replace(messages[position], unseen="", seen_until=0)


def _compact(draft: RunBuilder, row: Json, kept_from: int | None) -> None:
    draft.compact(
        before=count(row.get("tokensBefore")),
        keeps=lambda one: is_system(one) or (one.source_step or 0) >= (kept_from or 0),
        known=kept_from is not None,
    )


def _messages(row: Json) -> list[Message]:
    kind, said = row["type"], mapping(row.get("message"))
    if kind in ("compaction", "branch_summary"):
        return _by_harness(row.get("summary"))
    if kind == "custom_message":
        return _by_harness(row.get("content"))
    if kind not in ("message", "message_end"):
        return []
    role = said.get("role")
    if role in BY_EXTENSIONS or role in SUMMARIES:
        return _by_harness(said.get("content") or said.get("summary"))
    if role == "bashExecution":
        ran = joined(f"$ {text(said.get('command'))}", text(said.get("output")))
        unseen = said.get("excludeFromContext")
        return [Message("user", ran, from_harness=True, unseen="private" if unseen else "")]
    messages = read_message(said) if is_message(said) else []
    if error := text(said.get("errorMessage")):
        return [*(one for one in messages if one.text), harness_error(error)]
    return messages


def _by_harness(content: object) -> list[Message]:
    said = {"role": "user", "content": content, "from_harness": True}
    return read_message(said) if content else []
