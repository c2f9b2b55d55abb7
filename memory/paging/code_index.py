"""Which turns showed each definition and changed each file, and when the agent needs one again."""

import re
from collections import defaultdict
from collections.abc import Iterator

from memory.paging.occasions import InView, Occasion, quoting
from memory.state.requests import RecallSource
from memory.text.code import (
    GAP,
    body_of,
    code_shown,
    definitions,
    file_name,
    files_changed,
    files_written,
    is_code,
    is_file,
    is_same_file,
    is_search,
    is_view,
    shell_lines,
)
from memory.text.output import error_shown, printed
from memory.text.prose import excerpt, said, sentence_at, thought
from memory.text.steps import Step, steps_of
from memory.text.values import identifiers
from memory.transcript import Turn

LATEST = 20
MOST_CHANGES = 3
READ_CHARS = 3_000
SHORT_RESULT = 500

_SWEEPING = re.compile(
    r"\bgit (?:reset|stash|apply|(?:checkout|restore) (?![^\n;&]{0,200}\w\.\w))|(?:^|&& |\n)patch "
)
_UNDOING = re.compile(r"\bgit (?:checkout|restore) |^(?:cd \S+ && )?(?:rm|mv|cp) ")
_FRAME = re.compile(
    r'\n(?: {0,8}File "([^"\n]{1,300})", line \d{1,7}, |([\w./-]{1,300}):\d{1,7}: )in (\w+)'
)
_PATH = re.compile(r"\n[\w./-]{1,200}\.\w{1,6}:")
_QUESTION = re.compile(r"`(?:\w{1,60}\.)?(\w{4,60})(?:\(\))?`[^.?!\n]{0,200}\?")
_INTENDING = re.compile(r"\b(?:I'll|I will|Let me|Let's) ")
_OWNING = re.compile(r"(?i)\b(?:my|wrote|added|created|changed|updated|modif(?:ied|ying))\b")
"""An agent that speaks so of a file knows where it came from."""


class CodeIndex:
    def __init__(self) -> None:
        self._views: list[Step] = []
        self._changes: defaultdict[str, list[Step]] = defaultdict(list)
        """By file name, each change that names the file, as a script that patches it does."""
        self._undone = 0
        """The last turn that may have changed files which it does not name."""

    def add(self, turn: Turn) -> None:
        for step in filter(is_code, steps_of(turn)):
            if step.changes:
                for name in _files_named(step):
                    self._changes[name].append(step)
                script = "\n".join(shell_lines(step.command))
                if ("git " in script or "patch " in script) and _SWEEPING.search(script):
                    self._undone = step.turn
            elif not step.failed and is_view(step):
                self._views = [*self._views[-10 * LATEST :], step]

    def occasions(self, view: InView) -> Iterator[Occasion]:
        for step in filter(is_code, steps_of(view.latest)):
            if step.failed or "Traceback" in step.result[-2 * READ_CHARS :]:
                yield from self._after_error(step, view)
            elif len(step.result) < SHORT_RESULT and is_search(step):
                found = definitions(_PATH.sub("\n", printed(step.result)))
                if len(found) == 1 and found[0].name in step.command:
                    why = f"The agent is searching for it again: {excerpt(step.command, 120)}"
                    yield from self._definition(found[0].name, why, view, _files_named(step))
        if not self._views and not self._changes:
            return
        text = f"{thought(view.latest)}\n{said(view.latest)}"[-READ_CHARS:]
        for asked in _QUESTION.finditer(text) if "?" in text and self._views else ():
            why = quoting("The agent", sentence_at(text, asked.start()))
            yield from self._definition(asked[1], why, view, [])
        yield from self._origins(text, view)

    def _after_error(self, step: Step, view: InView) -> Iterator[Occasion]:
        """The agent's own edits to a file that the error runs through, or the place that raised."""
        output = printed(step.result)[-2 * READ_CHARS :]
        frames = [(path or other, name) for path, other, name in _FRAME.findall(output)]
        error = excerpt(error_shown(step.result) or step.complaint, 120) if frames else ""
        for path in dict.fromkeys(path for path, _ in reversed(frames[-3:])):
            changes = self._changes.get(file_name(path), [])[-MOST_CHANGES:]
            is_own = any(files_written(each) for each in self._changes.get(file_name(path), ()))
            if changes and not is_own and self._stand(changes, path, view):
                intent = f"What did the agent change in {path}? A call has failed there: {error}"
                yield Occasion(
                    intent, tuple(RecallSource("change", path, each) for each in changes)
                )
        for path, name in frames[-1:]:
            why = f"A call has failed there: {error}"
            yield from self._definition(name, why, view, [file_name(path)])

    def _stand(self, changes: list[Step], path: str, view: InView) -> bool:
        """Whether these calls, all out of view, are what was last done to this very file."""
        return (
            self._undone < changes[0].turn
            and changes[-1].turn < view.first
            and all(
                not each.failed
                and not _UNDOING.search(each.command[:READ_CHARS])
                and any(is_same_file(path, changed) for changed in files_changed(each))
                for each in changes
            )
        )

    def _origins(self, text: str, view: InView) -> Iterator[Occasion]:
        """The agent is about to work on a file that it wrote, or names one of which it has no
        trace."""
        named = [name for name in list(self._changes)[-5 * LATEST :] if name in text]
        for name in named:
            last = self._changes[name][-1]
            if last.turn >= view.first or f"[turn {last.turn}] " in view.notes:
                continue
            if any(name in call.arguments_text for call in view.latest.tool_calls):
                continue  # The agent is reading or running it.
            sentence = sentence_at(text, text.find(name))
            path = next((each for each in identifiers(sentence) if file_name(each) == name), "")
            if not files_written(last) or not self._stand([last], path, view):
                continue
            is_needed = _INTENDING.search(sentence) or name not in view.earlier + view.notes
            if is_needed and not _OWNING.search(sentence):
                intent = f"Where did {path} come from? {quoting('The agent', sentence)}"
                yield Occasion(intent, (RecallSource("change", name, last),))

    def _definition(
        self, name: str, why: str, view: InView, files: list[str]
    ) -> Iterator[Occasion]:
        """Only if one thing has this name, a turn showed it whole, and its file is as it was."""
        holders = (each for each in self._views if f" {name}" in each.result)
        views = [s for s in holders if any(d.name == name for d in definitions(code_shown(s)))]
        if not views or views[-1].turn >= view.first or name.startswith("__"):
            return
        shown_in = {file for each in views for file in _files_named(each)}
        bodies = [(body_of(name, code_shown(each)), each) for each in views[-LATEST:]]
        whole = [(body, each) for body, each in bodies if body and not body.endswith(GAP)]
        if len(shown_in) != 1 or len({body for body, _ in whole}) != 1:
            return
        [file], (body, step) = shown_in, whole[-1]
        changed = max((self._undone, *(each.turn for each in self._changes.get(file, ())[-1:])))
        lines = [line.strip() for line in body.split("\n")[1:]]
        is_in_view = 2 * sum(map(view.text.__contains__, lines)) > len(lines)
        if changed < step.turn and (not files or file in files) and not is_in_view:
            intent = f"What is the definition of `{name}`? {why}"
            yield Occasion(intent, (RecallSource("definition", name, step),))


def _files_named(step: Step) -> list[str]:
    call = step.command or step.call.arguments_text
    ends = call if len(call) < 1_200 else f"{call[:800]} {call[-400:]}"
    return list(dict.fromkeys(file_name(value) for value in identifiers(ends) if is_file(value)))
