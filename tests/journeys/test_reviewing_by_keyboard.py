import signal

import pytest
from playwright.sync_api import expect

from tests.support.bookings import FORGETFUL_TURN, booking_steps, chat_record, write_chat_log
from tests.support.installation import installed, wait_for
from tests.support.turns import calls, says, user

pytestmark = [pytest.mark.browser, pytest.mark.journey]

GUESTS = ("Ada", "Bo", "Cy", "Di", "Ed", "Flo")
LONG_RUN = len(GUESTS) + 1
EMOJI_RUN = LONG_RUN + 1
SPARE_RUNS = range(EMOJI_RUN + 1, EMOJI_RUN + 31)
REMINDER = "no: 1 café, 北京 and x"
"""Most of its letters are commands, and some come with no key."""


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """One server for all these tests. Each labels a run of its own."""
    counting = [calls("add", f'{{"total": {n}}}', saying="Adding.", n=n) for n in range(2_000)]
    runs = [booking_steps(guest) for guest in GUESTS]
    runs += [[user("Count."), *counting], [user("Find it."), says("🙂 key"), says("Lost.")]]
    runs += [booking_steps(f"Guest{run}") for run in SPARE_RUNS]
    with installed(tmp_path_factory.mktemp("studio")) as cuebook:
        records = [chat_record(steps, success=False) for steps in runs]
        log = write_chat_log(cuebook.folder / "runs.jsonl", records)
        cuebook.json("ingest", log, "--project=p", "--no-replay")
        cuebook.json("replay", "--project=p", "--trigger-tokens=400")
        cuebook.serve()
        cuebook.spare_runs = iter(SPARE_RUNS)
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


class Review:
    """A run of its own in a tab, on a network that answers only when the test lets it."""

    def __init__(self, studio, open_run):
        self.studio, self.run, self.held = studio, next(studio.spare_runs), []
        self.page = open_run(self.run, f"?turn={FORGETFUL_TURN}")
        self.type, self.press = self.page.keyboard.type, self.page.keyboard.press

    def hold(self, address):
        def keep(route):
            if self.held is None:
                route.continue_()
            else:
                self.held.append(route)

        self.page.route(address, keep)

    def release(self, *, fail=False):
        wait_for(lambda: self.page.evaluate("0") or self.held)  # Routes run only during a call.
        held, self.held = self.held, None
        for route in held:
            route.abort() if fail else route.continue_()

    def says(self, status):
        expect(self.page.locator("#saved")).to_contain_text(status)

    def arrives_at_the_next_run(self):
        self.page.wait_for_url(f"**/runs/{self.run + 1}/**")
        assert labels_of(self.studio, self.run + 1) == []

    def stored(self, *fields):
        labels = labels_of(self.studio, self.run)
        return [tuple((label | label["body"]).get(field) for field in fields) for label in labels]

    def recall_turns(self):
        memory = self.studio.reader.get(f"runs/{self.run}/memory/").json()
        return [recall["turn"] for recall in memory["recalls"]]

    def ask(self, turn):
        self.type("g" + "j" * turn + "qThe balance\n")
        expect(self.page.get_by_role("region", name="The recall")).to_be_visible()
        self.press("Escape")


@pytest.fixture
def review(studio, open_run):
    return Review(studio, open_run)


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
    expect(page.locator("#panel-context")).to_contain_text("values that turn 11 used")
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

    page.locator("#turn-1 .prose [data-at]").evaluate(
        "({firstChild: text}) => getSelection().setBaseAndExtent(text, 3, text, 6)"
    )
    page.keyboard.type("e")

    expect(page.locator("#labels blockquote")).to_have_text("key")
    quote = labels_of(studio, EMOJI_RUN)[0]["body"]["quote"]
    assert quote == {"message": 0, "start": 2, "end": 5, "text": "key"}


