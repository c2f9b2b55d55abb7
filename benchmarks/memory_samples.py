"""Cues, recalls and reminders for a reader to judge: `python -m benchmarks.memory_samples SEED`."""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.retention import CODING
from memory.engines.extractive import ExtractiveEngine
from memory.events import Intervention, Page, Recall
from memory.grades.graders import reasons_for, tool_effects
from memory.paging.tool import result_text
from memory.replays.replay import replay
from memory.settings import propose, suited
from memory.state.pages import RawPage, turn_text
from memory.text.tokens import clip, turn_tokens
from memory.transcript import Transcript
from tests.support.corpus import runs_in

GROUPS = {
    "Customer service": ("tau-bench", "tau2"),
    "Coding": (*CODING, "codex", "../graded/swe-bench", "../graded/terminal-bench"),
    "Labelled failures": ("labelled",),
}
"""Each folder is replayed as one project, under the budget that its import would propose."""
KINDS = {Page: "cues", Recall: "recalls", Intervention: "reminders"}
SAMPLES = 30
LEAD_TURNS = 2
"""A reminder counts for a call when it stands before that turn or one of this many before it."""


class Sample(NamedTuple):
    folder: str
    run: Transcript
    event: Page | Recall | Intervention


def replayed(folder: str) -> Iterator[tuple[Transcript, list[Sample]]]:
    runs = runs_in(folder)
    sizes = [sum(map(turn_tokens, run.turns[1:])) for run in runs]
    settings = propose(sizes)
    for run, size in zip(runs, sizes, strict=True):
        events = replay(run.turns, suited(settings, size), ExtractiveEngine()).events
        shown = (
            event
            for event in events
            if isinstance(event, Page) or (isinstance(event, Recall | Intervention) and event.text)
        )
        yield run, [Sample(folder, run, event) for event in shown]


def judged_turns(run: Transcript) -> Iterator[tuple[int, str]]:
    """The turns whose calls change something, where the grader compares such calls."""
    reasons = reasons_for(run)
    wrong = {reason.turn for reason in reasons if reason.kind in ("wrong_call", "unwanted_call")}
    effects = tool_effects(run.tools, run.answer_key, None)
    for turn in run.turns:
        if any(map(effects.changes, turn.tool_calls)) and not turn.has_error:
            yield turn.number, "wrong" if turn.number in wrong else "right"


def written(number: int, sample: Sample) -> str:
    """What memory gave, what it came from, what the agent had just seen, and what it did next."""
    folder, run, event = sample
    asked = "\n".join(m.content for m in run.turns[0].messages if m.role == "user")
    parts = {"The task": clip(asked, 250)}
    if isinstance(event, Page):
        parts["THE CUE"] = event.cue
        parts["Its page"] = _turns(run, range(event.first_turn, event.last_turn + 1), 2_500)
        if event.span:
            parts["Its page"] = clip(RawPage.of(event, run.turns).text, 2_500)
    else:
        latest = range(max(event.turn - 2, 1), event.turn)
        parts["Turns that it cites"] = _turns(run, sorted({*event.cites} - {0, *latest}), 1_200)
        parts["The latest turns"] = _turns(run, latest, 700)
        if isinstance(event, Recall):
            parts["THE RECALL"] = f"Intent: {event.intent}\n{result_text(event)}"
        else:
            parts["THE REMINDER"] = event.text or ""
    parts["What the agent did next"] = _turns(run, range(event.turn, event.turn + 2), 500)
    parts["The grader's reasons"] = "\n".join(each.summary for each in reasons_for(run)[:3])
    title = f"# {number}. {folder}, task {run.task_id[:60]}, {run.outcome}, turn {event.turn}"
    return "\n\n".join((title, *(f"## {name}\n{text}" for name, text in parts.items() if text)))


def _turns(run: Transcript, numbers: range | list[int], tokens: int) -> str:
    turns = [run.turns[number] for number in numbers if number < len(run.turns)]
    return "\n".join(clip(turn_text(turn), max(tokens // len(turns), 80)) for turn in turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the three files")
    options = parser.parse_args()
    pools: dict[str, list[Sample]] = {kind: [] for kind in KINDS.values()}
    calls: Counter[tuple[str, bool]] = Counter()
    print(f"| Per 100 turns | Runs | Turns | Cues | Recalls | Reminders |\n{'|---' * 6}|")
    for group, folders in GROUPS.items():
        counts: Counter[str] = Counter()
        for run, samples in (pair for folder in folders for pair in replayed(folder)):
            counts.update(runs=1, turns=len(run.turns) - 1)
            for sample in samples:
                counts[KINDS[type(sample.event)]] += 1
                pools[KINDS[type(sample.event)]].append(sample)
            reminded = [s.event.turn for s in samples if isinstance(s.event, Intervention)]
            for turn, verdict in judged_turns(run) if group == "Customer service" else ():
                calls[verdict, any(0 <= turn - each <= LEAD_TURNS for each in reminded)] += 1
        rates = " | ".join(f"{100 * counts[kind] / counts['turns']:.1f}" for kind in pools)
        print(f"| {group} | {counts['runs']} | {counts['turns']:,} | {rates} |")
    print()
    for verdict in ("wrong", "right"):
        total = calls[verdict, True] + calls[verdict, False]
        print(f"A reminder came before {calls[verdict, True]} of {total} {verdict} calls.")
    options.out.mkdir(parents=True, exist_ok=True)
    for kind, pool in pools.items():
        chosen = random.Random(options.seed).sample(pool, min(SAMPLES, len(pool)))
        path = options.out / f"{kind}.md"
        path.write_text("\n\n".join(map(written, range(1, SAMPLES + 1), chosen)), encoding="utf-8")
        print(f"{path}: {len(chosen)} of {len(pool):,}")


if __name__ == "__main__":
    main()
