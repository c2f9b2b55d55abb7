"""What to do next with a list of runs: have them diagnosed, or review the drafts that wait."""

from typing import NamedTuple

from django.contrib.auth.models import User
from django.urls import reverse

from annotation.diagnoses.drafts import drafts_among
from annotation.labels.access import has_labels
from annotation.selection.listing import Listing
from memory.errors import Refused
from memory.store.access import has_role
from memory.store.models import Project, Role
from studio.jobs.queue import active_kinds
from studio.llm.specs import model_names, model_spec
from studio.suggestions import jobs

TO_REVIEW = {"pivot_origin": "model", "review": "todo"}
MOST_AT_A_CLICK = 500
"""More runs than this are started from the Drafts page, which takes a token cap."""


class WaitingDrafts(NamedTuple):
    runs: int
    address: str
    """Of the first run, within the list of those that wait."""


class Offer(NamedTuple):
    """With no `model`, the user has choices to make on the Drafts page first."""

    model: str = ""
    model_name: str = ""
    runs: int = 0
    tokens: int = 0


def waiting_drafts(listing: Listing) -> WaitingDrafts | None:
    user, project = listing.filter.user, listing.project
    if not (has_labels(project) and drafts_among(listing.filter.labels).exists()):
        return None
    waiting = Listing(user, project, listing.chosen | TO_REVIEW | {"sort": listing.sort})
    if not (first := waiting.runs.values_list("pk", flat=True).first()):
        return None
    address = f"{reverse('run', args=[first])}?{waiting.run_query}"
    return WaitingDrafts(waiting.runs.count(), address)


def offer_to_diagnose(user: User, project: Project, listing: Listing) -> Offer | None:
    """None if the user may not, a job is at it, or every listed run has been read."""
    if not has_role(user, project, Role.OWNER) or listing.chosen.get("outcome") == "success":
        return None
    if jobs.KIND in active_kinds(project):
        return None
    try:
        name, model = model_spec().model, model_names()[0]
    except Refused:
        runs = jobs.diagnosable(listing.runs)
        if has_labels(project):
            runs = runs.exclude(pk__in=drafts_among(listing.filter.labels).values("run"))
        return Offer() if runs.exists() else None
    runs = jobs.undrafted(project, listing.runs, model)
    if (count := runs[: MOST_AT_A_CLICK + 1].count()) > MOST_AT_A_CLICK:
        return Offer()
    return Offer(model, name, count, jobs.estimate(runs, model).tokens) if count else None
