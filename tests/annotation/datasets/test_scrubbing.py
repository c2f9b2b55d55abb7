import json
import socket

import pytest

from annotation.datasets.scrub import Scrubber
from annotation.kinds import Pivot
from tests.support.datasets import PlainEngine, asked, export, label, rating, reviewed, run_of
from tests.support.turns import calls, says, turns_of, user

# Made-up keys, joined here so that no scanner takes this file for a leak.
BODY = "q7Lm2Xv9Rt4Bn8Kc1Zp6Hw3Yd5Fg0Js7Ua2Ee9Io"
AWS = "AKIA" + "Q7LM2XV9RT4BN8KC"
GITHUB = "ghp_" + BODY[:36]
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjMifQ." + BODY
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY[::-1]}\n-----END RSA PRIVATE KEY-----"


def scrubbed(text, seen_in=None, emails=False):
    scrubber = Scrubber(credentials=True, emails=emails)
    scrubber.search([seen_in or text])
    return scrubber.clean(text)


@pytest.mark.parametrize("wrap", [str, json.dumps, lambda text: f"İstanbul 配置\n{text}\nok"])
@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"the id is {AWS}.", AWS[4:]),
        (f"aws_secret_access_key = {BODY}", BODY[:12]),
        (f"git clone https://{GITHUB}@example.com/a.git", BODY[:12]),
        ("glpat-" + BODY[:20], BODY[:12]),
        ("sk-ant-" + f"api03-{BODY}", BODY[:12]),
        ("sk-" + f"proj-{BODY}", BODY[:12]),
        ("hf_" + BODY[:34], BODY[:12]),
        ("sk_live_" + BODY, BODY[-12:]),
        ("xoxb-" + f"1234567890-1234567890-{BODY[:24]}", BODY[:12]),
        (f"Authorization: Bearer {BODY}", BODY[:12]),
        (f"cookie {JWT}", BODY[-12:]),
        (PEM, BODY[:12]),
        (PEM, BODY[::-1][:12]),
        ("postgres://app:hunter2x@db.example.com/app", "hunter2x"),
        ('{"user": "a", "password": "tiger"}', "tiger"),
        ('{"api_key": "one-4-all", "client_secret": "two-4-all"}', "two-4-all"),
        ("export DB_PASSWORD=s3cr3t!pw", "s3cr3t!pw"),
    ],
)
def test_a_credential_is_removed(text, secret, wrap):
    result = scrubbed(wrap(text))
    assert secret not in result
    assert "[CREDENTIAL]" in result


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 paid by credit_card_4421486",
        "id 3f2b8c1e-9d4a-4e7b-8a6f-0c5d2e1b7a94, see task-force-2024-planning-and-review-notes",
        'password = get_password(user1)\napi_key = "${API_KEY}"\nsecret: "<your secret>"',
        "Reset the password: it takes 5 minutes. Write to mia@example.com.",
    ],
)
def test_ids_code_and_prose_are_kept(text):
    assert scrubbed(text) == text


def test_a_password_that_is_also_a_word_goes_only_where_it_is_a_password():
    assert scrubbed('Run the test with password="test".') == (
        'Run the test with password="[CREDENTIAL]".'
    )


def test_a_key_that_a_prompt_clipped_is_still_removed():
    assert scrubbed(f"a {GITHUB[:20]} […] {GITHUB[-14:]} b", seen_in=GITHUB) == (
        "a [CREDENTIAL] […] [CREDENTIAL] b"
    )


def test_addresses_go_on_request_and_leave_escapes_whole():
    text = json.dumps("To:\nmia.li+1@mail.example.com, or ask.")
    assert json.loads(scrubbed(text, emails=True)) == "To:\n[EMAIL], or ask."


def test_a_credential_in_a_reviewers_question_goes_from_the_prompt():
    run = run_of(engine=(engine := PlainEngine("extractive")))
    recall = asked(run, engine, f"Did parcel2x need {GITHUB}?")

    [row], _ = export(reviewed(run, label(rating(9), event=recall)))

    assert "Did parcel2x need [CREDENTIAL]?" in row["prompt"][-1]["content"]


def test_a_password_goes_from_prompt_and_reminder_without_any_connection(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    config = calls("read", f'password = "horse-9-staple"\nid = {AWS}')
    run = run_of(turns_of(user("Deploy."), config, says("Which login?")))
    run = reviewed(run, label(Pivot(reminder="Log in with horse-9-staple."), turn=2))

    for kind in ("sft", "dpo", "rl", "labels"):
        rows, manifest = export(run, kind=kind)
        assert "horse-9-staple" not in json.dumps(rows)
        assert AWS not in json.dumps(rows)
        assert manifest.scrubbed
    assert AWS in json.dumps(export(run, scrub_credentials=False)[0])


def test_a_long_name_with_a_digit_at_its_end_is_read_and_kept():
    name = "test_the_user_can_reset_a_password_when_the_token_has_expired_and_is_not_yet_used_v2"
    assert scrubbed(f"def {name}():") == f"def {name}():"
