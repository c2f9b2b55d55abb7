from functools import partial

import pytest

from annotation.agreement.adjudication import disputes_in, settle
from annotation.kinds import CueVerdict, NoPivot, Pivot, Quote, ReminderVerdict
from annotation.labels.access import labels_for
from annotation.labels.categories import DEFAULT_CATEGORIES, set_categories
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label
from annotation.models import Label
from memory.errors import Conflict, NotFound
from memory.events import Intervention, Page
from memory.settings import PAPER
from memory.store.models import Run
from memory.store.replays import save_replay
from tests.support.reviewing import add_recalls, at_once, failure, mark, queue_of, rate
from tests.support.studio import signed_in


@pytest.fixture
def pair(member):
    return member("ana"), member("bo")


@pytest.fixture
def run(add_run):
    return add_run(failure(1))


@pytest.fixture
def opinions(pair, run):
    return (
        mark(pair[0], run, 2, category="fact", note="It read the <cabin> here."),
        mark(pair[1], run, 5, category="requirement", reminder="No changes."),
    )


def finals():
    standing = Label.objects.filter(final=True, body__isnull=False)
    return list(standing.values_list("credit", "kind", "turn"))


def decide(client, run, query="", **fields):
    return client.post(f"/runs/{run.pk}/adjudicate/settle/?{query}", fields)


def stamp(client, run):
    return client.get(f"/runs/{run.pk}/adjudicate/").context["case"].stamp


def test_what_counts_as_a_disagreement(owner, pair, add_run):
    said = [
        ((2, "fact"), (2, "fact")),
        ((2, "fact"), (2, "")),
        ((2, "fact"), (3, "fact")),
        ((2, "fact"), (2, "plan")),
    ]
    for task, verdicts in enumerate(said):
        run = add_run(failure(task))
        for person, (turn, category) in zip(pair, verdicts, strict=True):
            mark(person, run, turn, category=category)
        save_credited_label(Pivot(), Place(run, 6), "model", "judge")
    for recall, gap in zip(add_recalls(run, 2), (2, 3), strict=True):
        rate(pair[0], recall, 5)
        rate(pair[1], recall, 5, coverage=5 + gap)
    found = [case.disagreement for case in disputes_in(labels_for(owner))]
    assert found == ["pivot", "category", "coverage"]


def test_the_screen_shows_each_label_with_its_turn(owner, run, opinions):
    page = signed_in(owner).get(f"/runs/{run.pk}/adjudicate/").text
    for text in ("It read the &lt;cabin&gt; here.", "leg 1 is basic", "No changes.", "update_book"):
        assert text in page


def test_a_final_label_erases_nothing_and_leads_to_the_next_case(owner, pair, opinions, add_run):
    run, following = opinions[0].run, add_run(failure(2))
    mark(pair[0], following, 1)
    mark(pair[1], following, None)
    client = signed_in(owner)
    assert decide(client, run, label=opinions[1].pk).url == f"/runs/{following.pk}/adjudicate/"
    assert decide(client, following, note="Bad luck.").url == "/projects/airline/agreement/"
    assert sorted(finals()) == [("owner", "no_pivot", None), ("owner", "pivot", 5)]
    assert Label.objects.get(final=True, run=run).body == opinions[1].body
    assert [label.version for label in labels_for(owner).filter(final=False)] == [1] * 4
    assert "0 of 2 still open" in client.get("/projects/airline/agreement/").text


def test_another_owner_can_overrule_and_reopen(owner, member, run, opinions):
    decide(signed_in(owner), run, label=opinions[0].pk)
    other = signed_in(member("olga", "owner"))
    decide(other, run, turn=3, category="plan", stamp=stamp(other, run))
    assert finals() == [("olga", "pivot", 3)]
    signed_in(owner).post(f"/runs/{run.pk}/adjudicate/reopen/")
    assert finals() == []


def test_a_page_that_is_out_of_date_saves_nothing(owner, run, opinions):
    client = signed_in(owner)
    seen = stamp(client, run)
    decide(client, run, turn=3, stamp=seen)
    assert decide(client, run, turn=4, stamp=seen).status_code == 409
    assert finals() == [("owner", "pivot", 3)]


