import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from studio.accounts.credentials import issue_token, sign_in_url
from studio.accounts.models import Token
from studio.accounts.views import RESET_UNTIL
from tests.support.commands import command
from tests.support.studio import signed_in

PASSWORD = "a quiet afternoon"


@pytest.fixture
def ana(member):
    person = member("ana")
    person.set_password(PASSWORD)
    person.save()
    return person


def sign_in(name, password, **more):
    return Client().post("/sign-in/", {"username": name, "password": password}, **more)


def list_runs(token):
    return Client().get("/api/v1/runs/", headers={"Authorization": f"Bearer {token}"}).status_code


def test_a_token_is_shown_once_stored_as_a_hash_and_can_be_revoked(reviewer):
    client = signed_in(reviewer)
    made = client.post("/account/tokens/", {"name": "laptop"})
    token = re.search(r"cb_[\w-]{40,}", made.text)[0]
    assert "no-store" in made.headers["Cache-Control"]
    assert token not in client.get("/account/").text + str(list(Token.objects.values()))
    assert (list_runs(token), list_runs(Token.objects.get().digest)) == (200, 401)

    kept = issue_token(reviewer)
    client.post(f"/account/tokens/{Token.objects.get(name='laptop').pk}/revoke/")
    assert (list_runs(token), list_runs(kept)) == (401, 200)


def test_nobody_can_revoke_the_token_of_another(owner, reviewer):
    token = issue_token(reviewer)
    answer = signed_in(owner).post(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert (answer.status_code, list_runs(token)) == (404, 200)


def test_a_first_password_lets_one_sign_in_and_signs_other_browsers_out(reviewer):
    here, there = signed_in(reviewer), signed_in(reviewer)
    here.post("/account/password/", {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert (here.get("/account/").status_code, there.get("/account/").status_code) == (200, 302)
    assert sign_in("reviewer", PASSWORD).url == "/"


def test_changing_a_password_takes_the_old_one(ana):
    new = {"new_password1": "another long one", "new_password2": "another long one"}
    client = signed_in(ana)
    assert client.post("/account/password/", new | {"old_password": "no"}).status_code == 400
    assert client.post("/account/password/", new | {"old_password": PASSWORD}).status_code == 302


def test_wrong_passwords_pause_that_name_from_any_address_for_a_while(ana):
    answers = [sign_in("ana", "wrong", REMOTE_ADDR=f"192.0.2.{n}") for n in range(8)]
    assert [answer.status_code for answer in answers] == [200] * 7 + [429]
    assert "Too many attempts" in sign_in("ana", PASSWORD).text
    assert sign_in("bo", "wrong").status_code == 200
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert sign_in("ana", PASSWORD).status_code == 302


def test_another_spelling_of_a_paused_name_is_paused_too(ana):
    for _ in range(8):
        sign_in("ana", "wrong")
    assert [sign_in(name, PASSWORD).status_code for name in (" ana ", "ａｎａ", "ANA")] == [429] * 3


def test_signing_in_starts_the_count_again(ana):
    for _ in range(2):
        assert [sign_in("ana", "wrong").status_code for _ in range(7)] == [200] * 7
        assert sign_in("ana", PASSWORD).status_code == 302


def test_a_sign_in_link_lets_one_replace_a_forgotten_password_once(ana):
    client, new = Client(), dict.fromkeys(("new_password1", "new_password2"), "another long one")
    for _ in range(8):
        sign_in("ana", "forgotten")
    client.get(sign_in_url(ana, ""))
    assert client.post("/account/password/", new).status_code == 302
    assert sign_in("ana", "another long one").status_code == 302
    assert client.post("/account/password/", new).status_code == 400


def test_long_after_a_sign_in_link_the_old_password_is_needed_again(ana):
    client = Client()
    client.get(sign_in_url(ana, ""))
    session = client.session
    session[RESET_UNTIL] -= 3601
    session.save()
    assert "old_password" in client.get("/account/").text


@pytest.mark.parametrize(("stored", "typed"), [("Ana", "ana"), ("émile", "ÉMILE")])
def test_a_name_is_the_same_in_any_letter_case(db, stored, typed):
    User.objects.create_user(stored, password=PASSWORD)
    assert sign_in(typed, PASSWORD).status_code == 302
    assert command("login", typed)[0] == 0
    assert command("token", typed, "--project", "p")[1]["user"] == stored


def test_older_accounts_that_differ_by_case_alone_stay_apart(db):
    for name in ("Ana", "ana"):
        User.objects.create_user(name, password=f"password of {name}")
    for name in ("Ana", "ana"):
        signed = sign_in(name, f"password of {name}")
        assert signed.wsgi_request.user.username == name
    assert sign_in("Ana", "password of ana").status_code == 200
    assert command("token", "ANA", "--project", "p")[0] != 0
    assert User.objects.count() == 2
