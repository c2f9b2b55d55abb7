"""The retrieval ablation: search the bank, and show what is found without judging it."""

import os
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from memory.errors import Refused
from memory.state.bank import Entry
from memory.text.relevance import bm25

RETRIEVED = 3
QUERY_LENGTH = 4_000
DEFAULT_EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
MIN_SIMILARITY = 0.3
FUSION_OFFSET = 60


def retrieve(query: str, entries: Sequence[Entry]) -> list[Entry]:
    """The best entries by BM25, fused by reciprocal rank with embeddings where there are any."""
    query, texts = query[:QUERY_LENGTH], [entry.content for entry in entries]
    rankings = [_ranked(bm25(query, texts), 0)]
    if texts and (model := embedding_model()):
        target = _embed(model, query)
        rankings.append(_ranked([float(_embed(model, t) @ target) for t in texts], MIN_SIMILARITY))
    fused = [
        sum(1 / (FUSION_OFFSET + ranking.index(index)) for ranking in rankings if index in ranking)
        for index in range(len(texts))
    ]
    return [entries[index] for index in _ranked(fused, 0)[:RETRIEVED]]


def embedding_model() -> str:
    """CUEBOOK_EMBEDDINGS names the model or its folder. Set and empty, it means BM25 alone."""
    return os.environ.get("CUEBOOK_EMBEDDINGS", DEFAULT_EMBEDDINGS) if _has_extra() else ""


def _ranked(scores: Sequence[float], above: float) -> list[int]:
    found = (index for index, score in enumerate(scores) if score > above)
    return sorted(found, key=lambda index: -scores[index])


@cache
def _has_extra() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


@cache
def _load(name: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
    except (OSError, ValueError) as error:
        raise Refused(
            f"The embedding model {name} could not be loaded. Set CUEBOOK_EMBEDDINGS to a folder "
            "that holds one, or to an empty value to search with BM25 alone."
        ) from error


@lru_cache(maxsize=2_048)
def _embed(name: str, text: str) -> Any:
    import torch

    tokenizer, model = _load(name)
    with torch.inference_mode():
        states = model(**tokenizer(text, truncation=True, max_length=256, return_tensors="pt"))
        return torch.nn.functional.normalize(states.last_hidden_state[0].mean(0), dim=0)
