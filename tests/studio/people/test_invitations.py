import re
from functools import partial

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from memory.errors import NotFound
from memory.store.access import role_in
from memory.store.models import Role
from studio.people.members import accept, change_role, get_invitation, invite
from studio.people.models import Invitation
from tests.support.commands import command
from tests.support.reviewing import at_once
from tests.support.studio import signed_in

PASSWORD = "a quiet afternoon"


def link_from(owner, role="reviewer", places=1):
    fields = {"role": role, "places": places}
    page = signed_in(owner).post("/projects/airline/settings/invitations/", fields).text
    return re.search(r"/join/[\w-]+/", page)[0]


def sign_up(link, name, password=PASSWORD, client=None):
    fields = {"username": name, "password1": password, "password2": password}
    return (client or Client()).post(link, fields)


def test_a_newcomer_joins_by_a_link_that_then_stops_working(owner, project):
    link, browser = link_from(owner, "viewer"), Client()
    assert "Join Airline" in Client().get(link).text
    assert sign_up(link, "ana", client=browser).url == "/projects/airline/"
    assert browser.get("/projects/airline/").status_code == 200
    assert role_in(User.objects.get(username="ana"), project) == "viewer"
    assert "used already" in sign_up(link, "bo").text
    assert not User.objects.filter(username="bo").exists()


def test_only_a_hash_of_the_link_is_kept(owner):
    secret = link_from(owner).split("/")[2]
    assert secret not in str(list(Invitation.objects.values()))
    assert secret not in signed_in(owner).get("/projects/airline/settings/").text


def test_a_member_is_raised_but_never_lowered(owner, reviewer, project):
    signed_in(reviewer).post(link_from(owner, "viewer"))
    assert (role_in(reviewer, project), Invitation.objects.get().places) == ("reviewer", 1)
    signed_in(reviewer).post(link_from(owner, "owner"))
    assert role_in(reviewer, project) == "owner"


@pytest.mark.parametrize(
    ("name", "password"),
    [("Owner", PASSWORD), ("Local-Owner", PASSWORD), ("a b", PASSWORD), ("ana", "password")],
)
def test_a_bad_name_or_password_uses_nothing_up(owner, name, password):
    assert sign_up(link_from(owner), name, password).status_code == 400
    assert (User.objects.count(), Invitation.objects.get().places) == (1, 1)


def test_a_link_expires(owner):
    link = link_from(owner)
    Invitation.objects.update(expires_at=timezone.now())
    assert Client().get(link).status_code == 404


def test_a_link_can_be_revoked(owner):
    link = link_from(owner, places=5)
    number = Invitation.objects.get().pk
    signed_in(owner).post(f"/projects/airline/settings/invitations/{number}/revoke/")
    assert sign_up(link, "ana").status_code == 404


def test_a_removed_owner_cannot_come_back_by_their_own_link(owner, member):
    olga = member("olga", "owner")
    link = link_from(olga, "owner")
    change_role(owner, olga.memberships.get(), None)
    assert signed_in(olga).post(link).status_code == 404


@pytest.mark.django_db(transaction=True)
def test_a_link_admits_no_more_people_than_it_has_places(owner, member, project):
    invitation = get_invitation(invite(owner, project, "viewer", places=2))
    results = at_once(*(partial(accept, member(name, None), invitation) for name in "abcde"))
    assert sum(isinstance(result, NotFound) for result in results) == 3
    assert project.members.filter(role="viewer").count() == 2


@pytest.mark.parametrize("left_with", [None, "viewer"])
def test_no_earlier_link_gives_a_lost_role_back(owner, member, project, left_with):
    used, seen, ana = link_from(owner, places=5), link_from(owner), member("ana", None)
    signed_in(ana).post(used)
    change_role(owner, ana.memberships.get(), left_with and Role(left_with))

    assert [signed_in(ana).post(link).status_code for link in (used, seen)] == [404, 403]
    assert sign_up(used, "ana2").status_code == 404
    assert role_in(ana, project) == left_with
    assert sign_up(seen, "bo").status_code == 302
    signed_in(ana).post(link_from(owner))
    assert role_in(ana, project) == "reviewer"


def test_a_demotion_by_command_holds_too(owner, member, project):
    link, ana = link_from(owner, places=5), member("ana", None)
    signed_in(ana).post(link)
    command("token", "ana", "--project", "airline", "--role", "viewer")
    signed_in(ana).post(link)
    assert role_in(ana, project) == "viewer"


def test_leaving_or_being_promoted_does_not_spoil_the_link_for_others(owner, member):
    link, ana, bo = link_from(owner, places=5), member("ana", None), member("bo", None)
    for person in (ana, bo):
        signed_in(person).post(link)
    change_role(ana, ana.memberships.get(), None)
    change_role(owner, bo.memberships.get(), Role.OWNER)
    assert sign_up(link, "cy").status_code == 302


def test_a_used_link_leads_its_member_to_the_project(owner):
    link, browser = link_from(owner), Client()
    sign_up(link, "ana", client=browser)
    assert sign_up(link, "ana", client=browser).url == "/projects/airline/"
