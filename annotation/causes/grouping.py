"""A project's causes: those that are kept, and for the other failures, those that no model needs.

Nothing here writes. Until somebody edits a cause or asks a model, none is kept.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from operator import attrgetter
from typing import NamedTuple

from django.contrib.auth.models import User

from annotation.causes.failures import UNEXPLAINED, FailedRun, failures_of, key_of
from annotation.causes.likeness import Groups, alike_groups, most_typical, vectors_of
from annotation.labels.access import owed_items
from annotation.models import CauseSource, Placement, StoredCause
from memory.errors import NotFound
from memory.store.models import Project
from memory.store.request_cache import once_per_request
from memory.text.prose import excerpt

NAME_LENGTH = 120
_BY_EXAMPLE = "For example: “{}”"
"""One run's words may name its own file or figure, which the others do not share."""
LEAST_SHARE = 0.03
"""Of the texts compared. Smaller groups would give a list of causes too long to read."""
_PERSON = CauseSource.PERSON.value
_CITATION = re.compile(r" ?\[turns? [\d, and]{1,40}\]")
"""One run's turn numbers mean nothing in the name of a group."""


class CauseMember(NamedTuple):
    failure: FailedRun
    source: str
    """The `Source` that put it here."""
    credit: str = ""
    is_stored: bool = False

    @property
    def is_confirmed(self) -> bool:
        return self.failure.is_reviewed or self.source == _PERSON


@dataclass(eq=False)
class Cause:
    row: StoredCause
    """Not yet saved, unless the cause is kept."""
    members: list[CauseMember] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.row.key

    @property
    def runs(self) -> list[int]:
        return [member.failure.run for member in self.members]

    @cached_property
    def typical(self) -> FailedRun | None:
        """The failure whose words name the cause, if it is named for alike texts."""
        if self.row.source != CauseSource.LIKENESS:
            return None
        failures = [member.failure for member in self.members]
        worded = [f for f in failures if f.note_text] or [f for f in failures if f.message]
        texts = [failure.note_text or failure.message for failure in worded]
        return worded[most_typical(texts)] if worded else None

    @cached_property
    def name(self) -> str:
        if self.row.name:
            return self.row.name
        if self.typical:
            text = self.typical.note_text or self.typical.message
            words = excerpt(_CITATION.sub("", text) or text, NAME_LENGTH - len(_BY_EXAMPLE))
            return _BY_EXAMPLE.format(words)
        titles = Counter(member.failure.title for member in self.members)
        return max(titles, key=lambda t: (key_of(t) == self.key, titles[t]), default=UNEXPLAINED)

    @property
    def named_by(self) -> str:
        if self.row.source == CauseSource.PERSON:
            return f"Named by reviewer {self.row.credit}"
        if self.row.source == CauseSource.MODEL:
            return f"Named by model {self.row.credit}"
        if self.typical:
            speaker = note.speaker if (note := self.typical.note) else "Grader"
            return f"Grouped by similar notes, and named for a typical one ({speaker})"
        if any(member.failure.reason for member in self.members):
            return "Named for the grader's reason"
        return "The grader gave no reason"


