import json

import pytest

from memory.llm.wire import to_wire
from tests.support.memory_model import asking_steps, memory_model
from tests.support.model_server import ModelServer, error
from tests.support.request_files import read_lines, reply_line, write_lines
from tests.support.turns import turns_of

pytestmark = [pytest.mark.browser, pytest.mark.journey]


def test_an_owner_tests_a_server_and_falls_back_on_request_files(cuebook, open_page, tmp_path):
    from playwright.sync_api import expect

    messages = to_wire(m for turn in turns_of(*asking_steps(4)) for m in turn.messages)
    (cuebook.folder / "run.json").write_text(json.dumps(messages))
    cuebook.json("ingest", "run.json", "--project", "p", "--no-replay")
    with ModelServer(then=error(401)) as server:
        cuebook.env |= {"CUEBOOK_MODEL_URL": server.url, "CUEBOOK_MODEL": "scripted"}
        page = open_page(cuebook.serve().link)
        page.goto(f"{cuebook.url}/projects/p/replays/")
        page.get_by_role("button", name="Test the connection").click()
        expect(page.get_by_text("The server wants a key, and none is set.")).to_be_visible()

    page.get_by_role("checkbox", name="default (scripted)").uncheck()
    expect(page.get_by_text("Tick at least one model")).to_be_visible()
    expect(page.get_by_text("Estimating…")).to_have_count(0)

    page.get_by_label("Engine").select_option("file:")
    page.locator("#replay_file_model").fill("far")
    expect(page.get_by_label("Token cap")).to_be_visible()
    page.get_by_role("button", name="Replay", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the requests").click()
    [request] = read_lines(download.value.path())
    assert request["body"]["model"] == "far"
    replies = write_lines(tmp_path / "replies.jsonl", [reply_line(request, memory_model())])
    page.get_by_label("Replies", exact=True).set_input_files(replies)
    page.get_by_role("button", name="Upload the replies").click()
    expect(page.get_by_role("link", name="Download the requests")).to_be_visible()
    expect(page.locator("#usage")).to_contain_text("far")
    page.get_by_role("button", name="Cancel the job").click()
    expect(page.get_by_text("cancelled.")).to_be_visible()
