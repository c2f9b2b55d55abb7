"""Chromium, watched for console errors and for requests that leave the host."""

from urllib.parse import urlsplit

import pytest

from tests.support.requirements import CHROMIUM

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def open_page(chromium):
    """`open_page(link)` is a tab with cookies of its own. A test that expects a console error
    clears `page.problems`."""
    pages = []

    def open_at(url, **options):
        context = chromium.new_context(viewport={"width": 1280, "height": 800}, **options)
        context.set_default_timeout(60_000)
        page = context.new_page()
        problems = page.problems = []

        def note_request(request):
            address = urlsplit(request.url)
            if address.scheme.startswith("http") and address.hostname != "127.0.0.1":
                problems.append(f"a request left the host: {request.url}")

        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        context.on("request", note_request)
        pages.append(page)
        page.goto(url)
        return page

    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    yield open_at
    problems = [problem for page in pages for problem in page.problems]
    for page in pages:
        page.context.close()
    assert problems == []
