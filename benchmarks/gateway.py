"""What the gateway adds to an agent's call, and what waiting agents cost the pages.

    python -m benchmarks.gateway [--runs 3] [--only latency|load] [--protocol messages]

It runs the real `cuebook serve` in front of a scripted model, on SQLite unless
CUEBOOK_TEST_DATABASE names a PostgreSQL server. Agents play back the turns of the corpus's coding
runs, strung together. The time added is a call through the gateway less the same call sent
straight to the model.
"""

import argparse
import json
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path
from statistics import median, quantiles
from uuid import uuid4

import httpx
import psutil

from memory.formats import Found, read_path
from memory.llm.wire import to_wire
from memory.transcript import Turn
from tests.support.corpus import CORPUS
from tests.support.installation import Installation, installed, wait_for
from tests.support.model_server import Answer, ModelServer

TURN = 200
MEASURED = range(TURN - 5, TURN + 6)
SOURCES = ("openhands", "swe-agent", "atif", "claude-code-stream")
TOOL = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}
USAGE = {"prompt_tokens": 1, "completion_tokens": 1}
LOAD_SECONDS = 20


def corpus_turns() -> list[Turn]:
    found = (item for folder in SOURCES for item in read_path(CORPUS / folder))
    turns = (turn for item in found if isinstance(item, Found) for turn in item.transcript.turns)
    return [turn for turn in turns if is_plain(turn)]


def is_plain(turn: Turn) -> bool:
    """Calls and their results, which every protocol can carry."""
    roles = {message.role for message in turn.messages[1:]}
    are_objects = all(isinstance(call.arguments, dict) for call in turn.tool_calls)
    return bool(turn.tool_calls) and are_objects and roles == {"tool"}


def as_blocks(messages: list[dict]) -> list[dict]:
    """A turn of chat messages, in Anthropic's Messages."""
    said, *results = messages
    blocks = [{"type": "text", "text": said["content"]}] if said["content"] else []
    for made in said["tool_calls"]:
        name, arguments = made["function"]["name"], json.loads(made["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": made["id"], "name": name, "input": arguments})
    answers = [
        {"type": "tool_result", "tool_use_id": each["tool_call_id"], "content": each["content"]}
        for each in results
    ]
    return [{"role": "assistant", "content": blocks}, {"role": "user", "content": answers}]


def as_items(messages: list[dict]) -> list[dict]:
    """The same in Responses."""
    said, *results = messages
    part = {"type": "output_text", "text": said["content"]}
    items = [{"type": "message", "role": "assistant", "content": [part]}] if said["content"] else []
    for made in said["tool_calls"]:
        items.append({"type": "function_call", "call_id": made["id"], **made["function"]})
    return items + [
        {"type": "function_call_output", "call_id": each["tool_call_id"], "output": each["content"]}
        for each in results
    ]


WRITERS = {"chat/completions": list, "messages": as_blocks, "responses": as_items}


class Stage:
    """A server, a signed-in browser, and a model that plays back whichever turn it is asked for."""

    def __init__(self, cuebook: Installation, model: ModelServer) -> None:
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        token = cuebook.json("token", "agent", "--project", "live")["token"]
        self.cuebook, self.model, self.delay = cuebook.serve(), model, 0.0
        self.turns = [to_wire(turn.messages) for turn in corpus_turns()]
        self.agents = httpx.Client(
            headers={"Authorization": f"Bearer {token}"},
            timeout=120,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
        )
        self.browser, self.route = cuebook.browser(), "chat/completions"
        model.then = self._answer

    def _answer(self, request: dict) -> Answer:
        self.model.requests.clear()
        turn = self.turns[request["seed"]]
        if self.route == "messages":
            return Answer(body=as_blocks(turn)[0] | {"usage": USAGE})
        if self.route == "responses":
            output = [item for item in as_items(turn) if "output" not in item]
            return Answer(body={"id": f"resp_{uuid4().hex}", "output": output, "usage": USAGE})
        said = turn[0]
        return Answer(said["content"], said["tool_calls"], usage=USAGE, delay=self.delay)

    def set_mode(self, mode: str) -> None:
        assert self.browser.post("/projects/live/gateway/", data={"mode": mode}).status_code == 302

    def bodies(self, first: int) -> Iterator[bytes]:
        """The requests of an agent that starts at this turn of the corpus."""
        messages = [{"role": "user", "content": "Fix the failing tests. Never edit a test."}]
        field = "input" if self.route == "responses" else "messages"
        for position in count(first):
            position %= len(self.turns)
            yield json.dumps({field: messages, "tools": [TOOL], "seed": position}).encode()
            messages += WRITERS[self.route](self.turns[position])

    def call(self, run_name: str, body: bytes) -> httpx.Response:
        url = f"{self.cuebook.url}/gateway/live/{run_name}/v1/{self.route}"
        return self.agents.post(url, content=body)

    def cpu_ms(self) -> float:
        """From Linux's scheduler, since `cpu_times` counts in steps of 10 ms."""
        children = psutil.Process(self.cuebook.server.pid).children(recursive=True)
        stats = (stat for c in children for stat in Path(f"/proc/{c.pid}/task").glob("*/schedstat"))
        return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e6


