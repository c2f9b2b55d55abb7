"""Peak memory of importing and replaying one run with a 5 MB result.

    python -m benchmarks.large_result

The figure is the largest of the command's processes, less the same for a result of a few bytes.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

SIZE = 5_000_000


def results() -> dict[str, str]:
    """Synthetic. Random characters make more distinct words than any real Chinese has."""
    chance = random.Random(0)
    items = [
        {"id": f"ZX{chance.randrange(10**7)}", "name": f"item {n}", "price": n % 977, "tags": ["a"]}
        for n in range(SIZE // 72)
    ]
    characters = [*map(chr, range(0x4E00, 0x5A00)), *"。" * 160]
    chinese = "".join(chance.choices(characters, k=SIZE // 3))
    return {"A few bytes": "[]", "JSON": json.dumps(items), "Chinese": chinese}


def run_with(result: str) -> dict[str, object]:
    messages: list[object] = [{"role": "user", "content": "Find the item."}]
    for number, content in enumerate(["ok " * 900, result, *["ok " * 900] * 4]):
        function = {"name": "get", "arguments": json.dumps({"id": f"ZX12{number}45"})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": content},
        ]
    return {"reward": 0, "messages": [*messages, {"role": "assistant", "content": "Done."}]}


def peak_of(command: list[str], environment: dict[str, str]) -> float:
    """In MB. Linux keeps each process's high-water mark for as long as it lives."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, peak = psutil.Popen(command, env=environment, **quiet), 0
    while process.poll() is None:
        try:
            for one in (process, *process.children(recursive=True)):
                status = Path(f"/proc/{one.pid}/status").read_text()
                peak = max(peak, int(status.partition("VmHWM:")[2].split()[0]))
            process.wait(0.05)
        except (psutil.Error, OSError, IndexError):
            continue
    if process.returncode:
        sys.exit("The import failed.")
    return peak * 1024 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        log, least = Path(scratch, "run.json"), 0.0
        environment = os.environ | {"CUEBOOK_HOME": f"{scratch}/home", "DATABASE_URL": ""}
        subprocess.check_output([sys.executable, "manage.py", "login"], env=environment)
        for number, (name, result) in enumerate(results().items()):
            log.write_text(json.dumps(run_with(result), ensure_ascii=False))
            command = [sys.executable, "manage.py", "ingest", str(log), f"--project=p{number}"]
            peak = peak_of(command, environment)
            least = least or peak
            times = (peak - least) * 1e6 / len(result.encode())
            print(f"{name}: {peak:.0f} MB, {times:.0f} times its size above the least", flush=True)


if __name__ == "__main__":
    main()
