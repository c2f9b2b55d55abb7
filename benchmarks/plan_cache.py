"""Reading a 20-step run with the key-value cache, against a full pass for every step."""

import argparse
import os
import time

import numpy as np

from memory.plans.local_model import LocalModel
from memory.plans.pairing import cosine_distance
from tests.support.full_pass import full_pass
from tests.support.household import household_run

STEPS = 20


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
