import signal

import pytest
from playwright.sync_api import expect

from tests.support.bookings import FORGETFUL_TURN, booking_steps, chat_record, write_chat_log
from tests.support.installation import installed, wait_for
from tests.support.turns import calls, says, user

pytestmark = [pytest.mark.browser, pytest.mark.once]

GUESTS = ("Ada", "Bo", "Cy", "Di", "Ed", "Flo")
LONG_RUN = len(GUESTS) + 1
EMOJI_RUN = LONG_RUN + 1


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """One server for all these tests. Each labels a run of its own."""
    counting = [calls("add", f'{{"total": {n}}}', saying="Adding.", n=n) for n in range(2_000)]
    runs = [booking_steps(guest) for guest in GUESTS]
    runs += [[user("Count."), *counting], [user("Find it."), says("🙂 key"), says("Lost.")]]
    with installed(tmp_path_factory.mktemp("studio")) as cuebook:
        records = [chat_record(steps, success=False) for steps in runs]
        log = write_chat_log(cuebook.folder / "runs.jsonl", records)
        cuebook.json("ingest", log, "--project=p", "--no-replay")
        cuebook.json("replay", "--project=p", "--trigger-tokens=400")
        cuebook.serve()
        cuebook.reader = cuebook.api("reader", "p")
        yield cuebook


@pytest.fixture(scope="module")
def cookies():
    return {}


@pytest.fixture
def open_run(studio, open_page, cookies):
    def open_at(run, query=""):
        if not cookies:
            cookies.update(open_page(studio.link).context.storage_state())
        return open_page(f"{studio.url}/runs/{run}/{query}", storage_state=cookies)

    return open_at


def labels_of(studio, run):
    return studio.reader.get(f"runs/{run}/labels/").json()["results"]


def test_six_keys_mark_a_pivot_rate_a_recall_and_reach_the_next_run(studio, open_run):
    page = open_run(1, f"?turn={FORGETFUL_TURN}")

    page.keyboard.type("3r84tn")
    page.wait_for_url("**/runs/2/**")

    pivot, rating = labels_of(studio, 1)
    assert (pivot["turn"], pivot["body"]["category"]) == (FORGETFUL_TURN, "repeat")
    assert rating["body"] == {"relevance": 8, "coverage": 4, "consistency": 10, "correction": ""}


def test_two_keys_accept_the_suggestion_and_move_on(studio, open_run):
    best = studio.reader.get("runs/2/suggestions/").json()["results"][0]
    page = open_run(2)

    page.keyboard.type("an")
    page.wait_for_url("**/runs/3/**")

    (pivot,) = labels_of(studio, 2)
    assert (pivot["turn"], pivot["from_suggestion"]) == (best["turn"], True)


def test_a_reminder_is_judged_and_one_key_undoes(studio, open_run):
    interventions = studio.reader.get("runs/3/memory/").json()["interventions"]
    turn = next(event["turn"] for event in interventions if event["text"])
    page = open_run(3, f"?turn={turn}")

    page.keyboard.type("hxu")

    expect(page.locator("#saved")).to_contain_text("Undone: no pivot")
    assert [label["body"]["verdict"] for label in labels_of(studio, 3)] == ["helpful"]


def test_a_stale_tab_is_told_of_the_conflict_and_keeps_its_text(studio, open_run):
    first = open_run(4, "?turn=5")
    first.keyboard.type("1")
    expect(first.locator("#saved")).to_contain_text("Saved")
    stale = open_run(4)

    for tab, note in ((first, "newer"), (stale, "stale")):
        tab.get_by_label("Note").fill(note)
        with tab.expect_response("**/labels/"):
            tab.keyboard.press("Enter")

    expect(stale.locator("#toast")).to_contain_text("another tab")
    expect(stale.locator("#saved")).to_contain_text("Not saved")
    expect(stale.get_by_label("Note")).to_have_value("stale")
    assert labels_of(studio, 4)[0]["body"]["note"] == "newer"
    stale.problems.clear()


def test_the_panels_follow_the_turn_and_a_question_is_answered(open_run):
    page = open_run(5, "?turn=10")

    page.keyboard.type("cj")
    expect(page.locator("#panel-context")).to_contain_text("Values that turn 11 used")
    expect(page.locator("#panel-context")).to_contain_text("card_90210")

    page.keyboard.type("q")
    page.get_by_label("Intent").fill("What is the balance?")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="The recall")).to_contain_text("35")
    expect(page.locator(".sources mark").first).to_be_visible()


def test_a_long_run_keeps_few_elements_in_the_page_wherever_one_goes(open_run):
    page = open_run(LONG_RUN, "?turn=1000")

    for keys, turn in (("", 1_000), ("j" * 70, 1_070), ("G", 2_000), ("g", 0)):
        page.keyboard.type(keys)
        expect(page.locator(f"#turn-{turn}")).to_be_in_viewport()
        assert page.locator("*").count() < 5_000


def test_selected_evidence_is_stored_in_code_points(studio, open_run):
    page = open_run(EMOJI_RUN, "?turn=2")
    page.keyboard.type("p")
    expect(page.locator("#saved")).to_contain_text("Saved")

    page.locator("#turn-1 .prose").evaluate(
        "({firstChild: text}) => getSelection().setBaseAndExtent(text, 3, text, 6)"
    )
    page.keyboard.type("e")

    expect(page.locator("#labels blockquote")).to_have_text("key")
    quote = labels_of(studio, EMOJI_RUN)[0]["body"]["quote"]
    assert quote == {"message": 0, "start": 2, "end": 5, "text": "key"}


def test_text_typed_while_the_server_is_down_is_not_called_saved_and_survives(studio, open_run):
    page = open_run(6, "?turn=5")
    page.keyboard.type("1")
    expect(page.locator("#saved")).to_contain_text("Saved")
    studio.server.send_signal(signal.SIGINT)
    studio.server.wait()

    page.get_by_label("Note").fill("Worth keeping")
    page.keyboard.press("Enter")
    page.keyboard.press("n")
    expect(page.locator("#saved")).to_contain_text("Not saved")
    expect(page.locator("#toast")).to_contain_text("cannot be reached")

    studio.serve(port=studio.url.rpartition(":")[2])
    page.reload()
    page.get_by_role("button", name="Save", exact=True).click()
    assert wait_for(lambda: labels_of(studio, 6)[0]["body"]["note"]) == "Worth keeping"
    page.problems.clear()
