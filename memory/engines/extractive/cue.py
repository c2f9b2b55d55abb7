"""A page's cue: its turns abridged, in their order. What was overtaken never stands alone."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from memory.engines.extractive.headline import headline
from memory.engines.extractive.note_taking import WISH
from memory.engines.extractive.page_notes import readable_turns
from memory.engines.extractive.quoting.calls import call_text
from memory.engines.extractive.quoting.output import (
    lines_of,
    quote_ending,
    quote_matches,
    quote_view,
)
from memory.engines.extractive.quoting.pieces import Quoted, QuotePiece, abridged
from memory.engines.extractive.quoting.records import Interest, QuotedRecord, quote_record
from memory.engines.extractive.quoting.speech import (
    is_assent,
    proposal_in,
    quote_action,
    quote_form,
    quote_opening,
    quote_remarks,
    quote_report,
    quote_request,
)
from memory.state.pages import RawPage
from memory.state.requests import CueRequest, TextAnswer
from memory.text.code import (
    file_name,
    files_changed,
    files_written,
    found_nothing,
    is_code,
    is_search,
    is_view,
)
from memory.text.output import error_shown, printed
from memory.text.prose import heard, is_program, said, thought
from memory.text.relevance import vocabulary
from memory.text.steps import Step, steps_of
from memory.text.tokens import estimate_tokens
from memory.text.values import identifiers, is_identifier, parse_json, record_id
from memory.transcript import Message, Turn

CALL_CHARS = 150
EDIT_CHARS = 330
SINCE_CHARS = 6_000
PROPOSAL_CHARS = 420
BARE_ASSENT = 90
RESULT_TOKENS = 60
"""Kept clear of long calls, for the headline and an error."""
NEAR_CHARS = 2_000
AIM_CHARS = 400
MAX_NAMES = 30
MOST_VIEWS = 5
"""No cue has room for more."""
SAME_POINT = 0.6
POINTS_COMPARED = 30

_NAME = re.compile(r"\b[A-Za-z_]\w{4,60}")
_SOUGHT = re.compile(r"""\b(?:grep|rg) [^"'|]{0,40}["']([^"'\\]{4,80})["']""")
_CODE_SPAN = re.compile(r"`([^`\n]{4,80})`")


def write_cue(request: CueRequest) -> TextAnswer:
    first_line = headline(request.page)
    quotes = PageReader(request).quotes()
    quotes += list(_beyond_the_slice(request.page, quotes))
    text, kept = abridged(quotes, request.max_tokens - estimate_tokens(first_line) - 2)
    return TextAnswer(f"{first_line}\n{text}".rstrip(), cites=tuple(quote.turn for quote in kept))


def _beyond_the_slice(page: RawPage, quotes: list[Quoted]) -> Iterator[Quoted]:
    """The calls of an oversized turn, for a slice that holds some of them and not their results."""
    is_bare = not any(quote.pieces for quote in quotes)
    if page.span and (is_bare or not page.span[0]):
        for step in steps_of(page.turns[0]):
            quote = Quoted(step.turn, _heading(step, CALL_CHARS))
            if not any(each.pieces and each.heading[:40] == quote.heading[:40] for each in quotes):
                quote.add(5.0)
                yield quote


