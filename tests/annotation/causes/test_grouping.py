import pytest

from annotation.causes import editing, likeness
from annotation.causes.failures import UNEXPLAINED
from annotation.causes.grouping import Grouping
from annotation.kinds import Pivot, Rejection
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label
from annotation.selection.filters import filtered_runs
from memory.errors import Forbidden, Refused
from memory.store.models import Run, StoredReason
from tests.support.causes import CANCELS, REFUNDS, unwanted
from tests.support.reviewing import failure, mark, queue_of

BAGS = ["Forgot the free bag allowance of a gold member.", "Ignored the gold member's free bags."]


@pytest.fixture
def runs(add_run):
    """Three that cancel, and two that refund."""
    tools = ["cancel_booking"] * 3 + ["send_refund"] * 2
    return [add_run(unwanted(tool, task)) for task, tool in enumerate(tools)]


@pytest.fixture
def causes(owner, project):
    def read(user=owner):
        tasks = dict(project.runs.values_list("pk", "task_id"))
        found = Grouping(user, project).causes
        return {cause.name: "".join(tasks[run] for run in cause.runs) for cause in found}

    return read


def test_failures_go_by_their_reasons_and_no_other_run_has_a_cause(runs, add_run, causes, owner):
    add_run(failure(5))
    add_run(failure(6, outcome="success"))
    add_run(failure(7, outcome="unknown", invalid="the tests never ran"))
    expected = [(CANCELS, "012"), (REFUNDS, "34"), (UNEXPLAINED, "5")]
    assert list(causes().items()) == expected
    assert Grouping(owner, runs[0].project).by_run[runs[3].pk].name == REFUNDS

    StoredReason.objects.all().delete()
    Run.objects.update(reasons_version=0)
    assert list(causes().items()) == expected


def test_alike_notes_and_drafts_make_a_cause_until_the_draft_is_rejected(runs, causes, reviewer):
    mark(reviewer, runs[0], 2, note=BAGS[0])
    mark(reviewer, runs[1], 2, note="Never asked for confirmation.")
    save_credited_label(Pivot(note=BAGS[1]), Place(runs[3], 2), "model", "small")
    found = causes()
    assert [found.get(f"For example: “{note}”") for note in BAGS] in (["03", None], [None, "03"])
    assert (found[CANCELS], found[REFUNDS]) == ("12", "4")

    save_label(reviewer, Rejection(model="small"), Place(runs[3], 2))
    assert causes() == {CANCELS: "012", REFUNDS: "34"}


def test_texts_beyond_those_that_are_linked_join_their_groups(monkeypatch):
    monkeypatch.setattr(likeness, "MOST_LINKED", 8)
    texts = [*BAGS * 6, *["Transferred the caller too early."] * 12, "Slept.", "42"]
    assert sorted(map(sorted, likeness.alike_groups(texts))) == [[*range(12)], [*range(12, 24)]]


def test_an_edit_moves_nothing_else_and_regrouping_keeps_it(runs, causes, project, owner, reviewer):
    editing.move(reviewer, project, [runs[0].pk], REFUNDS)
    assert causes() == {CANCELS: "12", REFUNDS: "034"}
    editing.rename(reviewer, project, REFUNDS, "Pays out")
    editing.split(reviewer, project, [runs[4].pk], "Odd one")
    edited = {CANCELS: "12", "Pays out": "03", "Odd one": "4"}
    assert causes() == edited

    for run, note in zip(runs, [*BAGS, *BAGS, BAGS[0]], strict=True):
        mark(reviewer, run, 2, note=note)
    assert causes() == edited
    editing.regroup(owner, project)
    found = causes()
    assert (found.pop("Pays out"), found.pop("Odd one")) == ("03", "4")
    assert found in ({f"For example: “{note}”": "12"} for note in BAGS)


def test_a_new_batch_follows_merges_and_splits(runs, causes, project, reviewer, owner, add_run):
    editing.merge(reviewer, project, REFUNDS, CANCELS)
    editing.split(reviewer, project, [runs[2].pk], "Odd one")
    editing.regroup(owner, project)
    for tool, task in (("send_refund", 7), ("cancel_booking", 2), ("delete_user", 8)):
        add_run(unwanted(tool, task, attempt="1"))
    new = "Called delete_user when it should not have"
    assert causes() == {CANCELS: "01347", "Odd one": "22", new: "8"}

    editing.dissolve(reviewer, project, CANCELS)
    assert causes() == {CANCELS: "01", REFUNDS: "347", "Odd one": "22", new: "8"}


def test_a_refused_edit_keeps_nothing(runs, project, reviewer, member, add_run):
    passed = add_run(failure(9, outcome="success"))
    for edit, arguments in (
        (editing.rename, (CANCELS, " ")),
        (editing.rename, (CANCELS, REFUNDS.upper())),
        (editing.rename, ("gone", "Name")),
        (editing.merge, (CANCELS, CANCELS)),
        (editing.split, ([], "Name")),
        (editing.move, ([passed.pk], CANCELS)),
        (editing.regroup, ()),
    ):
        with pytest.raises(Refused):
            edit(reviewer, project, *arguments)
    with pytest.raises(Forbidden):
        editing.rename(member("bo", "viewer"), project, CANCELS, "Name")
    assert not project.causes.exists()


def test_a_blind_reviewer_learns_nothing_from_causes_or_search(
    runs, causes, project, owner, member
):
    ana, bo = member("ana"), member("bo")
    for run, note in zip(runs[2:4], BAGS, strict=True):
        mark(ana, run, 2, note=note)
    editing.rename(ana, project, Grouping(ana, project).by_run[runs[2].pk].key, "Free bags")
    searches = ("q=bag allowance", "q=allowance forgot", "cause=Free bags")
    found = [list(filtered_runs(bo, project, query).order_by("pk")) for query in searches]
    assert found == [runs[2:3], runs[2:3], runs[2:4]]

    queue_of(owner, runs[2:4], reviews=2, reviewers=[bo])
    assert causes(bo) == {CANCELS: "012", REFUNDS: "34"}
    assert not any(filtered_runs(bo, project, query) for query in searches)
    with pytest.raises(Forbidden):
        editing.rename(bo, project, CANCELS, "Name")
    assert causes()["Free bags"] == "23"
