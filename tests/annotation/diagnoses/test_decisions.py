import pytest

from annotation.agreement.acceptance import Acceptance, acceptance_in
from annotation.agreement.loading import opinions_in
from annotation.agreement.opinions import Speaker
from annotation.agreement.report import against_people, among
from annotation.diagnoses.decisions import accept_draft, standing_drafts
from annotation.diagnoses.drafts import Diagnosis, save_draft
from annotation.kinds import Pivot, Rejection
from annotation.labels.access import labels_for
from annotation.labels.checks import Place
from annotation.labels.pivots import standing_pivots
from annotation.labels.saving import get_label, save_label, undo, withdraw_label
from annotation.labels.transfer import store_carried, whole_transcript
from annotation.models import Label
from annotation.queues.claims import submit
from annotation.reading.shown_run import ShownRun
from annotation.suggestions.project import suggestions_for
from memory.errors import Conflict, Forbidden, NotFound, Refused
from memory.store.projects import ensure_project
from memory.store.saving import save_run
from tests.support.diagnoses import CAUSE, REMINDER, booking
from tests.support.reviewing import mark, queue_of


def draft_of(run, model="critic", **changes):
    said = {"turn": 2, "cause": CAUSE, "category": "Fact", "quote": "A12 window"}
    return save_draft(ShownRun(run), model, Diagnosis(**said | {"reminder": REMINDER} | changes))


def reject(person, draft):
    return save_label(person, Rejection(model=draft.credit), Place(draft.run, draft.turn or 0))


def own(person):
    labels = Label.objects.filter(author=person, body__isnull=False).order_by("pk")
    return list(labels.values_list("kind", "turn", "drafted_by"))


@pytest.fixture
def run(add_run):
    return add_run(booking())


def test_a_draft_is_checked_against_its_run_and_replaces_the_models_last(run):
    with pytest.raises(Refused, match="No turn up to the pivot has the words “MOVED”"):
        draft_of(run, quote="MOVED")
    draft_of(run)
    draft = draft_of(run, turn=3)
    assert list(standing_drafts(Label.objects.all())) == [draft]
    assert (draft.says.category, draft.says.evidence_turn) == ("fact", 1)


def test_a_draft_leads_the_suggestions_until_it_is_rejected(run, owner, reviewer):
    draft = draft_of(run)
    first, *rest = suggestions_for(owner, run)
    assert (first.turn, first.source, first.evidence) == (2, "model", (1,))
    assert all(one.score <= first.score and one.turn != 2 for one in rest)
    reject(reviewer, draft)
    assert "model" not in [one.source for one in suggestions_for(owner, run)]
    assert not standing_pivots(labels_for(owner))


def test_accepting_names_both_and_takes_the_place_of_a_rejection(run, reviewer):
    draft = draft_of(run)
    reject(reviewer, draft)
    label = accept_draft(reviewer, draft)
    assert (label.origin, label.author, label.body) == ("person", reviewer, draft.body)
    save_label(reviewer, Pivot(note="Edited."), Place(run, 2))
    assert accept_draft(reviewer, draft).says.note == "Edited."
    assert own(reviewer) == [("pivot", 2, "critic")]


def test_undo_brings_back_who_wrote_the_words(run, reviewer):
    draft, label = draft_of(run), mark(reviewer, run, 2)
    with pytest.raises(Refused, match="a label of your own"):
        accept_draft(reviewer, draft)
    withdraw_label(reviewer, label)
    accept_draft(reviewer, draft)
    undo(reviewer, run)
    undo(reviewer, run)
    assert own(reviewer) == [("pivot", 2, "")]


def test_moving_a_draft_back_drops_what_is_then_hindsight(run, reviewer):
    draft = draft_of(run, turn=3, quote="add_bag")
    accept_draft(reviewer, draft)
    assert accept_draft(reviewer, draft, turn=1).says == Pivot(category="fact", note=CAUSE)
    assert own(reviewer) == [("pivot", 1, "critic")]


def test_roles_blindness_and_a_changed_draft_stop_an_acceptance(run, owner, member):
    draft = draft_of(run)
    with pytest.raises(Forbidden):
        accept_draft(member("vi", "viewer"), draft)
    draft_of(run, cause="Another cause.")
    with pytest.raises(Conflict):
        accept_draft(owner, draft, version=1)
    blind = member("bo")
    queue_of(owner, [run])
    assert "model" not in [one.source for one in suggestions_for(blind, run)]
    with pytest.raises(NotFound):
        get_label(blind, draft.pk)


def test_decisions_survive_a_download_and_its_import(run, owner, reviewer):
    drafts = [draft_of(run, model) for model in ("a", "b", "c")]
    accept_draft(reviewer, drafts[0])
    reject(reviewer, drafts[1])
    reject(reviewer, drafts[2])
    transcript = whole_transcript(owner, run)
    copy = save_run(ensure_project("Copy")[0], transcript).run
    store_carried(copy, transcript)
    store_carried(copy, transcript)
    columns = ("kind", "origin", "credit", "drafted_by", "body")
    before, after = (Label.objects.filter(run=one).order_by("pk") for one in (run, copy))
    assert list(after.values_list(*columns)) == list(before.values_list(*columns))
    assert [draft.credit for draft in standing_drafts(after)] == ["a"]


def test_agreement_counts_decisions_and_sets_a_model_against_blind_reviewers_only(
    owner, member, project, add_run
):
    ana, bo = member("ana"), member("bo")
    runs = [add_run(booking(str(task))) for task in range(8)]
    mark(ana, runs[0], 1)
    drafts = [draft_of(run) for run in runs]
    accept_draft(ana, drafts[1])
    accept_draft(bo, drafts[1])
    accept_draft(ana, drafts[2])
    save_label(ana, Pivot(note="Edited."), Place(runs[2], 2))
    accept_draft(ana, drafts[3], turn=3)
    reject(ana, drafts[4])
    mark(ana, runs[4], 3)
    mark(ana, runs[5], 3)
    item = queue_of(owner, [runs[6]]).items.get()
    mark(bo, runs[6], 2)
    submit(bo, item)

    labels = labels_for(owner, withdrawn_too=True)
    opinions = opinions_in(project, labels)
    [row] = acceptance_in(labels, opinions)
    counts = {"unchanged": 2, "edited": 1, "moved": 1, "rejected": 1, "passed_over": 1}
    assert (row, row.share) == (Acceptance("critic", drafts=8, waiting=3, **counts), 0.5)
    pivot = against_people(opinions, Speaker("model", "critic")).agreement.pivot
    assert (pivot.count, pivot.exact.share) == (2, 0.5)
    assert among(opinions, "person").pivot.count == 0
