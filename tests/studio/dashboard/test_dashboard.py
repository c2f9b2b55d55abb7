import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.db import connection
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from annotation.kinds import MissedReminder, NoPivot, Pivot, Rating, ReminderVerdict
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label, withdraw_label
from annotation.models import Item, Queue
from annotation.selection.filters import RunFilter
from annotation.suggestions.refresh import refresh
from memory.events import Intervention, ModelCall, Recall
from memory.settings import for_trigger
from memory.store.replays import append_events, recorded_replay, save_replay
from studio.dashboard.bars import Bar, Panel
from tests.support.bookings import FORGETFUL_TURN, booking, booking_steps, chat_record
from tests.support.corpus import CORPUS
from tests.support.studio import signed_in
from tests.support.turns import says, transcript_of, user

PAGE = "/projects/airline/dashboard/"
SETTINGS = for_trigger(400)


def cards(person, query=""):
    sections = signed_in(person).get(f"{PAGE}?{query}").context["sections"]
    return {card.panel.title: card for section in sections.values() for card in section}


def values(card):
    return {" / ".join(filter(None, (b.name, b.series))): text for b, text, _ in card.rows}


def chat(turns, task, outcome, **fields):
    steps = [says(f"Step {number}.") for number in range(turns)]
    return transcript_of(user("Count."), *steps, task_id=task, outcome=outcome, **fields)


def remember(run, engine, reminders=1):
    call = ModelCall("recall/1", "A card.", prompt_tokens=90, completion_tokens=10, latency_ms=250)
    events = [Recall(turn=3, intent="Which card?", pages=(1,), text="A card.", calls=(call,))]
    events += [Intervention(turn=n + 4, text="Mind." if n < reminders else None) for n in range(4)]
    stored = save_replay(run, SETTINGS, engine, events).events.order_by("pk")
    return [Place.of_event(event) for event in stored]


@pytest.fixture
def runs(project, add_run):
    project.memory_settings = SETTINGS
    project.save()
    outcomes = ("failure", "failure", "success", "unknown")
    ada = [
        booking("Ada", outcome, attempt=str(n), model="big") for n, outcome in enumerate(outcomes)
    ]
    others = [chat(n, f"count {n}", "success", agent="counter") for n in (20, 21, 80, 81)]
    stored = [add_run(transcript) for transcript in (*ada, *others)]
    refresh([run.pk for run in stored])
    return stored


@pytest.fixture
def reviewed(runs, member, owner):
    """Everything that the dashboard charts, said by people other than `reviewer`."""
    ana, first, second = member("ana"), *runs[:2]
    save_label(ana, Pivot(category="repeat"), Place(first, FORGETFUL_TURN))
    save_label(owner, Pivot(category="repeat"), Place(first, FORGETFUL_TURN))
    save_label(ana, Pivot(category="fact"), Place(second, 1))
    save_credited_label(Pivot(), Place(second, 10), "model", "judge")
    save_label(ana, NoPivot(), Place(runs[2]))
    remember(first, "model:small", reminders=4)
    recall, reminder, silence, *_ = remember(first, "model:small")
    save_label(ana, Rating(relevance=10, coverage=4, consistency=0), recall)
    save_label(owner, Rating(relevance=7, coverage=4, consistency=1), recall)
    save_credited_label(Rating(relevance=2, coverage=2, consistency=2), recall, "model", "judge")
    save_label(ana, ReminderVerdict(verdict="helpful"), reminder)
    save_label(ana, MissedReminder(reminder="Mind the balance."), silence)
    queue = Queue.objects.create(project=first.project, name="Failures", reviews_per_item=2)
    Item.objects.bulk_create(
        [Item(queue=queue, run=first, reviews=1), Item(queue=queue, run=second)]
    )
    return runs


def test_success_counts_graded_runs_in_the_papers_buckets(owner, runs):
    shown = cards(owner)
    assert values(shown["Success by model"]) == {
        "Not named (4) / Succeeded": "100%",
        "big (3) / Succeeded": "33%",
        "big (3) / Failed": "67%",
    }
    assert values(shown["Success by run length"]) == {
        "Up to 20 turns (4) / Succeeded": "50%",
        "Up to 20 turns (4) / Failed": "50%",
        "21–40 (1) / Succeeded": "100%",
        "41–80 (1) / Succeeded": "100%",
        "Over 80 (1) / Succeeded": "100%",
    }
    assert not any("trigger" in title for title in shown)


def test_attempts_are_one_models_and_are_averaged_over_every_choice_of_k(owner, runs, add_run):
    add_run(booking("Ada", "success", attempt="9", model="other"))
    shown = values(cards(owner)["Success over k attempts at a task"])
    assert [shown[f"k = 2 / {name}"] for name in ("avg@k", "pass@k", "pass^k")] == [
        *("33%", "67%", "0%")
    ]
    assert "k = 4 / avg@k" not in shown


