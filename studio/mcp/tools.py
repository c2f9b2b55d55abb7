"""What a coding agent can do in one project, as one user. The agent reads these docstrings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, QuerySet

from annotation.diagnoses.diagnosing import TEMPLATES
from annotation.diagnoses.drafts import VERDICTS, Diagnosis, drafts_among, save_draft
from annotation.kinds import Pivot
from annotation.labels.access import is_blind, labels_for
from annotation.labels.categories import categories_of, guidelines_of
from annotation.labels.pivots import is_rejected
from annotation.models import Label
from annotation.questions.access import get_question
from annotation.questions.answers import checked_answer, runs_answered_by, save_model_answer
from annotation.questions.standing import answers_on
from annotation.reading.shown_run import ShownRun
from annotation.reading.turn_text import split_into_parts
from annotation.selection.filters import filtered_runs
from memory.errors import Forbidden, NotFound, Refused
from memory.llm.scrubbing import scrubbed_value
from memory.store.access import get_project, get_run, role_in
from memory.store.grades import count_reasons, reasons_of
from memory.store.id_lists import as_subquery
from memory.store.models import Project, Role, Run
from memory.store.search import matching_turns, search, snippet_of
from memory.store.turns import load_turns
from memory.text.storable import storable

WINDOW_TOKENS = 7_000
"""Coding agents cut a tool's result short at about 10,000."""
MOST_LISTED = 50
MOST_SNIPPETS = 3
Result = dict[str, Any]


