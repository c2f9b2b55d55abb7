"""Writes a dataset's folder: its rows, card and manifest, and what its trainer needs besides."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from annotation.datasets import label_rows, reward
from annotation.datasets.card import card_of
from annotation.datasets.counts import DatasetCounts
from annotation.datasets.describing import Provenance, manifest_of
from annotation.datasets.files import ROW_FILES, RowFile
from annotation.datasets.kinds import LABELS, checked, what_it_needs
from annotation.datasets.manifest import MANIFEST, FileEntry, Manifest
from annotation.datasets.recipe import Recipe
from annotation.datasets.rows import Finished, Material, rows_of
from annotation.datasets.split import SPLITS
from annotation.datasets.trainers import TRAINERS
from annotation.datasets.trainers.base import Row
from memory.errors import Refused

FILE_NAMES = (
    *(f"{split}.{suffix}" for split in SPLITS for suffix in ("jsonl", "parquet")),
    *(f"{LABELS}.{suffix}" for suffix in ROW_FILES),
    *("sources.csv", "dataset_info.json", "reward.py", "README.md", MANIFEST),
)
"""Every name that a dataset of any kind can have in its folder: rows first, the manifest last."""


class Empty(Refused):
    def __init__(self, recipe: Recipe, dropped: dict[str, int]) -> None:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in dropped.items())
        super().__init__(
            f"The {recipe.kind} dataset would have no rows, so nothing was written. "
            + (f"Left out: {reasons}. " if reasons else "")
            + what_it_needs(recipe)
        )
        self.dropped = dropped


def build(
    materials: Iterable[Material], recipe: Recipe, folder: Path, provenance: Provenance
) -> Manifest:
    """Write into an empty `folder`, holding one run in memory at a time."""
    recipe, tally = checked(recipe), DatasetCounts()
    rows = (row for material in materials for row in rows_of(material, recipe, tally))
    typical = _write_rows(rows, recipe, folder)
    manifest = manifest_of(provenance, recipe, tally)
    if not manifest.rows:
        raise Empty(recipe, manifest.dropped)

    for name, text in {"README.md": card_of(manifest, typical), **_companions(manifest)}.items():
        (folder / name).write_bytes(text.encode())
    files = tuple(_entry(path, tally) for path in sorted(folder.iterdir()))
    manifest = replace(manifest, files=files)
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    return manifest


def _write_rows(rows: Iterable[Finished], recipe: Recipe, folder: Path) -> Row:
    """Returns a row that shows the columns, which even an empty Parquet file has to name."""
    files: dict[str, RowFile] = {}
    typical: Row = {}
    with ExitStack() as stack:
        for finished in rows:
            if not files:
                typical = finished.row if finished.example else label_rows.TYPICAL
                for stem, suffix, columns in _layout(recipe, finished):
                    file = ROW_FILES[suffix](folder / f"{stem}.{suffix}", columns)
                    files[stem] = stack.enter_context(closing(file))
            files[finished.split].write(finished.row)
            if "sources" in files:
                files["sources"].write(_source_row(finished))
    return typical


def _layout(recipe: Recipe, first: Finished) -> list[tuple[str, str, dict]]:
    if recipe.kind == LABELS:
        return [(LABELS, recipe.format, label_rows.TYPICAL)]
    trainer = TRAINERS[recipe.format]
    layout = [(split, trainer.suffix, first.row) for split in SPLITS]
    return layout if trainer.extra_columns else [*layout, ("sources", "csv", _source_row(first))]


def _source_row(finished: Finished) -> dict:
    example = finished.example
    assert example
    return {"split": finished.split, "line": example.index + 1, **example.source.columns()}


def _companions(manifest: Manifest) -> dict[str, str]:
    recipe = manifest.recipe
    if recipe.kind == LABELS:
        return {}
    splits = [split for split, rows in manifest.splits.items() if rows]
    files = TRAINERS[recipe.format].extra_files(recipe, splits)
    if recipe.kind == "rl":
        files["reward.py"] = Path(reward.__file__).read_text(encoding="utf-8")
    return files


def _entry(path: Path, tally: DatasetCounts) -> FileEntry:
    rows = tally.rows[path.stem] if path.stem in (*SPLITS, LABELS) else None
    return FileEntry(path.name, path.stat().st_size, hash_of(path), rows)


def hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
