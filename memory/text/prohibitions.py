"""Files that a person said to leave alone."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from memory.text.code import files_changed
from memory.text.prose import has_any
from memory.text.statements import sentences
from memory.text.steps import Step

_VERBS = ("edit", "modify", "change", "touch", "delete", "remove", "overwrite")
_FORBIDDING = re.compile(
    rf"(?i)\b(?:do not|don['’]t|never|must not|should not) (?:{'|'.join(_VERBS)})\b"
    r"|不要(?:修改|改|删)"
)
_CLAUSE_END = re.compile(r"[;:] |\. | (?:but|except|unless|because|since|so|instead)\b")
_PATH = re.compile(r"[\w.-]{0,60}[./][\w./-]{0,120}[\w/]", re.ASCII)
_FOLDER = re.compile(r"(?:the |any )?([a-z]{3,20}s)(?:[,.]|$| (?:or|and|folder|directory)\b)")


class Prohibition(NamedTuple):
    paths: tuple[str, ...]
    folder: str
    """One that is named by a plain word, as in `do not modify tests`."""

    def broken_by(self, step: Step) -> str:
        """The file that a step changed in spite of this, if any."""
        if step.failed or not self._is_named_in(step.signature):
            return ""
        for target in files_changed(step):
            is_named = any(f"/{path.strip('/')}/" in f"/{target}/" for path in self.paths)
            if is_named or (self.folder and self.folder in target.split("/")[:-1]):
                return target
        return ""

    def _is_named_in(self, call: str) -> bool:
        """Far quicker than reading the call."""
        return any(name and name.strip("/") in call for name in (*self.paths, self.folder))


def prohibitions_in(text: str) -> Iterator[tuple[Prohibition, str]]:
    """Each with its sentence. Only the paragraphs that may hold one are split."""
    for paragraph in "\n".join(text.split("```")[::2]).split("\n\n"):
        if has_any(paragraph, (*_VERBS, "不要")):
            yield from _in_paragraph(paragraph)


@lru_cache(maxsize=256)
def _in_paragraph(paragraph: str) -> list[tuple[Prohibition, str]]:
    """A harness gives every run the same paragraphs."""
    return [(found, each) for each in sentences(paragraph) if (found := prohibition_in(each))]


@lru_cache(maxsize=1_024)
def prohibition_in(sentence: str) -> Prohibition | None:
    if not (forbidding := _FORBIDDING.search(sentence)):
        return None
    rest = _CLAUSE_END.split(sentence[forbidding.end() :][:300].lstrip(": "))[0]
    paths = tuple(path for path in _PATH.findall(rest) if len(path) > 3)
    folder = _FOLDER.match(rest.lower())
    return Prohibition(paths, folder[1] if folder else "") if paths or folder else None
