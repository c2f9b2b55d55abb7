"""Finding the stored run that a log repeats or continues. In doubt, the log is a new run."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from django.db import connection
from django.db.models import Q, Window
from django.db.models.functions import RowNumber
from msgspec.structs import replace

from memory.store import identity
from memory.store.models import Project, Run, SourceFile
from memory.store.turns import NewTurn, load_turn, load_turns
from memory.transcript import Transcript, Turn

ID_LENGTH = 200
DIGESTS_PER_QUERY = 900
NAMESAKES = 5
"""How many of the newest runs with a log's ids are read to see if it is a part of one."""

Ids = tuple[str, str, str]


@dataclass(slots=True)
class Neighbours:
    """What is known of the file that a log is in. Its logs share one, and fill it as they go."""

    in_file: set[int] = field(default_factory=set)
    """The runs that earlier logs of the file turned out to be."""
    in_import: set[int] = field(default_factory=set)
    earlier_copy: SourceFile | None = None
    """The original with the same bytes, if the file has been imported before."""
    member: str = ""
    """The file's path within that original, if that is an archive."""
    is_kept: bool = False
    """The file is that original itself, and so older than any correction to its runs."""

    def add(self, run: Run) -> None:
        self.in_file.add(run.pk)
        self.in_import.add(run.pk)


@dataclass(slots=True)
class Incoming:
    """A transcript that is ready to save. Making one does the slow work, outside a transaction."""

    transcript: Transcript
    source_name: str = ""
    source_line: int | None = None
    neighbours: Neighbours = field(default_factory=Neighbours)
    fingerprints: Sequence[str] = ()
    text_fingerprints: Sequence[str] = ()
    """Of a log with images: those that it had when Cuebook kept no images."""
    turns: Sequence[NewTurn] = ()

    def __post_init__(self) -> None:
        self.fingerprints = identity.fingerprints(self.transcript)
        if any(message.images for turn in self.transcript.turns for message in turn.messages):
            self.text_fingerprints = identity.fingerprints(self.transcript, images=False)
        self.turns = [NewTurn(turn) for turn in self.transcript.turns or [Turn(0, ())]]

    @property
    def ids(self) -> Ids:
        log = self.transcript
        task = log.task_id if log.source_id else identity.task_key(log)
        return log.source_id[-ID_LENGTH:], task, log.attempt

    @property
    def is_named(self) -> bool:
        """Whether the log itself says which run it is, and not only which task."""
        log = self.transcript
        return bool(log.source_id or log.attempt)


class Match(NamedTuple):
    run: Run
    kind: Literal["same", "longer", "shorter", "reread"]
    """`reread`: the run's own record, of which today's reader makes other messages."""


