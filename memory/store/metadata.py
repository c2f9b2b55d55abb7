"""What lists need from a log's metadata: the cost, the duration, and values to filter by."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from memory.files.json_values import Json, number
from memory.store.models import MetadataValue, Run
from memory.store.models.run import MAX_METADATA_LENGTH
from memory.transcript import Transcript

COSTS = ("cost", "cost_usd", "total_cost", "total_cost_usd")
UNITS_PER_SECOND = {"duration": 1, "duration_s": 1, "duration_seconds": 1, "duration_ms": 1000}
VALUES_PER_RUN = 40


def measures(log: Transcript) -> dict[str, float | None]:
    """The `cost` and `duration` columns. Neither is ever estimated from tokens."""
    costs = (_amount(log.metadata.get(name)) for name in COSTS)
    return {"cost": next((c for c in costs if c is not None), None), "duration": _duration(log)}


def _duration(log: Transcript) -> float | None:
    for name, units in UNITS_PER_SECOND.items():
        if (amount := _amount(log.metadata.get(name))) is not None:
            return amount / units
    times = [m.timestamp.timestamp() for turn in log.turns for m in turn.messages if m.timestamp]
    return max(times) - min(times) or None if times else None


def _amount(value: Any) -> float | None:
    amount = None if isinstance(value, bool) else number(value)
    return amount if amount is not None and amount >= 0 else None


def index_metadata(runs: Sequence[tuple[Run, Json]]) -> None:
    MetadataValue.objects.bulk_create(
        MetadataValue(run_id=run.pk, name=name, value=value)
        for run, metadata in runs
        for name, value in list(_short_values(metadata))[:VALUES_PER_RUN]
    )


def _short_values(metadata: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    """One level of nesting is followed, as `config.temperature`. A list gives each of its items."""
    for key, value in metadata.items():
        name = prefix + key
        if isinstance(value, dict) and not prefix:
            yield from _short_values(value, f"{key}.")
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | int | float):
                text = item.strip() if isinstance(item, str) else json.dumps(item)
                if name and text and max(len(name), len(text)) <= MAX_METADATA_LENGTH:
                    yield name, text
