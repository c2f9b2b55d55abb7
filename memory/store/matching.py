"""Finding the stored run that a log repeats or continues."""

from collections.abc import Sequence

from django.db import connection
from django.db.models import Max
from msgspec.structs import replace

from memory.store import identity
from memory.store.models import Project, Run
from memory.store.turns import load_turn
from memory.transcript import Transcript

ID_LENGTH = 200
DIGESTS_PER_QUERY = 900

Ids = tuple[str, str, str]
"""What a log calls its run: the source id, the task and the attempt."""


class KnownRuns:
    """The runs that a batch of logs, each given with its fingerprints, might match."""

    def __init__(self, project: Project, logs: Sequence[tuple[Transcript, Sequence[str]]]) -> None:
        digests = [digest for _, fingerprints in logs for digest in fingerprints]
        self._by_fingerprint = _known_fingerprints(project, digests)
        self._by_ids = _newest_namesakes(project, {_ids(log) for log, _ in logs if log.source_id})

    def add(self, run: Run) -> None:
        self._by_fingerprint[run.fingerprint] = run

    def same_as(self, fingerprints: Sequence[str]) -> Run | None:
        return self._by_fingerprint.get(fingerprints[-1])

    def continued_by(self, log: Transcript, fingerprints: Sequence[str]) -> Run | None:
        for digest in reversed(fingerprints):
            run = self._by_fingerprint.get(digest)
            if run and run.fingerprint == digest and _may_grow(run):
                return run
        if namesake := self._by_ids.get(_ids(log)):
            # One object stands for each run, so that it is up to date for the next log.
            run = self._by_fingerprint.setdefault(namesake.fingerprint, namesake)
            return run if _was_cut_within_a_reply(run, log) else None
        return None


def _may_grow(run: Run) -> bool:
    """Without an id, a graded run is over: a longer log that starts like it is another attempt."""
    return bool(run.task_id or run.attempt or run.source_id) or run.outcome == "unknown"


def _was_cut_within_a_reply(run: Run, log: Transcript) -> bool:
    """A session that was imported while it ran may end in a reply of which more was to come."""
    if not 0 < run.turn_count < len(log.turns):
        return False
    last = load_turn(run, run.turn_count)
    if not identity.is_beginning(last, log.turns[last.number]):
        return False
    as_stored = replace(log, turns=(*log.turns[: last.number], last))
    return identity.fingerprints(as_stored)[-1] == run.fingerprint


def _ids(run: Run | Transcript) -> Ids:
    return run.source_id[-ID_LENGTH:], run.task_id, run.attempt


def _newest_namesakes(project: Project, wanted: set[Ids]) -> dict[Ids, Run]:
    if not wanted:
        return {}
    sources, tasks, _ = zip(*wanted, strict=True)
    alike = project.runs.filter(source_id__in=sources, task_id__in=tasks)
    newest = alike.values("source_id", "task_id", "attempt").annotate(newest=Max("pk"))
    return {_ids(run): run for run in Run.objects.filter(pk__in=newest.values("newest"))}


def _known_fingerprints(project: Project, digests: Sequence[str]) -> dict[str, Run]:
    known: dict[str, int] = {}
    # There is a digest for every message, and the ORM spends longer on each than the database.
    with connection.cursor() as cursor:
        for start in range(0, len(digests), DIGESTS_PER_QUERY):
            wanted = digests[start : start + DIGESTS_PER_QUERY]
            cursor.execute(
                "SELECT digest, run_id FROM store_fingerprint "
                f"WHERE project_id = %s AND digest IN ({', '.join(['%s'] * len(wanted))})",
                [project.pk, *wanted],
            )
            known.update(cursor.fetchall())
    runs = Run.objects.in_bulk(known.values()) if known else {}
    return {digest: runs[run_id] for digest, run_id in known.items()}
