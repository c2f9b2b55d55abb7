"""The data card. Its front matter lets `datasets.load_dataset` open the folder by its path."""

import json
from pathlib import Path

from annotation.datasets.kinds import KINDS
from annotation.datasets.manifest import Manifest
from annotation.datasets.recipe import Recipe, recipe_fields
from annotation.datasets.trainers import TRAINERS
from annotation.datasets.trainers.base import Row

DTYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}
PLAIN_MESSAGES = "list: [{name: role, dtype: string}, {name: content, dtype: string}]"


def card_of(manifest: Manifest, typical: Row) -> str:
    from jinja2 import StrictUndefined, Template

    source = Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8")
    template = Template(
        source, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return template.render(
        manifest=manifest,
        recipe=manifest.recipe,
        recipe_json=json.dumps(recipe_fields(manifest.recipe), indent=2),
        kind=KINDS[manifest.recipe.kind],
        trainer=TRAINERS.get(manifest.recipe.format),
        column_types=_column_types(manifest.recipe, typical),
    )


def _column_types(recipe: Recipe, typical: Row) -> dict[str, str]:
    """Left to guess, `datasets` reads an argument such as "2024-05-20" as a timestamp, and fails
    on a column whose first ten megabytes are null."""
    if recipe.format not in ("trl", "jsonl"):
        return {}
    messages = "list: json" if "tools" in typical else PLAIN_MESSAGES
    return {
        name: messages if isinstance(value, list) else f"dtype: {DTYPES[type(value)]}"
        for name, value in typical.items()
    }
