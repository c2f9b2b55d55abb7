"""Whatever a file holds, reading it gives runs or a clear rejection, and never a traceback."""

import io
import json
import random
from pathlib import PurePosixPath

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.files.sources import Source
from memory.formats import Found, read_sources
from memory.formats.atif_export import to_atif
from memory.formats.readers import cuebook
from memory.transcript import Transcript
from tests.support import logs

SAMPLES = {name: content for name, (_, content, _) in logs.LOGS.items()}
SAMPLES |= {"who-and-when": logs.who_and_when(), "magentic": logs.team()}
CHANGES_TRIED = 300
ODD_VALUES = [None, True, -1, 1e308, 10**30, "", "\0\ud800", [], [[], {}], {}, {"type": []}]


def check(content):
    results = list(
        read_sources([Source(PurePosixPath("a.json"), len(content), lambda: io.BytesIO(content))])
    )
    assert results
    for result in results:
        if isinstance(result, Found):
            stored = msgspec.json.encode(result.transcript)
            assert b"\\u0000" not in stored.replace(b"\\\\", b"")
            msgspec.json.decode(stored, type=Transcript)
            msgspec.json.encode(to_atif(result.transcript))
        else:
            assert result.reason.encode()
    return results


def with_one_change(value, odd):
    """Copies of `value` with each part in turn replaced, and with each field left out."""
    yield odd
    if isinstance(value, dict):
        for key, inner in value.items():
            if odd is None:
                yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: changed} for changed in with_one_change(inner, odd))
    elif isinstance(value, list):
        for n, inner in enumerate(value[:3]):
            yield from ([*value[:n], c, *value[n + 1 :]] for c in with_one_change(inner, odd))


@pytest.mark.parametrize("name", SAMPLES)
def test_any_part_of_a_log_may_be_missing_or_of_another_type(name):
    changes = [changed for odd in ODD_VALUES for changed in with_one_change(SAMPLES[name], odd)]
    for changed in random.Random(0).sample(changes, min(len(changes), CHANGES_TRIED)):
        check(json.dumps(changed).encode())


def test_any_part_of_cuebooks_own_format_may_be_too():
    for name in ("sam", "who-and-when"):
        [found] = check(json.dumps(SAMPLES[name]).encode())
        for odd in ODD_VALUES:
            for changed in with_one_change(json.loads(cuebook.write(found.transcript)), odd):
                check(json.dumps(changed).encode())


@settings(max_examples=200)
@given(
    st.sampled_from(list(SAMPLES.values())),
    st.integers(0, 2000),
    st.integers(0, 2000),
    st.binary(max_size=6),
)
def test_any_stretch_of_a_file_may_be_overwritten(sample, start, length, junk):
    for text in (json.dumps(sample, indent=1), logs.json_lines([sample, sample])):
        check(text.encode()[:start] + junk + text.encode()[start + length :])


@given(st.sampled_from([b"", b"[", b"{", b"\x1f\x8b", b"PK\x03\x04", b"\xff\xfe"]), st.binary())
def test_a_file_may_be_any_bytes(opening, rest):
    check(opening + rest)


@given(st.text(st.characters(exclude_characters="\0<", exclude_categories=["Cs"]), min_size=1))
def test_any_text_comes_through_unchanged(words):
    line = json.dumps({"messages": [logs.message("user", words)]}, ensure_ascii=False)
    results = check(f"{line}\n{line}\n".encode())
    assert [found.transcript.turns[0].text for found in results] == [words, words]
