"""Search and visit, over a user's folder of documents and file of questions."""

import csv
import io
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from memory.errors import Refused
from memory.rollouts.environments.base import Task
from memory.rollouts.environments.library import INSTRUCTIONS, TOOLS, Library, LibraryEpisode
from memory.text.storable import storable

SUFFIXES = (".txt", ".md", ".markdown", ".rst")
MAX_FOLDER_BYTES = 200_000_000
MAX_QUESTIONS_BYTES = 20_000_000


class Documents:
    instructions = INSTRUCTIONS
    tools = TOOLS

    def __init__(self, folder: str, questions: str) -> None:
        self._folder = Path(folder).expanduser()
        self._paths = _document_paths(self._folder)
        self._tasks = read_questions(Path(questions).expanduser())

    def tasks(self) -> list[Task]:
        return self._tasks

    def start(self, task_id: str) -> LibraryEpisode:
        task = next(task for task in self._tasks if task.id == task_id)
        return LibraryEpisode(self._library, task.answers)

    @cached_property
    def _library(self) -> Library:
        names = (path.relative_to(self._folder).as_posix() for path in self._paths)
        return Library(dict(zip(names, map(_read, self._paths), strict=True)))


def _document_paths(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise Refused(f"{folder} is not a folder. Name the folder that holds the documents.")
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.resolve().is_relative_to(folder.resolve())
    )
    if not paths:
        raise Refused(f"{folder} has no documents. Add files that end in {', '.join(SUFFIXES)}.")
    if sum(path.stat().st_size for path in paths) > MAX_FOLDER_BYTES:
        raise Refused(
            f"{folder} holds over {MAX_FOLDER_BYTES // 10**6} MB of documents. Use a part of it, "
            "or plug in an environment with a search service of its own."
        )
    return paths


def read_questions(path: Path) -> list[Task]:
    """JSON Lines, a JSON list or CSV, with `question`, `answer`, and maybe `id` and `group`."""
    if path.is_file() and path.stat().st_size > MAX_QUESTIONS_BYTES:
        raise Refused(f"{path} is over {MAX_QUESTIONS_BYTES // 10**6} MB. Use fewer questions.")
    tasks = [
        _task(row, str(number), f"{path}, {where}")
        for number, (where, row) in enumerate(_rows(path), 1)
    ]
    if not tasks:
        raise Refused(f"{path} has no questions. Add rows with a `question` and an `answer`.")
    return tasks


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    text, where = _read(path), "line 1"
    try:
        if path.suffix.lower() == ".csv":
            reader = csv.DictReader(io.StringIO(text.lstrip()), strict=True)
            for row in reader:
                where = f"line {reader.line_num}"
                if None in row:
                    raise csv.Error("it has more cells than the heading")
                if any(cell and cell.strip() for cell in row.values()):
                    yield where, row
        elif text.lstrip().startswith("["):
            yield from ((f"item {n}", row) for n, row in enumerate(msgspec.json.decode(text), 1))
        else:
            for number, line in enumerate(text.split("\n"), 1):
                where = f"line {number}"
                if line.strip():
                    yield where, msgspec.json.decode(line)
    except (csv.Error, msgspec.DecodeError, RecursionError) as error:
        raise Refused(
            f"{path}, {where}: {error}. Use JSON Lines, a JSON list, or CSV with commas."
        ) from error


def _task(row: Any, default_id: str, where: str) -> Task:
    cells = {key.strip().lower(): cell for key, cell in row.items()} if type(row) is dict else {}
    given = cells.get("answer", cells.get("answers"))
    answers = tuple(filter(None, map(_text, given if isinstance(given, list) else [given])))
    if not (question := _text(cells.get("question"))) or not answers:
        raise Refused(f"{where}: a `question` and an `answer` are both needed. Fill them in.")
    return Task(_text(cells.get("id")) or default_id, question, _text(cells.get("group")), answers)


def _text(cell: Any) -> str:
    return storable(str(cell).strip()) if isinstance(cell, str | int | float) else ""


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refused(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}. Check the path.") from error
