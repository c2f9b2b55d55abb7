"""The half of an import that needs no database, and so can be done by another process."""

import io
from collections.abc import Iterable, Iterator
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
Parcel = tuple[Ready, list[int]]
"""With the identities of its sources, which pickling loses."""


def prepare(result: Result) -> Ready:
    if not isinstance(result, Found):
        return result
    try:
        return Prepared(result, Incoming(result.transcript, storable(result.file), result.line))
    except Refused as refusal:
        return Rejected(result.file, result.line, str(refusal))


def as_parcels(results: Iterable[Result]) -> Iterator[Parcel]:
    """Prepared and fit to pickle. Of an archive, only the whole can still be opened."""
    held: dict[int, Source] = {}  # Or an identity could pass to another source.
    for ready in map(prepare, results):
        if not isinstance(ready, Prepared):
            yield ready, []
            continue
        sources = [ready.found.source, *ready.found.parts]
        held |= {id(one): one for one in sources}
        source, *parts = (
            Source(one.path, one.size, io.BytesIO, one.original) if one.archive else one
            for one in sources
        )
        found = replace(ready.found, source=source, parts=tuple(parts))
        identities = [id(each) for one in sources for each in (one, one.original)]
        yield Prepared(found, ready.incoming), identities


def from_parcels(parcels: Iterable[Parcel]) -> Iterator[Ready]:
    """The runs of one file share one source again."""
    known: dict[int, Source] = {}

    def shared(source: Source, own: int, originals: int) -> Source:
        original = known.setdefault(originals, source.original)
        return known.get(own) or known.setdefault(own, replace(source, archive=original))

    for ready, identities in parcels:
        if isinstance(ready, Prepared):
            sent = ready.found.source, *ready.found.parts
            source, *parts = map(shared, sent, identities[::2], identities[1::2])
            yield Prepared(replace(ready.found, source=source, parts=tuple(parts)), ready.incoming)
        else:
            yield ready
