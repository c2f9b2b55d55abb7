"""A quote is a call or a message, in pieces. Abridging keeps the pieces that are worth most."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from textwrap import dedent

from memory.text.code import GAP
from memory.text.tokens import estimate_tokens

MARK_TOKENS = 2
LEAST_ROOM = 6
MISFITS = 10
"""How many pieces may fail to fit before the room counts as full."""


@dataclass(eq=False, slots=True)
class QuotePiece:
    """What is kept or left out whole. With no text, it stands for its quote's heading alone."""

    quote: "Quoted"
    worth: float
    text: str = ""
    first: int = 0
    stop: int = 0
    """It fills the places of its quote from `first` up to `stop`."""
    needs: "QuotePiece | None" = None
    """It would mislead without this one, such as the later word on the same matter."""


@dataclass(eq=False)
class Quoted:
    """Lines of output or passages of speech, under their turn and their source."""

    turn: int
    heading: str
    places: int = 0
    is_prose: bool = False
    pieces: list[QuotePiece] = field(default_factory=list)

    def add(self, worth: float, text: str = "", first: int = 0, length: int = 1) -> QuotePiece:
        self.pieces.append(QuotePiece(self, worth, text, first, first + length))
        return self.pieces[-1]

    @property
    def best(self) -> QuotePiece | None:
        return max(self.pieces, key=lambda piece: piece.worth, default=None)

    @cached_property
    def heading_tokens(self) -> int:
        return estimate_tokens(f"[turn {self.turn}] {self.heading}") + 2 * MARK_TOKENS

    def only_beside(self, later: QuotePiece | None, share: float = 1.0) -> None:
        """Something later has overtaken this quote, so it is never shown without that."""
        if later is None:
            return
        for piece in self.pieces:
            piece.needs, piece.worth = later, min(piece.worth * share, later.worth - 0.01)

    def cost(self, piece: QuotePiece, kept: Sequence[QuotePiece]) -> int:
        return estimate_tokens(piece.text) + MARK_TOKENS if piece.text else 0

    def written(self, kept: Iterable[QuotePiece]) -> str:
        pieces = sorted((piece for piece in kept if piece.text), key=lambda piece: piece.first)
        opening = f"[turn {self.turn}] {self.heading}"
        return f"{opening}:{self.body(pieces)}" if pieces else opening

    def body(self, pieces: list[QuotePiece]) -> str:
        texts = [piece.text for piece in pieces]
        if all(
            text.lstrip("\n")[0] in " \t" for text in texts
        ):  # Lines keep their depth among each other.
            lines = iter(dedent("\n".join(texts)).split("\n"))
            texts = ["\n".join(islice(lines, text.count("\n") + 1)) for text in texts]
        parts, reached = [], 0
        for piece, text in zip(pieces, texts, strict=True):
            parts += [GAP, text] if piece.first > reached else [text]
            reached = piece.stop
        parts += [GAP] * (reached < self.places)
        parts = [b for a, b in pairwise(["", *parts]) if b != GAP or not a.endswith(GAP)]
        if self.is_prose or (len(texts) == 1 and "\n" not in texts[0]):
            return " " + " ".join(parts)
        return "\n  " + "\n".join(parts).replace("\n", "\n  ")


def abridged(quotes: Sequence[Quoted], tokens: int) -> tuple[str, dict[Quoted, list[QuotePiece]]]:
    """The text that fits, in the order of `quotes`, and the pieces that it has of each."""
    kept: dict[Quoted, list[QuotePiece]] = {quote: [] for quote in quotes}
    taken: list[QuotePiece] = []
    room, misfits = tokens, 0
    for piece in sorted((p for quote in quotes for p in quote.pieces), key=lambda p: -p.worth):
        if room < LEAST_ROOM:
            break
        if piece.needs and piece.needs not in kept.get(piece.needs.quote, ()):
            continue
        quote = piece.quote
        size = quote.cost(piece, kept[quote]) + (0 if kept[quote] else quote.heading_tokens)
        if size <= room:
            kept[quote].append(piece)
            taken.append(piece)
            room -= size
        elif (misfits := misfits + 1) > MISFITS:
            break
    # Sizes do not quite add up, and a text that is too long would lose its latest turn.
    while estimate_tokens(text := _written(kept)) > tokens and taken:
        kept[taken.pop().quote].pop()
    return text, {quote: pieces for quote, pieces in kept.items() if pieces}


def _written(kept: dict[Quoted, list[QuotePiece]]) -> str:
    return "\n".join(quote.written(pieces) for quote, pieces in kept.items() if pieces)


def cut(text: str, length: int) -> str:
    """Both ends of a long text, as they stand. It is cut between lines, or else between words."""
    if len(text) <= length:
        return text
    start, end = text[: length * 2 // 3], text[-length // 3 :]
    before = "\n" if start.rfind("\n") > len(start) // 3 else " "
    after = "\n" if "\n" in end.rstrip("\n") else " "
    start = start[:at] if (at := start.rfind(before)) > len(start) // 3 else start
    return f"{start}{before}{GAP}{after}{end.partition(after)[2] or end}"
