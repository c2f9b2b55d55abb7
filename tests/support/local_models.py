"""Local models for tests marked `models`."""

import pytest

from memory.plans.local_model import LocalModel

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def save_tiny_model(folder):
    """A real transformer with random weights, and a sliding window, that runs in milliseconds."""
    import torch
    from transformers import AutoTokenizer, MistralConfig, MistralForCausalLM

    tokenizer = AutoTokenizer.from_pretrained(SMOLLM)
    config = MistralConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        num_key_value_heads=2,
        max_position_embeddings=2_000,
        sliding_window=64,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    MistralForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return LocalModel.load(tiny_folder, "cpu")