def timed(call, *arguments, **options) -> float:
    started = time.perf_counter()
    call(*arguments, **options).raise_for_status()
    return (time.perf_counter() - started) * 1000


def latency(stage: Stage, mode: str, runs: int) -> None:
    stage.set_mode(mode)
    added, sizes, cpu = [], [], []
    for run in range(runs):
        bodies = stage.bodies(run * len(stage.turns) // runs)
        for turn, body in zip(range(1, MEASURED.stop), bodies, strict=False):
            before = stage.cpu_ms() if turn in MEASURED else 0
            through = timed(stage.call, f"{stage.route}-{mode}-{run}", body)
            if turn in MEASURED:
                cpu.append(stage.cpu_ms() - before)
                url = f"{stage.model.url}/{stage.route}"
                added.append(through - timed(stage.agents.post, url, content=body))
                sizes.append(len(body))
    print(
        f"{stage.route:16} {mode:7} turn {TURN}: adds {spread(added)}; "
        f"server CPU {spread(cpu)}; "
        f"requests of {median(sizes) / 1000:,.0f} kB"
    )


def load(stage: Stage, agents: int, delay: float, pages: list[str]) -> None:
    stage.delay, stage.model.most_in_flight = delay, 0
    stop, statuses = threading.Event(), Counter()

    def work(number: int) -> None:
        stop.wait(min(delay, 2) * number / agents)
        for body in stage.bodies(number * 7):
            while not stop.is_set():
                response = stage.call(f"load-{agents}-{number}", body)
                statuses[response.status_code] += 1
                if response.status_code != 429:
                    break
                stop.wait(int(response.headers["retry-after"]))
            if stop.is_set():
                return

    with ThreadPoolExecutor(agents or 1) as pool, ExitStack() as leaving:
        leaving.callback(stop.set)
        working = [pool.submit(work, number) for number in range(agents)]
        wait_for(lambda: stage.model.in_flight >= min(agents, 64) * 0.7)
        times, deadline = [], time.monotonic() + LOAD_SECONDS
        while time.monotonic() < deadline:
            times += [timed(stage.browser.get, page) for page in pages]
            time.sleep(0.2)
        stop.set()
        for each in working:
            each.result()
    print(
        f"{agents:3} agents, {delay:g} s a reply: pages take {spread(times)}; "
        f"{stage.model.most_in_flight} calls held at once; answers {dict(statuses)}"
    )


def spread(times: list[float]) -> str:
    return f"{median(times):.0f} ms at the median, {quantiles(times, n=20)[-1]:.0f} ms at p95"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--protocol", choices=list(WRITERS), action="append")
    parser.add_argument("--only", choices=["latency", "load"])
    parser.add_argument("--mode", choices=["paper", "record"], default="paper")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as model,
        installed(Path(folder)) as cuebook,
    ):
        stage = Stage(cuebook, model)
        if options.only != "load":
            for stage.route in options.protocol or WRITERS:
                latency(stage, options.mode, options.runs)
        if options.only != "latency":
            stage.route = "chat/completions"
            for body in islice(stage.bodies(0), 50):
                run_id = stage.call("shown", body).raise_for_status().headers["cuebook-run"]
            pages = ["/projects/live/", f"/runs/{run_id}/", "/projects/live/gateway/"]
            for agents, delay in ((0, 0), (32, 2), (100, 15)):
                load(stage, agents, delay, pages)


if __name__ == "__main__":
    main()
