"""A dataset's rows and lengths, as the page shows them."""

from typing import Any, NamedTuple

import msgspec

from annotation.datasets.manifest import Manifest
from annotation.datasets.rows import Finished
from memory.text.tokens import clip
from memory.transcript import Message

SHOWN_TOKENS = 3_000
SHOWN_MESSAGES = 12


class Lengths(NamedTuple):
    up_to: str
    rows: int
    percent: int
    """Of the commonest length's rows."""


def length_bars(manifest: Manifest) -> list[Lengths]:
    most = max(manifest.lengths.values(), default=1)
    return [
        Lengths(f"{bound // 1024}K" if bound >= 1024 else str(bound), rows, 100 * rows // most)
        for bound, rows in sorted(manifest.lengths.items())
    ]


def sample(finished: Finished) -> dict[str, Any]:
    written = msgspec.json.format(msgspec.json.encode(finished.row)).decode()
    shown: dict[str, Any] = {"row": finished.row, "written": clip(written, 2 * SHOWN_TOKENS)}
    if example := finished.example:
        shown |= {
            "source": example.source,
            "split": finished.split,
            "desirable": example.desirable,
            "prompt": _transcript(example.prompt[-SHOWN_MESSAGES:]),
            "reply": _transcript(example.reply),
            "rejected": _transcript(example.rejected),
        }
    return shown


def _transcript(messages: tuple[Message, ...]) -> str:
    if len(messages) == 1:
        return clip(messages[0].text, SHOWN_TOKENS)
    return clip("\n\n".join(f"{m.role.upper()}\n{m.text}" for m in messages), SHOWN_TOKENS)
