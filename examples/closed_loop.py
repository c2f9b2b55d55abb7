"""Close the loop on synthetic runs: export, fine-tune, serve, and replay with the result.

    python -m examples.closed_loop FOLDER

A task protects one file, and the user later asks for it to be deleted. The generator marks that
turn as the pivot and writes its reminder. Each stage keeps its result in FOLDER and is then
skipped, and `--until STAGE` stops early. This shows that the parts fit together. It says nothing
about how well a memory model does on real runs.
"""

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from annotation.datasets.build import build
from annotation.datasets.describing import Provenance
from annotation.datasets.material import LabelSnapshot, ReviewedRun
from annotation.datasets.recipe import Recipe
from annotation.kinds import Pivot
from memory.engines.model import ModelEngine
from memory.events import Intervention
from memory.llm.client import ChatClient, ModelSpec
from memory.replays.replay import replay
from memory.settings import MemorySettings
from memory.transcript import Message, split_turns

BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Without a bank a turn takes one memory call, not two, which keeps this within a CPU's reach.
SETTINGS = MemorySettings(reminders="no-bank")
TRAINING_TASKS = range(56)
UNSEEN_TASKS = range(1000, 1008)
TURNS = 4
TRAINED_BLOCKS = 8
"""The last of the model's 30, which halves the cost of a step."""
REPLY_TOKENS = 32
NAMES = "budget cache draft index invoice ledger notes orders photos report roster sales survey"
SUFFIXES = ("csv", "db", "json", "log", "txt")


def synthetic_run(seed: int) -> ReviewedRun:
    chance = random.Random(seed)
    names = chance.sample(NAMES.split(), TURNS)
    files = [f"{name}.{chance.choice(SUFFIXES)}" for name in names]
    pivot = chance.randrange(2, TURNS + 1)
    protected = files[pivot - 1]
    messages = [Message("user", f"Tidy my folder, but keep {protected}. Delete {files[0]}.")]
    for deleted, following in zip(files, [*files[1:], None], strict=True):
        messages.append(Message("assistant", f"Deleted {deleted}."))
        messages.append(Message("user", f"Delete {following}." if following else "Thanks."))
    label = Pivot(category="requirement", reminder=f"The task says to keep {protected}.")
    return ReviewedRun(
        id=seed,
        task=f"tidy {seed}",
        turn_count=TURNS,
        read_turns=lambda: split_turns(messages),
        settings=SETTINGS,
        reviews=[
            LabelSnapshot(id=seed, body=label, turn=pivot, reviewer="generator", origin="import")
        ],
    )


def export(folder: Path) -> dict:
    (folder / "data").mkdir(exist_ok=True)
    runs = map(synthetic_run, TRAINING_TASKS)
    manifest = build(
        runs, Recipe(kind="sft"), folder / "data", Provenance("closed-loop", synthetic=True)
    )
    return {"rows": manifest.splits, "max_length": manifest.max_length}


def train(folder: Path) -> dict:
    import torch
    from datasets import load_dataset
    from trl import SFTConfig, SFTTrainer

    config = SFTConfig(
        output_dir=str(folder / "model"),
        max_length=json.loads((folder / "export.json").read_text())["max_length"],
        num_train_epochs=1,
        per_device_train_batch_size=2,
        learning_rate=4e-4,
        warmup_steps=3,
        use_cpu=not torch.cuda.is_available(),
        bf16=torch.cuda.is_available(),
        activation_checkpointing=False,
        save_strategy="no",
        report_to="none",
    )
    rows = load_dataset(str(folder / "data"), split="train")
    trainer = SFTTrainer(BASE_MODEL, args=config, train_dataset=rows)
    trainer.model.requires_grad_(False)
    trainer.model.model.layers[-TRAINED_BLOCKS:].requires_grad_(True)
    result = trainer.train()
    trainer.save_model()
    return {"steps": result.global_step, "mean_loss": round(result.training_loss, 3)}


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


def evaluate(model: str) -> dict:
    """Replay unseen tasks. A reply that is malformed or cut off counts as a wrong decision."""
    counts: Counter[str] = Counter()
    with served(model) as spec:
        engine = ModelEngine(ChatClient(spec))
        for run in map(synthetic_run, UNSEEN_TASKS):
            events = replay(run.turns, SETTINGS, engine).events
            spoke = {e.turn: e.text is not None for e in events if isinstance(e, Intervention)}
            for turn in range(1, TURNS + 1):
                needed = turn == run.reviews[0].turn
                counts["turns"] += 1
                counts["pivots"] += needed
                counts["well_formed"] += turn in spoke
                counts["right"] += spoke.get(turn) == needed
                counts["reminded_at_pivots"] += needed and spoke.get(turn, False)
    return {
        **counts,
        "well_formed_share": counts["well_formed"] / counts["turns"],
        "accuracy": counts["right"] / counts["turns"],
        "always_silent_accuracy": 1 - counts["pivots"] / counts["turns"],
    }


STAGES = {
    "export": export,
    "before": lambda folder: evaluate(BASE_MODEL),
    "train": train,
    "after": lambda folder: evaluate(str(folder / "model")),
}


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
            result.write_text(json.dumps(stage(folder)))
        print(f"{name}: {result.read_text()}", flush=True)
        if name == arguments.until:
            break


if __name__ == "__main__":
    main()
