"""A file's surroundings: the only way for a reader to reach another file."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import Any

from memory.files.json_values import Json, mapping
from memory.files.side_files import load_json
from memory.files.sources import Source
from memory.formats.mappings import Mapping
from memory.grades.reports import Grades
from memory.grades.scales import Scales


class Folder:
    """All the files that were given."""

    def __init__(
        self,
        sources: Iterable[Source],
        beside: Iterable[Source] = (),
        mappings: Sequence[Mapping] = (),
    ) -> None:
        self.mappings = mappings
        self.sources = {source.path: source for source in sources}
        self.beside = beside
        """Files next to those that were named one by one, in which only grades are looked for."""
        self.absorbed: dict[PurePosixPath, str] = {}
        """Files that were read as part of another, with that one's name."""

        self.callers: dict[str, str] = {}
        """The call that started each sub-agent, as learnt from the parents read so far."""
        self.load = lru_cache(maxsize=2)(load_json)
        """Every sample of a log asks for the same header."""

    @cached_property
    def grades(self) -> Grades:
        return Grades([*self.sources.values(), *self.beside])

    @cached_property
    def scales(self) -> Scales:
        return Scales(self.sources.values())

    @cached_property
    def names_in(self) -> dict[PurePosixPath, list[str]]:
        names = defaultdict(list)
        for path in self.sources:
            names[path.parent].append(path.name)
        return names


@dataclass(frozen=True)
class LogFile:
    folder: Folder
    source: Source
    parts: list[Source] = field(default_factory=list)
    """What has been absorbed, by this file or by those that it absorbed."""

    def neighbour(self, reference: str) -> "LogFile | None":
        """The file at a relative path, if it is among those given."""
        path = posixpath.normpath(posixpath.join(self.source.path.parent, reference))
        found = (self.folder.sources.get(PurePosixPath(path + end)) for end in ("", ".gz", ".zst"))
        return next((LogFile(self.folder, source, self.parts) for source in found if source), None)

    def load(self, reference: str) -> Any:
        """A neighbour's JSON, or None."""
        neighbour = self.neighbour(reference)
        return self.folder.load(neighbour.source) if neighbour else None

    def absorb(self, reference: str, fits: Callable[[Json], bool]) -> "tuple[Json, LogFile] | None":
        """Load a neighbour as part of this file's run. It is then never read again."""
        other = self.neighbour(reference)
        if (
            other is None
            or other.source is self.source
            or other.source.path in self.folder.absorbed
        ):
            return None
        if not fits(value := mapping(load_json(other.source))):
            return None
        self.folder.absorbed.setdefault(self.source.path, str(self.source.path))
        self.folder.absorbed[other.source.path] = str(self.source.path)
        self.parts.append(other.source)
        return value, other

    def absorb_siblings(self, fits: Callable[[Json], bool], own: Json) -> list[Json]:
        """This file's `own` value among those of its folder that fit, by the files' numbers."""
        names = sorted(self.folder.names_in[self.source.path.parent], key=lambda n: (len(n), n))
        values = []
        for name in names:
            if name == self.source.path.name:
                values.append(own)
            elif absorbed := self.absorb(name, fits):
                values.append(absorbed[0])
        return values
