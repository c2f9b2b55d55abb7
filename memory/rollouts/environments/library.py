"""Documents that an agent can search and visit."""

import re
import sqlite3
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from memory.rollouts.answers import ANSWER_FORM, is_right

RESULTS = 5
PART_CHARACTERS = 6_000
SNIPPET_WORDS = 16
MAX_QUERY_WORDS = 64

# These scripts put no space between words, so each character is indexed as a word.
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]")
_SEPARATOR = "\u200b"

INSTRUCTIONS = (
    "You answer a question from a library of documents. Find documents with `search`, and read "
    f"them with `visit`. Rely on the documents alone.\n\n{ANSWER_FORM}"
)


def _tool(name: str, description: str, required: str, **properties: Any) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": [required]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = (
    _tool("search", "List the documents that best match some words.", "query",
          query={"type": "string"}),
    _tool("visit", "Read a document. A long one comes in parts, numbered from 1.", "document",
          document={"type": "string", "description": "The name that `search` gave."},
          part={"type": "integer"}),
)  # fmt: skip


class Library:
    """Texts by name, ranked by SQLite's BM25."""

    def __init__(
        self, documents: Mapping[str, str], searched: Mapping[str, str] | None = None
    ) -> None:
        """`searched` is what a search finds of each document, where that is not all of it."""
        self.documents = documents
        self._lock = threading.Lock()
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute("CREATE VIRTUAL TABLE parts USING fts5(name, part UNINDEXED, text)")
        self._index.executemany(
            "INSERT INTO parts VALUES (?, ?, ?)", _indexed(searched or documents)
        )

    def __del__(self) -> None:
        self._index.close()

    def search(self, query: str) -> str:
        words = re.findall(r"\w+", _spaced(query))[:MAX_QUERY_WORDS]
        if not words:
            raise ValueError("The query has no words.")
        with self._lock:
            hits = self._index.execute(
                "SELECT name, part, snippet(parts, 2, '', '', '…', ?) FROM parts "
                "WHERE parts MATCH ? ORDER BY bm25(parts, 5, 0, 1), rowid LIMIT ?",
                (SNIPPET_WORDS, " OR ".join(f'"{word}"' for word in words), RESULTS),
            ).fetchall()
        return "\n".join(_hit_line(*hit) for hit in hits) or "No document matches."

    def visit(self, name: str, part: int = 1) -> str:
        if name not in self.documents:
            raise ValueError(f"There is no document named {name!r}. Use a name from `search`.")
        parts = _parts(self.documents[name])
        if not 1 <= part <= len(parts):
            raise ValueError(f"{name} has parts 1 to {len(parts)}.")
        return parts[part - 1] + (f"\n[part {part} of {len(parts)}]" if len(parts) > 1 else "")


class LibraryEpisode(Struct, frozen=True):
    """An episode in a library. Nothing that the agent does changes it, so it is its own fork."""

    library: Library
    answers: tuple[str, ...]

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        match tool, arguments:
            case "search", {"query": str(query)}:
                return self.library.search(query)
            case "visit", {"document": str(name)} if str(arguments.get("part") or 1).isdecimal():
                return self.library.visit(name, int(arguments.get("part") or 1))
        raise ValueError(
            "The tools are search(query: text) and visit(document: text, part: number)."
        )

    def grade(self, answer: str) -> float:
        return float(is_right(answer, self.answers))

    def fork(self) -> "LibraryEpisode":
        return self


def _indexed(documents: Mapping[str, str]) -> Iterable[tuple[str, int, str]]:
    for name, text in documents.items():
        for number, part in enumerate(_parts(text), 1):
            yield name, number, _spaced(part)


def _parts(text: str) -> list[str]:
    starts = range(0, max(len(text), 1), PART_CHARACTERS)
    return [text[start : start + PART_CHARACTERS] for start in starts]


def _spaced(text: str) -> str:
    return _UNSPACED.sub(rf"{_SEPARATOR}\g<0>{_SEPARATOR}", text)


def _hit_line(name: str, part: int, snippet: str) -> str:
    where = f"{name} (part {part})" if part > 1 else name
    return f"- {where}: {' '.join(snippet.replace(_SEPARATOR, '').split())}"
