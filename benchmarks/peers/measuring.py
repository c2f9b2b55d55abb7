"""The work that every tool is given, and how each row is measured."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from statistics import median
from typing import Any

from benchmarks.peers.tool import HOST, PATIENCE, Tool, Unable
from tests.support.synthetic import RARE_PHRASE, Record, synthetic_run, synthetic_runs

REPEATS, MOST_REPEATS, QUICK_SECONDS = 3, 9, 10
LONG_RUN_TURNS = 2_000
MANY_TURNS = 100_000
SETTLE_SECONDS = 5
SLOW_SECONDS = 20
"""A query that takes longer is not repeated."""
ROWS = {
    "import": "Import tau-bench until searchable, turns/s",
    "import_many": "Import 100,000 turns, turns/s",
    "open": "Open a 2,000-turn run, cold, s",
    "transfer": "– transferred, KB",
    "key": "Key press to label in that run, ms",
    "filter": "Filter to failures at 100,000 turns, ms",
    "search": "Phrase search at 100,000 turns, ms",
    "first_start": "Very first start to first page, s",
    "start": "Start to first page, s",
    "start_many": "– with 100,000 turns, s",
    "memory": "Idle memory at 100,000 turns (PSS), MB",
    "disk": "Disk for 100,000 turns, MB",
}
SHOWN = "([it, text]) => document.querySelector(it) && document.body.innerText.includes(text)"
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"

Figures = Iterator[tuple[str, float]]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def turns_in(runs: Sequence[Record]) -> int:
    return sum(message["role"] == "assistant" for run in runs for message in run["messages"])


class Bench:
    def __init__(self, browser: Any, tau_results: Sequence[Record]) -> None:
        self.browser = browser
        self.tau = [
            {"id": f"run-{number}", "reward": result["reward"], "messages": result["traj"]}
            for number, result in enumerate(tau_results)
        ]
        self.long_run = synthetic_run(0, LONG_RUN_TURNS)
        self.many = list(synthetic_runs(0, MANY_TURNS))

    def measure(self, tool: Tool) -> Figures:
        try:
            long_run = () if tool.only_rows else self._long_run(tool)
            many_runs = self._many_runs(tool) if tool.holds_many else ()
            for row, value in chain(self._real_runs(tool), long_run, many_runs):
                if row in (tool.only_rows or ROWS):
                    yield row, value
        finally:
            tool.empty()

    def _real_runs(self, tool: Tool) -> Figures:
        tool.empty()
        if not tool.imports:
            tool.prepare("tau", self.tau)
        yield "first_start", seconds(tool.start)
        if tool.imports:
            tool.wait_until_idle()
            loads = (_fill(tool, f"tau{n}", self.tau) for n in range(REPEATS))
            yield "import", turns_in(self.tau) / median(loads)
        yield "start", _restart(tool)

    def _long_run(self, tool: Tool) -> Figures:
        _fill(tool, "long", [self.long_run])
        signing_in = self._new_page(tool)
        tool.sign_in(signing_in)
        cookies, url = signing_in.context.cookies(), tool.run_url()
        signing_in.context.close()
        tool.wait_until_idle()
        request = self.long_run["messages"][0]["content"]

        times: list[float] = []
        sizes = []
        while _wants_more(times):
            page = self._new_page(tool)
            page.context.add_cookies(cookies)
            received = _count_bytes(page)
            times.append(seconds(partial(_open, page, url, tool.reader, request)))
            page.wait_for_timeout(SETTLE_SECONDS * 1_000)
            sizes.append(sum(received))
            if _wants_more(times):
                page.context.close()
        yield "open", median(times)
        yield "transfer", median(sizes) / 1_000
        with suppress(Unable):
            presses = (partial(tool.press_label_key, page, n) for n in range(REPEATS))
            yield "key", median(map(seconds, presses)) * 1_000
        page.context.close()

    def _many_runs(self, tool: Tool) -> Figures:
        tool.empty()
        if tool.imports:
            tool.start()
        loading = _fill(tool, "many", self.many)
        if tool.imports:
            yield "import_many", MANY_TURNS / loading
        yield "start_many", _restart(tool)
        tool.wait_until_idle()
        with suppress(Unable):
            yield "filter", _query(tool.count_failures, len(self.many) // 2)
        with suppress(Unable):
            yield "search", _query(partial(tool.count_matches, RARE_PHRASE), 1)
        tool.wait_until_idle()
        yield "memory", tool.memory()
        tool.stop()
        yield "disk", tool.disk()

    def _new_page(self, tool: Tool) -> Any:
        """With an empty cache, and no way off this machine."""
        context = self.browser.new_context(
            viewport={"width": 1280, "height": 800},
            proxy={"server": f"http://{HOST}:9", "bypass": HOST},
        )
        context.set_default_timeout(PATIENCE * 1_000)
        for route in tool.blocked:
            context.route(route, lambda route: route.abort())
        return context.new_page()


def _fill(tool: Tool, project: str, runs: Sequence[Record]) -> float:
    prepared = tool.prepare(project, runs)
    if tool.imports:
        loading = seconds(partial(tool.load, prepared))
        tool.settle()
        tool.wait_until_idle()
        return loading
    tool.stop()
    return seconds(tool.start)


def _restart(tool: Tool) -> float:
    times: list[float] = []
    while _wants_more(times):
        tool.stop()
        times.append(seconds(tool.start))
    return median(times)


def _query(count: Callable[[], int], expected: int) -> float:
    """In ms, after one request that checks the answer and warms the caches."""
    started = time.perf_counter()
    if (found := count()) != expected:
        raise RuntimeError(f"The query found {found} runs, where there are {expected}.")
    if (first := time.perf_counter() - started) > SLOW_SECONDS:
        return first * 1_000
    times: list[float] = []
    while _wants_more(times):
        times.append(seconds(count))
    return median(times) * 1_000


def _wants_more(times: Sequence[float]) -> bool:
    """Quick work is noisier, and cheap to repeat."""
    return len(times) < REPEATS or (len(times) < MOST_REPEATS and sum(times) < QUICK_SECONDS)


def _open(page: Any, url: str, reader: str, text: str) -> None:
    page.goto(url, wait_until="commit")
    page.wait_for_function(SHOWN, arg=[reader, text])
    page.evaluate(PAINTED)


def _count_bytes(page: Any) -> list[int]:
    received: list[int] = []
    network = page.context.new_cdp_session(page)
    network.on("Network.loadingFinished", lambda done: received.append(done["encodedDataLength"]))
    network.send("Network.enable")
    return received
