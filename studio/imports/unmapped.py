"""Files that a mapping might read: keeping them, and trying a mapping on one."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from memory.errors import Refused
from memory.files.archives import is_archive, members
from memory.files.parquet import PARQUET_MAGIC, parquet_records
from memory.files.records import Broken, Record, read_records
from memory.files.results import Found, Rejected, Skipped
from memory.files.sources import DAMAGE, Source, describe
from memory.files.tables import is_table, table_records
from memory.formats import parse_mapping, read_sources, unknown
from memory.formats.mappings import as_expression
from memory.progress import Progress
from memory.store.models import Project, SourceFile
from memory.store.originals import as_source, keep_originals
from memory.text.storable import storable, storable_value

PREVIEWED_RUNS = 3
SAMPLE_RECORDS, SAMPLE_ITEMS, SAMPLE_FIELDS, SAMPLE_DEPTH, SAMPLE_TEXT = 4, 5, 40, 8, 160
SAMPLE_LENGTH = 20_000


def may_need_mapping(result: Rejected | Skipped) -> bool:
    is_stray = result.reason == unknown.NOT_A_RUN
    return is_stray or ("mapping" in result.reason and not result.reason.startswith("read as"))


def keep_unmapped(
    project: Project,
    files: Collection[str],
    given: Mapping[str, Source],
    runs_in: Mapping[PurePosixPath, list[int]],
    progress: Progress,
) -> list[dict[str, Any]]:
    """Keep these files as originals, so that nobody has to send them again."""
    kept: dict[str, dict[str, Any]] = {}
    for file in files:
        around = (str(name) for name in (PurePosixPath(file), *PurePosixPath(file).parents))
        name = next((name for name in around if name in given), None)
        if name is None or name in kept:
            continue
        with suppress(*DAMAGE):
            [original] = keep_originals(project, [given[name]], progress)
            # Deleting a run must find every copy of its text.
            original.also_holds.add(*runs_in.get(given[name].path, ()))
            member = file.removeprefix(name).removeprefix("/")
            kept[name] = {
                "file": storable(file),
                "original": original.pk,
                "member": storable(member),
            }
    return list(kept.values())


class MappingPreview(NamedTuple):
    found: list[Found]
    problems: list[Rejected | Skipped]


def preview(original: SourceFile, member: str, text: str) -> MappingPreview:
    mapping = parse_mapping(storable(text))
    with _opened(original, member) as source:
        first = list(islice(read_sources([source], mappings=[mapping]), PREVIEWED_RUNS))
    found = [result for result in first if isinstance(result, Found)]
    return MappingPreview(found, [result for result in first if not isinstance(result, Found)])


def first_records(original: SourceFile, member: str) -> list[Any]:
    with _opened(original, member) as source, source.open() as stream:
        head = stream.peek(512)
        records: Iterator[Record | Broken]
        if head.startswith(PARQUET_MAGIC):
            records = parquet_records(source, lambda _: None)
        else:
            records = table_records(stream) if is_table(source.name, head) else read_records(stream)
        sound = (record.value for record in records if isinstance(record, Record))
        return list(islice(sound, SAMPLE_RECORDS))


def sample_of(records: list[Any]) -> str:
    """The layout, with little of the text. One record shows it, unless each is one message."""
    shown = records[:1] if records and _longest_list(records[0]) else records
    written = (
        json.dumps(storable_value(_shortened(one)), indent=2, ensure_ascii=False, default=str)
        for one in shown
    )
    return storable("\n".join(written)[:SAMPLE_LENGTH])


def first_guess(records: list[Any]) -> str:
    """Something to edit. It never guesses which role is the agent's."""
    guess: dict[str, Any] = {}
    messages = records
    if records and (longest := _longest_list(records[0])):
        guess["messages"], messages = as_expression(longest[0]) or "@", longest[1]
    texts = [
        (name, value)
        for message in messages[:200]
        if isinstance(message, dict)
        for name, value in message.items()
        if isinstance(value, str)
    ]
    lengths: Counter[str] = Counter()
    for name, value in texts:
        lengths[name] += len(value) * (1 + value.count(" "))
    for content, _ in lengths.most_common(1):
        short = Counter(name for name, value in texts if name != content and len(value) <= 30)
        kinds = Counter(name for name, _ in set(texts))
        if short:
            role = max(short, key=lambda name: (short[name], kinds[name] > 1, -kinds[name]))
            names = dict.fromkeys(value[:40] for name, value in texts if name == role)
            guess["role"] = as_expression((role,))
            usual = {"system", "user", "assistant", "tool"}
            guess["roles"] = dict.fromkeys([name for name in names if name not in usual][:8], "?")
        guess["content"] = as_expression((content,))
    return storable(json.dumps(guess or {"messages": ""}, indent=2, ensure_ascii=False))


@contextmanager
def _opened(original: SourceFile, member: str) -> Iterator[Source]:
    source: Source = as_source(original)
    wanted = source.path / member
    try:
        with ExitStack() as stack:
            while source.path != wanted:
                with source.open() as stream:
                    head = stream.peek(512)
                inside = members(source, head, stack) if is_archive(head) else []
                if not (around := [one for one in inside if wanted.is_relative_to(one.path)]):
                    raise Refused(f"{original.name} no longer holds {member}.")
                source = around[0]
            yield source
    except DAMAGE as error:
        raise Refused(f"{original.name}: {describe(error)}") from error


Place = tuple[str | int, ...]


def _longest_list(value: Any, path: Place = ()) -> tuple[Place, list[Any]] | None:
    if isinstance(value, list):
        return (path, value) if value and isinstance(value[0], dict) else None
    if not isinstance(value, dict) or len(path) >= SAMPLE_DEPTH:
        return None
    found = filter(None, (_longest_list(inner, (*path, name)) for name, inner in value.items()))
    return max(found, key=lambda one: len(one[1]), default=None)


def _shortened(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return value if len(value) <= SAMPLE_TEXT else value[:SAMPLE_TEXT] + "…"
    if depth >= SAMPLE_DEPTH and isinstance(value, dict | list):
        return "…"
    if isinstance(value, dict):
        return {
            name: _shortened(one, depth + 1) for name, one in islice(value.items(), SAMPLE_FIELDS)
        }
    if isinstance(value, list):
        more = [f"… {len(value) - SAMPLE_ITEMS:,} more"] if len(value) > SAMPLE_ITEMS else []
        return [_shortened(one, depth + 1) for one in value[:SAMPLE_ITEMS]] + more
    return value
