"""A model's hidden states without the key-value cache, to check the cached ones against."""

import numpy as np
import torch

from memory.plans.local_model import LocalModel


def full_pass(model: LocalModel, prompt: np.ndarray) -> np.ndarray:
    tokens = torch.tensor(prompt, device=model.network.device).long()[None]
    with torch.no_grad():
        layers = model.network(tokens, use_cache=False, output_hidden_states=True).hidden_states
    return np.stack([layer[0, -1].float().cpu().numpy() for layer in layers[1:]])
