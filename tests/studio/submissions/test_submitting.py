import re
from copy import deepcopy
from functools import partial
from urllib.parse import urljoin

import pytest
from django.test import Client
from django.utils import timezone

from annotation.labels.categories import guidelines_of
from memory.store.models import Project
from studio.accounts.models import Token
from studio.jobs.models import Job
from studio.people.members import invite
from studio.submissions.models import Submission
from tests.support.reviewing import at_once, failure, queue_of
from tests.support.studio import signed_in

PROJECT = "/projects/airline/"
SETTINGS = f"{PROJECT}settings/"
REPLAY = (f"{PROJECT}replays/start/", {"engine": "extractive"})


def sent_from(page):
    return {"Referer": f"http://testserver{page}"}


def twin_of(client):
    """The same browser, before any answer has reached it."""
    twin = Client()
    twin.cookies = deepcopy(client.cookies)
    return twin


def stamp_in(client, page, form_text):
    forms = re.findall(r"<form.*?</form>", client.get(page).text, re.DOTALL)
    (form,) = [form for form in forms if form_text in form]
    return re.search(r'name="stamp" value="(\w+)"', form)[1]


@pytest.mark.django_db(transaction=True)
def test_simultaneous_repeats_start_one_job_and_get_one_answer(owner, add_run):
    add_run(failure(1))
    client, (address, fields) = signed_in(owner), REPLAY
    fields = fields | {"submission": "first"}
    answers = at_once(*(partial(twin_of(client).post, address, fields) for _ in range(4)))
    assert {answer.headers["Location"] for answer in answers} == {f"{PROJECT}replays/"}
    assert Job.objects.count() == 1
    client.post(address, fields | {"submission": "second"})
    assert Job.objects.count() == 2


def test_without_scripts_a_page_is_sent_once_within_seconds(owner, add_run):
    add_run(failure(1))
    client = signed_in(owner)
    token = str(client.get(f"{PROJECT}replays/").context["csrf_token"])
    send = partial(client.post, REPLAY[0], REPLAY[1] | {"csrfmiddlewaretoken": token})
    send(), send()
    assert Job.objects.count() == 1
    Submission.objects.update(expires_at=timezone.now())
    send()
    assert Job.objects.count() == 2


def test_a_repeated_sign_up_is_signed_in_too_and_a_stranger_is_not(owner, project):
    link, first = f"/join/{invite(owner, project, 'viewer')}/", Client()
    first.get(link)
    second, stranger = twin_of(first), Client()
    fields = dict.fromkeys(("password1", "password2"), "a quiet afternoon")
    for client in (first, second, stranger):
        client.post(link, fields | {"username": "ana", "submission": "key"})
    assert [c.get(PROJECT).status_code for c in (first, second, stranger)] == [200, 200, 302]


def test_a_repeat_makes_no_second_token_and_the_first_is_not_stored(owner):
    client = signed_in(owner)
    client.get("/account/")
    send = partial(client.post, "/account/tokens/", headers={"HX-Request": "true"})
    token = re.search(r"cb_[\w-]{40,}", send({"submission": "key"}).text)[0]
    assert send({"submission": "key"}).status_code == 409
    assert Token.objects.count() == 1
    assert token not in str(list(Submission.objects.values()))


def test_a_refusal_shows_on_the_page_of_its_form_which_can_be_sent_again(owner, project):
    client = signed_in(owner)
    fields = {"name": "Airline", "submission": "key"}
    send = partial(client.post, "/projects/", fields, headers=sent_from("/?a=1"), follow=True)
    refused = send()
    assert refused.redirect_chain == [("/?a=1", 302)]
    assert "is taken" in refused.text
    Project.objects.all().delete()
    assert send().redirect_chain == [(PROJECT, 302)]


