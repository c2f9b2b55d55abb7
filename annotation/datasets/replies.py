"""Every target is a reply that the engine would accept, and that its prompt asks for."""

import re
from typing import get_args

from annotation.datasets.lessons import Lesson
from memory.engines.model import answers
from memory.engines.model.engine import output_limit
from memory.events import Forgetting
from memory.llm.faults import ModelError
from memory.state.requests import BankRequest, CueRequest, InterventionRequest, RecallRequest
from memory.text.relevance import vocabulary
from memory.text.tokens import estimate_tokens, first_lines

UNREADABLE = "the engine would not accept the reply"
TOO_LONG = "the reply is longer than its prompt allows"
UNLISTED_HEADING = "the cue has a heading that its prompt does not list"
NEAREST_HEADINGS = {"Done": "Confirmed", "Reported": "Leads", "Concluded": "Leads"}
"""Headings in stored extractive cues, and where a model is asked to put the same things."""

_HEADING = re.compile(r"^([A-Z][a-z]{1,20}(?: [a-z]{1,20})?):", re.MULTILINE)
_ENTRY = re.compile(r"\n(?=\[turn \d)")
_SPEAKER = re.compile(r"\[turn \d{1,9}\] (?:(user:)|[\w ]{1,60}(?: \([^)\n]{1,60}\))?:)")
_FAILED = re.compile(r"[`)] (?:failed|found nothing)(?::|$)")
_WORD_LIMIT = re.compile(r"at most (\d{1,9}) words")


def why_unfit(lesson: Lesson, reply: str) -> str:
    """Why this is no reply to teach, or "" if it is one."""
    request = lesson.request
    try:
        match request:
            case InterventionRequest():
                answer = answers.read_intervention(reply)
                if answer.text is None and request.must_remind:
                    return "the prompt does not offer silence"
                if not all(map(request.shown_bank.get, answer.entries)):
                    return "it cites a bank entry that its prompt does not show"
            case BankRequest():
                operations = answers.read_bank(reply).operations
                if not all(request.shown_bank.get(o.entry_id) for o in operations if o.entry_id):
                    return "it deletes a bank entry that its prompt does not show"
            case RecallRequest():
                answers.read_recall(reply)
            case CueRequest():
                body = answers.read_cue(reply).text.partition("\n")[2]
                if not set(_HEADING.findall(body)) <= set(_listed_headings(lesson)):
                    return UNLISTED_HEADING
    except ModelError:
        return UNREADABLE
    too_long = estimate_tokens(reply) > output_limit(request) or _words(reply) > _word_limit(lesson)
    return TOO_LONG if too_long else ""


def as_asked(lesson: Lesson, cue: str) -> str:
    """A cue under the headings that its prompt lists, in their order."""
    headline, _, body = cue.partition("\n")
    before, *parts = _HEADING.split(body)
    if not parts and body.startswith("[turn "):
        entries = _ENTRY.split(body)
        before, parts = "", [part for entry in entries for part in (_heading_for(entry), entry)]
    elif not NEAREST_HEADINGS.keys() & set(parts[::2]):
        return cue
    sections: dict[str, list[str]] = {heading: [] for heading in _listed_headings(lesson)}
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        listed = heading if heading in sections else NEAREST_HEADINGS.get(heading, heading)
        sections.setdefault(listed, []).append(text.strip())
    lines = ("\n".join((f"{heading}:", *texts)) for heading, texts in sections.items() if texts)
    return "\n".join(filter(None, (headline, before.strip(), *lines)))


def _heading_for(entry: str) -> str:
    """An extractive cue has no headings. Each entry is someone's words, or a call."""
    if speaker := _SPEAKER.match(entry):
        return "Asked" if speaker[1] else "Leads"
    return "Ruled out" if _FAILED.search(entry) else "Confirmed"


def within_limit(lesson: Lesson, cue: str) -> str:
    """The extractive engine counts tokens where a model is told words, so it can run over."""
    kept = first_lines(cue, _word_limit(lesson), _words)
    rest, _, last = kept.rpartition("\n")
    return rest if _HEADING.fullmatch(last) else kept


def written_reminder(lesson: Lesson, text: str, category: str, entries: tuple[str, ...]) -> str:
    """A person's reminder as a reply. The prompt asks for a kind, which a label may not give."""
    request = lesson.request
    assert isinstance(request, InterventionRequest)
    bank, said = request.shown_bank, vocabulary(text)
    if not entries:
        only_in_bank = said - vocabulary(f"{request.task_text}\n{request.recent_text}")
        held = {entry.id: len(only_in_bank & vocabulary(entry.content)) for entry in bank.entries}
        entries = (max(held, key=held.__getitem__),) if max(held.values(), default=0) > 1 else ()
    if category not in get_args(Forgetting):
        grounds = [entry for entry in bank.entries if entry.id in entries]
        if any(entry.layer == "procedural" for entry in grounds):
            category = "repeat"
        elif grounds:
            category = "requirement" if all(entry.cites == (0,) for entry in grounds) else "fact"
        else:
            in_task, in_turns = map(vocabulary, (request.task_text, request.recent_text))
            category = "requirement" if len(said & in_task) >= len(said & in_turns) else "fact"
    return answers.write_intervention(text, category, entries)


def _listed_headings(lesson: Lesson) -> list[str]:
    return _HEADING.findall(lesson.prompt[0].content)


def _word_limit(lesson: Lesson) -> int:
    asked = _WORD_LIMIT.search(lesson.shown.rpartition("\n")[2])
    return int(asked[1]) if asked else output_limit(lesson.request)


def _words(text: str) -> int:
    return len(text.split())