class KnownRuns:
    """The stored runs that some logs might match. One object stands for each run."""

    def __init__(self, project: Project, logs: Sequence[Incoming]) -> None:
        digests = {d for log in logs for d in (*log.fingerprints, *log.text_fingerprints)}
        self._by_digest = _runs_by_digest(project, list(digests))
        self._by_ids = _newest_namesakes(project, logs)
        self._runs: dict[int, Run] = {}
        self._load(
            run_id
            for log in logs
            for run_id in self._by_digest.get(log.fingerprints[-1], ())[-NAMESAKES:]
        )

    def add(self, run: Run, log: Incoming) -> None:
        self._runs[run.pk] = run
        for run_ids in (self._by_digest[run.fingerprint], self._by_ids[log.ids]):
            if run.pk not in run_ids[-NAMESAKES:]:
                run_ids.append(run.pk)
        log.neighbours.add(run)

    def match(self, log: Incoming) -> Match | None:
        if run := self._same(log):
            return Match(run, "same")
        if run := self._continued(log):
            return Match(run, "longer")
        if run := self._continuing(log):
            return Match(run, "shorter")
        if run := self._read_before(log):
            return Match(run, "reread")
        return None

    def _same(self, log: Incoming) -> Run | None:
        """Of several runs with the log's text, one with its grade comes first."""
        regraded = None
        for digest in (log.fingerprints[-1], *log.text_fingerprints[-1:]):
            # Each row of a file is a run of its own, unless it names one that came before.
            taken = () if log.is_named else log.neighbours.in_file
            for run in self._alike(log, self._by_digest.get(digest, ()), taken):
                if run.fingerprint != digest:
                    continue
                if _has_grade_of(run, log.transcript):
                    return run
                if regraded is None and _may_regrade(run, log):
                    regraded = run
        return regraded

    def _continued(self, log: Incoming) -> Run | None:
        taken = _never_its_session(log)
        for digest in (*log.fingerprints[-2::-1], *log.text_fingerprints[-2::-1]):
            for run in self._alike(log, self._by_digest.get(digest, ()), taken):
                if run.fingerprint == digest and _may_grow(run) and _is_in_place(run, log):
                    return run
        namesakes = self._namesakes(log) if log.transcript.source_id else ()
        cut = (run for run in namesakes if _may_grow(run))
        return next((run for run in cut if _was_cut_within_a_reply(run, log)), None)

    def _continuing(self, log: Incoming) -> Run | None:
        if not _may_grow(log.transcript):
            return None
        for digest in (log.fingerprints[-1], *log.text_fingerprints[-1:]):
            for run in self._alike(log, self._by_digest.get(digest, ()), log.neighbours.in_file):
                shows_others = digest != log.fingerprints[-1] and run.images.exists()
                if run.fingerprint != digest and not shows_others:
                    return run
        placed = (run for run in self._namesakes(log) if _is_in_place(run, log))
        return next((run for run in placed if _begins_with(run, log)), None)

    def _read_before(self, log: Incoming) -> Run | None:
        original, transcript = log.neighbours.earlier_copy, log.transcript
        if original is None:
            return None
        source_id = transcript.source_id[-ID_LENGTH:]
        there = original.runs.filter(
            source_line=log.source_line,
            source_name__endswith=log.neighbours.member,
            source_id__in=("", source_id),
        )
        # Read without the files that were around it, a log may lack the ids that they gave.
        for name in ("task_id", "attempt"):
            if value := getattr(transcript, name):
                there = there.filter(**{f"{name}__in": ("", value)})
        # A run that has had the log's fingerprint was read alike, and is not this log's.
        taken = set(self._by_digest.get(log.fingerprints[-1], ()))
        run_ids = [
            pk for pk in there.order_by("pk").values_list("pk", flat=True) if pk not in taken
        ]
        alike = self._alike(log, run_ids, log.neighbours.in_file)
        is_child = bool(transcript.parent_source_id)
        return next((run for run in alike if bool(run.parent_source_id) == is_child), None)

    def _namesakes(self, log: Incoming) -> Iterator[Run]:
        newest = self._by_ids.get(log.ids, [])[: -NAMESAKES - 1 : -1]
        return self._alike(log, newest, _never_its_session(log))

    def _alike(self, log: Incoming, run_ids: Iterable[int], taken: Container[int]) -> Iterator[Run]:
        """Those of these runs that are not taken, and that nothing but text tells from the log."""
        free = [run_id for run_id in run_ids if run_id not in taken]
        for position, run_id in enumerate(free):
            if run_id not in self._runs:
                self._load(free[position : position + 100])
            if not _is_told_apart(self._runs[run_id], log.transcript):
                yield self._runs[run_id]

    def _load(self, run_ids: Iterable[int]) -> None:
        if wanted := set(run_ids) - self._runs.keys():
            self._runs |= Run.objects.select_related("details").in_bulk(wanted)


def _is_told_apart(run: Run, log: Transcript) -> bool:
    stored = identity.traits(run.agent, run.model, run.details.values.metadata, run.source_id)
    given = identity.traits(log.agent, log.model, log.metadata, log.source_id)
    if log.attempt and run.attempt and (log.task_id, log.attempt) != (run.task_id, run.attempt):
        return True
    return any(stored[name] != given[name] for name in stored.keys() & given.keys())


def _has_grade_of(run: Run, log: Transcript) -> bool:
    is_rescored = any(run.scores.get(name, value) != value for name, value in log.scores.items())
    return (run.reported_outcome, run.reward) == (log.outcome, log.reward) and not is_rescored


