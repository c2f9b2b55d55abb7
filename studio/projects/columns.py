"""The columns of the run list. To add some, write a function and give it a line in `COLUMNS`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from django.db.models import Count

from annotation.diagnoses.drafts import is_draft
from annotation.labels.access import has_labels
from annotation.labels.pivots import is_rejected
from annotation.models import Answer, CauseSource
from annotation.questions.access import questions_of
from annotation.questions.standing import answers_on
from annotation.selection.listing import Listing
from memory.grades.grade import group_title
from memory.store.batches import batch_names
from memory.store.models import Batch, Run, StoredFinding, StoredReason
from memory.text.amounts import compact, dollars, lasting
from memory.transcript import Score

SCORES_SHOWN = 3
QUESTIONS_SHOWN = 3
WIDTHS = {"number": 68, "number roomy": 82, "narrow": 116, "wide": 190}
"""In pixels. A wide column also takes a share of any room that is left."""
ROOM = 1230 - 112 - 190
"""What a window 1,280 pixels wide leaves for the run's name and these columns."""
SPARED_FIRST = ("Findings", "Tokens", "Errors", "Duration", "Batch", "Cost", "Model", "Turns")
Width = Literal["number", "number roomy", "narrow", "wide"]


class Cell(NamedTuple):
    text: str
    title: str = ""
    badge: str = ""
    """A class of `.badge`, to show the text as one."""


class Column(NamedTuple):
    title: str
    cells: dict[int, list[Cell]]
    """By run id. A column without any is not shown."""
    width: Width = "number"
    sort: str = ""
    is_spare: bool = False
    """There is no room for it, so it shows only when asked for."""

    @property
    def pixels(self) -> int:
        return WIDTHS[self.width]


