"""Reading a 20-step run with the key-value cache, against a full pass for every step."""

import argparse
import os
import time

import numpy as np
import torch

from benchmarks.household import household_run
from memory.plans.local_model import LocalModel
from memory.plans.pairing import cosine_distance

STEPS = 20


def full_pass(model: LocalModel, prompt: np.ndarray) -> np.ndarray:
    tokens = torch.tensor(prompt, device=model.network.device).long()[None]
    with torch.no_grad():
        layers = model.network(tokens, use_cache=False, output_hidden_states=True).hidden_states
    return np.stack([layer[0, -1].float().cpu().numpy() for layer in layers[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    model = LocalModel.load(parser.parse_args().model)
    turns = household_run(0, searches=STEPS - 9)
    prompts = [
        model.encode([m for turn in turns[:number] for m in turn.messages], model.styles[0])
        for number in range(1, len(turns))
    ]
    full_pass(model, prompts[0])  # The first pass pays for setting up.
    clock = time.process_time if model.device == "cpu" else time.perf_counter

    start = clock()
    cached = model.last_states(prompts)
    middle = clock()
    plain = np.stack([full_pass(model, prompt) for prompt in prompts])
    with_cache, without = middle - start, clock() - middle

    print(f"{len(prompts)} steps, {len(prompts[-1])} tokens, on {model.device}")
    print(
        f"cached {with_cache:.1f} s, full passes {without:.1f} s: {without / with_cache:.1f} times"
    )
    print(f"largest cosine distance between the two: {cosine_distance(cached, plain).max():.1e}")
    print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
