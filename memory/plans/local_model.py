"""A Hugging Face model on this machine, read for its hidden states."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from memory.errors import Refused
from memory.plans import rendering
from memory.transcript import Message

if TYPE_CHECKING:
    from numpy import ndarray

INSTALL = "pip install '.[models]'"
# A pass returns every layer's state for every token, so long inputs go in by pieces.
CHUNK_TOKENS = 512


def is_installed() -> bool:
    return all(find_spec(package) for package in ("torch", "transformers"))


def require_installed() -> None:
    if not is_installed():
        raise Refused(
            "The plan signal is read from a local model's hidden states, which needs the `models` "
            f"extra. In your clone of Cuebook, with its environment active, run: {INSTALL}"
        )


def choose_device() -> str:
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator.type if accelerator else "cpu"


class LocalModel:
    def __init__(self, name: str, network: Any, tokenizer: Any) -> None:
        config = network.config.get_text_config()
        self.name = name
        self.network = network.eval()
        self.tokenizer = tokenizer
        self.styles = rendering.styles_for(tokenizer)
        self.layers: int = config.num_hidden_layers
        self.width: int = config.hidden_size
        self.window: int = getattr(config, "max_position_embeddings", tokenizer.model_max_length)
        self.device = str(network.device.type)

    @classmethod
    def load(cls, name: str, device: str = "") -> LocalModel:
        """Load from the hub or a folder, onto a GPU if there is one. No model's code is run."""
        require_installed()
        import torch
        import transformers

        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        device = device or choose_device()
        try:
            network = transformers.AutoModelForCausalLM.from_pretrained(
                name,
                # Half precision blurs distances near the 1e-3 baseline, and is slow on most CPUs.
                dtype=torch.float32 if device == "cpu" else "auto",
                device_map="auto" if device == "cuda" else device,
                trust_remote_code=False,
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError, RuntimeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise Refused(
                f"The model {name} could not be loaded on {device}: {cause} Give the name of a "
                "causal language model on the Hugging Face hub, or a folder that holds one."
            ) from error
        return cls(name, network.base_model, tokenizer)

    def encode(self, messages: Sequence[Message], style: rendering.Style) -> ndarray:
        import numpy as np

        text = rendering.render(self.tokenizer, messages, style)
        tokens = self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        return np.array(tokens, dtype=np.int32)

    def last_states(
        self, prompts: Sequence[ndarray], on_chunk: Callable[[], None] = lambda: None
    ) -> ndarray:
        """Each prompt's last-token state, as an array of prompts by layers by width.

        What a prompt shares with all later ones goes into the key-value cache, once. Any rest is
        read on a copy, since sliding-window and recurrent caches cannot be wound back.
        """
        import numpy as np

        shared = [*(_common_length(*pair) for pair in pairwise(prompts)), len(prompts[-1])]
        lasting = list(accumulate(reversed(shared), min))[::-1]
        states: list[Any] = []
        cache, cached, state = None, 0, None
        for prompt, keep in zip(prompts, lasting, strict=True):
            if keep > cached:
                state, cache = self._read(prompt[cached:keep], cache, on_chunk)
                cached = keep
            if len(prompt) > cached:
                states.append(self._read(prompt[cached:], copy.deepcopy(cache), on_chunk)[0])
            else:
                states.append(state)
        return np.stack(states)

    def _read(
        self, tokens: ndarray, cache: Any, on_chunk: Callable[[], None]
    ) -> tuple[ndarray, Any]:
        import torch

        for chunk in torch.tensor(tokens, device=self.network.device).long().split(CHUNK_TOKENS):
            on_chunk()
            try:
                with torch.no_grad():
                    output = self.network(
                        chunk[None], cache=cache, use_cache=True, output_hidden_states=True
                    )
            except torch.OutOfMemoryError as error:
                raise Refused(
                    f"The {self.device} device ran out of memory. Measure fewer steps, or use a "
                    "smaller model."
                ) from error
            if (cache := getattr(output, "cache", None)) is None:
                raise Refused(f"{self.name} keeps no key-value cache. Use a decoder-only model.")
        # The first entry is the token's embedding, which no context can change.
        state = torch.stack([layer[0, -1].float().cpu() for layer in output.hidden_states[1:]])
        if not state.isfinite().all():
            raise Refused(f"The states of {self.name} overflowed. Use a CPU, for full precision.")
        return state.numpy(), cache


def _common_length(first: ndarray, second: ndarray) -> int:
    length = min(len(first), len(second))
    differs = first[:length] != second[:length]
    return int(differs.argmax()) if differs.any() else length
