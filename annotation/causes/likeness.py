"""Which short texts are alike: the cosine of their TF-IDF vectors, with average linkage."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import wraps
from hashlib import sha256
from math import hypot, log
from typing import TypeVar, cast

import msgspec
from django.core.cache import cache

from memory.text.relevance import vocabulary

ALIKE = 0.3
"""The least mean cosine between a text and the others of its group."""
READ = 600
MOST_LINKED = 1_000
"""Linkage takes quadratic time, so further texts join the groups that these form."""
_EVERYWHERE = vocabulary("agent user turn run assert AssertionError test error")

Vector = dict[str, float]
Found = TypeVar("Found")


def vectors_of(texts: Sequence[str]) -> list[Vector]:
    """Ids and numbers are left out: they tell tasks apart, and not mistakes."""
    documents = [sorted(filter(str.isalpha, vocabulary(t[:READ]) - _EVERYWHERE)) for t in texts]
    holders = Counter(word for document in documents for word in document)
    rarity = {word: 1 + log((1 + len(texts)) / (1 + count)) for word, count in holders.items()}
    lengths = (hypot(*(rarity[word] for word in document)) for document in documents)
    return [
        {word: rarity[word] / length for word in document}
        for document, length in zip(documents, lengths, strict=True)
    ]


class Groups:
    """Finds the group that a text is most like."""

    def __init__(self, groups: Sequence[Sequence[Vector]]) -> None:
        self._weights: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, group in enumerate(groups):
            for word, weight in _mean(group).items():
                self._weights[word].append((position, weight))

    def nearest(self, vector: Vector) -> int | None:
        likeness: dict[int, float] = defaultdict(float)
        for word, weight in vector.items():
            for position, in_group in self._weights.get(word, ()):
                likeness[position] += weight * in_group
        best = max(likeness, key=likeness.__getitem__, default=None)
        return best if best is not None and likeness[best] >= ALIKE else None


def _cached(work: Callable[[Sequence[str]], Found]) -> Callable[[Sequence[str]], Found]:
    """By a digest of the texts themselves, so an answer is never stale or somebody else's."""

    @wraps(work)
    def cached(texts: Sequence[str]) -> Found:
        key = f"{work.__name__}:{sha256(msgspec.json.encode(texts)).hexdigest()}"
        return cast(Found, cache.get_or_set(key, lambda: work(texts), None))

    return cached


@_cached
def alike_groups(texts: Sequence[str]) -> list[list[int]]:
    """Groups of two or more, as positions. A text that is like no other is in none."""
    vectors = vectors_of(texts)
    worded = [position for position, vector in enumerate(vectors) if vector]
    linked = worded[:: len(worded) // MOST_LINKED + 1]
    if len(linked) < 2:
        return []
    by_label = defaultdict(list)
    for position, label in zip(linked, _link([vectors[at] for at in linked]), strict=True):
        by_label[label].append(position)
    groups = [group for group in by_label.values() if group[1:]]
    known = Groups([[vectors[position] for position in group] for group in groups])
    for position in sorted(set(worded) - set(linked)):
        if (nearest := known.nearest(vectors[position])) is not None:
            groups[nearest].append(position)
    return groups


def centrality(texts: Sequence[str]) -> list[float]:
    """How typical each text is of them all."""
    vectors = vectors_of(texts)
    mean = _mean(vectors)
    return [sum(weight * mean[word] for word, weight in vector.items()) for vector in vectors]


@_cached
def most_typical(texts: Sequence[str]) -> int:
    """Its position."""
    typicality = centrality(texts)
    return typicality.index(max(typicality))


def _mean(vectors: Sequence[Vector]) -> Vector:
    mean: Vector = defaultdict(float)
    for vector in vectors:
        for word, weight in vector.items():
            mean[word] += weight / len(vectors)
    return mean


def _link(vectors: Sequence[Vector]) -> list[int]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.sparse import csr_array
    from scipy.spatial.distance import squareform

    columns: dict[str, int] = {}
    weights, rows, places = zip(
        *(
            (weight, row, columns.setdefault(word, len(columns)))
            for row, vector in enumerate(vectors)
            for word, weight in vector.items()
        ),
        strict=True,
    )
    matrix = csr_array((weights, (rows, places)))
    distances = squareform((1 - (matrix @ matrix.T).toarray()).clip(0), checks=False)
    return list(fcluster(linkage(distances, "average"), 1 - ALIKE, "distance"))