def test_a_list_or_a_number_with_the_focus_leaves_letters_to_the_page(review):
    review.type("p")
    review.page.get_by_label("Evidence at turn").click()
    review.type("11k")
    review.page.get_by_label("Category").focus()
    review.page.get_by_label("Category").select_option("fact")

    review.type("n")

    review.arrives_at_the_next_run()
    assert review.stored("category", "evidence_turn") == [("fact", 11)]


@pytest.mark.parametrize("before", ["", "3", "x3", "r847", "1u"])
def test_words_typed_ahead_of_the_server_all_reach_the_reminder(review, before):
    review.hold("**/labels/")

    review.type(before)
    if before.startswith("r"):
        review.press("Escape")
    review.type(f"w{REMINDER}!")
    review.press("Backspace")
    review.type("\nn")
    review.release()

    review.arrives_at_the_next_run()
    pivots = [label for label in review.stored("kind", "turn", "reminder") if label[0] != "rating"]
    assert pivots == [("pivot", FORGETFUL_TURN, REMINDER)]


def test_an_action_typed_ahead_of_its_dialog_fills_both_fields(review):
    review.hold("**/action/*")

    review.type(f"A{REMINDER}")
    review.press("Tab")
    review.type("_2\nn")
    review.release()

    review.arrives_at_the_next_run()
    assert review.stored("content", "tool") == [(REMINDER, "book_room_2")]


def test_a_new_pivot_that_fails_to_save_keeps_its_words_and_the_page(review):
    review.page.route("**/labels/", lambda route: route.abort())

    review.type(f"3w{REMINDER}\nn")

    review.says("Not saved")
    review.page.reload()
    expect(review.page.get_by_label("The reminder that would")).to_have_value(REMINDER)
    review.page.unroute("**/labels/")
    review.type("n")
    review.arrives_at_the_next_run()
    assert review.stored("category", "reminder") == [("repeat", REMINDER)]
    review.page.problems.clear()


def test_keys_meant_for_a_dialog_that_fails_to_open_run_no_commands(review):
    review.hold("**/events/**")

    review.type("r84")
    review.release(fail=True)
    expect(review.page.get_by_role("dialog")).to_contain_text("cannot be reached")
    review.type("7 no")

    expect(review.page.get_by_label("What you typed since")).to_have_value("847 no")
    assert review.stored() == []
    review.page.problems.clear()


def test_keys_pressed_while_the_next_run_loads_do_not_label_this_one(review):
    def press_more(route):
        review.type("4")
        route.continue_()

    review.page.route("**/next/*", press_more)

    review.type("3n")

    review.arrives_at_the_next_run()
    assert review.stored("category") == [("repeat",)]


def test_a_correction_after_three_digits_belongs_to_the_rating(review):
    review.hold("**/events/**")

    review.type(f"r847w{REMINDER}\nn")
    review.release()

    review.arrives_at_the_next_run()
    ((kind, coverage, correction),) = review.stored("kind", "coverage", "correction")
    assert (kind, coverage) == ("rating", 4)
    assert correction.endswith(REMINDER)


def test_ten_may_be_typed_as_two_digits_and_a_digit_too_many_marks_no_pivot(review):
    for keys, scores in (("1089", (10, 8, 9)), ("8910", (8, 9, 10)), ("108", (1, 0, 8))):
        review.type(f"r{keys}")
        expect(review.page.locator("#labels")).to_contain_text(" · ".join(map(str, scores)))
    review.type("r8473")

    expect(review.page.locator("#toast")).to_contain_text("All three scores are in")
    review.says("Saved")
    assert review.stored("relevance", "coverage", "consistency") == [(8, 4, 7)]


def test_a_failed_rating_says_so_in_front_of_its_dialog(review):
    review.page.route("**/labels/", lambda route: route.abort())

    review.type("r847n")

    expect(review.page.get_by_role("dialog")).to_contain_text("Not saved")
    expect(review.page.locator("dialog #toast")).to_contain_text("cannot be reached")
    review.page.unroute("**/labels/")
    review.type("n")
    review.arrives_at_the_next_run()
    assert review.stored("relevance") == [(8,)]
    review.page.problems.clear()


