import html
import re

import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test.utils import CaptureQueriesContext

from memory.grades.grade import Difference, Reason
from memory.store.models import StoredEvent
from memory.transcript import Message, ToolCall
from studio.labelling.review import Review
from studio.runs.rendering.folding import fold_json
from tests.support.bookings import booking
from tests.support.studio import signed_in
from tests.support.turns import calls, says, transcript_of, user

MARKUP = '<cue page="2">port 81</cue>\n<script>alert(1)</script><img src="http://x.invalid/a">'


@pytest.fixture
def client(reviewer):
    return signed_in(reviewer)


def steps(count):
    return [user("Count"), *(calls("add", f"total: {n}", number=n) for n in range(1, count + 1))]


def test_a_long_run_with_a_huge_image_opens_small_and_its_end_is_reachable(client, add_run):
    image = "data:image/png;base64," + "QUJD" * 1_250_000
    opening, *rest = steps(4_999)
    run = add_run(transcript_of(opening, calls("screenshot", image), *rest))

    assert len(client.get(f"/runs/{run.pk}/?turn=1").content) < 150_000
    assert "total: 4999" in client.get(f"/runs/{run.pk}/?turn=5000").text
    assert image in client.get(f"/runs/{run.pk}/turns/1/text/").text


@pytest.mark.parametrize("path", ["", "stretch/?turn=5", "memory/?turn=9", "context/?turn=9"])
def test_the_query_count_does_not_depend_on_the_length(client, add_run, path):
    counts = []
    for length in (30, 600):
        run = add_run(transcript_of(*steps(length), outcome="failure"), replay=True)
        client.get(f"/runs/{run.pk}/{path}")
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/runs/{run.pk}/{path}").status_code == 200
        counts.append(len(queries))

    assert counts[0] == counts[1]


def test_markup_stays_text_wherever_a_run_is_shown(client, add_run):
    marked_up = [calls(MARKUP, MARKUP * 9, error=True, saying=MARKUP, key=MARKUP)] * 6
    transcript = transcript_of(user(MARKUP), *marked_up, task_id=MARKUP, model=MARKUP)
    run = add_run(transcript, replay=True)
    client.post(f"/runs/{run.pk}/labels/", {"kind": "pivot", "turn": 1, "note": MARKUP})
    client.post(f"/runs/{run.pk}/ask/", {"turn": 6, "intent": MARKUP})
    parts = ["", "?q=port", "?raw", "outline/", "task/"]
    parts += ["details/", "memory/?turn=6", "context/?turn=6&whole", "action/?turn=1"]
    paths = [f"/runs/{run.pk}/{part}" for part in parts] + ["/projects/airline/?q=port"]
    paths += [f"/events/{event.pk}/" for event in StoredEvent.objects.all()]

    pages = {path: client.get(path) for path in paths}

    assert html.escape(MARKUP) in pages[f"/runs/{run.pk}/"].text
    for path, page in pages.items():
        assert page.status_code == 200, path
        assert not re.search(r'<cue|<script>alert|<img src="http', page.text), path


def test_a_turn_shows_its_reasoning_its_words_and_its_call_with_every_digit(client, add_run):
    call = ToolCall("a", "recall", {"id": 9007199254740995})
    turn = [
        Message("assistant", "Let me look.", "It was on page two.", tool_calls=(call,)),
        Message("tool", '{"id": 9007199254740997, "rate": 0.10}', call_id="a"),
    ]

    page = client.get(f"/runs/{add_run(transcript_of(user('Go'), turn)).pk}/").text

    for part in ("It was on page two.", "Let me look.", "9007199254740995", "9007199254740997"):
        assert part in page


def test_parallel_results_name_their_calls_and_a_call_without_one_says_so(client, add_run):
    asked = tuple(ToolCall(name, "run", {"command": name}) for name in "abc")
    results = [Message("tool", f"ran {name}", call_id=name, tool_name="run") for name in "ba"]
    turn = [Message("assistant", "", tool_calls=asked), *results]

    page = client.get(f"/runs/{add_run(transcript_of(user('Go'), turn)).pk}/").text

    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    assert '"c" ) no result in this turn result 2. run ran b result 1. run ran a' in text
    assert text.count("no result") == 1


