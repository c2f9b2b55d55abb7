"""What an import did, as it is shown on the page, by `ingest` and by the API."""

from collections import Counter
from typing import Any

from memory.formats import Found, Rejected, Skipped
from memory.store.saving import Saved
from memory.text.prose import counted
from memory.text.storable import storable

LISTED = 1000
"""Entries kept in each list. The counts are always whole."""
PRINTED = 20


class ImportCounts:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.formats: Counter[str] = Counter()
        self.outcomes: Counter[str] = Counter()
        self.runs: dict[int, None] = {}
        self.lists: dict[str, list[dict[str, Any]]] = {
            "rejected": [],
            "repaired": [],
            "skipped": [],
        }

    def add_run(self, found: Found, saved: Saved, problems: list[str]) -> None:
        self.counts[saved.status] += 1
        if saved.run.pk not in self.runs:
            self.runs[saved.run.pk] = None
            self.formats[saved.run.format] += 1
            self.outcomes[saved.run.outcome] += 1
        transcript = found.transcript
        gap = [f"Marked incomplete. {transcript.incomplete}"] if transcript.incomplete else []
        notes = problems if saved.status == "duplicate" else [*transcript.repairs, *gap, *problems]
        if notes:
            self._note("repaired", found.file, " ".join(notes), line=found.line, run=saved.run.pk)

    def add_other(self, result: Rejected | Skipped) -> None:
        if isinstance(result, Rejected):
            self._note("rejected", result.file, result.reason, line=result.line)
        else:
            self._note("skipped", result.file, result.reason)

    def _note(self, kind: str, file: str, reason: str, **more: int | None) -> None:
        self.counts[kind] += 1
        if len(self.lists[kind]) < LISTED:
            self.lists[kind].append({"file": storable(file), **more, "reason": storable(reason)})

    def result(self) -> dict[str, Any]:
        return {
            "imported": self.counts["imported"],
            "extended": self.counts["extended"],
            "duplicates": self.counts["duplicate"],
            "runs": list(self.runs),
            "formats": dict(self.formats.most_common()),
            "outcomes": dict(self.outcomes),
            **self.lists,
            **{f"{kind}_count": self.counts[kind] for kind in self.lists},
        }


def headline(result: dict[str, Any]) -> str:
    parts = [
        f"{counted(result['imported'], 'run')} imported" if result["runs"] else "No run was found",
        *(
            f"{result[key]:,} {words}"
            for key, words in (
                ("extended", "continued"),
                ("duplicates", "unchanged"),
                ("repaired_count", "with repairs or gaps"),
                ("rejected_count", "rejected"),
            )
            if result[key]
        ),
    ]
    if result["skipped_count"]:
        parts.append(f"{counted(result['skipped_count'], 'other file')} skipped")
    return ", ".join(parts) + "."


def as_lines(entries: list[dict[str, Any]], total: int) -> list[str]:
    """For a terminal. Names and reasons come from files, so control characters are escaped."""
    lines = [str(Rejected(e["file"], e.get("line"), e["reason"])) for e in entries[:PRINTED]]
    lines = [line if line.isprintable() else ascii(line)[1:-1] for line in lines]
    return lines + [f"... and {total - len(lines):,} more (see --json)."] * (total > len(lines))