def test_pivots_count_runs_and_keep_people_apart_from_models(owner, reviewed):
    shown = cards(owner)
    assert values(shown["Pivots by category"]) == {
        "Fact / People": "1",
        "Repeat / People": "1",
        "No category / Models": "1",
    }
    assert values(shown["Pivots by tool"]).keys() == {
        *("book_room / People", "get_guest / People", "No tool call / Models")
    }
    assert values(shown["Pivots by position"]).keys() == {
        *("0–20% / People", "60–80% / Models", "80–100% / People")
    }


def test_overruled_and_withdrawn_pivots_are_not_counted(owner, reviewer, runs):
    save_label(reviewer, Pivot(category="fact"), Place(runs[0], 1))
    save_label(owner, Pivot(category="plan"), Place(runs[0], 2), final=True)
    withdraw_label(reviewer, save_label(reviewer, Pivot(category="entity"), Place(runs[1], 1)))
    assert values(cards(owner)["Pivots by category"]) == {"Plan deviation / People": "1"}


def test_memory_is_charted_from_the_newest_replay_by_each_engine(owner, reviewed):
    shown = {title: values(card) for title, card in cards(owner).items()}
    assert shown["Reminders per 100 turns"] == {"What-if: model:small": "25.0"}
    assert shown["Memory's model tokens per run"] == {"What-if: model:small": "100"}
    assert shown["Memory's latency per call"] == {"What-if: model:small": "250"}
    assert shown["Recall ratings by engine"]["People: model:small / Relevance"] == "8.5"
    assert shown["Recall ratings by engine"]["Models: model:small / Relevance"] == "2.0"
    assert [*shown["Verdicts on reminders"].values()] == ["1", "0", "0", "1"]
    assert shown["Progress of open queues"] == {"Failures (1/4)": "25%"}


def test_an_incomplete_replay_is_not_charted(owner, runs):
    remember(runs[0], "small")
    for run in runs[:2]:
        remember(run, "small", reminders=4)
        run.replays.filter(reminder_count=4).update(complete=False)
    [row] = cards(owner)["Reminders per 100 turns"].rows
    assert (row.text, row.bar.runs) == ("25.0", 1)
    assert "1 run matches" in signed_in(owner).get(row.link).text


def test_recorded_reminders_are_counted_against_the_runs_turns(owner, add_run):
    reminders = [Intervention(turn=turn, text="Mind.") for turn in (3, 9)]
    append_events(recorded_replay(add_run(chat(17, "a", "failure"))), reminders)
    [row] = cards(owner)["Reminders per 100 turns"].rows
    assert (row.text, row.bar.detail) == ("11.8", "(2 in 17 turns)")


def test_a_final_label_stands_for_the_ratings_and_verdicts_that_it_settled(owner, member, runs):
    recall, reminder, *_ = remember(runs[0], "small")
    for name, score, verdict in (("ana", 1, "helpful"), ("bo", 9, "harmful")):
        save_label(member(name), Rating(relevance=score, coverage=5, consistency=5), recall)
        save_label(member(name), ReminderVerdict(verdict=verdict), reminder)
    save_credited_label(Rating(relevance=2, coverage=2, consistency=2), recall, "model", "judge")
    save_label(owner, Rating(relevance=8, coverage=5, consistency=5), recall, final=True)
    save_label(owner, ReminderVerdict(verdict="helpful"), reminder, final=True)

    shown = cards(owner)
    ratings = shown["Recall ratings by engine"].rows
    assert {(b.name, text, b.detail) for b, text, _ in ratings if b.series == "Relevance"} == {
        ("People: small", "8.0", "over 1 rating"),
        ("Models: small", "2.0", "over 1 rating"),
    }
    assert [*values(shown["Verdicts on reminders"]).values()] == ["1", "0", "0", "0"]
    assert "No run matches" in signed_in(owner).get(f"{PAGE}?reminder=harmful").text


def test_rounding_never_says_none_or_all_of_some():
    bars = [Bar("", value, 1, {}) for value in (0, 0.004, 0.996, 1)]
    assert [*map(Panel("", bars, unit="share").text, bars)] == ["0%", "<1%", ">99%", "100%"]
    assert [*map(Panel("", bars, unit="mean").text, bars[:2])] == ["0.0", "<0.1"]


@pytest.mark.parametrize(
    "query",
    [
        *("", "agent=(none)&outcome=failure&review=mine", "min_turns=30&max_tokens=9000"),
        *("category=repeat&finding=repeated_failure", "q=balance&min_attempts=2&review=todo"),
    ],
)
def test_every_bar_leads_to_exactly_its_runs(owner, project, reviewed, query):
    shown = cards(owner, query)
    assert query or all(card.rows for card in shown.values())
    links = {row.link: row.bar.runs for card in shown.values() for row in card.rows}
    assert len(links) >= 4
    for link, count in links.items():
        address = urlsplit(link)
        assert address.path == "/projects/airline/"
        assert dict(parse_qsl(query)).keys() <= dict(parse_qsl(address.query)).keys()
        assert RunFilter(owner, QueryDict(address.query), project).qs.count() == count, link


