"""Peak memory of `cuebook export` on a synthetic project of 100,000 turns.

    python -m benchmarks.export [--runs 1000] [--turns 100]

Each export is a process of its own. Replays are written directly, as if by a model, so that by
default every cue and bank update is a row. Each run holds one credential, and one pivot.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from memory.events import AnyEvent, BankOperation, BankUpdate, Intervention, Page
from memory.settings import for_trigger
from tests.support.synthetic import Record, synthetic_run, write_lines

EXPORTS = (
    "--kind sft --format verl --rows successful-runs",
    "--kind rl --format verl",
    "--kind labels --format parquet",
    "--kind sft --format trl --calls cue recall intervention",
    "--kind sft --format trl",
)
CUEBOOK = (sys.executable, "manage.py")
PAGE_TURNS = 10


def with_credential(run: Record) -> Record:
    run["messages"][0]["content"] += f' Its password = "pw-{run["id"]}".'
    return run


def events(turns: int) -> list[AnyEvent]:
    made: list[AnyEvent] = []
    for turn in range(1, turns + 1):
        if turn > PAGE_TURNS and turn % PAGE_TURNS == 1:
            span = {"first_turn": turn - PAGE_TURNS, "last_turn": turn - 1}
            made.append(
                Page(turn=turn, number=turn // PAGE_TURNS, tokens=2_500, cue="Ledger.", **span)
            )
        status = BankOperation("update_status", f"Read {turn - 1} pages.")
        made += BankUpdate(turn=turn, operations=(status,)), Intervention(turn=turn)
    return made


def fill_project(path: Path, runs: int, turns: int) -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
    django.setup()
    from annotation.kinds import Pivot
    from annotation.labels.checks import Place
    from annotation.labels.saving import save_credited_label
    from memory.store.models import Run
    from memory.store.replays import save_replay

    log = write_lines(path, (with_credential(synthetic_run(n, turns)) for n in range(runs)))
    subprocess.run([*CUEBOOK, "ingest", log, "--project=large", "--no-replay"], check=True)
    for run in Run.objects.order_by("pk"):
        save_replay(run, for_trigger(4_000), "model:synthetic", events(turns))
        pivot = Pivot(reminder="The task is to audit the ledger.", evidence_turn=0)
        save_credited_label(pivot, Place(run, turns // 2), "import", "benchmark")


def measure(flags: str, out: Path) -> str:
    command = [*CUEBOOK, "export", "--project=large", "--json", f"--out={out}"]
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
        fill_project(Path(scratch, "runs.jsonl"), arguments.runs, arguments.turns)
        print("| export | rows | files | peak memory | CPU |\n|---|---:|---:|---:|---:|")
        for flags in EXPORTS:
            print(measure(flags, Path(scratch, "out")), flush=True)


if __name__ == "__main__":
    main()
