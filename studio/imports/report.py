"""What an import did, as it is shown on the page, by `ingest` and by the API."""

from collections import Counter
from typing import Any

from annotation.labels.transfer import LabelNotes
from memory.formats import Found, Rejected, Skipped
from memory.grades.scores import as_number
from memory.store.models import Run
from memory.store.saving import Saved
from memory.text.prose import counted
from memory.text.storable import storable

LISTED = 1000
"""Entries kept in each list. The counts are always whole."""
PRINTED = 20
ABOUT_RUNS = ("repaired", "corrected", "overruled", "reread", "outdated")
"""The lists whose entries name a `run`."""


class ImportCounts:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.formats: Counter[str] = Counter()
        self.outcomes: Counter[str] = Counter()
        self.runs: dict[int, None] = {}
        self.lists: dict[str, list[dict[str, Any]]] = {
            kind: [] for kind in ("rejected", "skipped", *ABOUT_RUNS)
        }
        self.unmapped: list[dict[str, Any]] = []
        self.batches: list[str] = []
        self.unsettled_scores: dict[str, None] = {}

    def add_run(self, found: Found, saved: Saved, labels: LabelNotes | None) -> None:
        run, labels = saved.run, labels or LabelNotes([], [], [])
        problems = labels.left_out
        self.counts[saved.status] += 1
        if saved.run.pk not in self.runs:
            self.runs[saved.run.pk] = None
            self.formats[saved.run.format] += 1
            self.outcomes["invalid" if run.invalid else run.outcome] += 1
        if run.outcome == "unknown" and not run.invalid:
            names = (name for name, score in run.scores.items() if as_number(score) is not None)
            self.unsettled_scores |= dict.fromkeys(names)
        transcript = found.transcript
        gap = [f"Marked incomplete. {transcript.incomplete}"] if transcript.incomplete else []
        is_known = saved.status == "duplicate" and not saved.was_mended
        notes = problems if is_known else [*transcript.repairs, *gap, *problems]
        corrected, overruled = list(labels.corrected), list(labels.overruled)
        if saved.regrading == "corrected":
            corrected.insert(0, f"The grade was corrected: {_grade_in_words(run)}.")
        elif saved.regrading == "overruled":
            overruled.insert(0, f"The file has another grade. A person's stands: {run.outcome}.")
        if saved.status == "duplicate":
            self.counts["updated"] += bool(
                corrected or saved.was_mended or saved.regrading == "added"
            )
        for kind, said in (("repaired", notes), ("corrected", corrected), ("overruled", overruled)):
            if said:
                self._note(kind, found.file, " ".join(said), line=found.line, run=run.pk)

    def add_rereading(
        self, file: str, line: int | None, run: Run, note: str, *, was_taken: bool = True
    ) -> None:
        self._note("reread" if was_taken else "outdated", file, note, line=line, run=run.pk)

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
            "updated": self.counts["updated"],
            "batches": self.batches,
            "runs": list(self.runs),
            "formats": dict(self.formats.most_common()),
            "outcomes": dict(self.outcomes),
            "needs_pass_mark": list(self.unsettled_scores)[:PRINTED],
            "unmapped": self.unmapped,
            **self.lists,
            **{f"{kind}_count": self.counts[kind] for kind in self.lists},
        }


def _grade_in_words(run: Run) -> str:
    words = {"success": "succeeded", "failure": "failed", "unknown": "unknown"}
    scores = [f"{name[:40]} {value!s:.40}" for name, value in list(run.scores.items())[:3]]
    return ", ".join([f"now {'invalid' if run.invalid else words[run.outcome]}", *scores])


def headline(result: dict[str, Any]) -> str:
    """Reports that were stored before some of these were counted lack them."""
    counts = result | {"unchanged": result["duplicates"] - result.get("updated", 0)}
    parts = [
        f"{counted(result['imported'], 'run')} imported" if result["runs"] else "No run was found",
        *(
            f"{counts[key]:,} {words}"
            for key, words in (
                ("extended", "continued"),
                ("updated", "updated"),
                ("unchanged", "unchanged"),
                ("reread_count", "with a new reading"),
                ("outdated_count", "left with an earlier reading"),
                ("corrected_count", "with a corrected grade or label"),
                ("overruled_count", "where a person's correction stands"),
                ("repaired_count", "with repairs or gaps"),
                ("rejected_count", "rejected"),
            )
            if counts.get(key)
        ),
    ]
    if result["skipped_count"]:
        parts.append(f"{counted(result['skipped_count'], 'other file')} skipped")
    return ", ".join(parts) + "."


def pass_mark_question(project: str, scores: list[str]) -> str:
    return (
        f"Some runs have scores ({', '.join(map(repr, scores))}) and no outcome. Which score "
        "decides, and at what pass mark?\n"
        f"  cuebook grading --project {project} --score NAME --at-least N"
    )


def problem_lines(result: dict[str, Any]) -> list[str]:
    kinds = ("rejected", *ABOUT_RUNS, *(() if result["runs"] else ("skipped",)))
    return [line for kind in kinds for line in as_lines(result[kind], result[f"{kind}_count"])]


def as_lines(entries: list[dict[str, Any]], total: int) -> list[str]:
    """For a terminal. Names and reasons come from files, so control characters are escaped."""
    lines = [str(Rejected(e["file"], e.get("line"), e["reason"])) for e in entries[:PRINTED]]
    lines = [line if line.isprintable() else ascii(line)[1:-1] for line in lines]
    return lines + [f"... and {total - len(lines):,} more (see --json)."] * (total > len(lines))
