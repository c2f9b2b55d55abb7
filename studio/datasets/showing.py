"""A dataset's rows and lengths, as the page shows them."""

from typing import Any

import msgspec

from annotation.datasets.manifest import Manifest
from annotation.datasets.rows import Finished
from memory.text.tokens import clip
from memory.transcript import Message
from studio.web.charts import Chart

SHOWN_TOKENS = 3_000
SHOWN_MESSAGES = 12


def length_chart(manifest: Manifest) -> Chart | None:
    if not manifest.lengths:
        return None
    powers = range(min(manifest.lengths).bit_length() - 2, max(manifest.lengths).bit_length() + 1)
    bounds = [1 << power for power in powers]
    bars = {
        "type": "bar",
        "x": [f"≤{bound // 1024}K" if bound >= 1024 else f"≤{bound}" for bound in bounds],
        "y": [manifest.lengths.get(bound, 0) for bound in bounds],
        "hovertemplate": "%{y:,} rows<extra></extra>",
    }
    steps = {"dtick": 1} if max(manifest.lengths.values()) < 6 else {}
    layout = {
        "xaxis": {"title": {"text": "Estimated tokens"}, "type": "category"},
        "yaxis": {"title": {"text": "Rows"}, **steps},
    }
    return Chart("Length of rows", [bars], layout, height=190)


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
