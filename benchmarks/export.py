"""Peak memory of `cuebook export` on a synthetic project of 100,000 turns.

    python -m benchmarks.export [--runs 1000] [--turns 100]

Each export is a process of its own. Replays are written directly, as if by a model, so that by
default every cue and bank update is a row. Each run holds one credential, and one pivot.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from memory.events import AnyEvent, BankOperation, BankUpdate, Intervention, Page
from memory.settings import for_trigger
from memory.transcript import Message, ToolCall, Transcript, split_turns

EXPORTS = (
    "--kind sft --format trl",
    "--kind sft --format verl",
    "--kind sft --format trl --rows successful-runs",
    "--kind rl --format verl",
    "--kind labels --format parquet",
)
WORDS = "parcel depot delayed customer refund invoice the was and shipped to from checked".split()  # noqa: SIM905
PAGE_TURNS = 10


def transcript(number: int, turns: int) -> Transcript:
    chance = random.Random(number)
    messages = [Message("user", f'Audit shop {number}. Its password = "pw-{number}-for-shop".')]
    for turn in range(1, turns + 1):
        order = {"id": f"{chance.getrandbits(128):032x}", "turn": turn}
        result = json.dumps(order | {"history": " ".join(chance.choices(WORDS, k=130))})
        call = ToolCall("call", "get_order", order)
        messages.append(Message("assistant", "Reading the next order.", tool_calls=(call,)))
        messages.append(Message("tool", result, call_id="call", tool_name="get_order"))
    return Transcript(
        format="openai-chat", turns=split_turns(messages), task_id=str(number), outcome="success"
    )


def events(turns: int) -> list[AnyEvent]:
    made: list[AnyEvent] = []
    for turn in range(1, turns + 1):
        if turn > PAGE_TURNS and turn % PAGE_TURNS == 1:
            span = {"first_turn": turn - PAGE_TURNS, "last_turn": turn - 1}
            made.append(
                Page(turn=turn, number=turn // PAGE_TURNS, tokens=2_500, cue="Orders.", **span)
            )
        status = BankOperation("update_status", f"Read {turn - 1} orders.")
        made += BankUpdate(turn=turn, operations=(status,)), Intervention(turn=turn)
    return made


def fill_project(runs: int, turns: int) -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
    django.setup()
    from annotation.checks import Place
    from annotation.kinds import Pivot
    from annotation.labels import save_credited_label
    from memory.store.projects import ensure_project
    from memory.store.replays import save_replay
    from memory.store.saving import save_run
    from studio.database import prepare_database

    prepare_database()
    project, _ = ensure_project("large")
    for number in range(runs):
        run = save_run(project, transcript(number, turns)).run
        save_replay(run, for_trigger(4_000), "model:synthetic", events(turns))
        pivot = Pivot(reminder=f"The shop to audit is {number}.")
        save_credited_label(pivot, Place(run, turns // 2), "import", "benchmark")


def measure(flags: str, out: Path) -> str:
    command = [sys.executable, "manage.py", "export", "--project=large", "--json", f"--out={out}"]
    with subprocess.Popen([*command, *flags.split()], stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    size = sum(Path(path).stat().st_size for path in report["files"]) / 1e6
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    seconds = usage.ru_utime + usage.ru_stime
    return f"| `{flags}` | {report['rows']:,} | {size:,.0f} MB | {peak:.0f} MB | {seconds:.0f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--turns", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"CUEBOOK_HOME": f"{scratch}/home", "DATABASE_URL": ""}
        fill_project(arguments.runs, arguments.turns)
        print("| export | rows | files | peak memory | CPU |\n|---|---:|---:|---:|---:|")
        for flags in EXPORTS:
            print(measure(flags, Path(scratch, "out")), flush=True)
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
