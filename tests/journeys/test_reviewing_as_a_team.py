import pytest
from playwright.sync_api import expect

from tests.support.bookings import booking_steps, chat_record, write_chat_log

pytestmark = [pytest.mark.browser, pytest.mark.journey]

NOTE = "The card was read at turn 1."


def join(open_page, link, name):
    page = open_page(link)
    page.get_by_label("Name").fill(name)
    for field in page.locator("[type=password]").all():
        field.fill("a quiet afternoon")
    page.get_by_role("button", name="Make an account and join").click()
    page.wait_for_url("**/queues/")
    return page


def press(page, keys, arrive_at):
    page.keyboard.type(keys)
    page.wait_for_url(arrive_at)


def make_queue(owner, name, *, of_recalls=False):
    owner.get_by_role("link", name="Runs", exact=True).click()
    owner.get_by_text("With these runs").click()
    owner.get_by_role("link", name="in a queue").click()
    owner.get_by_label("Name").fill(name)
    owner.get_by_label("Reviewers for each item").fill("2")
    expect(owner.get_by_label("local-owner")).not_to_be_checked()
    owner.get_by_label("Hide suggested pivots").check()
    if of_recalls:
        owner.get_by_label("Their recalls").check()
        owner.get_by_label("Take a random sample of").fill("1")
    owner.get_by_role("button", name="Make the queue").click()
    expect(owner.get_by_role("heading", name=name)).to_be_visible()


def test_two_reviewers_and_an_adjudicator_go_through_a_queue(cuebook, open_page):
    records = [chat_record(booking_steps(guest), success=False) for guest in ("Ada", "Flo")]
    log = write_chat_log(cuebook.folder / "runs.jsonl", records)
    cuebook.json("ingest", log, "--project=p", "--no-replay")
    cuebook.json("replay", "--project=p", "--trigger-tokens=400")
    owner = open_page(cuebook.serve().link)
    make_queue(owner, "Failures")
    owner.get_by_role("link", name="Invite reviewers").click()
    owner.get_by_label("People who can use it").fill("2")
    owner.get_by_role("button", name="Make a link").click()
    link = owner.locator("#invitations pre").inner_text()
    ana, bo = join(open_page, link, "ana"), join(open_page, link, "bo")

    press(ana, "n", "**/runs/1/**")
    expect(ana.locator(".suggestion")).to_have_count(0)
    ana.keyboard.type("n")
    expect(ana.locator("#toast")).to_contain_text("needs your verdict")
    ana.keyboard.type("Gk2m")
    ana.get_by_label("Note").fill(NOTE)
    ana.keyboard.press("Enter")
    press(ana, "n", "**/runs/2/**")
    press(ana, "xn", "**/queues/1/")
    expect(ana.get_by_text("You have done your part")).to_be_visible()
    assert all("400" in problem for problem in ana.problems)
    ana.problems.clear()

    press(bo, "n", "**/runs/1/**")
    expect(bo.get_by_text("labels are hidden until you submit")).to_be_visible()
    assert NOTE not in bo.content()
    press(bo, "N", "**/runs/2/**")
    press(bo, "xn", "**/queues/1/")
    bo.get_by_role("button", name="Review what I skipped").click()
    bo.wait_for_url("**/runs/1/**")
    press(bo, "Gkk3n", "**/queues/1/")
    expect(bo.get_by_text("This queue is finished")).to_be_visible()
    bo.goto(f"{cuebook.url}/runs/1/")
    expect(bo.get_by_text(NOTE)).to_be_visible()

    owner.goto(f"{cuebook.url}/runs/1/?turn=12")
    owner.keyboard.type("q")
    owner.get_by_label("Intent").fill("The balance of card_90210")
    owner.get_by_label("Intent").press("Enter")
    expect(owner.get_by_role("dialog")).to_be_visible()
    owner.keyboard.press("Escape")
    make_queue(owner, "Recalls", of_recalls=True)
    for reviewer, scores in ((ana, "989"), (bo, "289")):
        reviewer.goto(f"{cuebook.url}/projects/p/queues/")
        press(reviewer, "n", "**/runs/*/**")
        press(reviewer, f"{scores}n", "**/queues/2/")

    owner.goto(f"{cuebook.url}/projects/p/agreement/?queue=1")
    expect(owner.get_by_role("row", name="Same pivot turn")).to_contain_text("50%")
    owner.goto(f"{cuebook.url}/runs/1/adjudicate/")
    expect(owner.get_by_role("region", name="ana")).to_contain_text(NOTE)
    expect(owner.get_by_role("region", name="bo")).to_contain_text("Repeat")
    press(owner, "1", "**/adjudicate/?event=*")
    owner.get_by_label("Relevance").fill("6")
    owner.get_by_role("button", name="Record the final label").click()
    disagreements = owner.locator("#disagreements")
    for text in ("0 of 2 still open", "ana: turn 12", "bo: turn 11", "✓ turn 12", "✓ 6 / 8 / 9"):
        expect(disagreements).to_contain_text(text)
