"""Runs as files: Cuebook JSON Lines, ATIF, and a table of outcomes to fill in."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from annotation.datasets.files import spreadsheet_safe
from annotation.labels.transfer import whole_transcript
from annotation.selection.listing import Listing
from memory.errors import Refused
from memory.formats.atif_export import to_atif
from memory.formats.readers import cuebook
from memory.store.models import Project, Run
from memory.store.rewriting import without_earlier_readings
from memory.store.transcripts import transcript_of

SHAPES = ("cuebook", "atif")


def attachment(chunks: Iterable[bytes], name: str, kind: str) -> StreamingHttpResponse:
    disposition = content_disposition_header(True, name) or "attachment"
    return StreamingHttpResponse(chunks, kind, headers={"Content-Disposition": disposition})


def of_run(user: User, run: Run, parameters: Mapping[str, Any]) -> StreamingHttpResponse:
    if _is_atif(parameters):
        return attachment([_atif(run)], f"run-{run.pk}.atif.json", "application/json")
    return attachment(json_lines(user, [run]), f"run-{run.pk}.jsonl", "application/jsonl")


def of_project(
    user: User, project: Project, parameters: Mapping[str, Any]
) -> StreamingHttpResponse:
    runs = each_of(Listing(user, project, parameters).runs)
    if _is_atif(parameters):
        return attachment(atif_archive(runs), f"{project.slug}.atif.zip", "application/zip")
    return attachment(json_lines(user, runs), f"{project.slug}.jsonl", "application/jsonl")


def _is_atif(parameters: Mapping[str, Any]) -> bool:
    if (shape := parameters.get("as") or "cuebook") not in SHAPES:
        raise Refused(f"`as` must be one of: {', '.join(SHAPES)}.")
    return shape == "atif"


def each_of(runs: QuerySet[Run]) -> Iterator[Run]:
    """One at a time, without holding a cursor open for as long as a download takes."""
    run_ids = list(runs.values_list("pk", flat=True))
    detailed = Run.objects.select_related("details")
    return (run for run_id in run_ids for run in detailed.filter(pk=run_id))


def json_lines(user: User, runs: Iterable[Run]) -> Iterator[bytes]:
    """Each line's closing brace waits for the next line. So a download that breaks off never ends
    on a whole line, and no reader can take it for the whole file."""
    ending = b""
    for run in runs:
        line = cuebook.write(whole_transcript(user, run))
        yield ending + line[:-2]
        ending = line[-2:]
    yield ending


def _atif(run: Run) -> bytes:
    return msgspec.json.format(msgspec.json.encode(to_atif(transcript_of(run))))


class _Outbox(io.RawIOBase):
    """Lets an archive be sent while it is still being written."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self.chunks.append(bytes(chunk))
        return len(chunk)

    def take(self) -> bytes:
        taken, self.chunks = self.chunks, []
        return b"".join(taken)


def atif_archive(runs: Iterable[Run]) -> Iterator[bytes]:
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w", zipfile.ZIP_DEFLATED) as archive:
        for run in runs:
            archive.writestr(f"run-{run.pk}/trajectory.json", _atif(run))
            yield outbox.take()
    yield outbox.take()


def outcome_table(runs: QuerySet[Run]) -> bytes:
    """With a byte order mark, without which Excel does not read UTF-8."""
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(("run_id", "task_id", "attempt", "request", "outcome"))
    for run_id, *texts, outcome in without_earlier_readings(runs).values_list(
        "pk", "task_id", "attempt", "request", "outcome"
    ):
        # Unknown is left blank, so that an old copy cannot undo an outcome set since.
        writer.writerow(
            (run_id, *map(spreadsheet_safe, texts), "" if outcome == "unknown" else outcome)
        )
    return table.getvalue().encode("utf-8-sig")
