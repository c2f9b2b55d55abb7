"""Code in colour, by Pygments."""

from functools import cache
from pathlib import PurePosixPath
from typing import Any

from studio.runs.rendering.spans import StyledText

MAX_HIGHLIGHTED = 12_000
LONGEST_LINE = 400
"""Lexers backtrack, so long lines and the rest of a long text stay plain."""

# A run's text chooses among these alone, not among all that Pygments has.
_LEXERS = {
    "bash": "bash sh shell zsh",
    "c": "c h",
    "cpp": "cpp c++ cc hpp",
    "css": "css",
    "go": "go",
    "java": "java",
    "javascript": "javascript js jsx mjs",
    "json": "json jsonl",
    "python": "python py python3 pyi",
    "rust": "rust rs",
    "sql": "sql",
    "toml": "toml",
    "typescript": "typescript ts tsx",
    "xml": "xml html svg",
    "yaml": "yaml yml",
}
_BY_NAME = {name: lexer for lexer, names in _LEXERS.items() for name in names.split()}
_STYLES = {
    "Token.Comment": "comment",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "name",
    "Token.Name.Class": "name",
    "Token.Name.Tag": "key",
}


def language_of(path: str) -> str:
    return PurePosixPath(path).suffix[1:]


def highlighted(text: str, at: int, language: str) -> list[StyledText]:
    name = _BY_NAME.get(language.lower())
    start = text[:MAX_HIGHLIGHTED]
    if not name or max(map(len, start.split("\n"))) > LONGEST_LINE:
        return [StyledText(text, at)]
    spans, done, current = [], 0, ""
    # Only the positions are used, so no lexer can change the text.
    for position, kind, _ in _lexer(name).get_tokens_unprocessed(start + "\n"):
        style = _style(kind)
        if name == "json" and style != "key":
            style = ""  # Data is mostly values, and reads best with only its keys set apart.
        if style != current and done <= position <= len(start):
            spans.append(StyledText(text[done:position], at + done, current))
            done, current = position, style
    spans.append(StyledText(start[done:], at + done, current))
    spans.append(StyledText(text[len(start) :], at + len(start)))
    return [span for span in spans if span.text]


@cache
def _lexer(name: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(name)


@cache
def _style(kind: Any) -> str:
    return next((style for name, style in _STYLES.items() if str(kind).startswith(name)), "")
