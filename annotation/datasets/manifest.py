"""What a dataset holds and how it was made. It has no date, so equal inputs give equal bytes."""

from msgspec import Struct

from annotation.datasets.recipe import Recipe

MANIFEST = "manifest.json"


class FileEntry(Struct, frozen=True):
    name: str
    bytes: int
    sha256: str
    rows: int | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    project: str
    synthetic: bool
    recipe: Recipe
    rows: int
    splits: dict[str, int]
    tasks: dict[str, int]
    files: tuple[FileEntry, ...] = ()
    calls: dict[str, int]
    """Rows by memory call, or by kind of label."""
    authors: dict[str, int]
    flags: dict[str, int]
    undesirable: int
    """For `kto`: how many rows are replies to avoid."""
    dropped: dict[str, int]
    scrubbed: int
    """How many credentials and addresses were replaced."""
    lengths: dict[int, int]
    longest_row_tokens: int
    max_length: int
    command: str
    warnings: tuple[str, ...]
    merge_rule: str
    split_rule: str
    runs: tuple[int, ...]
    """The runs that gave a row."""
    label_versions: dict[int, int]
    """The version of every label that was read, by the label's id."""
