"""Filters over runs. The list, the API, queues and charts all read the same query string."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar, get_args

import django_filters as filters
from django import forms
from django.contrib.auth.models import User
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Value, Window
from django.db.models.expressions import Combinable
from django.db.models.functions import StrIndex
from django.db.models.lookups import Exact, GreaterThan
from django.http import QueryDict

from annotation.causes.grouping import Grouping, grouping_for
from annotation.kinds import MissedReminder, NoPivot, Pivot, Rating, ReminderVerdict
from annotation.labels.access import has_labels, labels_by, labels_for, owed_items
from annotation.labels.categories import category_titles
from annotation.labels.notes import runs_noting
from annotation.labels.pivots import POSITION, POSITIONS, TOOL, standing_pivots
from annotation.models import Answer, Item, Label, Question
from annotation.questions.access import get_question
from annotation.questions.editing import UNANSWERED
from annotation.questions.standing import StandingAnswer, standing_answers
from annotation.questions.values import matcher
from memory.errors import Refused
from memory.findings import DETECTORS
from memory.grades.grade import REASON_KINDS, group_title
from memory.store.access import projects_for, runs_for
from memory.store.batches import NO_BATCH
from memory.store.grades import has_reason
from memory.store.id_lists import as_subquery, looked_up
from memory.store.models import (
    Batch,
    MetadataValue,
    Project,
    Replay,
    Run,
    StoredFinding,
    StoredTurn,
)
from memory.store.models.replay import ORIGINS
from memory.store.models.run import MAX_TOOL_NAME, OUTCOMES
from memory.store.request_cache import once_per_request
from memory.store.search import Query, read_query, search
from memory.text.prose import excerpt
from memory.transcript import LabelOrigin

Row = TypeVar("Row", Run, Label)

MAX_NUMBER = 2**63 - 1
LIST_ONLY = {"page", "sort"}
"""What an address copied from the run list may hold besides filters."""


REVIEW_STATES = [
    ("todo", "Not reviewed by me"),
    ("mine", "Reviewed by me"),
    ("any", "Reviewed by anyone"),
    ("none", "Reviewed by nobody"),
]
LABEL_ORIGINS = [(origin, origin) for origin in get_args(LabelOrigin)]
REMINDER_VERDICTS = {
    "helpful": Q(kind=ReminderVerdict.kind, body__verdict="helpful"),
    "unneeded": Q(kind=ReminderVerdict.kind, body__verdict="unneeded"),
    "harmful": Q(kind=ReminderVerdict.kind, body__verdict="harmful"),
    "missed": Q(kind=MissedReminder.kind),
}
ON_LABELS = (
    *("review", "category", "pivot_tool", "pivot_position", "pivot_origin"),
    *("rating_engine", "rating_origin", "reminder", "cause"),
)
ON_ANSWERS = ("answer.", "answered_by.")
VERDICTS = (Pivot.kind, NoPivot.kind)
ATTEMPTS_SHARE = ("project", "task_key", "agent", "model")
NOT_GIVEN = "(none)"
"""Asks for an empty name, since an empty parameter asks for nothing."""


class WholeNumberFilter(filters.Filter):
    field_class = forms.IntegerField

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, min_value=0, max_value=MAX_NUMBER, **options)


class NameFilter(filters.CharFilter):
    def filter(self, runs: QuerySet[Run], name: str) -> QuerySet[Run]:
        return runs.filter(**{self.field_name: _name(name)}) if name else runs


class BatchFilter(filters.CharFilter):
    def filter(self, runs: QuerySet[Run], name: str) -> QuerySet[Run]:
        links = Batch.runs.through.objects
        if name == NO_BATCH:
            return runs.filter(self.parent.meeting(~Exists(links.filter(run=OuterRef("pk")))))
        named = links.filter(batch__in=Batch.objects.filter(name=name))
        return runs.filter(pk__in=named.values("run")) if name else runs


class MetadataFilter(filters.CharFilter):
    def __init__(self, key: str) -> None:
        super().__init__(key, label=key)

    def filter(self, runs: QuerySet[Run], value: str) -> QuerySet[Run]:
        values = MetadataValue.objects.filter(run=OuterRef("pk"), name=self.field_name)
        wanted = ~Exists(values) if value == NOT_GIVEN else Exists(values.filter(value=value))
        return runs.filter(self.parent.meeting(wanted)) if value else runs


class AnswerFilter(filters.CharFilter):
    """By the answer that stands for each run, to the question whose id is the key."""

    def __init__(self, key: str) -> None:
        if not (key.isascii() and key.isdigit() and len(key) < len(str(MAX_NUMBER))):
            raise Refused("A filter on answers names its question by id, as in `answer.7=yes`.")
        super().__init__(key)

    @cached_property
    def question(self) -> Question:
        return get_question(self.parent.user, int(self.field_name))

    @property
    def label(self) -> str:
        return excerpt(str(self.question), 60)

    @label.setter
    def label(self, given: None) -> None:
        """The question names it."""

    def filter(self, runs: QuerySet[Run], wanted: str) -> QuerySet[Run]:
        if not wanted:
            return runs
        standing = standing_answers(self.parent.user, self.question)
        if wanted == UNANSWERED:
            return runs.exclude(pk__in=as_subquery(standing))
        return runs.filter(pk__in=as_subquery(self.matching(standing, wanted)))

    def matching(self, standing: Mapping[int, StandingAnswer], wanted: str) -> list[int]:
        if wanted in (answer.value for answer in standing.values()):
            # People's answers may hold a choice that a later version dropped.
            return [run for run, answer in standing.items() if answer.value == wanted]
        matches = matcher(self.question, wanted)
        return [run for run, answer in standing.items() if matches(answer.value)]


class AnsweredByFilter(AnswerFilter):
    def matching(self, standing: Mapping[int, StandingAnswer], wanted: str) -> list[int]:
        if wanted not in Answer.Origin.values:
            raise Refused(f"`answered_by.{self.field_name}` is either person or model.")
        return [run for run, answer in standing.items() if answer.origin == wanted]


FAMILIES: dict[str, Callable[[str], filters.Filter]] = {
    "answer": AnswerFilter,
    "answered_by": AnsweredByFilter,
    "metadata": MetadataFilter,
}
"""Filters that are named `family.key`, such as `metadata.seed`. Each is made from its key."""
MAX_FAMILY_FILTERS = 20


def is_filter(name: str) -> bool:
    family, _, key = name.partition(".")
    return name in RunFilter.base_filters or (
        family in FAMILIES and bool(key) and key.isprintable()
    )


def _check_reason(wanted: str) -> None:
    if wanted.partition(":")[0] not in REASON_KINDS:
        kinds = ", ".join(REASON_KINDS)
        raise forms.ValidationError(f"Give one of {kinds}, alone or as `kind:subject`.")


class RunFilter(filters.FilterSet):
    base_filters: dict[str, filters.Filter]

    q = filters.CharFilter(method="by_text", label="Words or a phrase")
    outcome = filters.ChoiceFilter(choices=OUTCOMES, label="Outcome")
    invalid = filters.ChoiceFilter(
        choices=[("true", "yes"), ("false", "no")], method="by_validity", label="Invalid"
    )
    batch = BatchFilter(label="Batch")
    review = filters.ChoiceFilter(
        choices=REVIEW_STATES, method="by_review", label="Review", empty_label="Reviewed or not"
    )
    finding = filters.ChoiceFilter(
        choices=[(kind, detector.title) for kind, detector in DETECTORS.items()],
        method="by_finding",
        label="Finding",
        empty_label="Any finding or none",
    )
    reason = filters.CharFilter(method="by_reason", label="Reason", validators=[_check_reason])
    cause = filters.CharFilter(method="by_cause", label="Cause")
    category = filters.CharFilter(method="by_pivot", label="Pivot category")
    pivot_tool = filters.CharFilter(method="by_pivot", label="Pivot calls tool")
    pivot_position = filters.ChoiceFilter(
        choices=[(p, p) for p in POSITIONS], method="by_pivot", label="Pivot at % of the run"
    )
    pivot_origin = filters.ChoiceFilter(choices=LABEL_ORIGINS, method="by_pivot", label="Pivot by")
    rating_engine = filters.CharFilter(method="by_rating", label="Rated recall from engine")
    rating_origin = filters.ChoiceFilter(
        choices=LABEL_ORIGINS, method="by_rating", label="Recall rated by"
    )
    reminder = filters.ChoiceFilter(
        choices=[(v, v) for v in REMINDER_VERDICTS], method="by_reminder", label="Reminder judged"
    )
    memory_engine = filters.CharFilter(method="by_memory", label="Memory from engine")
    memory_origin = filters.ChoiceFilter(choices=ORIGINS, method="by_memory", label="Memory was")
    tool = filters.CharFilter(method="by_tool", label="Calls tool")
    queue = WholeNumberFilter(method="by_queue", label="Queue")
    task = filters.CharFilter(field_name="task_key", label="Task key")
    task_id = filters.CharFilter(label="Task")
    agent = NameFilter(label="Agent")
    model = NameFilter(label="Model")
    format = filters.CharFilter(label="Format")
    min_turns = WholeNumberFilter("turn_count", "gte", label="Turns, at least")
    max_turns = WholeNumberFilter("turn_count", "lte", label="Turns, at most")
    min_tokens = WholeNumberFilter("tokens", "gte", label="Tokens after turn 0, at least")
    max_tokens = WholeNumberFilter("tokens", "lte", label="Tokens after turn 0, at most")
    min_attempts = WholeNumberFilter(method="by_attempts", label="Graded attempts, at least")

    def __init__(self, user: User, data: Mapping[str, Any], project: Project | None) -> None:
        # Each filter is copied twice and validated, so those that were not given are left out.
        self.base_filters = {name: one for name, one in self.base_filters.items() if name in data}
        super().__init__(data, _narrowed(runs_for(user), project))
        self.user, self.project = user, project
        in_families = [name for name in data if "." in name and is_filter(name)]
        if len(in_families) > MAX_FAMILY_FILTERS:
            raise Refused(f"Use at most {MAX_FAMILY_FILTERS} filters like `{in_families[0]}`.")
        for name in in_families:
            family, _, key = name.partition(".")
            self.filters[name] = FAMILIES[family](key)
            self.filters[name].parent = self
        self.query: Query = []
        """How the search text was read, once `qs` has been used."""
        if not self.is_valid():
            name, (problem, *_) = next(iter(self.errors.items()))
            raise Refused(f"The filter `{name}` cannot be used. {problem}")

    def by_text(self, runs: QuerySet[Run], name: str, text: str) -> QuerySet[Run]:
        """In turns, and in the notes that the user may read. It comes first, so `runs` are all."""
        found, self.query = _search(self.user, self.project, text)
        return found

    def by_cause(self, runs: QuerySet[Run], name: str, wanted: str) -> QuerySet[Run]:
        causes = filter(None, (grouping.find(wanted) for grouping in self.groupings))
        return runs.filter(pk__in=as_subquery(run for cause in causes for run in cause.runs))

    def by_validity(self, runs: QuerySet[Run], name: str, invalid: str) -> QuerySet[Run]:
        return runs.exclude(invalid="") if invalid == "true" else runs.filter(invalid="")

    def by_review(self, runs: QuerySet[Run], name: str, state: str) -> QuerySet[Run]:
        if state in ("any", "none"):
            reviewed = _having(self.verdicts.filter(origin="person"))
        else:
            reviewed = Q(pk__in=labels_by(self.user).filter(kind__in=VERDICTS).values("run"))
        return runs.filter(reviewed if state in ("any", "mine") else ~reviewed)

    def by_pivot(self, runs: QuerySet[Run], name: str, value: str) -> QuerySet[Run]:
        return runs.filter(_having(self.pivots))

    def by_rating(self, runs: QuerySet[Run], name: str, value: str) -> QuerySet[Run]:
        return runs.filter(_having(self.ratings))

    def by_reminder(self, runs: QuerySet[Run], name: str, verdict: str) -> QuerySet[Run]:
        return runs.filter(_having(self.reminder_verdicts.filter(REMINDER_VERDICTS[verdict])))

    def by_memory(self, runs: QuerySet[Run], name: str, value: str) -> QuerySet[Run]:
        return runs.filter(self.meeting(Exists(self.replays.filter(run=OuterRef("pk")))))

    def by_attempts(self, runs: QuerySet[Run], name: str, least: int) -> QuerySet[Run]:
        """Attempts are one agent's and model's, and are counted before the other filters."""
        graded = self.queryset.exclude(outcome="unknown")
        counted = graded.annotate(attempts=Window(Count("pk"), partition_by=ATTEMPTS_SHARE))
        return runs.filter(pk__in=looked_up(counted.filter(attempts__gte=least)))

    def by_finding(self, runs: QuerySet[Run], name: str, kind: str) -> QuerySet[Run]:
        findings = StoredFinding.objects.filter(run=OuterRef("pk"), kind=kind)
        return runs.filter(self.meeting(Exists(findings)))

    def by_reason(self, runs: QuerySet[Run], name: str, wanted: str) -> QuerySet[Run]:
        return runs.filter(self.meeting(has_reason(wanted)))

    def by_tool(self, runs: QuerySet[Run], name: str, tool: str) -> QuerySet[Run]:
        turns, tool = StoredTurn.objects.filter(run=OuterRef("pk")), tool[:MAX_TOOL_NAME]
        # Unlike `contains`, this minds letter case on SQLite.
        is_later = GreaterThan(StrIndex("later_tools", Value(f"\n{tool}\n")), 0)
        later = turns.filter(is_later, later_tools__isnull=False)
        return runs.filter(self.meeting(Exists(turns.filter(tool=tool)) | Exists(later)))

    def by_queue(self, runs: QuerySet[Run], name: str, queue_id: int) -> QuerySet[Run]:
        return runs.filter(pk__in=Item.objects.filter(queue=queue_id).values("run"))

    def meeting(self, condition: Combinable | Q) -> Q:
        """Looked up before the other filters, so that a page's tabs and buttons share the work."""
        return Q(pk__in=looked_up(self.queryset.filter(condition)))

    @cached_property
    def labels(self) -> QuerySet[Label]:
        return _narrowed(labels_for(self.user), self.project)

    @cached_property
    def groupings(self) -> list[Grouping]:
        """One for each project that the filter covers."""
        projects = [self.project] if self.project else projects_for(self.user)
        return [grouping_for(self.user, project) for project in projects]

    @property
    def verdicts(self) -> QuerySet[Label]:
        return self.labels.filter(kind__in=VERDICTS)

    @property
    def pivots(self) -> QuerySet[Label]:
        """Those that meet all the pivot filters at once. Ratings and replays are narrowed alike."""
        wanted = self._wanted(body__category="category", origin="pivot_origin")
        if tool := self.value_of("pivot_tool"):
            wanted &= Q(Exact(TOOL, _name(tool)))
        if position := self.value_of("pivot_position"):
            wanted &= Q(Exact(POSITION, POSITIONS.index(position)))
        return standing_pivots(self.labels).filter(wanted)

    @property
    def ratings(self) -> QuerySet[Label]:
        wanted = self._wanted(event__engine="rating_engine", origin="rating_origin")
        return self._standing(Rating.kind).filter(wanted)

    @property
    def reminder_verdicts(self) -> QuerySet[Label]:
        return self._standing(ReminderVerdict.kind, MissedReminder.kind).filter(origin="person")

    @property
    def replays(self) -> QuerySet[Replay]:
        wanted = self._wanted(engine="memory_engine", origin="memory_origin")
        return Replay.objects.filter(wanted, complete=True)

    def value_of(self, name: str) -> Any:
        """None or an empty string, unless the filter is in force."""
        return self.form.cleaned_data.get(name)

    def hidden_count(self) -> int:
        """On how many of these runs, or of their recalls, blind review hides others' labels."""
        owed = owed_items(self.user).filter(queue__project=self.project)
        # A filter on labels must not drop the very runs whose labels are hidden.
        given = {name: v for name, v in self.form.cleaned_data.items() if v not in (None, "")}
        left_out = {name for name in given if name in ON_LABELS or name.startswith(ON_ANSWERS)}
        if plain := {name: v for name, v in given.items() if name not in left_out}:
            same = self if plain == given else RunFilter(self.user, plain, self.project)
            owed = owed.filter(run__in=same.qs.values("pk"))
        return owed.values("run", "event").distinct().count()

    def in_words(self, name: str) -> str:
        """A filter's value as people know it, where the query string holds a key or an id."""
        value = self.value_of(name)
        if self.project and name == "category":
            return category_titles(self.project).get(value, value)
        if self.project and name == "queue":
            return str(self.project.queues.filter(pk=value).first() or value)
        if self.project and name == "cause":
            return cause.name if (cause := self.groupings[0].find(value)) else value
        if name == "reason":
            return group_title(value)
        return DETECTORS[value].title if name == "finding" else str(self.data[name])

    def _standing(self, *kinds: str) -> QuerySet[Label]:
        """Of labels on events. An adjudicator's stands for the reviewers' that it settled."""
        labels = self.labels.filter(kind__in=kinds)
        settled = labels.filter(final=True, event__isnull=False).values("event")
        return labels.exclude(origin="person", final=False, event__in=settled)

    def _wanted(self, **filter_names: str) -> Q:
        given = {field: self.value_of(name) for field, name in filter_names.items()}
        return Q(**{field: _name(value) for field, value in given.items() if value})


