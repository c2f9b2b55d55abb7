"""What the scrubber removes from real runs, and how its time grows on text that is made to be slow.

    python -m benchmarks.scrubbing FOLDER...

Prints every distinct value that is taken for a credential, with what stood before it, so that a
reader can count the false alarms. Do not run it where its output would leak real secrets.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.export_real import real_project
from memory.scrubbing.addresses import ADDRESS, with_stand_ins
from memory.scrubbing.credentials import find_credentials
from memory.scrubbing.scrubber import Scrubber

REPEATED = (
    *("a", "a_", "Ab1", "\\", "\\n", "key=", "password=", 'password="', "DB_PASS=a ", "mysql "),
    *(
        "curl -u ",
        "://a:",
        "a@b.",
        "eyJabcdefgh.",
        "sk-",
        "echo ",
        "-----BEGIN RSA PRIVATE KEY-----\n",
    ),
    *("password=n{n}x\n", "u{n}@b.com ", "ghp_{n:036}\n", "redis://:pw{n}x@host "),
)


def texts_by_run(folders: list[Path]) -> Iterator[list[str]]:
    with real_project(folders):
        from memory.store.models import Run
        from memory.store.turns import load_turns

        for run in Run.objects.order_by("pk"):
            yield [turn.text for turn in load_turns(run)]


def seconds_for(unit: str, size: int) -> float:
    text = "".join(unit.format(n=n) for n in range(size // len(unit.format(n=size))))
    started, scrubber = time.process_time(), Scrubber()
    scrubber.search([text])
    scrubber.clean(text)
    return time.process_time() - started


def report_findings(runs: list[list[str]]) -> None:
    leads, addresses, touched = {}, set(), 0
    started = time.process_time()
    for texts in runs:
        found = [credential for text in texts for credential in find_credentials(text)]
        leads |= dict(found)
        touched += bool(found)
    seconds = time.process_time() - started
    for text in (text for texts in runs for text in texts):
        addresses |= {match[0] for match in ADDRESS.finditer(text) if with_stand_ins(match[0])[1]}
    for value, lead in leads.items():
        print(f"{lead!r:>16} {value[:80]!r}")
    print(*sorted(addresses), sep="\n")
    size = sum(len(text) for texts in runs for text in texts) / 1e6
    print(f"{len(runs)} runs, {size:.1f} million characters, searched in {seconds:.1f} CPU seconds")
    print(f"{len(leads)} values in {touched} runs, and {len(addresses)} addresses")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    report_findings(list(texts_by_run(parser.parse_args().folders)))
    print("\n| repeated | 50 KB | 200 KB |\n|---|---:|---:|")
    for unit in REPEATED:
        small, large = (seconds_for(unit, size) for size in (50_000, 200_000))
        print(f"| `{unit!r}` | {small:.2f} s | {large:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
