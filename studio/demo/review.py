"""The demo's drafts, answers and causes. They are scripted, and pass a model's checks."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from msgspec import Struct

from annotation.causes.editing import new_cause, place
from annotation.diagnoses.drafts import Diagnosis, save_draft
from annotation.models import CauseSource, Label, Placement
from annotation.questions.answers import checked_answer, save_model_answer
from annotation.questions.editing import question_of, save_question
from annotation.reading.shown_run import ShownRun
from memory.store.models import Project, Run

AUTHOR = "scripted stand-in"
SCRIPT = Path(__file__).with_name("review.toml")


class ScriptedQuestion(Struct, forbid_unknown_fields=True):
    name: str
    text: str
    yes: dict[str, str]
    """The explanation, by run."""
    no: dict[str, str]


class ScriptedDraft(Struct, forbid_unknown_fields=True):
    """Its turn and category are those of the run's slip."""

    cause: str
    evidence_turn: int
    quote: str
    reminder: str = ""


class ScriptedCause(Struct, forbid_unknown_fields=True):
    name: str
    description: str
    drafts: dict[str, ScriptedDraft]


class ScriptedReview(Struct, forbid_unknown_fields=True):
    question: ScriptedQuestion
    causes: list[ScriptedCause]


def is_demo(project: Project) -> bool:
    return project.synthetic and Label.objects.filter(project=project, credit=AUTHOR).exists()


@transaction.atomic
def add_review(user: User, project: Project, runs: Iterable[Run]) -> None:
    if project.questions.exists():
        return
    review = msgspec.toml.decode(SCRIPT.read_bytes(), type=ScriptedReview)
    shown = {f"{run.task_id}/{run.attempt}": ShownRun(run) for run in runs}
    _add_question(user, project, review.question, shown)
    for cause in review.causes:
        _add_cause(project, cause, shown)


def _add_question(
    user: User, project: Project, script: ScriptedQuestion, shown: Mapping[str, ShownRun]
) -> None:
    question = save_question(user, question_of(user, project, script.text, name=script.name))
    for value, explanations in (("yes", script.yes), ("no", script.no)):
        for name, explanation in explanations.items():
            answer = checked_answer(shown[name], question, value, explanation, ())
            save_model_answer(question, shown[name].run, AUTHOR, answer)


def _add_cause(project: Project, script: ScriptedCause, shown: Mapping[str, ShownRun]) -> None:
    described = {"description": script.description, "described_by": AUTHOR.capitalize()}
    cause = new_cause(project, script.name, CauseSource.MODEL, AUTHOR, **described)
    for name, draft in script.drafts.items():
        run = shown[name].run
        slip = run.details.values.answer_key
        diagnosis = Diagnosis(
            turn=slip["pivot_turn"],
            category=slip["forgetting"] or "not_memory",
            **msgspec.structs.asdict(draft),
        )
        save_draft(shown[name], AUTHOR, diagnosis)
        place([Placement(run=run, cause=cause, source=CauseSource.MODEL, credit=AUTHOR)])
