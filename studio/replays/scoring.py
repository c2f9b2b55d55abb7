"""Having a committee and an assessor score a project's recalls. The scores are model labels."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from annotation.kinds import CRITERIA, Rating
from annotation.labels.access import labels_for
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label
from memory.engines.model import committee
from memory.engines.model.answers import write_recall
from memory.errors import Refused
from memory.llm.client import ChatClient, ModelError
from memory.llm.cost import CostEstimate
from memory.progress import Progress
from memory.replays.rebuild import source_pages
from memory.state.pages import RawPage
from memory.store.access import events_for, replays_for
from memory.store.models import Project, StoredEvent
from memory.store.replays import events_of, newest_ids
from memory.store.turns import load_turns
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.models import Grounds, ModelUsage
from studio.llm.specs import Committee, job_client, model_spec
from studio.llm.work import attempt_each

SAMPLED_RECALLS = 8


def unscored_recalls(user: User, project: Project, assessor: str) -> list[int]:
    """The recalls in each run's newest replay that this assessor has yet to score."""
    newest = newest_ids(replays_for(user).filter(run__project=project))
    credit = model_spec(assessor).model
    scored = labels_for(user).filter(
        project=project, kind=Rating.kind, origin="model", credit=credit
    )
    recalls = events_for(user).filter(replay__in=newest, kind="recall")
    unscored = recalls.exclude(pk__in=scored.values("event"))
    return list(unscored.order_by("pk").values_list("pk", flat=True))


def estimate_scoring(event_ids: Sequence[int], members: int) -> CostEstimate:
    sample = event_ids[:: len(event_ids) // SAMPLED_RECALLS + 1]
    cases = [_pages_of(_stored(event_id)) for event_id in sample]
    return committee.estimate(cases, members).scaled(len(event_ids) / (len(sample) or 1))


def score_recalls(
    job: Job, event_ids: Sequence[int], panel: Committee, progress: Progress
) -> dict[str, Any]:
    assessor = job_client(job, panel.assessor, ModelUsage.Purpose.ASSESSOR)
    members = [job_client(job, name, ModelUsage.Purpose.COMMITTEE) for name in panel.committee]
    faults: dict[ChatClient, list[str]] = {member: [] for member in members}

    def note_fault(member: ChatClient, error: ModelError) -> None:
        faults[member].append(str(error))

    def score(event_id: int) -> None:
        stored = _stored(event_id)
        recall, pages = stored.event, _pages_of(stored)
        try:
            if not pages:
                raise ModelError("rejected", "The recall names no page of its run.")
            references = committee.write_references(members, recall.intent, pages, note_fault)
            candidate = write_recall(recall.text, recall.caveats)
            assessment = committee.assess(assessor, recall.intent, pages, references, candidate)
        except ModelError as error:
            if assessor.outage or all(member.outage for member in members):
                raise Refused(f"Scoring stopped because a model kept failing. {error}") from error
            raise
        rating = Rating(**{name: round(getattr(assessment, name)) for name in CRITERIA})
        with transaction.atomic():
            label = save_credited_label(
                rating, Place.of_event(stored), "model", assessor.spec.model
            )
            Grounds(label=label, assessment=assessment, references=tuple(references)).save()

    scored, failed, waiting, reason = attempt_each(event_ids, score, assessor, progress, "scored")
    if failed and not (scored or waiting):
        raise Refused(f"No recall could be scored. {reason}")
    warnings = [
        f"The committee member {member.spec.model} failed on {len(reasons):,} of "
        f"{counted(len(event_ids), 'recall')}, and was left out of those. {reasons[0]}"
        for member, reasons in faults.items()
        if reasons
    ]
    return {"scored": scored, "unscored": failed, "reason": reason, "warnings": warnings}


def _stored(event_id: int) -> StoredEvent:
    stored = StoredEvent.objects.select_related("replay__run").filter(pk=event_id).first()
    if stored is None:
        raise Refused("A run was deleted while its recalls waited. Start the scoring again.")
    return stored


def _pages_of(stored: StoredEvent) -> list[RawPage]:
    replay = stored.replay
    turns = load_turns(replay.run, 0, stored.turn)
    return source_pages(turns, replay.settings, events_of(replay), stored.event)
