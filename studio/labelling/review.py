"""Where one person's review of a run stands: their labels, other people's, and the suggestions."""

from functools import cached_property
from typing import Any

from django.contrib.auth.models import User

from annotation.diagnoses.decisions import decided
from annotation.diagnoses.drafts import is_draft
from annotation.kinds import CRITERIA, KINDS, NoPivot, Pivot, Rejection
from annotation.labels.access import is_blind, labels_on
from annotation.labels.categories import every_category
from annotation.models import Label
from annotation.suggestions.project import ranked_by_rules
from annotation.suggestions.ranking import Suggestion
from memory.store.access import has_role
from memory.store.grades import reasons_of
from memory.store.models import Role, Run
from studio.web.guidelines import guidelines_html

SUGGESTIONS_SHOWN = 3
OTHERS_SHOWN = 40
STATES = ("accepted", "open", "rejected")
"""The order of drafts. Keys act on the first, so pressing one twice accepts no second draft."""


class Review:
    def __init__(self, user: User, run: Run) -> None:
        self.user, self.run = user, run
        self.may_label = has_role(user, run.project, Role.REVIEWER)
        self.every_category = every_category(run.project)
        self.categories = [category for category in self.every_category if not category.removed]
        self.titles = {category.key: category.title for category in self.every_category}
        self.labels = labels = labels_on(user, run)
        self.mine = [label for label in labels if label.author_id == user.pk and not label.final]
        theirs = [label for label in labels if label.author_id != user.pk or label.final]
        self.others = [label for label in theirs if not is_draft(label)]
        newest = sorted(filter(is_draft, theirs), key=lambda label: label.updated_at, reverse=True)
        self.drafts = sorted(decided(newest, self.mine), key=lambda one: STATES.index(one.state))
        self.pivots = [label for label in self.mine if label.kind == Pivot.kind]
        self.no_pivot = next((label for label in self.mine if label.kind == NoPivot.kind), None)

    @cached_property
    def suggestions(self) -> list[Suggestion]:
        if self.run.outcome == "success":
            return []
        ranked = ranked_by_rules(self.user, self.run)
        return [one for one in ranked if one.confidence != "guess"][:SUGGESTIONS_SHOWN]

    @cached_property
    def is_blind(self) -> bool:
        return is_blind(self.user, self.run)

    @cached_property
    def guidelines(self) -> str:
        return guidelines_html(self.run.project)

    @property
    def landing_turn(self) -> int:
        """Where the page opens: at the person's own pivot, or else at the likeliest one."""
        if self.pivots:
            return self.pivots[0].turn or 0
        if self.drafts and self.drafts[0].state == "open" and not self.no_pivot:
            return self.drafts[0].label.turn or 0
        if self.no_pivot:
            return 0
        return self.suggestions[0].turn if self.suggestions else self._where_it_showed()

    def _where_it_showed(self) -> int:
        """The grader's turn, or else what was handed in. A blind review starts at the start."""
        reasons = reasons_of(self.run) if self.run.outcome == "failure" else []
        if not reasons or self.is_blind:
            return 0
        return next((reason.turn for reason in reasons if reason.turn), self.run.turn_count)

    def judgements(self) -> list[tuple[Label, str]]:
        """The person's labels that have no form in the panel."""
        shown_elsewhere = (Pivot.kind, NoPivot.kind, Rejection.kind)
        rest = (label for label in self.mine if label.kind not in shown_elsewhere)
        return [(label, self.summary(label)) for label in rest]

    def other_labels(self) -> list[tuple[Label, str]]:
        verdicts_first = sorted(self.others, key=lambda label: KINDS[label.kind].target != "turn")
        return [(label, self.summary(label)) for label in verdicts_first[:OTHERS_SHOWN]]

    def summary(self, label: Label) -> str:
        body = label.body or {}
        match label.kind:
            case "pivot":
                category = self.titles.get(body["category"], body["category"])
                return f"Pivot: {category}" if category else "Pivot"
            case "rating":
                return "Recall rated " + " · ".join(str(body[name]) for name in CRITERIA)
            case "reminder_verdict" | "cue_verdict":
                return f"{label.kind.removesuffix('_verdict').capitalize()}: {body['verdict']}"
            case "rejection":
                return "Rejected the draft"
            case "preference":
                return "The better recall"
            case "action":
                return "Corrected action"
        return label.kind.replace("_", " ").capitalize()

    def marks(self) -> dict[str, Any]:
        """What the page's script paints on the timeline and among the turns."""
        return {
            "pivots": [label.turn for label in self.pivots],
            "otherPivots": [label.turn for label in self.others if label.kind == Pivot.kind],
            "judged": {
                label.event_id: {"summary": self.summary(label), "version": label.version}
                | {"body": label.body}
                for label in self.mine
                if label.event_id and not label.other_event_id
            },
        }
