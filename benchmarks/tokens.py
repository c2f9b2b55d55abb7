"""The token estimate against SmolLM2's tokenizer: `python -m benchmarks.tokens`."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import quantiles

from huggingface_hub import hf_hub_download

from memory.replays.lens import look
from memory.replays.retention import budget_for
from memory.settings import for_budget
from memory.text.tokens import Count, estimate_tokens, file_counter, message_tokens
from memory.text.values import parse_json
from memory.transcript import Message, Transcript
from tests.support.corpus import runs_in
from tests.support.local_models import SMOLLM

MIN_LENGTH = 200
_CHINESE = re.compile("[\u4e00-\u9fff]")


def kind_of(message: Message) -> str:
    if len(_CHINESE.findall(message.content)) * 4 > len(message.content):
        return "Chinese"
    if message.role != "tool":
        return "Prose"
    if parse_json(message.content) is not None:
        return "JSON"
    return "Code" if message.content.count("def ") > 1 else "Other output"


def print_errors(runs: list[Transcript], count: Count) -> None:
    pairs = defaultdict(list)
    messages = (message for run in runs for turn in run.turns for message in turn.messages)
    for text, kind in {m.content: kind_of(m) for m in messages}.items():
        if len(text) >= MIN_LENGTH:
            pairs[kind].append((estimate_tokens(text), len(text) / 4, count(text)))
    print(
        "| Text | Messages | Estimate over true count | 5th to 95th percentile | Characters / 4 |"
    )
    print(f"{'|---' * 5}|")
    for kind, rows in sorted(pairs.items()):
        estimated, quartered, true = map(sum, zip(*rows, strict=True))
        low, *_, high = quantiles([row[0] / row[2] for row in rows], n=20, method="inclusive")
        print(
            f"| {kind} | {len(rows):,} | {estimated / true:.2f} | {low:.2f} to {high:.2f} "
            f"| {quartered / true:.2f} |"
        )


def print_overruns(runs: list[Transcript], count: Count) -> None:
    """How full each run's last context is by the true count, at a quarter of the run's size."""
    fills = []
    for turns in (run.turns for run in runs if len(run.turns) > 5):
        budget = budget_for(turns, 0.25)
        shown = look(turns, len(turns) - 1, for_budget(budget)).messages[len(turns[0].messages) :]
        fills.append(sum(message_tokens(message, count) for message in shown) / budget)
    over = sum(fill > 1 for fill in fills)
    print(
        f"\n{over} of {len(fills)} contexts overran their budget; the fullest is {max(fills):.2f}"
    )


def main() -> None:
    count = file_counter(Path(hf_hub_download(SMOLLM, "tokenizer.json")))
    runs = runs_in("tau-bench", "tau2", "openhands", "swe-agent", "claude-code", "react")
    print_errors(runs, count)
    print_overruns(runs, count)


if __name__ == "__main__":
    main()
