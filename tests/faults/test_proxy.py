"""Behind a real nginx, with HTTPS and a path prefix, and CUEBOOK_URL as the only setting."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.bookings import FORGETFUL_TURN, booking_steps, chat_record, write_chat_log
from tests.support.corpus import CHECKOUT
from tests.support.installation import free_port, installed
from tests.support.servers import nginx

pytestmark = [pytest.mark.nginx, pytest.mark.once]

PASSWORD = "a long walk by the river"
[DOCUMENTED] = re.findall("```nginx\n(.*?)```", (CHECKOUT / "docs/deployment.md").read_text(), re.S)
BARE = "location /lab/ { proxy_pass http://127.0.0.1:8000/; }"
"""It strips the prefix, and says nothing of the host or the scheme."""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with installed(tmp_path_factory.mktemp("proxied"), "", "") as installation:
        installation.public_port = free_port()
        installation.public = f"https://127.0.0.1:{installation.public_port}/lab"
        installation.env["CUEBOOK_URL"] = installation.public
        records = [chat_record(booking_steps(guest), success=False) for guest in ("Ada", "Bo")]
        yield installation.serve(write_chat_log(installation.folder / "hotel.jsonl", records))


def proxy(site, folder, location):
    return nginx(folder, site.public_port, location.replace("http://127.0.0.1:8000", site.url))


@pytest.mark.browser
def test_signing_in_a_chart_and_a_label_keep_the_prefix(site, open_page, tmp_path):
    with proxy(site, tmp_path / "nginx", DOCUMENTED):
        page = open_page(site.link, ignore_https_errors=True)
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{site.public}/account/")
        for field in page.locator("input[type=password]").all():
            field.fill(PASSWORD)
        page.get_by_role("button", name="Set a password").click()
        page.locator("summary", has_text="local-owner").click()
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{site.public}/sign-in/")

        page.goto(f"{site.public}/projects/hotel/jobs/")
        page.get_by_label("Name").fill("local-owner")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("#jobs .badge.success")).to_be_visible()
        page.get_by_role("link", name="Import hotel.jsonl").click()
        page.get_by_role("link", name="Dashboard").click()
        expect(page.locator("[data-figure] svg").first).to_be_visible()

        page.get_by_role("link", name="Runs", exact=True).first.click()
        page.locator("tr.linked a").first.click()
        page.get_by_role("link", name=f"Turn {FORGETFUL_TURN}", exact=True).first.click()
        page.get_by_role("button", name="Repeat").click()
        expect(page.locator("#labels")).to_contain_text("Repeat")
        page.reload()
        expect(page.locator("#labels")).to_contain_text("Repeat")

        assert [url for url in requested if not url.startswith(f"{site.public}/")] == []
        cookies = page.context.cookies()
        assert {(cookie["path"], cookie["secure"]) for cookie in cookies} == {("/lab/", True)}
        page.goto("about:blank")


def test_a_proxy_that_strips_the_prefix_works_and_forgery_is_still_refused(site, tmp_path):
    link = site.json("login")["url"]
    with proxy(site, tmp_path / "nginx", BARE), httpx.Client(verify=False, timeout=90) as client:
        page = client.get(link, follow_redirects=True)
        assert page.url == f"{site.public}/projects/hotel/"
        assert "script-src 'self';" in page.headers["Content-Security-Policy"]
        assert "max-age" in page.headers["Strict-Transport-Security"]
        plain = client.get(f"{site.public}/static/css/cuebook.css")
        linked = client.get(page.url.join(re.search(r'"([^"]+/cuebook.css)"', page.text)[1]))
        assert (plain.status_code, linked.text) == (200, plain.text)
        assert "immutable" in linked.headers["Cache-Control"]
        assert "immutable" not in plain.headers["Cache-Control"]

        def create(origin, token):
            headers = {"Origin": origin, "X-CSRFToken": token}
            return client.post(f"{site.public}/projects/", data={"name": "inn"}, headers=headers)

        origin, token = site.public.removesuffix("/lab"), client.cookies["cuebook_csrf"]
        assert create("https://elsewhere.test", token).status_code == 403
        assert create(origin, "x" * 32).status_code == 403
        assert create(origin, token).headers["Location"] == "/lab/projects/inn/"


def test_only_the_health_check_answers_to_any_host_name(site):
    headers = {"Host": "elsewhere.test"}
    assert httpx.get(f"{site.url}/healthz", headers=headers, timeout=90).status_code == 200
    assert "CUEBOOK_URL" in httpx.get(f"{site.url}/sign-in/", headers=headers, timeout=90).text


def test_the_deployment_checks_are_clean(site):
    done = site.run("check", "--deploy", "--fail-level", "WARNING")
    assert (done.returncode, done.stderr) == (0, "")
