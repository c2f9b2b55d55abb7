"""The data card. Its front matter lets `datasets.load_dataset` open the folder by its path."""

import json
from pathlib import Path

from annotation.datasets.kinds import KINDS
from annotation.datasets.manifest import Manifest
from annotation.datasets.recipe import recipe_fields
from annotation.datasets.trainers import TRAINERS


def card_of(manifest: Manifest) -> str:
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
    )
