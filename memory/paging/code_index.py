"""Which turns showed each definition and changed each file, for an intent that names one."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict

from memory.state.history import History
from memory.state.pages import RawPage
from memory.text.code import (
    body_of,
    code_shown,
    definitions,
    file_name,
    files_changed,
    files_written,
    is_file,
    is_same_file,
    is_search,
)
from memory.text.output import printed
from memory.text.steps import Step, steps_of
from memory.text.values import identifiers

LATEST = 20
MAX_SLICES = 20

_UNDOING = re.compile(r"\bgit (?:checkout|restore) ")


def first_fresh(history: History) -> int:
    """The first turn that needs no recall: it is in view, or the latest turn answered it."""
    return max(min(history.first_unpaged, history.next_turn - 2), 0)


class CodeIndex:
    def __init__(self, history: History) -> None:
        self._history = history
        self._turns_read = 0
        self._shown: defaultdict[str, list[Step]] = defaultdict(list)
        self._changed: defaultdict[str, list[tuple[Step, str]]] = defaultdict(list)
        self._overridden: set[str] = set()
        """Names that one result, such as a search's, shows to have several definitions."""
        self._touched: dict[str, int] = {}
        """The last turn whose change names a file at all, as a script that patches it does."""

    def source_of(self, value: str) -> tuple[str, list[int]] | None:
        """What to call a file or a definition, and the pages that tell of it. It has no pages
        while its source is in view, or once that is out of date."""
        self._read()
        if file_name(value) in self._changed:
            return f"the file `{value}`", self._pages_of_file(value)
        owner, _, name = value.rpartition(".")
        if name not in self._shown or name.startswith("__"):
            return None
        return f"the definition of `{name}`", self._pages_of_definition(name, owner)

    def _pages_of_file(self, value: str) -> list[int]:
        name = file_name(value)
        changes = [each for each in self._changed[name][-LATEST:] if is_same_file(value, each[1])]
        if not changes or not all(is_same_file(path, changes[0][1]) for _, path in changes):
            return []
        latest = (step for turn in self._history.turns[-2:] for step in steps_of(turn))
        if any(name in _files_named(step) and not is_search(step) for step in latest):
            return []  # The agent is reading or running it.
        if _UNDOING.search(changes[-1][0].command[:400]):
            return []  # What the file holds now came from no call that names it.
        last = changes[-1][0].turn
        origins = [step.turn for step, path in changes if path in files_written(step)][-1:]
        if last >= first_fresh(self._history) or (
            not origins and self._touched.get(name, 0) > last
        ):
            return []
        return [page for turn in sorted({*origins, last}) for page in self._page(turn, name)]

    def _pages_of_definition(self, name: str, owner: str) -> list[int]:
        views = self._shown[name][-LATEST:]
        if name in self._overridden or views[-1].turn >= first_fresh(self._history):
            return []
        if len({file for view in views for file in _files_named(view)}) > 1:
            return []  # Several things have this name.
        step = next((each for each in reversed(views) if body_of(name, code_shown(each))), None)
        if step is None or self._is_outdated(step):
            return []
        if owner[:1].isupper() and f"class {owner}" not in step.result:
            return []
        return self._page(step.turn, f" {name}(", f" {name}:")

    def _is_outdated(self, view: Step) -> bool:
        return any(self._touched.get(name, 0) > view.turn for name in _files_named(view))

    def _page(self, turn: int, *marks: str) -> list[int]:
        """The turn's page. Of an oversized turn's, the first that holds one of the marks."""
        pages = self._history.pages
        first = bisect_left(pages, turn, key=lambda page: page.last_turn)
        for page in pages[first : first + MAX_SLICES]:
            if page.first_turn > turn:
                break
            text = RawPage.of(page, self._history.turns).text if page.span else marks[0]
            if any(mark in text for mark in marks):
                return [page.number]
        return []

    def _read(self) -> None:
        turns = self._history.turns
        for step in (step for turn in turns[self._turns_read :] for step in steps_of(turn)):
            for name in {each.name for each in definitions(code_shown(step))}:
                self._shown[name].append(step)
            if not step.changes and "\n@@ " not in step.result:
                times = Counter(each.name for each in definitions(printed(step.result)))
                self._overridden.update(name for name in times if times[name] > 1)
            if step.changes:
                self._touched |= dict.fromkeys(_files_named(step), step.turn)
                for path in () if step.failed else files_changed(step):
                    self._changed[file_name(path)].append((step, path))
        self._turns_read = len(turns)


def _files_named(step: Step) -> list[str]:
    call = step.command or step.call.arguments_text
    ends = call if len(call) < 1_200 else f"{call[:800]} {call[-400:]}"
    return [file_name(value) for value in identifiers(ends) if is_file(value)]