@dataclass(frozen=True)
class Tools:
    user: User
    project_name: str
    model: str
    scrub: bool = True

    @property
    def credit(self) -> str:
        """No job's model has this name, so an agent never replaces what another has written."""
        return f"{self.model} (MCP, {self.user.username})"

    def describe_project(self) -> Result:
        """Start here. Gives the project's runs by outcome, batch and reason for failing; what a
        pivot is; the guidelines and categories for drafts; and the questions that you can answer.
        """
        project = self._project()
        runs = filtered_runs(self.user, project, "")
        batches = project.batches.annotate(size=Count("runs")).order_by("-pk")[:MOST_LISTED]
        described = {
            "project": project.name,
            "user": self.user.username,
            "may_write": role_in(self.user, project) in Role.REVIEWER.and_above,
            "you_are_credited_as": self.credit,
            "runs": dict(runs.values_list("outcome").annotate(Count("pk"))),
            "batches": {batch.name: batch.size for batch in batches},
            "reasons": {count.group: count.runs for count in count_reasons(runs)[:20]},
            "pivot": (TEMPLATES / "pivot.txt").read_text(encoding="utf-8"),
            "guidelines": guidelines_of(project),
            "categories": {c.key: f"{c.title}. {c.meaning}" for c in categories_of(project)},
            "questions": [
                {
                    "id": question.pk,
                    "text": question.text,
                    "answers": question.values or "a number, or n/a",
                    "only_people_answer": question.is_tag,
                }
                for question in project.questions.order_by("pk")
            ],
        }
        return self._scrubbed(described)

    def list_runs(
        self,
        filter: str = "",
        undrafted: bool = False,
        unanswered: int | None = None,
        after: int = 0,
        limit: int = 20,
    ) -> Result:
        """List runs, oldest first, at most 50 at a time.

        filter: a query string such as "outcome=failure&batch=nightly". It takes outcome (success,
        failure, unknown), batch, reason (from describe_project), task_id, model, tool, category,
        min_turns, max_turns, q (words), metadata.KEY, and answer.ID (as in answer.7=yes).
        undrafted: only runs that you have not diagnosed.
        unanswered: a question's id, for only the runs of which you have not answered it.
        after: `next_after` from the previous call, for the next page.
        """
        project = self._project()
        runs = filtered_runs(self.user, project, storable(filter))
        if undrafted:
            drafts = drafts_among(Label.objects.filter(project=project, credit=self.credit))
            runs = runs.exclude(pk__in=drafts.values("run"))
        if unanswered is not None:
            question = get_question(self.user, unanswered, project=project)
            runs = runs.exclude(pk__in=as_subquery(runs_answered_by(question, self.credit)))
        listed, paging = _page(runs, after, limit)
        return paging | {"runs": [self._scrubbed(_heading(run), run) for run in listed]}

    def search_runs(self, text: str, filter: str = "", after: int = 0, limit: int = 10) -> Result:
        """Find the runs and turns that hold a phrase, or else all its words in one turn. It matches
        whole words in any letter case, and is no regular expression.

        filter, after and limit are as for list_runs. Read a match with read_run's first_turn.
        """
        runs = filtered_runs(self.user, self._project(), storable(filter))
        runs, query = search(runs, storable(text))
        listed, paging = _page(runs, after, limit)
        found = []
        for run in listed:
            shown = ShownRun(run, self.scrub)
            turns = [turn for turn in matching_turns(run, query) if shown.has_turn(turn)]
            # Cut from scrubbed turns, since a snippet may hold too little of a key to tell.
            snippets = {
                n: "".join(snippet_of(shown.turns[n], query)) for n in turns[:MOST_SNIPPETS]
            }
            found.append({"run": run.pk, "turns": turns[:MOST_LISTED], "snippets": snippets})
        return paging | {"runs": found}

    def get_run(self, run: int) -> Result:
        """A run's grade (outcome, scores, what the grader found wrong, the answer key), and the
        pivots and answers that people and models have given it. Its turns come from read_run.
        """
        stored = self._run(run)
        labels = labels_for(self.user).filter(~is_rejected(), run=stored, kind__in=VERDICTS)
        answers = answers_on(self.user, stored.project, stored.project.questions.all(), [run])
        details = _heading(stored) | {
            "grade": ShownRun(stored, self.scrub).grade(WINDOW_TOKENS * 2 // 3),
            "pivots": list(map(_pivot, labels.order_by("pk"))),
            "answers": [
                {
                    "question": answer.question_id,
                    "by": f"{answer.origin}: {answer.credit}",
                    "answer": answer.value,
                    "explanation": answer.explanation,
                }
                for its in answers.values()
                for answer in its
            ],
        }
        if is_blind(self.user, stored):
            details["hidden"] = (
                f"{self.user.username} owes this run a blind review, so others' pivots and "
                "answers are hidden, as are yours. You can still write them."
            )
        return self._scrubbed(details, stored)

    def read_run(
        self, run: int, window: int = 1, first_turn: int = 0, last_turn: int | None = None
    ) -> str:
        """Read a run's turns, a window of about 7,000 tokens at a time. Nothing is left out. The
        last line says whether there is another window. Read them all before you judge the run.

        first_turn and last_turn narrow it to those turns, and windows then count from the first.
        """
        stored = self._run(run)
        last = stored.turn_count if last_turn is None else min(last_turn, stored.turn_count)
        if not 0 <= first_turn <= last:
            raise Refused(f"Run {run} has turns 0 to {stored.turn_count}. Ask for some of those.")
        turns = ShownRun(stored, self.scrub).turns[first_turn : last + 1]
        parts = split_into_parts(turns, WINDOW_TOKENS)
        if not 1 <= window <= len(parts):
            raise Refused(f"These turns fill windows 1 to {len(parts)}. Ask for one of those.")
        part = parts[window - 1]
        following = f"Call again with window={window + 1}." if parts[window:] else "It is the last."
        return (
            f"{part.text}\n\n[Window {window} of {len(parts)}: turns {part.first} to {part.last} "
            f"of a run that ends at turn {stored.turn_count}. {following}]"
        )

    def write_draft(
        self,
        run: int,
        turn: int | None,
        cause: str,
        category: str = "",
        quote: str = "",
        evidence_turn: int | None = None,
        reminder: str = "",
    ) -> Result:
        """Save your diagnosis of a run, as a draft for a person to accept, edit or reject. It
        replaces your earlier draft of that run.

        turn: the pivot, which is the earliest mistake that was never put right (describe_project
        has more). null if nothing went wrong.
        cause: one sentence with the real names and values: what it did, and what was right.
        category: a key from describe_project.
        quote: the evidence, a few words copied exactly from the pivot or an earlier turn, which
        held what the agent needed. It is checked against the run. evidence_turn: where they are.
        reminder: only if remembering would have prevented the mistake, the sentence that the agent
        should have been told just before. It becomes training data, so use only facts from turns
        before the pivot, and nothing from the grade or from later turns.
        """
        diagnosis = Diagnosis(
            turn=turn,
            cause=cause,
            category=category,
            quote=quote,
            evidence_turn=evidence_turn,
            reminder=reminder,
        )
        stored = self._run(run, Role.REVIEWER)
        draft = save_draft(ShownRun(stored, self.scrub), self.credit, diagnosis)
        return self._scrubbed({"saved": _pivot(draft)}, stored)

    def write_answer(
        self,
        run: int,
        question: int,
        answer: str | float | bool,
        explanation: str,
        turns: list[int],
    ) -> Result:
        """Save your answer to one of the project's questions, for one run. It replaces your
        earlier one. A person's answer stands over it.

        question: an id from describe_project, which also lists the answers that it allows.
        explanation: one to three sentences of evidence, naming turns as in "turn 4". Words that the
        run does not hold lose their quotation marks.
        turns: those that the answer rests on. If something never happened, give the closest.
        """
        stored = self._run(run, Role.REVIEWER)
        asked = get_question(self.user, question, project=stored.project)
        checked = checked_answer(ShownRun(stored, self.scrub), asked, answer, explanation, turns)
        if not checked.turns:
            raise Refused("The answer cites no turn. Give at least one in `turns`.")
        save_model_answer(asked, stored, self.credit, checked)
        return self._scrubbed({"saved": checked._asdict()}, stored)

    def _project(self) -> Project:
        """Looked up at every call, since a role can be taken away while the server runs."""
        self.user.refresh_from_db()
        if not self.user.is_active:
            raise Forbidden(f"The account {self.user.username} has been switched off.")
        return get_project(self.user, self.project_name)

    def _run(self, run_id: int, role: Role = Role.VIEWER) -> Run:
        project = self._project()
        if not project.runs.filter(pk=run_id).exists():
            raise NotFound(f"{project.name} has no run {run_id}. Take an id from list_runs.")
        return get_run(self.user, run_id, role)

    def _scrubbed(self, result: Result, run: Run | None = None) -> Result:
        """Only the run can show that a word in a note about it is a password."""
        if not self.scrub:
            return result
        texts: Iterable[str] = (turn.text for turn in load_turns(run)) if run else ()
        return scrubbed_value(result, texts)


def _page(runs: QuerySet[Run], after: int, limit: int) -> tuple[list[Run], Result]:
    limit = min(max(limit, 1), MOST_LISTED)
    rows = list(runs.filter(pk__gt=after).order_by("pk")[: limit + 1])
    following = rows[limit - 1].pk if rows[limit:] else None
    return rows[:limit], {"total": runs.count(), "next_after": following}


def _heading(run: Run) -> Result:
    return {
        "run": run.pk,
        "name": str(run),
        "outcome": run.outcome,
        "last_turn": run.turn_count,
        "tokens": run.all_tokens,
        "request": run.request,
        "reasons": list(dict.fromkeys(reason.kind for reason in reasons_of(run))),
    }


def _pivot(label: Label) -> Result:
    says = label.says
    described = {
        "by": f"{label.origin}: {label.credit}",
        "turn": label.turn,
        "cause": getattr(says, "note", ""),
    }
    if isinstance(says, Pivot):
        described |= {
            "category": says.category,
            "evidence_turn": says.evidence_turn,
            "quote": says.quote.text if says.quote else "",
            "reminder": says.reminder,
        }
    return described
