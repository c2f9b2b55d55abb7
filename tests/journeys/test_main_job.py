"""The whole job in Chromium, against the real server and worker, however Cuebook was installed."""

import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.bookings import FORGETFUL_TURN, booking_steps, chat_record, write_chat_log
from tests.support.corpus import CHECKOUT
from tests.support.installation import installed

pytestmark = pytest.mark.browser

REMINDER = "Card card_90210 was declined at turn 11: its balance is 35."
CORRECTION = "The guest's card is card_90210, with a balance of 35."


def upload(page, folder):
    records = [
        chat_record(booking_steps(guest, rooms=8), id=guest, success=success)
        for guest, success in (("Ada", False), ("Grace", True))
    ]
    page.set_input_files("input[name=files]", write_chat_log(folder / "hotel.jsonl", records))
    page.get_by_role("link", name="Open the failures").click()
    expect(page.get_by_text("Is memory their problem?")).to_be_visible()
    expect(page.locator(".job")).to_have_count(0)


def review(page):
    page.locator("tr.linked a").click()
    page.get_by_role("link", name=f"Turn {FORGETFUL_TURN}", exact=True).first.click()
    page.get_by_role("button", name="Repeat").click()
    page.get_by_label("The reminder that would have helped").fill(REMINDER)
    expect(page.locator("#labels")).to_contain_text("training rows: bank update, reminder")
    page.get_by_label("Evidence at turn").fill("1")
    expect(page.locator("#labels")).to_contain_text("Keeps: get_guest(")
    page.get_by_role("button", name="Save", exact=True).click()

    page.get_by_role("button", name="Rate recall").click()
    for scale, score in (("Relevance", "9"), ("Coverage", "4"), ("Consistency", "10")):
        page.get_by_role("group", name=scale).get_by_text(score, exact=True).click()
    page.get_by_label("What it should have said").focus()  # Which puts the recall there to edit.
    page.get_by_label("What it should have said").fill(CORRECTION)
    page.get_by_role("button", name="Save rating").click()
    expect(page.locator("#labels")).to_contain_text("Recall rated 9 · 4 · 10")


def export(page, kind):
    """The rows of a dataset, as the browser downloads it."""
    page.get_by_role("link", name="Export", exact=True).click()
    page.get_by_label("Kind").select_option(kind)
    page.wait_for_function("() => !document.querySelector('.htmx-request')")
    newer = f"Download version {page.get_by_role('link', name='Download version').count() + 1}"
    page.get_by_role("button", name="Build dataset").click()
    with page.expect_download() as download:
        page.get_by_role("link", name=newer).click()
    with zipfile.ZipFile(download.value.path()) as archive:
        names = [name for name in archive.namelist() if name.endswith(".jsonl")]
        return [json.loads(line) for name in names for line in archive.read(name).splitlines()]


def do_the_job(cuebook, open_page):
    page = open_page(cuebook.serve().link)
    expect(page.get_by_role("button", name="Open the demo")).to_be_visible()
    upload(page, cuebook.folder)
    review(page)

    targets = " ".join(row["completion"][0]["content"] for row in export(page, "sft"))
    labels = {row["kind"]: row for row in export(page, "labels")}

    assert REMINDER in targets
    assert CORRECTION in targets
    assert (labels["pivot"]["turn"], labels["pivot"]["category"]) == (FORGETFUL_TURN, "repeat")
    assert labels["rating"]["coverage"] == 4
    return page


@pytest.mark.journey
def test_from_the_checkout(cuebook, open_page):
    do_the_job(cuebook, open_page)


def pip(*arguments):
    options = ["--quiet", "--no-deps", "--no-build-isolation"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", *map(str, arguments), *options], capture_output=True
    )
    assert done.returncode == 0, done.stderr


def wheel(folder):
    pip("wheel", CHECKOUT, "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.once
@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_outside_the_checkout(source, tmp_path, open_page):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    packages = next(environment.glob("lib/*/site-packages"))
    # This lends it our dependencies, but not the checkout: a path file's folder is not scanned.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip("--python", environment / "bin" / "python", "install", source(tmp_path))

    with installed(tmp_path / "cuebook", command=[environment / "bin" / "cuebook"]) as cuebook:
        page = do_the_job(cuebook, open_page)
        # Both are built alike, and only the git URL lacks files that were never committed.
        if source is git_url:
            page.goto(cuebook.url)
            page.get_by_role("button", name="Open the demo").click()
            expect(page.get_by_role("link", name="Review 9 drafts")).to_be_visible()

    top_level = {path.name for path in Path(packages).iterdir() if "." not in path.name}
    assert top_level == {"annotation", "memory", "studio"}
