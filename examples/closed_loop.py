"""Close the loop on synthetic runs: export, fine-tune, serve, and replay with the result.

    python -m examples.closed_loop FOLDER

Each stage keeps its result in FOLDER and is then skipped, and `--until STAGE` stops early. This
shows that a model can learn when to speak from an export. It says nothing about how well a memory
model does on real runs.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import httpx

from annotation.datasets.build import build
from annotation.datasets.describing import Provenance
from annotation.datasets.material import ReviewedRun
from annotation.datasets.recipe import Recipe
from examples.forgetful_tasks import SETTINGS, task
from examples.small_trainer import fine_tune
from memory.engines.model import ModelEngine
from memory.events import Intervention
from memory.llm.client import ChatClient, ModelSpec
from memory.replays.replay import replay

BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINING_TASKS = range(1200)
UNSEEN_TASKS = range(1200, 1260)
REPLY_TOKENS = 48


def export(folder: Path) -> dict:
    (folder / "data").mkdir(exist_ok=True)
    runs = (task(number).failure for number in TRAINING_TASKS)
    recipe = Recipe(kind="sft", silence_ratio=1.5, validation_share=0)
    manifest = build(runs, recipe, folder / "data", Provenance("closed-loop", synthetic=True))
    return {"rows": manifest.calls, "flags": manifest.flags, "dropped": manifest.dropped}


def train(folder: Path) -> dict:
    lines = (folder / "data" / "train.jsonl").read_text().splitlines()
    return fine_tune(BASE_MODEL, list(map(json.loads, lines)), folder / "model")


@contextmanager
def served(model: str) -> Iterator[ModelSpec]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = Path(sys.executable).with_name("transformers")
    command = [str(program), "serve", model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--dtype", "float32"]  # The checkpoint's bfloat16 is very slow on many CPUs.
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not _answers(f"http://127.0.0.1:{port}/health"):
                if server.poll() is not None:
                    sys.exit("`transformers serve` stopped. Its own message is above.")
                time.sleep(1)
            yield ModelSpec(
                url=f"http://127.0.0.1:{port}/v1",
                model=model,
                max_output_tokens=REPLY_TOKENS,
                parameters={"temperature": 0},
            )
        finally:
            server.terminate()


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def evaluate(folder: Path) -> dict:
    """Replay unseen tasks. A reply that is malformed or cut off counts as a wrong decision."""
    spoke: dict[str, list[bool]] = defaultdict(list)
    kept_quiet: dict[str, list[bool]] = defaultdict(list)
    named = []
    with served(str(folder / "model")) as spec:
        engine = ModelEngine(ChatClient(spec))
        for number in UNSEEN_TASKS:
            unseen = task(number, unseen=True)
            *earlier, at_pivot = _decisions(unseen.failure, engine)
            spoke[unseen.kind].append(bool(at_pivot))
            named.append(unseen.name in (at_pivot or ""))
            kept_quiet["before the pivot"] += (decision == "" for decision in earlier)
            # The turns before it are much the same as in the failure, and are not counted twice.
            kept_quiet[unseen.look_alike].append(_decisions(unseen.success, engine)[-1] == "")
    rates = [fmean(right for group in by.values() for right in group) for by in (spoke, kept_quiet)]
    return {
        "balanced_accuracy": round(fmean(rates), 3),
        "reminded": {kind: _share(results) for kind, results in spoke.items()},
        "reminded_with_the_right_name": _share(named),
        "kept_quiet": {kind: _share(results) for kind, results in kept_quiet.items()},
    }


def _decisions(run: ReviewedRun, engine: ModelEngine) -> list[str | None]:
    """For each turn: the reminder, "" for silence, or None for a failed call."""
    events = replay(run.turns, SETTINGS, engine).events
    said = {event.turn: event.text or "" for event in events if isinstance(event, Intervention)}
    return [said.get(turn) for turn in range(1, run.turn_count + 1)]


def _share(results: list[bool]) -> str:
    return f"{sum(results)} of {len(results)}"


STAGES = {"export": export, "train": train, "evaluate": evaluate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--until", choices=STAGES)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for name, stage in STAGES.items():
        result = folder / f"{name}.json"
        if not result.exists():
            result.write_text(json.dumps(stage(folder), indent=1))
        print(f"{name}: {result.read_text()}", flush=True)
        if name == arguments.until:
            break


if __name__ == "__main__":
    main()
