"""Chooses how each kind of text is shown, and cuts it to the room that it has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.safestring import SafeString

from memory.text.wrappers import Field, unwrapped
from studio.runs.rendering import code, diffs, terminal
from studio.runs.rendering.folding import fold_json
from studio.runs.rendering.markdown import markdown_html
from studio.runs.rendering.spans import (
    Pattern,
    RenderLimit,
    StyledText,
    clip,
    clip_middle,
    clip_spans,
    to_html,
)

MAX_SHOWN = 200_000
"""Even an opened message stops here, since a browser lays out megabytes of text slowly."""
PROSE, ASIDE, OUTPUT, CODE = (
    RenderLimit(24, 2_400),
    RenderLimit(5, 500),
    RenderLimit(8, 900),
    RenderLimit(14, 1_200),
)
OPENED = RenderLimit(MAX_SHOWN, MAX_SHOWN)

_NUMBERED_LINE = re.compile(r"^ {0,8}\d{1,7}[\t→:]", re.MULTILINE)


class Block(NamedTuple):
    style: str
    """`prose`, `markdown`, `code` or `status`."""
    html: SafeString
    label: str = ""


class Shown(NamedTuple):
    blocks: list[Block]
    hidden: int
    """How many characters were left out."""


@dataclass(frozen=True)
class Renderer:
    opened: bool = False
    raw: bool = False
    pattern: Pattern = None
    is_failure: bool = False

    def prose(self, text: str, room: RenderLimit = PROSE) -> Shown:
        if self.raw:
            return self._literal(text, 0, room)
        start = text[:MAX_SHOWN]
        if "\x1b" in start or start.startswith(("{", "[{")) or unwrapped(start):
            return self.output(text, room=room)
        kept = clip(text, OPENED if self.opened else room)
        html = markdown_html(kept, self.pattern)
        if html is None:
            return Shown([self._block("prose", [StyledText(kept, 0)])], len(text) - len(kept))
        return Shown([Block("markdown", SafeString(html))], len(text) - len(kept))

    def output(
        self, text: str, at: int = 0, language: str = "", room: RenderLimit = OUTPUT
    ) -> Shown:
        """`language` is that of the file whose numbered lines the text may hold."""
        if self.raw:
            return self._literal(text, at, room)
        blocks, hidden = [], max(0, len(text) - MAX_SHOWN)
        text = text[:MAX_SHOWN]
        for field in unwrapped(text) or [Field("", text, 0)]:
            if field.text:
                spans, cut = self._output(field.text, at + field.at, language, room)
                is_status = field.label == "exit code" and len(field.text) < 20
                blocks.append(self._block("status" if is_status else "code", spans, field.label))
                hidden += cut
        return Shown(blocks, hidden)

    def source(self, text: str, at: int, language: str) -> Shown:
        """Code that the agent wrote."""
        if self.raw:
            return self._literal(text, at, CODE)
        kept = clip(text, OPENED if self.opened else CODE)
        is_patch = diffs.is_patch(text[:MAX_SHOWN])
        spans = diffs.patch(kept, at) if is_patch else code.highlighted(kept, at, language)
        return Shown([self._block("code", spans)], len(text) - len(kept))

    def edit(self, old: StyledText, new: StyledText) -> Shown:
        sides = [side._replace(text=side.text[:MAX_SHOWN]) for side in (old, new)]
        lines = list(diffs.edit(*sides, whole=self.opened))
        spans, cut = clip_spans(lines, OPENED if self.opened else PROSE)
        beyond = sum(max(0, len(side.text) - MAX_SHOWN) for side in (old, new))
        return Shown([self._block("code", spans)], cut + beyond)

    def _output(
        self, text: str, at: int, language: str, room: RenderLimit
    ) -> tuple[list[StyledText], int]:
        room = OPENED if self.opened else room
        is_patch = diffs.is_patch(text) and "\x1b" not in text
        cut = clip_middle if self.is_failure and not self.opened else clip_spans
        if not is_patch and terminal.needs_terminal(text):
            return cut(list(terminal.screen(text, at)), room)
        folded = fold_json(text)
        if self.is_failure and folded is text and not is_patch:
            return cut([StyledText(text, at)], room)
        kept = clip(folded, room)
        if folded is not text:
            spans = code.highlighted(kept, at, "json")
        elif is_patch:
            spans = diffs.patch(kept, at)
        elif language and (numbered := _NUMBERED_LINE.search(kept)):
            start = numbered.start()
            spans = [
                StyledText(kept[:start], at),
                *code.highlighted(kept[start:], at + start, language),
            ]
        else:
            spans = [StyledText(kept, at)]
        return spans, len(folded) - len(kept)

    def _literal(self, text: str, at: int, room: RenderLimit) -> Shown:
        kept = clip(text, OPENED if self.opened else room)
        return Shown([self._block("code", [StyledText(kept, at)])], len(text) - len(kept))

    def _block(self, style: str, spans: Sequence[StyledText], label: str = "") -> Block:
        return Block(style, SafeString(to_html(spans, self.pattern)), label)