@pytest.mark.parametrize(
    "text", ['{"a": 1.10, "a": 1e400}', "[1, 2", "plain", "[" * 50_000], ids=len
)
def test_folding_json_changes_nothing_but_white_space(text):
    assert "".join(fold_json(text).split()) == "".join(text.split())


def test_a_search_hit_opens_at_its_turn_with_the_words_marked(client, add_run):
    run = add_run(transcript_of(*steps(60), says("请检查内部缓存配置"), says("Done")))

    listed = client.get("/projects/airline/", {"q": "缓存"}).text
    opened = client.get(f"/runs/{run.pk}/", {"q": "缓存"})

    assert "<mark>缓存</mark>" in listed
    assert "<mark>缓存</mark>" in opened.text
    assert opened.context["data"]["turn"] == 61


def test_next_leads_from_a_failure_to_the_next_failure_and_then_to_the_list(client, add_run):
    first, _, last = map(add_run, [booking("Ada"), booking("Bo", "success"), booking("Cy")])

    assert client.get(f"/runs/{first.pk}/next/").url.startswith(f"/runs/{last.pk}/")
    assert client.get(f"/runs/{last.pk}/previous/").url.startswith(f"/runs/{first.pk}/")
    assert "the last run in this list" in client.get(f"/runs/{last.pk}/next/", follow=True).text


def test_a_message_that_the_agent_never_saw_says_so(client, add_run):
    aside = Message("user", "Let me check my phone.", unseen="private")
    run = add_run(transcript_of(user("Go"), [Message("assistant", "Try it."), aside]))

    assert client.get(f"/runs/{run.pk}/").text.count("the agent never saw this") == 1


def test_a_wrong_argument_is_marked_in_its_own_call():
    asked = tuple(ToolCall(name, "book", {"bags": 1, "seat": "4A"}) for name in "ab")
    reason = Reason("wrong_call", "book", "", call=1, differences=(Difference(("bags",), 1, 0),))
    context = {"message": Message("assistant", tool_calls=asked), "entry": {"reasons": [reason]}}

    _, right, wrong = render_to_string("runs/message.html", context).split('class="call"')

    assert "wrong" not in right
    assert re.findall('class="wrong"><i>([a-z]+)', wrong) == ["bags"]
    assert "is <code>1</code>, expected <code>0</code>" in wrong


def test_a_run_with_no_agent_turn_opens(client, add_run):
    run = add_run(transcript_of(user("Anybody there?"), outcome="failure"), replay=True)

    for path in ("", "memory/", "context/", "details/"):
        assert client.get(f"/runs/{run.pk}/{path}").status_code == 200


def test_a_failure_with_nothing_to_suggest_opens_on_what_it_handed_in(client, add_run, monkeypatch):
    monkeypatch.setattr(Review, "suggestions", [])
    graded = add_run(booking("1", answer_key={"answer": "SEAT A12"}))
    unexplained = add_run(booking("2"))

    opened = [client.get(f"/runs/{run.pk}/").context["data"] for run in (graded, unexplained)]

    assert [data["turn"] for data in opened] == [graded.turn_count, 0]


def test_the_task_line_leaves_out_what_the_harness_says_of_every_task(client, add_run):
    asked = ("Mend the <pump>.", "Mend the <pump>.", "Paint the hull.", "Count the ropes.")
    runs = [
        add_run(transcript_of(user(f"You are in a shell.\n{own}\nThen submit."), says(f"{n}")))
        for n, own in enumerate(asked)
    ]
    for run, own in zip(runs, asked, strict=True):
        page = client.get(f"/runs/{run.pk}/").text
        assert f'Task</strong><span class="clip">{html.escape(own)}</span>' in page