def filtered_runs(user: User, project: Project, query_string: str) -> QuerySet[Run]:
    """For a filter that somebody typed. One that was mistyped and ignored would take too many."""
    query = QueryDict(query_string.lstrip("?"))
    if unknown := {name for name in query if not is_filter(name)} - LIST_ONLY:
        known = ", ".join(RunFilter.base_filters)
        raise Refused(f"There is no run filter {min(unknown)!r}. Use any of: {known}.")
    return RunFilter(user, query, project).qs


def menu_of(name: str) -> tuple[str, list[tuple[str, str]]]:
    """The label and the choices of a filter whose choices are fixed."""
    field = RunFilter.base_filters[name].field
    return field.label, list(field.choices)


@once_per_request
def _search(user: User, project: Project | None, text: str) -> tuple[QuerySet[Run], Query]:
    runs = _narrowed(runs_for(user), project)
    found, query = search(runs, text)
    if project and not has_labels(project):
        return found, query
    phrase, labels = read_query(text), _narrowed(labels_for(user), project)
    noted = runs_noting(labels, phrase)
    if query != phrase:
        if noted:
            return runs.filter(pk__in=as_subquery(noted)), phrase
        noted = runs_noting(labels, query)
    return found | runs.filter(pk__in=as_subquery(noted)) if noted else found, query


def _narrowed(rows: QuerySet[Row], project: Project | None) -> QuerySet[Row]:
    return rows.filter(project=project) if project else rows


def _having(labels: QuerySet[Label]) -> Q:
    """Looked up at once, since SQLite's parser overflows if the access check nests deeper."""
    return Q(pk__in=looked_up(labels, "run"))


def _name(asked: str) -> str:
    return "" if asked == NOT_GIVEN else asked