class Grouping:
    """The causes as one user may see them. `project` has passed the access check.

    A kept cause may rest on any label, so somebody who owes a blind review is shown none of them.
    """

    def __init__(self, user: User, project: Project, *, afresh: bool = False) -> None:
        """`afresh` groups the failures that have no place without regard to those that have one."""
        self.project = project
        self.is_blind = owed_items(user).filter(queue__project=project).exists()
        rows = [] if self.is_blind else list(project.causes.order_by("pk"))
        self._causes = {row.key: Cause(row) for row in rows}
        left = self._take_placed(failures_of(user, project))
        if not afresh:
            left = self._sort_into_kept(left)
        left = self._group_alike(left, {f.run: f.note.text for f in left if f.note})
        messages = {f.run: text for f in left if not f.note and (text := f.message)}
        self._group_by_title(self._group_alike(left, messages))
        for cause in self._causes.values():
            cause.members.sort(key=attrgetter("failure.run"))
        self.causes = by_size(self._causes.values())

    @cached_property
    def by_run(self) -> dict[int, Cause]:
        return {run: cause for cause in self.causes for run in cause.runs}

    def find(self, wanted: str) -> Cause | None:
        """By key or by name."""
        named = (cause for cause in self.causes if wanted in (cause.key, cause.name))
        return next(named, None)

    def get(self, wanted: str) -> Cause:
        if cause := self.find(wanted):
            return cause
        raise NotFound(
            f"There is no cause {excerpt(wanted)!r}. It may have been merged or regrouped since."
        )

    def _cause(self, key: str, source: CauseSource) -> Cause:
        if key not in self._causes:
            self._causes[key] = Cause(StoredCause(project=self.project, key=key, source=source))
        return self._causes[key]

    def _take_placed(self, failures: Sequence[FailedRun]) -> list[FailedRun]:
        left = {failure.run: failure for failure in failures}
        by_id = {cause.row.pk: cause for cause in self._causes.values()}
        placed = Placement.objects.filter(cause__in=list(by_id))
        for run, cause, source, credit in placed.values_list("run", "cause", "source", "credit"):
            if run in left:
                by_id[cause].members.append(CauseMember(left.pop(run), source, credit, True))
        return list(left.values())

    def _sort_into_kept(self, failures: Sequence[FailedRun]) -> list[FailedRun]:
        """By its note, else as attempts at its task that failed alike, else as any that did."""
        kept = list(self._causes.values())
        if not (kept and failures):
            return list(failures)
        votes: dict[tuple[str, str], Counter[Cause]] = defaultdict(Counter)
        for cause in kept:
            for known in (member.failure for member in cause.members):
                if known.title != UNEXPLAINED:
                    votes[known.title, known.task][cause] += 1
                    votes[known.title, ""][cause] += 1
        by_note, left = _by_note(kept, failures), []
        for failure in failures:
            alike = votes.get((failure.title, failure.task)) or votes.get((failure.title, ""))
            if found := by_note.get(failure.run) or (alike and alike.most_common(1)[0][0]):
                is_by_reason = found.key == key_of(failure.title)
                found.members.append(
                    CauseMember(
                        failure, CauseSource.GRADE if is_by_reason else CauseSource.LIKENESS
                    )
                )
            else:
                left.append(failure)
        return left

    def _group_alike(
        self, failures: Sequence[FailedRun], texts: Mapping[int, str]
    ) -> list[FailedRun]:
        """`texts` are by run id."""
        worded, taken = [failure for failure in failures if failure.run in texts], set()
        for positions in alike_groups([texts[failure.run] for failure in worded]):
            group = [worded[position] for position in positions]
            # A grader or a model says the same of one task's attempts, whatever the cause.
            is_general = len({f.task for f in group}) > 1 or all(f.is_reviewed for f in group)
            if is_general and len(group) >= ceil(LEAST_SHARE * len(worded)):
                cause = self._cause(f"like-{group[0].run}", CauseSource.LIKENESS)
                cause.members += [CauseMember(failure, CauseSource.LIKENESS) for failure in group]
                taken |= {failure.run for failure in group}
        return [failure for failure in failures if failure.run not in taken]

    def _group_by_title(self, failures: Sequence[FailedRun]) -> None:
        by_title, source = defaultdict(list), CauseSource.GRADE
        for failure in failures:
            by_title[failure.title].append(CauseMember(failure, source))
        for title, members in by_title.items():
            self._cause(key_of(title), source).members += members


def by_size(causes: Iterable[Cause]) -> list[Cause]:
    """Those that hold a failure, the largest first, and what is unexplained last."""
    return sorted(
        (cause for cause in causes if cause.members),
        key=lambda cause: (cause.name == UNEXPLAINED, -len(cause.members), cause.name),
    )


@once_per_request
def grouping_for(user: User, project: Project) -> Grouping:
    return Grouping(user, project)


def _by_note(causes: Sequence[Cause], failures: Sequence[FailedRun]) -> dict[int, Cause]:
    noted = [failure for failure in failures if failure.note]
    if not noted:
        return {}
    texts = [[m.failure.note_text for m in cause.members if m.failure.note] for cause in causes]
    vectors = iter(vectors_of([t for its in texts for t in its] + [f.note_text for f in noted]))
    groups = Groups([[next(vectors) for _ in its] for its in texts])
    nearest = zip(noted, map(groups.nearest, vectors), strict=True)
    return {failure.run: causes[at] for failure, at in nearest if at is not None}
