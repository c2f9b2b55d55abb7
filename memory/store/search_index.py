"""The full-text index of turns: FTS5 on SQLite, and an array of words under GIN on PostgreSQL.

PostgreSQL's own text search forgets positions in long text, so it would miss phrases.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db import connection

from memory.store.words import spaced_words
from memory.transcript import Turn

Phrase = Sequence[str]
Entry = tuple[int, str]
"""A turn's id and its words."""


def searchable_texts(turn: Turn) -> Iterator[str]:
    for message in turn.messages:
        yield message.reasoning
        yield message.content
        for call in message.tool_calls:
            yield " ".join((call.name, *_strings(call.arguments)))


def words_of_turn(turn: Turn) -> str:
    return spaced_words("\n".join(searchable_texts(turn)))


def add(entries: Sequence[Entry]) -> None:
    key = "rowid"
    if connection.vendor != "sqlite":
        key, entries = "id", [(turn, " ".join(words.split())) for turn, words in entries]
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO store_search ({key}, words) VALUES (%s, %s)", entries)


def remove(entries: Sequence[Entry]) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            # The table keeps no copy of the words, so it has to be told which ones to forget.
            cursor.executemany(
                "INSERT INTO store_search (store_search, rowid, words) VALUES ('delete', %s, %s)",
                entries,
            )
        else:
            cursor.execute("DELETE FROM store_search WHERE id = ANY(%s)", [[e[0] for e in entries]])


def clear() -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("INSERT INTO store_search (store_search) VALUES ('delete-all')")
        else:
            cursor.execute("DELETE FROM store_search")


def matching(phrases: Sequence[Phrase], *, in_one_run: bool = False) -> tuple[str, list[Any]]:
    """SQL, with its parameters, for the `id` of each turn that holds all of the phrases.

    `in_one_run` gives a form that is quick once the caller has narrowed it to a range of ids.
    """
    if connection.vendor == "sqlite":
        expression = " AND ".join(f'"{" ".join(phrase)}"' for phrase in phrases)
        return "SELECT rowid AS id FROM store_search WHERE store_search MATCH %s", [expression]
    if in_one_run:
        sql = "SELECT id FROM store_search WHERE string_to_array(words, ' ') @> %s::text[]"
    else:
        sql = "SELECT id FROM store_turns_with(%s::text[]) WHERE true"
    runs_of_words = [f" {' '.join(phrase)} " for phrase in phrases if len(phrase) > 1]
    sql += " AND strpos(' ' || words || ' ', %s) > 0" * len(runs_of_words)
    return sql, [[word for phrase in phrases for word in phrase], *runs_of_words]


def _strings(value: Any) -> Iterator[str]:
    """Arguments as they read: in JSON text, the `n` of a line break would join the next word."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    else:
        yield str(value)