def test_totals_tell_a_blind_reviewer_nothing_of_others_labels(reviewer, reviewed):
    shown = cards(reviewer)
    for title in ("Pivots by category", "Recall ratings by engine", "Verdicts on reminders"):
        assert title not in shown
    assert "Failed / Reviewed" not in values(shown["Runs reviewed"])
    client = signed_in(reviewer)
    assert "labels on 2 items are left out" in client.get(PAGE).text
    assert "No run matches" in client.get(f"{PAGE}?pivot_tool=book_room").text
    assert "labels on 2 items are left out" in client.get(f"{PAGE}?pivot_tool=book_room").text
    assert "are left out here" not in client.get(f"{PAGE}?outcome=success").text
    assert client.get(f"{PAGE}matches/").context["hits"].labels == 0


def test_matches_with_reviewers_follow_the_filters(owner, reviewed):
    client = signed_in(owner)
    assert "Of 3 labels" in client.get(f"{PAGE}matches/").text
    assert "Of 1 label " in client.get(f"{PAGE}matches/?category=fact").text


def test_the_query_count_does_not_grow_with_the_project(owner, reviewed, add_run):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            client.get(PAGE)
        return len(captured)

    client = signed_in(owner)
    before = queries()
    for number in range(15):
        run = add_run(chat(8, str(number), "failure", model=f"model {number}"))
        remember(run, f"engine {number}")
        save_label(owner, Pivot(), Place(run, 1))
    assert queries() == before
    assert cards(owner)["Success by model"].left_out == 5


def test_names_stay_text_in_charts(owner, add_run):
    add_run(chat(1, "a", "success", model="<a href='x'>%{y}</a>"))
    figure = cards(owner)["Success by model"].chart.figure
    assert "<" not in figure
    assert json.loads(figure)["layout"]["yaxis"]["ticktext"][0].startswith("&lt;a href")


def test_it_leads_with_how_runs_fail_and_hides_cards_that_say_nothing(owner, add_run):
    for task in "ab":
        add_run(chat(2, task, "failure", metadata={"exit_status": "exit_cost"}))
    add_run(chat(2, "c", "success"))
    add_run(chat(2, "d", "unknown", invalid="ApiError: overloaded"))
    assert cards(owner).keys() == {"Success by run length", "Runs reviewed"}
    assert "No outcome / Not reviewed" not in values(cards(owner)["Runs reviewed"])
    page = signed_in(owner).get(PAGE)
    assert [(way.title, way.runs) for way in page.context["ways"]] == [
        ("Stopped: cost limit (exit_cost)", 2)
    ]
    assert [way.title for way in page.context["not_graded"]] == ["Not graded: ApiError"]
    assert page.text.index("How runs fail") < page.text.index("Success by run length")
    assert "2 runs match" in signed_in(owner).get(page.context["ways"][0].link).text


def test_empty_screens_say_what_to_do(owner, member, add_run):
    client = signed_in(owner)
    assert "Nothing to chart yet" in client.get(PAGE).text
    add_run(chat(0, "a", "unknown"))
    assert "Add outcomes on the Import page" in client.get(PAGE).text
    assert "`min_turns` cannot be used" in client.get(f"{PAGE}?min_turns=x").text
    assert signed_in(member("outsider", None)).get(PAGE).status_code == 404


@pytest.mark.corpus
def test_pass_k_on_tau_bench_is_what_its_authors_published(owner, add_run):
    from memory.formats import read_path

    for found in read_path(CORPUS / "tau-bench"):
        run = found.transcript
        add_run(chat(0, run.task_id, run.outcome, attempt=run.attempt))
    bars = cards(owner)["Success over k attempts at a task"].panel.bars
    assert [round(b.value, 3) for b in bars if b.series == "pass^k"] == [0.42, 0.273, 0.22, 0.2]


@pytest.mark.browser
@pytest.mark.once
def test_clicking_a_bar_opens_its_runs(cuebook, open_page, tmp_path):
    log = tmp_path / "hotel.jsonl"
    records = [chat_record(booking_steps(g), id=g, success=g == "Ada") for g in ("Ada", "Bo", "Cy")]
    log.write_text("\n".join(map(json.dumps, records)))
    page = open_page(cuebook.serve(log).link)
    expect(page.get_by_text("3 runs, 2 failed")).to_be_visible()
    # The list reloads as its job ends, which would undo a click at that moment.
    expect(page.get_by_role("link", name="Import hotel")).to_be_visible()
    expect(page.locator(".job")).to_have_count(0)
    with page.expect_response("**/plotly.min.js") as script:
        page.get_by_role("link", name="Dashboard").click()
    assert script.value.headers["content-encoding"] == "gzip"
    expect(page.get_by_text("none is marked yet")).to_be_visible()
    # plotly lays a sheet over its bars to catch the mouse.
    page.get_by_role("img", name="Success by run length").get_by_text("67%").click(force=True)
    expect(page.get_by_text("2 runs match")).to_be_visible()
