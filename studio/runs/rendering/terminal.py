"""Output as a terminal would have left it: in colour, and with only a progress bar's last state."""

import colorsys
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from memory.formats.messages.images import ENCODED_IMAGE
from memory.text.output import PROGRESS_BAR
from studio.runs.rendering.spans import StyledText, note

MAX_CODES = 4_000
"""Colour codes that are followed in one text. Later ones are only hidden."""
HUES = ("red", "yellow", "green", "cyan", "blue", "magenta")
"""Any colour becomes the nearest of these, which each theme keeps readable."""

_HIDDEN = re.compile(
    r"\x1b(?:\[[0-9;:?<=>]{0,64}(?P<action>[@-~])|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([0B]|[=>78])"
    rf"|[\x07\r]|(?P<image>{ENCODED_IMAGE.pattern})"
)
_TITLE = re.compile(r"[^\d█━╸=#|\[]{0,80}")
_LINE = re.compile(r"[^\n]+\n?|\n")


def needs_terminal(text: str) -> bool:
    if any(mark in text for mark in "\x1b\r█━") or "%|" in text or "% (" in text:
        return True
    has_bar = ("==" in text or "##" in text or "%" in text) and PROGRESS_BAR.search(text)
    return bool(has_bar or ENCODED_IMAGE.search(text))


def screen(text: str, at: int) -> Iterator[StyledText]:
    pen = _Pen()
    for title, group in groupby(_last_states(text), key=lambda line: _bar_title(line[0])):
        lines = list(group)
        if title is not None and len(lines) > 2:
            yield note(f"{len(lines) - 1} earlier progress lines\n")
            lines = lines[-1:]
        for line, start in lines:
            yield from pen.write(line, at + start)


def _last_states(text: str) -> Iterator[tuple[str, int]]:
    """Each line from its last carriage return that is followed by something to see."""
    for line in _LINE.finditer(text):
        start = line.end()
        for state in reversed(line[0].split("\r")):
            start -= len(state)
            if start == line.start() or _HIDDEN.sub("", state).strip():
                break
            start -= 1
        yield text[start : line.end()], start


def _bar_title(line: str) -> str | None:
    """What the states of one progress bar have in common. None for any other line."""
    if not PROGRESS_BAR.search(line):
        return None
    visible = _HIDDEN.sub("", line)
    title = _TITLE.match(visible)
    return title[0].strip() if title and ("%" in visible or "/" in visible) else None


class _Pen:
    """Keeps its colour from line to line, as a terminal does."""

    def __init__(self) -> None:
        self.decoder: Any = None
        self.style, self.codes = "", 0

    def write(self, line: str, at: int) -> Iterator[StyledText]:
        done = 0
        for hidden in _HIDDEN.finditer(line):
            if hidden.start() > done:
                yield StyledText(line[done : hidden.start()], at + done, self.style)
            done = hidden.end()
            if hidden["image"]:
                yield note("image data")
            elif hidden["action"] == "m" and self.codes < MAX_CODES:
                self._change(hidden[0])
        if done < len(line):
            yield StyledText(line[done:], at + done, self.style)

    def _change(self, code: str) -> None:
        from rich.ansi import AnsiDecoder

        self.decoder = self.decoder or AnsiDecoder()
        self.decoder.decode_line("\x1b[0m" if code == "\x1b[m" else code)
        self.codes += 1
        style = self.decoder.style
        names = (_hue(style.color) or _hue(style.bgcolor), style.bold and "bold")
        is_followed = self.codes < MAX_CODES
        self.style = " ".join(f"ansi-{name}" for name in names if name and is_followed)


def _hue(colour: Any) -> str:
    if colour is None or colour.is_default:
        return ""
    hue, saturation, _ = colorsys.rgb_to_hsv(*colour.get_truecolor().normalized)
    return HUES[round(hue * len(HUES)) % len(HUES)] if saturation > 0.25 else ""
