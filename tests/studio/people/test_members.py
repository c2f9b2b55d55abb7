from functools import partial

import pytest

from annotation.labels.access import labels_for
from annotation.queues.claims import claim_next
from memory.errors import Refused
from memory.store.access import role_in
from memory.store.projects import set_role
from studio.accounts.credentials import local_owner
from studio.people.members import change_role
from tests.support.reviewing import at_once, failure, queue_of, review
from tests.support.studio import api_as, signed_in


def address(person, act):
    return f"/members/{person.memberships.get().pk}/{act}/"


def test_a_new_role_takes_effect_on_tokens_at_once(owner, reviewer, add_run):
    pivots, api = f"/api/v1/runs/{add_run(failure(1)).pk}/pivots/", api_as(reviewer)
    assert api.post(pivots, {"turn": 2}).status_code == 201
    signed_in(owner).post(address(reviewer, "role"), {"role": "viewer"})
    assert (api.post(pivots, {"turn": 3}).status_code, api.get(pivots).status_code) == (403, 200)


def test_an_unknown_role_is_refused(owner, reviewer, project):
    assert signed_in(owner).post(address(reviewer, "role"), {"role": "king"}).status_code == 400
    assert role_in(reviewer, project) == "reviewer"


def test_removing_a_member_keeps_their_labels_and_frees_their_claim(owner, member, add_run):
    ana, bo = member("ana"), member("bo")
    queue = queue_of(owner, [add_run(failure(task)) for task in range(2)], reviewers=[ana])
    review(ana, claim_next(ana, queue).item)
    held, browser, api = claim_next(ana, queue).item, signed_in(ana), api_as(ana)
    signed_in(owner).post(address(ana, "remove"))

    assert [(label.credit, label.turn) for label in labels_for(owner)] == [("ana", 2)]
    assert claim_next(bo, queue).item == held
    assert browser.get(f"/runs/{held.run_id}/").status_code == 404
    assert api.get("/api/v1/runs/").json()["results"] == []
    page = signed_in(owner).get(f"/projects/airline/queues/{queue.pk}/").text
    assert "ana (left)" in page
    assert "1 of 2 reviews" in page


def test_anyone_can_leave_but_not_promote_themselves(owner, reviewer, project):
    client = signed_in(reviewer)
    assert client.post(address(reviewer, "role"), {"role": "owner"}).status_code == 403
    assert client.post(address(reviewer, "remove")).url == "/"
    assert role_in(reviewer, project) is None


def test_the_last_owner_stays(owner, project):
    client = signed_in(owner)
    assert "last owner" in client.post(address(owner, "remove")).text
    assert "last owner" in client.post(address(owner, "role"), {"role": "viewer"}).text
    assert role_in(owner, project) == "owner"


@pytest.mark.django_db(transaction=True)
def test_owners_who_leave_at_once_leave_one_behind(member, project):
    owners = [member(name, "owner") for name in "abc"]
    results = at_once(*(partial(change_role, o, o.memberships.get(), None) for o in owners))
    assert sum(isinstance(result, Refused) for result in results) == 1
    assert project.members.get().role == "owner"


def test_the_local_owner_cannot_be_removed_or_demoted(owner, project):
    set_role(project, local_owner(), "owner")
    client = signed_in(owner)
    for act in ("remove", "role"):
        assert address(local_owner(), act) not in client.get("/projects/airline/settings/").text
        answer = client.post(address(local_owner(), act), {"role": "viewer"})
        assert "owner of every project" in answer.text
    assert local_owner().memberships.get().role == "owner"