@pytest.mark.django_db(transaction=True)
def test_of_simultaneous_decisions_one_stands(member, run):
    owners = [member(name, "owner") for name in "abc"]
    results = at_once(*(partial(settle, each, Pivot(), Place(run, 2), "") for each in owners))
    assert sum(isinstance(result, Conflict) for result in results) == 2
    assert len(finals()) == 1


def test_an_imported_label_is_adopted_with_its_own_category(owner, run):
    label = save_credited_label(Pivot(category="Invented facts"), Place(run, 2), "import", "A lab")
    decide(signed_in(owner), run, label=label.pk)
    assert Label.objects.get(final=True).body["category"] == "Invented facts"


def test_ratings_cues_and_reminders_are_settled_too(owner, pair, run):
    page = Page(turn=3, number=1, first_turn=1, last_turn=2, tokens=9, cue="Legs 0 and 1.")
    replay = save_replay(run, PAPER, "extractive", [page, Intervention(turn=4, text="Mind it.")])
    (cue, reminder), (recall,) = replay.events.order_by("pk"), add_recalls(run)
    rate(pair[0], recall, 2)
    save_label(pair[0], CueVerdict(verdict="good"), Place.of_event(cue))
    save_label(pair[0], ReminderVerdict(verdict="helpful"), Place.of_event(reminder))
    client = signed_in(owner)
    for event, text, fields in (
        (recall, "Leg 0 is basic", {"relevance": 7, "coverage": 0, "consistency": 10}),
        (cue, "Legs 0 and 1.", {"verdict": "bad"}),
        (reminder, "Mind it.", {"verdict": "harmful"}),
    ):
        assert text in client.get(f"/runs/{run.pk}/adjudicate/?event={event.pk}").text
        decide(client, run, f"event={event.pk}", **fields)
        assert Label.objects.get(final=True, event=event).body == fields | {"correction": ""}


@pytest.mark.parametrize("fields", [{"turn": 7}, {"turn": 2, "category": "none"}, {"label": "x"}])
def test_a_bad_decision_is_refused(owner, run, fields):
    assert decide(signed_in(owner), run, **fields).status_code == 400
    assert finals() == []


def test_a_label_of_another_run_cannot_be_adopted(owner, opinions, add_run):
    assert decide(signed_in(owner), add_run(failure(2)), label=opinions[0].pk).status_code == 400


def test_an_owner_who_owes_a_review_cannot_adjudicate(owner, run, opinions):
    queue_of(owner, [run], reviewers=[owner])
    client = signed_in(owner)
    assert "still owe a review" in client.get(f"/runs/{run.pk}/adjudicate/").text
    assert decide(client, run, turn=2).status_code == 403


def test_a_run_deleted_while_its_label_was_on_the_way_is_not_found(owner, run):
    Run.objects.filter(pk=run.pk).delete()
    for save in (save_label, settle):
        with pytest.raises(NotFound, match="just been deleted"):
            save(owner, NoPivot(), Place(run))


@pytest.mark.parametrize("typed", [{"category": "fact"}, {"evidence_turn": 0}, {"reminder": "No."}])
def test_what_belongs_to_a_pivot_is_not_dropped_for_want_of_a_turn(owner, run, typed):
    assert "Give its turn" in decide(signed_in(owner), run, **typed).text
    assert finals() == []


def test_an_edited_decision_keeps_a_removed_category_and_the_quote(owner, pair, project, run):
    quote = Quote(message=0, start=0, end=6, text="Change")
    said = mark(pair[0], run, 2, category="fact", evidence_turn=0, quote=quote)
    set_categories(owner, project, DEFAULT_CATEGORIES[:1])
    client = signed_in(owner)
    assert "selected>Fact (removed)" in client.get(f"/runs/{run.pk}/adjudicate/").text
    decide(client, run, turn=3, category="fact", evidence_turn=0)
    assert Label.objects.get(final=True).body == said.body
    decide(client, run, turn=3, category="fact", evidence_turn=1)
    assert Label.objects.get(final=True).body["quote"] is None
