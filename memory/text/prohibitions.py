"""Files that a person said to leave alone."""

import re
from functools import lru_cache
from typing import NamedTuple

from memory.text.code import files_changed
from memory.text.steps import Step

_FORBIDDING = re.compile(
    r"(?i)\b(?:do not|don['’]t|never|must not|should not) "
    r"(?:edit|modify|change|touch|delete|remove|overwrite)\b|不要(?:修改|改|删)"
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
        for target in () if step.failed else files_changed(step):
            is_named = any(f"/{path.strip('/')}/" in f"/{target}/" for path in self.paths)
            if is_named or (self.folder and self.folder in target.split("/")[:-1]):
                return target
        return ""


@lru_cache(maxsize=1_024)
def prohibition_in(sentence: str) -> Prohibition | None:
    if not (forbidding := _FORBIDDING.search(sentence)):
        return None
    rest = _CLAUSE_END.split(sentence[forbidding.end() :][:300].lstrip(": "))[0]
    paths = tuple(path for path in _PATH.findall(rest) if len(path) > 3)
    folder = _FOLDER.match(rest.lower())
    return Prohibition(paths, folder[1] if folder else "") if paths or folder else None
