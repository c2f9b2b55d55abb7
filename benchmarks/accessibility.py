"""Run axe-core on one page of each kind that a running Cuebook links to, light and dark.

    npm install --prefix /tmp/axe axe-core
    python -m benchmarks.accessibility LINK --axe /tmp/axe/node_modules/axe-core/axe.min.js

LINK is the address that `cuebook serve` prints. Only links are followed, so nothing is changed, and
queues, disagreements and experiments are seen only if a project has some.
It also reports pages that fail or scroll sideways, and exits with 1 if it reported anything.
"""

import argparse
import re
import shutil
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

SCHEMES: tuple[Literal["light", "dark"], ...] = ("light", "dark")
NOT_PAGES = re.compile(r"/(api|images|download|original|next|previous)/|\.\w+$")
RUN_PAGE_KEYS = ("?", "i", "T", "r", "c", "v")
"""Each opens a dialog or a panel."""

LINKS = "[...document.querySelectorAll('a[href]:not([download])')].map((link) => link.href)"
VIOLATIONS = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"] });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}, ${nodes.length} times: ${nodes[0].html.slice(0, 160)}`);
}"""
SCROLLS_SIDEWAYS = """[document.documentElement, ...document.querySelectorAll(".wide-table")]
  .some((box) => box.scrollWidth > box.clientWidth + 1)"""


def kind_of(address: str) -> str:
    return re.sub(r"/\d+(?=/)", "/N", urlsplit(address).path)


def problems_of(page: Page, name: str, pictures: Path | None) -> Iterator[str]:
    if page.evaluate(SCROLLS_SIDEWAYS):
        yield "scrolls sideways"
    for scheme in SCHEMES:
        page.emulate_media(color_scheme=scheme)
        yield from (f"{scheme}: {found}" for found in page.evaluate(VIOLATIONS))
        if pictures:
            page.screenshot(path=pictures / f"{re.sub(r'[^-A-Za-z0-9]', '_', name)}{scheme}.png")


def check(page: Page, address: str, axe: str, pictures: Path | None) -> Iterator[str]:
    response = page.goto(address)
    if response and not response.ok:
        yield f"status {response.status}"
    page.evaluate(axe)
    yield from problems_of(page, kind_of(address), pictures)
    for key in RUN_PAGE_KEYS if kind_of(address) == "/runs/N/" else ():
        page.keyboard.press(key)
        page.wait_for_timeout(700)
        found = problems_of(page, f"{kind_of(address)}{ord(key)}", pictures)
        yield from (f"after {key}: {problem}" for problem in found)
        page.keyboard.press("Escape")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("link")
    parser.add_argument("--axe", type=Path, required=True, help="the path of axe.min.js")
    parser.add_argument("--start", action="append", help="a path to start from (default: /)")
    parser.add_argument("--skip", default="^$", help="a pattern of paths to leave out")
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot of each page")
    options = parser.parse_args()
    site = "{0.scheme}://{0.netloc}".format(urlsplit(options.link))
    waiting = deque(site + path for path in options.start or ["/"])
    axe, seen, count = options.axe.read_text(), set[str](), 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, bypass_csp=True)
        page.set_default_timeout(120_000)
        for problem in check(page, f"{site}/sign-in/", axe, options.pictures):
            count += 1
            print(f"/sign-in/ {problem}", flush=True)
        page.goto(options.link)
        while waiting:
            kind = kind_of(address := waiting.popleft())
            if kind in seen or NOT_PAGES.search(kind) or re.search(options.skip, kind):
                continue
            seen.add(kind)
            for problem in check(page, address, axe, options.pictures):
                count += 1
                print(f"{kind} {problem}", flush=True)
            waiting += (link for link in page.evaluate(LINKS) if link.startswith(f"{site}/"))
    print(f"{len(seen)} kinds of page, {count} problems")
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
