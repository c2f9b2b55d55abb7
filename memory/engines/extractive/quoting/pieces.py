"""A quote is a call or a message, in pieces. Abridging keeps the pieces that are worth most."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from textwrap import dedent

from memory.text.code import GAP
from memory.text.tokens import estimate_tokens

MARK_TOKENS = 2
MISFITS = 15
"""How many pieces may fail to fit before the room counts as full."""


@dataclass(eq=False, slots=True)
class QuotePiece:
    """What is kept or left out whole. With no text, it stands for its quote's heading alone."""

    quote: "Quotation"
    worth: float
    text: str = ""
    first: int = 0
    stop: int = 0
    """It fills the places of its quote from `first` up to `stop`."""
    needs: "QuotePiece | None" = None
    """It would mislead without this one, such as the later word on the same matter."""


@dataclass(eq=False)
class Quotation:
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

    def only_beside(self, later: QuotePiece | None, share: float = 1.0) -> None:
        """Something later has overtaken this quote, so it is never shown without that."""
        for piece in self.pieces if later else ():
            assert later
            piece.needs, piece.worth = later, min(piece.worth * share, later.worth - 0.01)

    def cost(self, piece: QuotePiece, kept: Sequence[QuotePiece]) -> int:
        return estimate_tokens(piece.text) + MARK_TOKENS if piece.text else 0

    def written(self, kept: Iterable[QuotePiece]) -> str:
        pieces = sorted((piece for piece in kept if piece.text), key=lambda piece: piece.first)
        opening = f"[turn {self.turn}] {self.heading}"
        return f"{opening}:{self.body(pieces)}" if pieces else opening

    def body(self, pieces: list[QuotePiece]) -> str:
        if self.is_prose:
            texts = [piece.text for piece in pieces]
        else:  # Lines keep their depth among each other.
            lines = iter(dedent("\n".join(piece.text for piece in pieces)).split("\n"))
            texts = ["\n".join(next(lines) for _ in piece.text.split("\n")) for piece in pieces]
        parts, reached = [], 0
        for piece, text in zip(pieces, texts, strict=True):
            parts += [GAP, text] if piece.first > reached else [text]
            reached = piece.stop
        parts += [GAP] * (reached < self.places)
        parts = [b for a, b in pairwise(["", *parts]) if b != GAP or not a.endswith(GAP)]
        if self.is_prose or (len(texts) == 1 and "\n" not in texts[0]):
            return " " + " ".join(parts)
        return "\n  " + "\n".join(parts).replace("\n", "\n  ")


def abridged(quotes: Sequence[Quotation], tokens: int) -> dict[Quotation, list[QuotePiece]]:
    """The pieces that fit, by quote, in the order of `quotes`."""
    kept: dict[Quotation, list[QuotePiece]] = {quote: [] for quote in quotes}
    taken: list[QuotePiece] = []
    room, misfits = tokens, 0
    for piece in sorted((p for quote in quotes for p in quote.pieces), key=lambda p: -p.worth):
        if piece.needs and piece.needs not in kept.get(piece.needs.quote, ()):
            continue
        quote = piece.quote
        size = quote.cost(piece, kept[quote])
        size += 0 if kept[quote] else estimate_tokens(quote.written(())) + 2 * MARK_TOKENS
        if size <= room:
            kept[quote].append(piece)
            taken.append(piece)
            room -= size
        elif (misfits := misfits + 1) > MISFITS:
            break
    # Sizes do not quite add up, and a text that is too long would lose its latest turn.
    while taken and estimate_tokens(written(kept)) > tokens:
        kept[taken.pop().quote].pop()
    return {quote: pieces for quote, pieces in kept.items() if pieces}


def written(kept: dict[Quotation, list[QuotePiece]]) -> str:
    return "\n".join(quote.written(pieces) for quote, pieces in kept.items() if pieces)


def cut(text: str, length: int) -> str:
    """Both ends of a long text, as they stand. It is cut between lines, or else between words."""
    if len(text) <= length:
        return text
    start, end = text[: length * 2 // 3], text[-length // 3 :]
    for between in ("\n", " "):
        whole_start, whole_end = start.rpartition(between)[0], end.partition(between)[2]
        if len(whole_start) > len(start) // 3 and whole_end:
            return between.join((whole_start, GAP, whole_end))
    return f"{start} {GAP} {end}"