def _causes(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    by_run = grouping.by_run if (grouping := listing.causes) else {}
    causes = {run.pk: by_run[run.pk] for run in runs if run.pk in by_run}
    cells = {
        pk: [Cell(cause.name, f"{cause.name}\n{cause.named_by}")] for pk, cause in causes.items()
    }
    # Room is short, and a cause that is named for the reason only repeats the next column.
    if "cause" in listing.chosen or any(c.row.source != CauseSource.GRADE for c in causes.values()):
        yield Column("Cause", cells, "wide")


def _reasons(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    by_run = defaultdict(list)
    for stored in StoredReason.objects.filter(run__in=runs).order_by("pk"):
        by_run[stored.run_id].append(stored)
    cells = {}
    for run_id, reasons in by_run.items():
        groups = dict.fromkeys(stored.group for stored in reasons)
        wanted = listing.chosen.get("reason", "")
        shown = wanted if wanted in groups else reasons[0].group
        more = f" +{len(groups) - 1}" if len(groups) > 1 else ""
        summaries = "\n".join(stored.reason.summary for stored in reasons[:8])
        cells[run_id] = [Cell(group_title(shown) + more, summaries)]
    yield Column("Reason", cells, "wide")


def _origins(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    names, known = defaultdict(list), batch_names(listing.project)
    links = Batch.runs.through.objects.filter(run__in=runs).values_list("batch", "run")
    for batch, run_id in sorted(links) if known else ():
        names[run_id].append(known.get(batch, ""))
    batches = {run_id: ", ".join(its) for run_id, its in names.items()}
    if set(batches.values()) != {listing.chosen.get("batch")}:
        cells = {pk: [Cell(text, text)] for pk, text in batches.items()}
        is_spare = len(known) == 1 and len(batches) == len(runs)
        yield Column("Batch", cells, "narrow", is_spare=is_spare)
    # Room is short, and a project's only model says nothing about any one run.
    if not listing.filter.queryset.exclude(model=runs[0].model, agent=runs[0].agent).exists():
        return
    models = {
        run.pk: [Cell(_short_model(run), f"{run.agent} {run.model} ({run.format})".strip())]
        for run in runs
        if run.model or run.agent
    }
    yield Column("Model", models, "narrow")


def _short_model(run: Run) -> str:
    """Without its provider, which would fill the column."""
    return run.model.rpartition("/")[2] or run.agent


def _scores(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    """The commonest, other than those that only repeat the first."""
    names = [name for name, _ in Counter(n for run in runs for n in run.scores).most_common()]

    def adds_something(name: str) -> bool:
        values = ((run.scores.get(name), run.scores.get(names[0])) for run in runs)
        return any(own not in (None, first) for own, first in values)

    for name in names[:1] + list(islice(filter(adds_something, names[1:]), SCORES_SHOWN - 1)):
        cells = {
            run.pk: [Cell(_score(run.scores[name]), f"{name}: {run.scores[name]}")]
            for run in runs
            if name in run.scores
        }
        sort = "reward" if name == "reward" else ""
        is_spare = _repeats_the_outcome(name, runs) and not (sort and sort == listing.sort)
        yield Column(name, cells, _width(name), sort, is_spare)


def _repeats_the_outcome(name: str, runs: Sequence[Run]) -> bool:
    graded = (run for run in runs if name in run.scores and not run.invalid)
    return all(run.scores[name] == {"failure": 0, "success": 1}.get(run.outcome) for run in graded)


def _width(title: str) -> Width:
    return "number roomy" if len(title) > 6 else "number"


def _score(value: Score) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else f"{value:.{3 if abs(value) < 100 else 6}g}"


def _amounts(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    texts: dict[str, Callable[[Run], str]] = {
        "cost": lambda run: dollars(run.cost),
        "duration": lambda run: lasting(run.duration),
        "turns": lambda run: f"{run.turn_count:,}",
        "tokens": lambda run: compact(run.all_tokens),
        "errors": lambda run: f"{run.error_count:,}" if run.error_count else "",
    }
    for name, text_of in texts.items():
        cells = {run.pk: [Cell(text)] for run in runs if (text := text_of(run))}
        yield Column(name.capitalize(), cells, _width(name), name)


def _findings(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    counts = StoredFinding.objects.filter(run__in=runs).values_list("run").annotate(Count("pk"))
    yield Column(
        "Findings", {run_id: [Cell(str(count))] for run_id, count in counts}, "number roomy"
    )


def _pivots(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    if not has_labels(listing.project):
        return
    cells = defaultdict(list)
    verdicts = listing.filter.verdicts.filter(run__in=runs).order_by("-final", "pk")
    if any(map(is_draft, verdicts)):
        verdicts = verdicts.exclude(is_rejected())
    accepted = {(label.run_id, label.drafted_by) for label in verdicts}
    for label in sorted(verdicts, key=lambda label: label.origin != "person"):
        if is_draft(label) and (label.run_id, label.credit) in accepted:
            continue
        place = "none" if label.turn is None else f"turn {label.turn}"
        by_person = label.origin == "person"
        whose = "draft" if is_draft(label) else label.origin
        text = "✓ " * label.final + place + ("" if by_person else f" · {whose}")
        title = f"{label.credit} ({label.origin}{', final' * label.final})"
        cells[label.run_id].append(Cell(text, title, "pivot" if by_person else "plain"))
    yield Column("Pivots", {run_id: its[:3] for run_id, its in cells.items()}, "narrow")


def _answers(listing: Listing, runs: Sequence[Run]) -> Iterator[Column]:
    """The questions that the list is filtered by, and then the newest that have answers."""
    project = listing.project
    if not (questions := list(questions_of(project))):
        return
    answers = answers_on(listing.filter.user, project, questions, (run.pk for run in runs))
    cells: dict[int, dict[int, list[Cell]]] = defaultdict(dict)
    for (question_id, run_id), (answer, *_) in answers.items():
        by_person = answer.origin == Answer.Origin.PERSON
        title = f"{answer.value}, by {answer.credit} ({answer.origin}). {answer.explanation}"
        cell = Cell("✓ " * by_person + answer.value, title, "accent" if by_person else "plain")
        cells[question_id][run_id] = [cell]
    questions.sort(key=lambda question: f"answer.{question.pk}" not in listing.chosen)
    for question in [one for one in questions if one.pk in cells][:QUESTIONS_SHOWN]:
        yield Column(str(question), cells[question.pk], "narrow")


COLUMNS = (_answers, _causes, _reasons, _origins, _scores, _amounts, _findings, _pivots)


def name_width(runs: Sequence[Run]) -> int:
    longest = max((len(str(run)) for run in runs), default=0)
    return min(max(8 * longest + 16, 170), 280)


def columns_for(listing: Listing, runs: Sequence[Run]) -> list[Column]:
    found = (column for columns in COLUMNS if runs for column in columns(listing, runs))
    shown = [c for c in found if c.cells or (c.sort and c.sort == listing.sort)]
    return _fitted(shown, ROOM - name_width(runs), listing.sort)


def _fitted(columns: list[Column], room: int, sort: str) -> list[Column]:
    """The least telling give way, then the others from the right, but never the sorted one."""

    def worth(at: int) -> tuple[bool, int, bool, int]:
        title = columns[at].title
        place = SPARED_FIRST.index(title) if title in SPARED_FIRST else len(SPARED_FIRST)
        return bool(sort) and columns[at].sort == sort, place, title == "Pivots", -at

    for at in sorted(range(len(columns)), key=worth, reverse=True):
        if columns[at].pixels <= room and not columns[at].is_spare:
            room -= columns[at].pixels
        else:
            columns[at] = columns[at]._replace(is_spare=True)
    return columns
