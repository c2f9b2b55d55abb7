import re

import pytest
from playwright.sync_api import expect

from tests.support.bookings import booking_steps, chat_record, write_chat_log
from tests.support.installation import installed

pytestmark = [pytest.mark.browser, pytest.mark.journey]

GUIDELINES = "What reviewers read beside each run"
PASSWORD = "a quiet afternoon"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with installed(tmp_path_factory.mktemp("forms")) as cuebook:
        log = write_chat_log(cuebook.folder / "runs.jsonl", [chat_record(booking_steps("Ada"))])
        cuebook.json("ingest", log, "--project=p", "--no-replay")
        yield cuebook.serve()


@pytest.fixture(scope="module")
def signed_in_state(served, chromium):
    context = chromium.new_context()
    context.new_page().goto(served.link)
    state = context.storage_state()
    context.close()
    return state


@pytest.fixture
def visit(served, open_page, signed_in_state):
    return lambda path: open_page(served.url + path, storage_state=signed_in_state)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def test_a_double_click_replays_once_and_a_click_after_back_replays_again(served, visit):
    def count():
        jobs = visit("/projects/p/jobs/")
        return jobs.locator("#jobs tbody tr", has_text="Replay").count()

    page = visit("/projects/p/replays/")
    replay = page.get_by_role("button", name="Replay", exact=True)
    with page.expect_request("**/start/") as sent, page.expect_navigation():
        replay.dblclick()
    form_type = {"Content-Type": "application/x-www-form-urlencoded"}
    assert page.request.post(sent.value.url, data=sent.value.post_data, headers=form_type).ok
    # On a fast server, the second click lands on the next page.
    replay.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert count() == 1

    page.goto(f"{served.url}/projects/p/")
    page.go_back()
    press(page, "Replay")
    assert count() == 2


def test_a_job_that_ends_does_not_empty_the_forms_of_its_page(visit):
    page = visit("/projects/p/replays/")
    page.get_by_label("Tokenizer").fill("half typed")
    reload = {"HX-Refresh": "true"}  # What a job's progress answers once the job has ended.
    page.route(re.compile("limit=1"), lambda route: route.fulfill(headers=reload), times=1)
    with page.expect_navigation():
        page.locator("#replay_limit").fill("1")
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    expect(page.get_by_label("Tokenizer")).to_have_value("half typed")


def test_saving_one_form_keeps_what_is_typed_in_another(visit):
    page = visit("/projects/p/settings/")
    page.get_by_label(GUIDELINES).fill("Read it\ntwice.")
    page.get_by_label("Title").nth(0).fill("Fact")
    press(page, "Save the categories")
    expect(page.get_by_text("is there twice")).to_be_visible()
    expect(page.get_by_label(GUIDELINES)).to_have_value("Read it\ntwice.")

    press(page, "Save the guidelines")
    expect(page.get_by_label("Title").nth(0)).to_have_value("Fact")
    expect(page.get_by_text("Not saved yet")).to_have_count(1)
    page.get_by_label("Title").nth(0).fill("Rule")
    press(page, "Save the categories")
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    expect(visit("/projects/p/settings/").get_by_label(GUIDELINES)).to_have_value("Read it\ntwice.")
    assert all("400" in problem for problem in page.problems)
    page.problems.clear()


def test_a_stale_page_comes_back_with_the_edits_of_both(visit):
    first, second = visit("/projects/p/settings/"), visit("/projects/p/settings/")
    first.get_by_label("Position").nth(1).fill("0")
    first.get_by_label("Meaning").nth(1).fill("By the first.")
    press(first, "Save the categories")
    second.get_by_label("Meaning").nth(1).fill("By the second.")
    second.get_by_label("Title").nth(8).fill("Wrong tool")
    press(second, "Save the categories")

    expect(second.get_by_role("alert")).to_contain_text("yours was not saved")
    expect(second.get_by_text("Saved in the meantime: By the first.")).to_be_visible()
    press(second, "Save the categories")
    first.reload()
    expect(first.get_by_label("Meaning").nth(0)).to_have_value("By the second.")
    expect(first.get_by_label("Title").nth(8)).to_have_value("Wrong tool")


def test_a_stale_choice_names_the_one_that_is_saved(visit):
    first, second = visit("/projects/p/gateway/"), visit("/projects/p/gateway/")
    for page, choice in ((first, "Only record"), (second, "Apply this project's")):
        page.get_by_label(choice).check()
        press(page, "Save")
    expect(second.get_by_label("Apply this project's")).to_be_checked()
    expect(second.get_by_text("Saved in the meantime: Only record")).to_be_visible()


def test_a_taken_name_stays_in_its_field(visit):
    page = visit("/")
    page.get_by_label("Project name").fill("P")
    press(page, "Create")
    expect(page.locator("form", has_text="is taken").get_by_label("Project name")).to_have_value(
        "P"
    )


def test_a_decision_that_another_overtook_is_kept(visit):
    first, second = visit("/runs/1/adjudicate/"), visit("/runs/1/adjudicate/")
    for page, turn in ((first, "2"), (second, "3")):
        page.get_by_label("Pivot turn").fill(turn)
        page.get_by_label("Note").fill(f"Turn {turn} did it.")
        press(page, "Record the final label")
    expect(second.get_by_role("region", name="Final label")).to_contain_text("Turn 2 did it.")
    expect(second.get_by_label("Note")).to_have_value("Turn 3 did it.")
    press(second, "Record the final label")
    first.go_back()
    first.reload()
    expect(first.get_by_role("region", name="Final label")).to_contain_text("Turn 3 did it.")


def test_a_save_after_the_session_ended_loses_nothing(served, visit, open_page):
    owner = visit("/projects/p/settings/")
    owner.locator("#invitations").get_by_label("Role").select_option("owner")
    owner.get_by_role("button", name="Make a link").dblclick()
    page = open_page(owner.locator("#invitations pre").inner_text())
    expect(owner.get_by_role("button", name="Revoke")).to_have_count(1)
    page.get_by_label("Name").fill("Ana")
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button", name="Make an account and join").dblclick()
    page.get_by_role("link", name="Settings").click()
    other_tab = page.context.new_page()
    other_tab.goto(f"{served.url}/account/")

    page.get_by_label(GUIDELINES).fill("Typed for an hour.")
    page.context.clear_cookies()
    press(page, "Save the guidelines")
    expect(page.get_by_role("alert")).to_contain_text("signed out")
    page.get_by_label("Name").fill("ana")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_label(GUIDELINES)).to_have_value("Typed for an hour.")
    press(page, "Save the guidelines")
    expect(page.get_by_text("The guidelines are saved")).to_be_visible()

    other_tab.get_by_role("button", name="Make a token").click()
    expect(other_tab.locator("#tokens pre")).to_have_text(re.compile("^cb_"))
