"""The full-text index of turns: FTS5 on SQLite, and hashes of words under GIN on PostgreSQL.

PostgreSQL's own text search forgets positions in long text, so it would miss phrases. It indexes
numbers twice as fast as words, and the words themselves then confirm each match.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any
from zlib import crc32

import msgspec
from django.db import connection
from django.db.models.expressions import RawSQL

from memory.progress import Progress, no_progress
from memory.store.bulk import insert_rows
from memory.store.escapes import readings
from memory.store.id_lists import as_subquery
from memory.store.models.run import MAX_TURN, TURN_BITS, Run, StoredTurn
from memory.store.words import spaced_words, stretches
from memory.transcript import Turn

TURNS_AT_ONCE = 200

Phrase = Sequence[str]
Entry = tuple[int, str]
"""A turn's id and its words."""


def searchable_texts(turn: Turn) -> Iterator[str]:
    for message in turn.messages:
        yield message.speaker
        yield message.reasoning
        yield message.content
        for call in message.tool_calls:
            yield " ".join((call.name, *_strings(call.arguments)))


def words_of_turn(turn: Turn) -> str:
    return spaced_words("\n".join(readings("\n".join(searchable_texts(turn)))))


def add(entries: Sequence[Entry]) -> None:
    """The entries must be in order."""
    if connection.vendor == "sqlite":
        insert_rows("store_search", "rowid, words", entries)
    else:
        insert_rows("store_search", "id, words, hashes, new_hashes", _postgres_rows(entries))


def remove(entries: Sequence[Entry]) -> None:
    """The entries must be all of a run, or its ending."""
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


def rebuild(progress: Progress = no_progress) -> None:
    """Index every stored turn afresh. Migrations call this, so it names its columns."""
    clear()
    done, total, after = 0, StoredTurn.objects.count(), -1
    rows = StoredTurn.objects.order_by("pk").values_list("pk", "number", "messages")
    while batch := list(rows.filter(pk__gt=after)[:TURNS_AT_ONCE]):
        add([(key, words_of_turn(Turn(number, messages))) for key, number, messages in batch])
        done, after = done + len(batch), batch[-1][0]
        progress(done, total, "Search index")


def runs_with(phrases: Sequence[Phrase]) -> RawSQL:
    """The ids of the runs in which one turn holds all of the phrases.

    They are looked up at once, since a page uses its filter in many queries.
    """
    if connection.vendor == "sqlite":
        sql = f"SELECT DISTINCT rowid >> {TURN_BITS} FROM store_search WHERE store_search MATCH %s"
        return as_subquery(_column(sql, _expression(phrases)))
    words = list(chain.from_iterable(phrases))
    ids = _column(
        f"SELECT DISTINCT id >> {TURN_BITS} FROM store_search "
        f"WHERE {'hashes' if words[1:] else 'new_hashes'} @> %s AND words LIKE ALL(%s::text[])",
        _array(_hashes(words)),
        _patterns(phrases),
    )
    return as_subquery(ids)


def turns_with(phrases: Sequence[Phrase], run: Run) -> list[int]:
    """The numbers of a run's turns that hold all of the phrases, in order."""
    span = run.turn_key(0), run.turn_key(MAX_TURN)
    if connection.vendor == "sqlite":
        sql = "SELECT rowid FROM store_search WHERE rowid BETWEEN %s AND %s AND words MATCH %s"
        keys = _column(sql, *span, _expression(phrases))
    else:
        sql = "SELECT id FROM store_search WHERE id BETWEEN %s AND %s AND words LIKE ALL(%s)"
        keys = _column(sql, *span, _patterns(phrases))
    return sorted(key & MAX_TURN for key in keys)


def _postgres_rows(entries: Sequence[Entry]) -> Iterator[tuple[int, str, str, str]]:
    """PostgreSQL reads every row that matches. So a search for one word looks only where that word
    is new to its run, and reads a row for each run and not for each turn."""
    for _, of_one_run in groupby(entries, key=lambda entry: entry[0] >> TURN_BITS):
        seen: set[str] = set()
        for key, text in of_one_run:
            distinct: set[str] = set()
            joined = [""]
            for words in filter(None, map(str.split, stretches(text))):
                distinct.update(words)
                joined.append(" ".join(words))
            new = distinct - seen
            new_hashes = _hashes(new)
            hashes = new_hashes + _hashes(distinct - new)
            yield key, " ".join(joined) + " ", _array(hashes), _array(new_hashes)
            seen |= new


def _hashes(words: Iterable[str]) -> list[int]:
    return [number >> 1 for number in map(crc32, map(str.encode, words))]


def _array(numbers: list[int]) -> str:
    """As text, since the driver is slow to send a long list."""
    return "{" + msgspec.json.encode(numbers).decode()[1:-1] + "}"


def _patterns(phrases: Sequence[Phrase]) -> list[str]:
    """Words hold no punctuation, so here and in an FTS5 expression none needs escaping."""
    return [f"% {' '.join(phrase)} %" for phrase in phrases]


def _expression(phrases: Sequence[Phrase]) -> str:
    return " AND ".join(f'"{" ".join(phrase)}"' for phrase in phrases)


def _column(sql: str, *parameters: Any) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return [value for (value,) in cursor.fetchall()]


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
        yield "null" if value is None else str(value)
