"""What changed from one version of a dataset to the next."""

from collections.abc import Iterator, Mapping

from annotation.datasets.manifest import Manifest
from annotation.datasets.recipe import recipe_fields
from memory.llm.call_text import to_json


def changes(before: Manifest, after: Manifest) -> list[str]:
    """A phrase for each difference. None at all means that the files are identical."""
    if before.files and before.files == after.files:
        return []
    found = [
        *_counts({"rows": before.rows}, {"rows": after.rows}, "{}"),
        *_counts(before.calls, after.calls, "{} rows"),
        *changed_inputs(before, after),
    ]
    return found or (["the same counts, with other contents"] if after.files else [])


def changed_inputs(before: Manifest, after: Manifest) -> list[str]:
    return [*_labels(before.label_versions, after.label_versions), *_recipe(before, after)]


def _counts(before: Mapping[str, int], after: Mapping[str, int], name: str) -> Iterator[str]:
    for key in dict.fromkeys((*after, *before)):
        old, new = before.get(key, 0), after.get(key, 0)
        if old != new:
            yield f"{name.format(key)}: {old:,} → {new:,}"


def _labels(before: Mapping[int, int], after: Mapping[int, int]) -> Iterator[str]:
    counts = {
        "added": len(after.keys() - before.keys()),
        "edited": sum(before[label] != after[label] for label in before.keys() & after.keys()),
        "gone": len(before.keys() - after.keys()),
    }
    for change, count in counts.items():
        if count:
            yield f"{count:,} {'label' if count == 1 else 'labels'} {change}"


def _recipe(before: Manifest, after: Manifest) -> Iterator[str]:
    old = recipe_fields(before.recipe)
    for name, value in recipe_fields(after.recipe).items():
        if old[name] != value:
            yield f"{name}: {to_json(old[name])} → {to_json(value)}"