def test_no_key_removes_written_words_unannounced(review):
    review.type("xmA fluke\nwnot this")
    expect(review.page.get_by_role("dialog")).to_contain_text("you said that this run has none")
    assert review.stored("kind", "note") == [("no_pivot", "A fluke")]
    review.press("Escape")

    review.type("3")
    expect(review.page.locator("#labels")).to_contain_text("removed “no pivot” with its note")
    review.type("wMind the card\nx")
    expect(review.page.locator("#labels")).to_contain_text("pivot at turn 12 with its reminder")
    review.type("u")

    review.says("Undone")
    assert review.stored("kind", "reminder") == [("pivot", "Mind the card")]


def test_evidence_may_run_from_a_call_into_its_result(review):
    review.type("p")
    review.page.evaluate("""() => {
        const [name, result] = document.querySelectorAll("#turn-1 :is(.call strong, .key)");
        getSelection().setBaseAndExtent(name.firstChild, 4, result.firstChild, 10);
    }""")

    review.type("ewMind the card\nn")

    review.arrives_at_the_next_run()
    ((turn, quote),) = review.stored("evidence_turn", "quote")
    assert (turn, quote["text"]) == (1, f'guest({{"name":"Guest{review.run}"}})\n{{"guest_id"')


def test_evidence_and_words_go_to_the_same_one_of_two_pivots(review):
    review.type("kk1jj2kkewlater\n")
    review.type("kjmearlier\nken")

    review.arrives_at_the_next_run()
    assert review.stored("turn", "evidence_turn", "reminder", "note") == [
        (FORGETFUL_TURN - 2, FORGETFUL_TURN - 3, "", "earlier"),
        (FORGETFUL_TURN, FORGETFUL_TURN - 2, "later", ""),
    ]


def test_a_reminder_typed_before_back_is_saved(review):
    review.type("wMind the card")

    review.page.go_back()

    wait_for(lambda: review.stored("reminder") == [("Mind the card",)])
    review.page.go_forward()
    expect(review.page.get_by_label("The reminder that would")).to_have_value("Mind the card")


def test_a_cue_verdict_is_saved_before_the_next_run(review):
    review.page.get_by_role("button", name="Read the cue").first.click()
    review.page.get_by_label("Bad").check()

    review.type("n")

    review.arrives_at_the_next_run()
    assert review.stored("kind", "verdict", "correction") == [("cue_verdict", "bad", "")]


def test_r_opens_the_nearest_recall_even_if_it_comes_later(review):
    assert not {2, 3} & set(review.recall_turns())
    review.ask(1)
    review.ask(4)

    review.type("kr")

    expect(review.page.locator(".dialog-head")).to_contain_text("before turn 4")


def test_a_double_click_asks_for_one_recall(review):
    before = review.recall_turns()
    review.type("qThe balance")

    review.page.get_by_role("button", name="Recall", exact=True).dblclick()

    expect(review.page.get_by_role("region", name="The recall")).to_be_visible()
    review.type("n")
    review.arrives_at_the_next_run()
    assert len(review.recall_turns()) == len(before) + 1


def test_a_save_after_the_session_ended_is_kept_until_one_signs_in_again(studio, review):
    review.page.context.clear_cookies()

    review.type("wMind the card\n")
    expect(review.page.locator("#toast")).to_contain_text("Sign in again in a new tab")
    review.page.context.new_page().goto(studio.json("login")["url"])
    review.type("n")

    review.arrives_at_the_next_run()
    assert review.stored("reminder") == [("Mind the card",)]
    review.page.problems.clear()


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
    page.get_by_role("button", name="Save", exact=True).click()
    assert wait_for(lambda: labels_of(studio, 6)[0]["body"]["note"]) == "Worth keeping"
    page.problems.clear()
