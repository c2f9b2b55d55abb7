import pytest
from django.test.testcases import FSFilesHandler
from msgspec.structs import replace
from playwright.sync_api import expect

from annotation.agreement.adjudication import settle
from annotation.kinds import Pivot
from annotation.labels.categories import every_category, set_categories
from annotation.labels.checks import Place
from annotation.models import Label
from memory.events import Compaction
from memory.store.projects import set_role
from memory.store.turns import append_messages
from tests.support.reviewing import failure, mark
from tests.support.studio import signed_in
from tests.support.turns import calls, says, transcript_of, user

pytestmark = [pytest.mark.browser, pytest.mark.once, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def visit(live_server, open_page, owner, monkeypatch):
    # Static files are then served as they are for users, and not by the test server.
    monkeypatch.setattr(FSFilesHandler, "_should_handle", lambda *_: False)

    def open_at(path):
        cookie = {"name": "cuebook_session", "domain": "127.0.0.1", "path": "/"}
        cookie["value"] = signed_in(owner).session.session_key
        address = live_server.url.replace("localhost", "127.0.0.1") + path
        return open_page(address, storage_state={"cookies": [cookie]})

    return open_at


def quote_after_selecting(page, start, end):
    """`start` and `end` are a selector, and an offset in that element's first text."""
    page.evaluate(
        """(ends) => getSelection().setBaseAndExtent(...ends.flatMap(([selector, offset]) => {
            const element = document.querySelector(selector);
            return [document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode(), offset];
        }))""",
        [start, end],
    )
    with page.expect_response("**/labels/"):
        page.keyboard.type("e")
    return Label.objects.get().body["quote"]


def test_quotes_keep_their_offsets_in_markdown_colours_and_diffs(visit, add_run, owner):
    said = "## 🙂 key key\n\n1. key **key** key\n2. [key](http://x.invalid/key) then `key`"
    coloured = "<output>\n1 \x1b[31m1 failed\x1b[0m, \x1b[32m1 passed\x1b[0m\n</output>"
    edit = calls("edit", old_string="a = 1\nb = 1\n", new_string="a = 1\nb = 2\n")
    run = add_run(transcript_of(user("Go"), says(said), calls("test", coloured), edit, says("No")))
    mark(owner, run, 4)
    page = visit(f"/runs/{run.pk}/")

    quote = quote_after_selecting(page, ["#turn-1 strong", 0], ["#turn-1 strong", 3])
    assert (quote["start"], quote["text"]) == (said.index("**") + 2, "key")
    quote = quote_after_selecting(page, ["#turn-1 .link", 1], ["#turn-1 code", 2])
    assert quote["text"] == "ey](http://x.invalid/key) then `ke"
    quote = quote_after_selecting(page, [".ansi-red", 0], [".ansi-green", 1])
    assert quote["text"] == "1 failed\x1b[0m, \x1b[32m1"
    assert quote_after_selecting(page, ["#turn-3 ins", 0], ["#turn-3 ins", 5])["text"] == "b = 2"


def test_hostile_markdown_asks_for_nothing_and_raw_text_is_a_key_away(visit, add_run):
    said = (
        "**Look** ![a](/bait.png) [b](javascript:alert(1)) <http://127.0.0.1/bait>\n\n"
        '<svg onload="alert(1)"><image href="/bait"/></svg> <img src=/bait>\n\n'
        '```"><img src=/bait>\n<style>@import "/bait"</style>\n```'
    )
    page = visit(f"/runs/{add_run(transcript_of(user('Go'), says(said))).pk}/")
    content = page.locator("#turn-1 .content")

    expect(content.locator("strong")).to_have_text("Look")
    expect(content).to_contain_text('<svg onload="alert(1)">')
    assert content.locator("a, img, svg, style").count() == 0
    page.keyboard.type("t")
    expect(content).to_have_text(said)
    page.keyboard.type("t")
    expect(content.locator("strong")).to_be_visible()
    fetched = page.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")
    assert not [address for address in fetched if "bait" in address]


def test_the_outline_the_task_and_the_timeline_lead_through_a_long_run(visit, add_run):
    steps = [calls("read", path=f"/src/file{n}.py") for n in range(1, 400)]
    compaction = Compaction(turn=250, first_turn=1, last_turn=249, summary="Read a lot.")
    run = add_run(
        transcript_of(user("Read **all**"), *steps, outcome="success", events=(compaction,))
    )
    page = visit(f"/runs/{run.pk}/")
    timeline = page.get_by_role("slider")

    expect(page.locator("#turn-19")).to_be_attached()
    page.get_by_role("link", name="read file120.py").click()
    expect(page.locator("#turn-120")).to_be_in_viewport()
    page.keyboard.type("]")
    expect(timeline).to_have_attribute("aria-valuenow", "250")
    page.keyboard.type("GT")
    expect(page.get_by_role("dialog").locator("strong")).to_have_text("all")
    page.keyboard.press("Escape")
    expect(page.locator("#outline [aria-current]")).to_contain_text("file399.py")

    timeline.click(position={"x": 300, "y": timeline.bounding_box()["height"] - 10})
    expect(page.get_by_role("dialog")).to_contain_text("Read a lot.")
    page.keyboard.press("Escape")
    page.keyboard.type("+++++")
    timeline.click(position={"x": 120, "y": 30})
    expect(timeline).to_have_attribute("aria-valuenow", "238")


def test_a_live_run_follows_itself_until_the_reader_looks_back(visit, add_run):
    run = add_run(transcript_of(user("Go"), *[says("Working")] * 18))
    page = visit(f"/runs/{run.pk}/")

    append_messages(run, [message for n in range(3) for message in says(f"News {n}")])
    expect(page.locator(".turn.current")).to_contain_text("News 2")
    expect(page.locator("#turn-21")).to_be_in_viewport()
    expect(page.locator("#outline")).to_contain_text("News 2")

    page.keyboard.type("k")
    append_messages(run, says("Later"))
    expect(page.locator("#turn-count")).to_have_text("22 turns")
    expect(page.locator(".turn.current")).to_contain_text("News 1")
    page.get_by_role("button", name="Live: go to the end").click()
    expect(page.locator(".turn.current")).to_contain_text("Later")


def test_a_demoted_owner_cannot_undo_her_final_label_which_has_its_new_title(
    visit, add_run, owner, member, project
):
    run = add_run(failure(1))
    first, *others = every_category(project)
    settle(owner, Pivot(category=first.key), Place(run, 2))
    set_categories(owner, project, [replace(first, title="Broke a rule"), *others])
    member("heir", "owner")
    set_role(project, owner, "reviewer")
    page = visit(f"/runs/{run.pk}/")

    page.keyboard.type("u")

    expect(page.locator("#toast.error")).to_be_visible()
    page.reload()
    expect(page.locator("#labels")).to_contain_text("Pivot: Broke a rule")
    expect(page.locator("#labels .badge")).to_have_text("final")
    page.problems.clear()


def test_next_keeps_its_place_after_a_corrected_outcome_and_skips_none_of_all(visit, add_run):
    outcomes = ("failure", "failure", "success", "failure")
    runs = [add_run(failure(task, outcome=outcome)) for task, outcome in enumerate(outcomes)]
    page = visit(f"/runs/{runs[1].pk}/?outcome=failure")

    page.keyboard.type("i")
    with page.expect_navigation():
        page.get_by_role("button", name="Set to success").click()
    page.keyboard.type("n")
    page.wait_for_url(f"**/runs/{runs[3].pk}/**")

    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="All 4").click()
    page.get_by_role("link", name="task 0, attempt 0").click()
    page.wait_for_url(f"**/runs/{runs[0].pk}/**")
    for run in runs[1:]:
        page.keyboard.type("n")
        page.wait_for_url(f"**/runs/{run.pk}/**")
