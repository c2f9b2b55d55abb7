"""The half of an import that needs no database, and so can be done by another process."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from memory.errors import Refused
from memory.files.results import Found, Rejected, Result, Skipped
from memory.files.sources import Source
from memory.store.matching import Incoming
from memory.text.storable import storable


class Prepared(NamedTuple):
    found: Found
    incoming: Incoming


Ready = Prepared | Rejected | Skipped
Parcel = tuple[Result, Incoming | None, list[int]]
"""With the identities of its sources, which pickling loses."""


def prepare(result: Result) -> Ready:
    if not isinstance(result, Found):
        return result
    try:
        return Prepared(result, Incoming(result.transcript, storable(result.file), result.line))
    except Refused as refusal:
        return Rejected(result.file, result.line, str(refusal))


def as_parcels(results: Iterable[Result], has_time: Callable[[], bool]) -> Iterator[Parcel]:
    """Fit to pickle, and prepared when this process `has_time`, so that neither process idles.

    Of an archive, only the whole can still be opened.
    """
    held: dict[int, Source] = {}  # Or an identity could pass to another source.
    for result in results:
        ready = prepare(result) if has_time() else result
        found, incoming = ready if isinstance(ready, Prepared) else (ready, None)
        if not isinstance(found, Found):
            yield found, None, []
            continue
        sources = [found.source, *found.parts]
        held |= {id(one): one for one in sources}
        source, *parts = (
            Source(one.path, one.size, io.BytesIO, one.original) if one.archive else one
            for one in sources
        )
        identities = [id(each) for one in sources for each in (one, one.original)]
        yield replace(found, source=source, parts=tuple(parts)), incoming, identities


def from_parcels(parcels: Iterable[Parcel]) -> Iterator[Result | Prepared]:
    """The runs of one file share one source again."""
    known: dict[int, Source] = {}

    def shared(source: Source, own: int, originals: int) -> Source:
        original = known.setdefault(originals, source.original)
        return known.get(own) or known.setdefault(own, replace(source, archive=original))

    for result, incoming, identities in parcels:
        if isinstance(result, Found):
            sent = result.source, *result.parts
            source, *parts = map(shared, sent, identities[::2], identities[1::2])
            found = replace(result, source=source, parts=tuple(parts))
            yield Prepared(found, incoming) if incoming else found
        else:
            yield result
