"""How often a reminder stood before wrong writes, against right ones, in a project's replays.

`python -m benchmarks.reminders PROJECT`, with CUEBOOK_HOME set. A write is a turn with a call that
changes something. It is wrong if a reason of the run's grade names it, and refused if it failed.
It is right if it is neither, in a run that succeeded or whose grader compares calls. This counts
where reminders stand, not whether they say the right thing: `--show` prints them for that.
"""

import argparse
import os
from collections import Counter, defaultdict
from collections.abc import Iterator

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "studio.settings")
django.setup()

from memory.events import Intervention  # noqa: E402
from memory.grades.grade import Reason  # noqa: E402
from memory.store.grades import effects_of, reasons_of  # noqa: E402
from memory.store.models import Replay, Run  # noqa: E402
from memory.store.replays import events_of  # noqa: E402
from memory.store.turns import load_turns  # noqa: E402
from memory.text.steps import steps_of  # noqa: E402

KINDS = ("wrong write", "refused write", "right write", "ungraded write", "other turn")
OF_CALLS = ("wrong_call", "unwanted_call", "missing_call")


def kinds_of(run: Run, reasons: list[Reason]) -> Iterator[tuple[int, str]]:
    effects = effects_of(run)
    wrong = {reason.turn for reason in reasons if reason.call is not None}
    is_graded = run.outcome == "success" or any(reason.kind in OF_CALLS for reason in reasons)
    for turn in load_turns(run, 1):
        if not any(map(effects.changes, turn.tool_calls)):
            kind = "other turn"
        elif turn.number in wrong:
            kind = "wrong write"
        elif any(step.failed and effects.changes(step.call) for step in steps_of(turn)):
            kind = "refused write"
        else:
            kind = "right write" if is_graded else "ungraded write"
        yield turn.number, kind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project")
    parser.add_argument("--show", action="store_true", help="print each write and each reminder")
    options = parser.parse_args()
    tallies: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for run in Run.objects.filter(project__slug=options.project).order_by("pk"):
        reasons = reasons_of(run)
        kinds = list(kinds_of(run, reasons))
        replays = Replay.objects.filter(run=run, complete=True, origin="replayed").order_by("pk")
        newest = {(replay.engine, replay.settings.reminders): replay for replay in replays}
        for group, replay in newest.items():
            events, tally = events_of(replay), tallies[group]
            said = {e.turn: e.text for e in events if isinstance(e, Intervention) and e.text}
            tally.update(runs=1, calls=replay.call_count, failures=replay.failure_count)
            for turn, kind in kinds:
                tally.update({kind: 1, f"reminded {kind}": int(turn in said)})
                if options.show and (turn in said or kind != "other turn"):
                    print(f"{group[0]}, run {run.pk}, turn {turn}, {kind}: {said.get(turn, '-')}")
                    for reason in (reason for reason in reasons if reason.turn == turn):
                        print(f"    the grader: {reason.summary}")
    if not tallies:
        parser.error(f"There is no project {options.project!r} with a complete replay.")
    for (engine, mode), tally in tallies.items():
        totals = ", ".join(f"{tally[name]:,} {name}" for name in ("runs", "calls", "failures"))
        print(f"\n{engine}, {mode}: {totals}")
        for kind in filter(tally.get, KINDS):
            reminded = tally[f"reminded {kind}"]
            print(f"  {kind:15} {reminded:5,} of {tally[kind]:5,}  {reminded / tally[kind]:4.0%}")


if __name__ == "__main__":
    main()