def _may_regrade(run: Run, log: Incoming) -> bool:
    """Two grades that arrive together belong to two runs. A later one is a correction."""
    if run.pk in log.neighbours.in_file:
        return False
    is_contradiction = _is_graded(run) and _is_graded(log.transcript)
    return log.is_named or not (is_contradiction and run.pk in log.neighbours.in_import)


def _is_graded(run: Run | Transcript) -> bool:
    """By its files. A person may judge a session that is still going."""
    outcome = run.reported_outcome if isinstance(run, Run) else run.outcome
    return bool(run.scores) or outcome != "unknown"


def _may_grow(run: Run | Transcript) -> bool:
    """A graded run is over: a longer log that starts like it is another attempt."""
    if run.source_id:
        return bool(run.incomplete) or not _is_graded(run)
    return not (run.invalid or _is_graded(run))


def _never_its_session(log: Incoming) -> Container[int]:
    """Without a session's id, logs that arrive together are never stages of one another."""
    return () if log.transcript.source_id else log.neighbours.in_import


def _is_in_place(run: Run, log: Incoming) -> bool:
    """Without ids, only its place in its file ties a log to an earlier or later stage."""
    return log.is_named or (run.source_line or 1) == (log.source_line or 1)


def _was_cut_within_a_reply(run: Run, incoming: Incoming) -> bool:
    """A session that was imported while it ran may end in a reply of which more was to come."""
    log = incoming.transcript
    if not 0 < run.turn_count < len(log.turns):
        return False
    last = load_turn(run, run.turn_count)
    if not identity.is_beginning(last, log.turns[last.number]):
        return False
    as_stored = replace(log, turns=(*log.turns[: last.number], last))
    return identity.fingerprints(as_stored)[-1] == run.fingerprint


def _begins_with(run: Run, incoming: Incoming) -> bool:
    log = incoming.transcript
    if not 0 < len(log.turns) <= run.turn_count + 1:
        return False
    last = log.turns[-1]
    whole = load_turn(run, last.number)
    if log.source_id and last.number and identity.is_beginning(last, whole):
        whole = last
    elif not identity.starts_with(whole, last):
        return False
    stored = replace(log, turns=(*load_turns(run, last=last.number - 1), whole))
    return incoming.fingerprints[-1] in identity.fingerprints(stored)


def _newest_namesakes(project: Project, logs: Sequence[Incoming]) -> dict[Ids, list[int]]:
    """Oldest first. Runs without an id of their own are namesakes if they share their task."""
    named = [log.ids for log in logs if log.transcript.source_id]
    keys = {
        log.ids[1] for log in logs if not log.transcript.source_id and _may_grow(log.transcript)
    }
    found: dict[Ids, list[int]] = defaultdict(list)
    with_ids = Q(source_id__in={ids[0] for ids in named}, task_id__in={ids[1] for ids in named})
    for wanted, task in ((with_ids, "task_id"), (Q(task_key__in=keys), "task_key")):
        ids = ("source_id", task, "attempt")
        ranked = project.runs.filter(wanted).annotate(
            age=Window(RowNumber(), partition_by=ids, order_by="-pk")
        )
        rows = ranked.filter(age__lte=NAMESAKES).values_list("pk", *ids)
        for run_id, source_id, task_name, attempt in sorted(rows):
            found[source_id, task_name, attempt].append(run_id)
    return found


def _runs_by_digest(project: Project, digests: Sequence[str]) -> dict[str, list[int]]:
    known: dict[str, list[int]] = defaultdict(list)
    # There is a digest for every message, and the ORM spends longer on each than the database.
    with connection.cursor() as cursor:
        for start in range(0, len(digests), DIGESTS_PER_QUERY):
            wanted = digests[start : start + DIGESTS_PER_QUERY]
            cursor.execute(
                "SELECT digest, run_id FROM store_fingerprint "
                f"WHERE project_id = %s AND digest IN ({', '.join(['%s'] * len(wanted))})",
                [project.pk, *wanted],
            )
            for digest, run_id in sorted(cursor.fetchall()):
                known[digest].append(run_id)
    return known