class PageReader:
    """Reads a page backwards, since what came later tells what mattered and what was overtaken.

    A piece is worth from 0 to 10. Each further quote of one kind is worth less than the last.
    """

    def __init__(self, request: CueRequest) -> None:
        self._turns = turns = readable_turns(request.page)
        self._task, self._page, self._tokens = request.task, request.page, request.max_tokens
        self._share = (
            (request.max_tokens - RESULT_TOKENS)
            * 2
            // max(sum(len(turn.tool_calls) for turn in turns), 1)
        )
        """How many characters a call may take, if that is more than usual."""
        self._aim = ""
        """What the agent said as it made the call in hand."""
        asked = {turn.number: text for turn in turns if (text := heard(turn))}
        self._asked = "\n".join(asked.values())
        wishes = (number for number, text in asked.items() if WISH.search(text))
        self._first_wish = next(wishes, turns[-1].number)
        """What a person says from here on may change a wish, so it comes with it."""
        self._since = ""
        """What was said, and passed to calls, after the message in hand. The nearest first."""
        self._passed_on = ""
        self._answered = 0
        """The latest turn whose own words were quoted as a proposal."""
        self._results: set[str] = set()
        self._latest: dict[str, QuotePiece | None] = {}
        """The last word on each matter: a call, a record, a file, or a person's wishes."""
        self._counts: dict[str, int] = {}
        self._points: list[set[str]] = []

    def quotes(self) -> list[Quoted]:
        found: list[Quoted] = []
        for turn in reversed(self._turns):
            self._aim = f"{thought(turn)}\n{said(turn)}".strip()
            steps = {(step.call.id, step.result): step for step in steps_of(turn)}
            for message in reversed(turn.messages):
                who = message.speaker
                if step := steps.get((message.call_id, message.content)):
                    found += self._of_step(step) if message.role == "tool" else ()
                elif message.role == "user" and not (message.from_harness or is_program(who)):
                    found += self._of_request(turn, message)
                elif (message.content or message.reasoning) and self._answered != turn.number:
                    found.append(self._of_message(turn, message))
            calls = " ".join(call.arguments_text[:600] for call in turn.tool_calls)
            self._passed_on = f"{calls} {self._passed_on}"[:SINCE_CHARS]
            spoken = (heard(turn), self._aim, calls, self._since)
            self._since = "\n".join(spoken)[:SINCE_CHARS]
        return found[::-1]

    def _fading(self, kind: str, by: float) -> float:
        self._counts[kind] = self._counts.get(kind, -1) + 1
        return min(self._counts[kind] * by, 4 + self._counts[kind] / 100)

    def _settle(self, matter: str, quote: Quoted, share: float) -> None:
        """The latest quote on a matter stands. Earlier ones need it, and keep a share of worth."""
        quote.only_beside(self._latest.get(matter), share)
        self._latest[matter] = quote.best or self._latest.get(matter)

    def _of_request(self, turn: Turn, message: Message) -> list[Quoted]:
        """A yes never stands without what it answers. One that was acted on is told by the act."""
        quote = Quoted(turn.number, message.speaker or "user", is_prose=True)
        agrees = is_assent(message.content) and bool(said(turn)) and not turn.tool_calls
        if agrees and "change" in self._counts and len(message.content) < BARE_ASSENT:
            return []
        worth = 8.6 if turn.number >= self._first_wish or "wish" not in self._latest else 5.0
        quote_request(quote, message.content, worth - self._fading("wish", 0.6), self._passed_on)
        if agrees and (reply := quote.best):
            length = max(min(self._tokens * 3 // 2 - len(reply.text), PROPOSAL_CHARS), BARE_ASSENT)
            proposal = proposal_in(said(turn), message.content, length)
            # They are one piece, so that neither is kept alone.
            reply.text = f"{proposal}\n[turn {turn.number}] {quote.heading}: {reply.text}"
            quote.heading, self._answered = turn.messages[0].speaker or "agent", turn.number
        self._settle("wish", quote, 1.0)
        return [quote]

    def _of_message(self, turn: Turn, message: Message) -> Quoted:
        text, who = message.content, message.speaker
        if is_program(who) or message.role == "tool" or message.from_harness:
            who = who or message.tool_name or "harness"
            quote = Quoted(turn.number, who + " failed" * message.is_error)
            if not self._is_new(text[:1_000]):
                return quote
            if is_program(who) or message.role == "tool":
                worth = 8.5 - self._fading("run", 0.8)
                quote_ending(quote, lines_of(text), worth, error_shown(text))
            else:
                quote_opening(quote, text, 3.5)
            return quote
        quote = Quoted(turn.number, who or "agent", is_prose=True)
        is_form = '": ' in text[:200] and "```" not in text[:200]
        if is_form or "->" in who:  # Each replaces the one before it.
            if self._fading(f"form {is_form}", 1):
                return quote
            if is_form:
                quote_form(quote, text, self._task)
            else:
                quote_opening(quote, text, 4.5)
        elif who and not message.tool_calls:
            done = text[:300].partition("\n")[0] if text.startswith("I ") else ""
            quote_report(quote, text, 7.5, f"{done}\n{self._task}")
            if done:
                quote_action(quote, text)
            elif not quote.pieces:
                quote_opening(quote, text, 1.0)
        else:
            quote_remarks(quote, self._aim, self._task, len(self._turns) < 3)
            for piece in quote.pieces:
                is_cause = piece.worth > 6
                piece.worth -= (
                    self._fading("cause", 1.1) if is_cause else self._fading("aside", 0.2)
                )
        quote.pieces = [piece for piece in quote.pieces if self._is_new(piece.text)]
        return quote

    def _is_new(self, passage: str) -> bool:
        """Whether a passage makes a point that no later one makes."""
        terms = vocabulary(passage)
        later = self._points[-POINTS_COMPARED:]
        if any(len(terms & other) > SAME_POINT * len(terms | other) for other in later):
            return False
        self._points.append(terms)
        return True

    def _of_step(self, step: Step) -> Iterator[Quoted]:
        data = parse_json(step.result)
        if step.changes:
            self._fading("change", 0)
        if is_code(step):
            quote = self._of_code(step)
        elif data is not None and not step.failed and printed(step.result) == step.result:
            quote = self._of_record(step, data)
        else:
            quote = Quoted(
                step.turn,
                _heading(
                    step, max(min(CALL_CHARS, self._tokens * 2 // 3), self._share * step.failed)
                ),
            )
            lines = lines_of(step.result)
            if step.failed or len(step.result) < 300:
                worth = 9.0 if step.failed or step.changes else 6.0
                quote_ending(quote, lines, worth - self._fading("answer", 0.3), _error(step))
            else:
                quote.is_prose = True
                quote_report(quote, "\n".join(lines), 7.5, self._task, step.call.arguments_text)
            if step.failed or step.changes:
                quote.add(quote.best.worth - 0.01 if quote.best else 8.0)
        self._settle(step.signature, quote, 0.7 if step.failed else 0.2)
        yield quote

    def _of_record(self, step: Step, data: object) -> Quoted:
        quote = QuotedRecord(step.turn, _heading(step, CALL_CHARS))
        quote.drops_remnants = True
        if self._page.span:
            quote.is_part = all(
                each.content != step.result for each in self._page.turns[0].messages
            )
        interest = Interest.of(f"{self._asked}\n{self._task[:600]}", self._since)
        quote_record(quote, data, step.call.arguments, interest)
        name = record_id(data)
        lower = 0.0 if name and name in self._since else self._fading("record", 0.3)
        for piece in quote.pieces:
            piece.worth -= lower
        if name and name in self._latest:  # Its fields are out of date.
            quote.pieces.clear()
        if step.changes:
            for piece in quote.pieces[-1:]:  # A change often adds a field that says what it did.
                piece.worth += 2 * (piece.worth >= 6 and piece not in quote.lists)
            quote.add(9.8)
            quote.only_beside(self._latest.get(name))
        if name:
            self._latest.setdefault(name, quote.best)
        return quote

    def _of_code(self, step: Step) -> Quoted:
        changed, whole = files_changed(step), files_written(step)
        is_edit = bool(changed) and not whole
        length = max(EDIT_CHARS if is_edit else CALL_CHARS, self._share)
        quote, lines = Quoted(step.turn, _heading(step, length)), lines_of(step.result)
        if found_nothing(step):
            quote.heading = f"{call_text(step, CALL_CHARS)} found nothing"
            quote.add(4.5 - self._fading("nothing", 0.5))
        elif step.failed:
            worth = 8.8 - self._fading("failure", 1.0)
            quote_ending(quote, lines, worth, _error(step))
            quote.add(worth - 0.01)
        elif is_view(step) or (not step.command and "\n@@ " in step.result):
            if self._counts.get("view", 0) >= MOST_VIEWS:
                return quote
            names = dict.fromkeys(_task_names(self._task), 0.4)
            names |= dict.fromkeys(_names(self._aim[-AIM_CHARS:]), 0.6)
            names |= dict.fromkeys(_names(self._since), 1.0)
            names |= dict.fromkeys(_SOUGHT.findall(step.command[:400]), 2.0)
            lines = lines_of(step.result, of_a_file=True)
            quote_view(quote, lines, 7.0 - self._fading("view", 0.3), names, self._since)
            for path in self._files(step):
                quote.only_beside(self._latest.get(path), 0.6)
        elif is_search(step) and not step.changes:
            worth, near = 6.6 - self._fading("search", 0.2), self._since[:NEAR_CHARS]
            spoken = f"{self._since}\n{self._aim[-NEAR_CHARS:]}"
            quote_matches(quote, lines, worth, _names(near), spoken)
        elif step.command:
            # Calls that print the same, such as a shell's word for no output, are told once.
            is_new = bool(lines) and step.result not in self._results
            self._results.add(step.result)
            worth = 8.3 - self._fading("run", 0.8) if is_new else 2.0
            quote_ending(quote, lines, worth, error_shown(step.result))
            if not lines and not changed:
                quote.heading += " printed nothing"
                quote.add(7.0 if step.changes else 4.0)
        if changed and not step.failed:
            worth = 9.3 - self._fading("edit", 0.5) if is_edit else 7.6 - self._fading("file", 0.4)
            # What a command printed tells how it ended, so the two go together.
            if (best := quote.best) and step.command:
                best.worth = max(best.worth, worth)
            else:
                quote.add(worth)
            for path in changed[:3]:
                self._settle(file_name(path), quote, 0.9 if is_edit else 0.5)
        return quote

    def _files(self, step: Step) -> list[str]:
        named = identifiers((step.command or step.call.arguments_text)[:400])
        return [name for value in named if (name := file_name(value)) in self._latest]


def _names(text: str) -> list[str]:
    """Those that stand between backticks."""
    spans = dict.fromkeys(each[1] for each in islice(_CODE_SPAN.finditer(text), MAX_NAMES))
    return [name for span in spans for name in _NAME.findall(span)[-3:]]


@lru_cache(maxsize=8)
def _task_names(task: str) -> list[str]:
    found = dict.fromkeys((*_names(task), *filter(is_identifier, _NAME.findall(task[:2_000]))))
    return list(found)[:MAX_NAMES]


def _heading(step: Step, length: int) -> str:
    return call_text(step, length) + " failed" * step.failed


def _error(step: Step) -> str:
    return step.cause or step.complaint if step.failed else ""
