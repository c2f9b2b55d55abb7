import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.errors import Refused
from memory.text.tokens import (
    clip,
    counter,
    estimate_tokens,
    fair_shares,
    file_counter,
    first_lines,
)
from tests.support.local_models import SMOLLM

ORDER = {
    "order_id": "W2378156",
    "status": "delivered",
    "items": [{"id": "4202497723", "price": 34.5}],
}
SAMPLES = {
    "prose": (
        "I looked at your reservation, and the flight on Friday is still on time. If you would "
        "like to change it, I can search for a later one, but the fare may be a little higher."
    ),
    "json": json.dumps([ORDER] * 3),
    "code": (
        "def pack_pages(turns, page_tokens):\n    group, used = [], 0\n    for turn in turns:\n"
        "        if group and used + turn.size > page_tokens:\n            yield tuple(group)\n"
        "            group, used = [], 0\n        group.append(turn)\n    return len(group)\n"
    ),
    "chinese": (
        "仓库今天早上发出了三个包裹，其中一个地址有误。"
        "请先联系收件人，再决定是否退回或者重新安排配送。"
    ),
}
SMOLLM_COUNTS = {"prose": 41, "json": 155, "code": 68, "chinese": 79}


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_is_within_a_sixth_of_a_real_tokenizer(kind):
    assert estimate_tokens(SAMPLES[kind]) == pytest.approx(SMOLLM_COUNTS[kind], rel=1 / 6)


@pytest.mark.models
def test_the_reference_counts_are_those_of_the_tokenizer():
    from huggingface_hub import hf_hub_download

    count = file_counter(Path(hf_hub_download(SMOLLM, "tokenizer.json")))

    assert {kind: count(text) for kind, text in SAMPLES.items()} == SMOLLM_COUNTS


@pytest.mark.parametrize("character", "x \t=\0\ud83d🙂", ids=ascii)
def test_no_character_is_free(character):
    assert estimate_tokens(character * 6_000) >= 1_000


@given(st.text() | st.sampled_from(list(SAMPLES.values())), st.integers(-5, 60))
def test_shortened_text_fits_and_text_that_fits_is_untouched(text, tokens):
    for shorten in (clip, first_lines):
        short = shorten(text, tokens)
        assert estimate_tokens(short) <= max(tokens, 0)
        assert short == text or estimate_tokens(text) > tokens


def test_small_parts_keep_their_size_and_large_ones_share_the_rest():
    assert fair_shares([500, 10, 300], 210) == [100, 10, 100]


def test_an_operators_tokenizer_is_found_by_name(tmp_path, monkeypatch):
    from tokenizers import Tokenizer, models, pre_tokenizers

    by_word = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    by_word.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    by_word.save(str(tmp_path / "words.json"))
    (tmp_path / "broken.json").write_text("{}")
    monkeypatch.setenv("CUEBOOK_TOKENIZERS", str(tmp_path))

    assert counter("words")("a_1 b_2 c_3") == 3
    with pytest.raises(Refused, match="not a Hugging Face tokenizer"):
        counter("broken")
    with pytest.raises(Refused, match="CUEBOOK_TOKENIZERS"):
        counter("../words")
