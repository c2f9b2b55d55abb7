"""How often people took each model's drafts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Count, QuerySet

from annotation.agreement.opinions import Opinions, PivotOpinion, Speaker
from annotation.diagnoses.decisions import decided
from annotation.diagnoses.drafts import VERDICTS, drafts_among
from annotation.kinds import Rejection
from annotation.models import Label
from memory.rollouts.statistics import rate
from memory.store.id_lists import as_subquery


class Acceptance(NamedTuple):
    """After `waiting`, each figure counts one person's decision on one draft."""

    model: str
    drafts: int = 0
    waiting: int = 0
    """Drafts on which nobody has decided."""
    unchanged: int = 0
    edited: int = 0
    moved: int = 0
    """Accepted at another turn."""
    rejected: int = 0
    passed_over: int = 0
    """With the draft in view, the person wrote a label of their own."""

    @property
    def accepted(self) -> int:
        return self.unchanged + self.edited

    @property
    def decisions(self) -> int:
        return self.accepted + self.moved + self.rejected + self.passed_over

    @property
    def share(self) -> float | None:
        """Of decisions, those that kept the draft's turn."""
        return self.accepted / self.decisions if self.decisions else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if not self.decisions:
            return None
        found = rate([1.0] * self.accepted + [0.0] * (self.decisions - self.accepted))
        return found.low, found.high


def acceptance_in(labels: QuerySet[Label], opinions: Opinions) -> list[Acceptance]:
    """`labels` have passed the access check, and `opinions` were read from them."""
    decisions = labels.filter(origin="person", final=False, body__isnull=False)
    by_run: dict[int, list[Label]] = defaultdict(list)
    for label in decisions.filter(kind__in=(*VERDICTS, Rejection.kind)).exclude(drafted_by=""):
        by_run[label.run_id].append(label)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    drafts = drafts_among(labels)
    for model, count in drafts.values_list("credit").annotate(Count("pk")):
        counts[model].update(drafts=count, waiting=count)
    seen = {run for run, said in opinions.verdicts.items() if _with_it_in_view(said)}
    for draft in drafts.filter(run__in=as_subquery(seen | by_run.keys())).iterator():
        if endings := list(_endings(draft, by_run[draft.run_id], opinions)):
            counts[draft.credit].update(endings)
            counts[draft.credit]["waiting"] -= 1
    return [Acceptance(model, **counts[model]) for model in sorted(counts)]


def _with_it_in_view(said: Mapping[Speaker, PivotOpinion]) -> set[str]:
    return {speaker.name for speaker, verdict in said.items() if verdict.saw_a_draft}


def _endings(draft: Label, decisions: Sequence[Label], opinions: Opinions) -> Iterator[str]:
    in_view = _with_it_in_view(opinions.verdicts.get(draft.run_id, {}))
    for person in in_view | {label.credit for label in decisions}:
        [(_, accepted, rejection)] = decided([draft], [x for x in decisions if x.credit == person])
        if accepted and accepted.turn != draft.turn:
            yield "moved"
        elif accepted:
            yield "unchanged" if accepted.says == draft.says else "edited"
        elif rejection:
            yield "rejected"
        elif person in in_view:
            yield "passed_over"
