import threading

import pytest

from tests.support.bookings import chat_record, write_chat_log
from tests.support.diagnoses import CAUSE, REMINDER, booking, diagnosing
from tests.support.model_server import Answer, ModelServer
from tests.support.questions import QUESTION, answering

pytestmark = [pytest.mark.browser, pytest.mark.journey]


def test_from_failures_to_drafts_that_are_accepted_edited_and_rejected(cuebook, open_page):
    steps = [[turn.messages for turn in booking(task).turns] for task in "1234"]
    records = [chat_record(run, success=False) for run in steps]
    log = write_chat_log(cuebook.folder / "runs.jsonl", records)
    cuebook.json("ingest", log, "--project=p", "--no-replay")
    with ModelServer(then=diagnosing()) as server:
        cuebook.env |= {"CUEBOOK_MODEL_URL": server.url, "CUEBOOK_MODEL": "scripted"}
        page = open_page(cuebook.serve().link)
        page.goto(f"{cuebook.url}/projects/p/?outcome=failure")
        page.get_by_role("button", name="Diagnose 4 with scripted about").click()
        page.get_by_role("link", name="Review 4 drafts").click()
        review_the_drafts(page)
        page.goto(f"{cuebook.url}/projects/p/?outcome=failure")
        ask_and_correct(page, server)

    reader = cuebook.api("reader", "p")
    accepted, edited, moved, rejected = (
        [x for x in reader.get(f"runs/{run}/labels/").json()["results"] if x["origin"] == "person"]
        for run in (1, 2, 3, 4)
    )
    for [label] in (accepted, edited, moved, rejected):
        assert label["drafted_by"] == "scripted"
    assert accepted[0]["body"]["quote"]["text"] == "like a window seat"
    assert edited[0]["body"] == accepted[0]["body"] | {"reminder": f"{REMINDER} Take it."}
    assert (moved[0]["turn"], rejected[0]["kind"]) == (2, "rejection")
    page.goto(f"{cuebook.url}/projects/p/agreement/")
    assert "50% of 4" in page.locator("#acceptance").inner_text()
    edit_a_cause_and_download_the_report(page)


def edit_a_cause_and_download_the_report(page):
    from playwright.sync_api import expect

    page.get_by_role("link", name="Causes", exact=True).click()
    page.get_by_role("link", name=CAUSE).click()
    page.get_by_label("Name", exact=True).fill("Ignores <b>seat</b> wishes")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_have_text("Ignores <b>seat</b> wishes")

    expect(page.get_by_role("button", name="Split off")).to_be_disabled()
    page.locator("[name=run]").last.check()
    page.get_by_label("Name of the new cause").fill("Adds a bag")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Adds a bag")

    page.get_by_role("link", name="All causes").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    page.goto("about:blank")
    page.set_content(download.value.path().read_text())
    largest = page.locator("section").first
    expect(largest.locator("h2")).to_have_text("1. Ignores <b>seat</b> wishes")
    for words in ("2 failures", "Model scripted, accepted by", CAUSE, "like a window seat"):
        expect(largest).to_contain_text(words)


def review_the_drafts(page):
    from playwright.sync_api import expect

    draft, press = page.locator(".draft"), page.keyboard.press

    def go_to_run(number):
        press("n")
        page.wait_for_url(f"**/runs/{number}/**")

    page.wait_for_url("**/runs/1/**")
    expect(draft).to_contain_text(CAUSE)
    expect(draft).to_contain_text(REMINDER)
    expect(draft).to_contain_text("training row")
    page.keyboard.type("aa")
    expect(page.get_by_text("Drafted by scripted, accepted by you.")).to_be_visible()

    go_to_run(2)
    page.keyboard.type("w Take it.")
    press("Enter")
    expect(draft).to_have_attribute("data-state", "accepted")
    expect(page.locator("form[data-pivot='3']:not(.dirty) [name=version]")).to_have_value("2")

    go_to_run(3)
    press("k")
    page.get_by_role("button", name="Move to turn 2").click()
    expect(page.locator("form[data-pivot='2']")).to_be_visible()

    go_to_run(4)
    press("X")
    expect(draft).to_contain_text("Rejected draft")
    press("u")
    page.get_by_role("button", name="Reject X").click()
    expect(draft).to_contain_text("Rejected draft")
    page.reload()
    expect(draft).to_contain_text("Rejected draft")


def ask_and_correct(page, server):
    from playwright.sync_api import expect

    last_may_end = threading.Event()

    def reply(request):
        is_last = "Task 4." in request["messages"][1]["content"]
        return Answer(answering()(request), hold=last_may_end if is_last else None)

    server.then = reply
    page.get_by_label("A question for a model").fill(QUESTION)
    page.keyboard.press("Enter")
    expect(page.locator("#cost")).to_contain_text("tokens for all 4 runs")
    page.get_by_role("button", name="Ask of all 4").click()
    expect(page.get_by_text("3 of 4 runs answered")).to_be_visible()
    last_may_end.set()
    expect(page.get_by_text("of 4 runs: done.")).to_be_visible()

    first, second = page.locator("#answer-1-1"), page.locator("#answer-1-2")
    first.get_by_role("button", name="no", exact=True).click()
    expect(page.locator("#accuracy")).to_contain_text("0% of 1")
    first.get_by_label("Why").fill("The guest had changed their mind.")
    second.get_by_role("link", name="turn 3").click()
    page.wait_for_url("**/runs/2/**")
    second.get_by_role("button", name="yes", exact=True).click()
    expect(second).to_contain_text("✓ yes")
    page.get_by_role("link", name=QUESTION).click()
    expect(page.locator("#accuracy")).to_contain_text("50% of 2")
    expect(first).to_contain_text("The guest had changed their mind.")

    page.get_by_role("link", name="Open in the list of runs").click()
    page.get_by_role("combobox", name=QUESTION).select_option("no")
    expect(page.locator("tr.linked")).to_have_count(1)
    expect(page.locator("tr.linked")).to_contain_text("✓ no")