def test_leaving_as_last_owner_and_deleting_during_a_job_show_on_their_pages(owner, add_run):
    deletion, client = f"/runs/{add_run(failure(1)).pk}/delete/", signed_in(owner)
    client.post(*REPLAY)
    Job.objects.update(state=Job.State.RUNNING)
    for page, address, words in (
        (SETTINGS, f"/members/{owner.memberships.get().pk}/remove/", "last owner"),
        (deletion, deletion, "job"),
    ):
        answer = client.post(address, headers=sent_from(page), follow=True)
        assert answer.redirect_chain == [(page, 302)]
        assert words in re.search(r'class="notice unsent error".*', answer.text)[0].lower()


@pytest.mark.parametrize("referrer", ["http://example.org/", "http://testserver//example.org/"])
def test_a_refusal_never_leads_to_another_site(owner, referrer):
    answer = signed_in(owner).post("/projects/", {"name": "Airline"}, headers={"Referer": referrer})
    assert answer.status_code == 400


@pytest.mark.parametrize("headers", [sent_from(SETTINGS), {}])
def test_signing_in_after_a_save_leads_to_the_page_of_its_form(owner, headers):
    to_sign_in = Client().post(f"{SETTINGS}guidelines/", {"text": "Mine."}, headers=headers).url
    after = signed_in(owner).get(to_sign_in.removeprefix("/sign-in/?next="), follow=True)
    assert (after.status_code, after.request["PATH_INFO"]) == (200, SETTINGS)


def test_a_form_without_its_csrf_token_is_not_acted_on(owner, project):
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    fields, headers = {"text": "Forged."}, sent_from(SETTINGS)
    answer = client.post(f"{SETTINGS}guidelines/", fields, headers=headers, follow=True)
    assert "Send it again" in answer.text
    assert guidelines_of(project) != "Forged."


def category_named(title):
    counts = {"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 0}
    return counts | {"form-0-title": title}


def memory_with(tail):
    sizes = {"trigger_tokens": 4000, "window_tokens": 8000, "page_tokens": 2000}
    return sizes | {"tail_tokens": tail, "policy": "sam", "recall": "fold", "reminders": "always"}


def queue_named(name):
    return {"name": name, "reviews_per_item": 1, "claim_minutes": 30, "all_reviewers": "on"}


@pytest.mark.parametrize(
    ("page", "address", "form_text", "fields", "values"),
    [
        (SETTINGS, "guidelines/", "Guidelines", lambda text: {"text": text}, "AB"),
        (SETTINGS, "categories/", "Pivot categories", category_named, "AB"),
        (
            SETTINGS,
            "/members/{member}/role/",
            "Role of reviewer",
            lambda role: {"role": role},
            ("viewer", "owner"),
        ),
        (
            f"{PROJECT}gateway/",
            "",
            "for new runs",
            lambda mode: {"mode": mode},
            ("record", "project"),
        ),
        (f"{PROJECT}replays/", "", "Memory settings", memory_with, (100, 200)),
        (f"{PROJECT}queues/{{queue}}/edit/", "", "claim_minutes", queue_named, "AB"),
    ],
)
def test_a_page_that_is_out_of_date_reverts_nobody(
    owner, reviewer, member, add_run, page, address, form_text, fields, values
):
    ids = {
        "member": reviewer.memberships.get().pk,
        "queue": queue_of(owner, [add_run(failure(1))]).pk,
    }
    page, address = page.format(**ids), urljoin(page, address).format(**ids)
    first, second = signed_in(owner), signed_in(member("olga", "owner"))
    seen = stamp_in(second, page, form_text)
    assert first.post(address, fields(values[0]) | {"stamp": seen}).status_code == 302
    saved = stamp_in(first, page, form_text)

    assert second.post(address, fields(values[1]) | {"stamp": seen}).status_code == 409
    assert stamp_in(first, page, form_text) == saved
    assert second.post(address, fields(values[1]) | {"stamp": saved}).status_code == 302
    assert stamp_in(first, page, form_text) != saved
