"""The whole lesson of a pivot: store the evidence, recall it, and remind the agent of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace as with_fields

from annotation.datasets.examples import DRAFT, GENERATED_INTENT, NARROWED
from annotation.datasets.excerpts import Excerpt, excerpt_of
from annotation.datasets.grounding import Gap, gap_in, shows
from annotation.datasets.judging import turn_of, written_text
from annotation.datasets.lessons import Lesson, Target
from annotation.datasets.material import LabelSnapshot, ReviewedRun
from annotation.datasets.replies import written_reminder
from annotation.datasets.taught import TaughtMemory
from annotation.kinds import Pivot
from memory.engines.model.answers import SILENCE, write_bank, write_recall
from memory.engines.model.citing import cited
from memory.state.pages import RawPage, turns_text
from memory.state.requests import RECENT_TOKENS, TASK_TOKENS, WINDOW_TURNS, RecallRequest
from memory.text.relevance import vocabulary

MAX_EVIDENCE_TURNS = 4


class PivotLessons:
    def __init__(self, run: ReviewedRun, pivots: Sequence[LabelSnapshot]) -> None:
        self.run, self.pivots = run, pivots
        self.evidence = {pivot.id: list(_excerpts(run, pivot)) for pivot in pivots}
        excerpts = (excerpt for found in self.evidence.values() for excerpt in found)
        self.memory = TaughtMemory(run, excerpts, max(map(turn_of, pivots), default=run.turn_count))

    def bank_updates(self) -> Iterator[Lesson]:
        memory, by_turn = self.memory, defaultdict(list)
        for excerpt in memory.saves:
            by_turn[excerpt.turn].append(excerpt)
        for turn, excerpts in sorted(by_turn.items()):
            request, notes = memory.bank_request(turn + 1), list[str]()
            said = " ".join(excerpt.words for excerpt in excerpts)
            if turn and not shows(request.recent_text, said):
                request = with_fields(request, recent=request.recent[-1:])
                notes.append(NARROWED)
            # A model's update at this turn is exported too, so the target must include it.
            own = memory.own_operations(turn + 1) if memory.engine != "extractive" else ()
            reply = write_bank((*own, *(memory.saves[excerpt] for excerpt in excerpts)))
            lesson = Lesson.of(self.run, turn + 1, memory.engine, request)
            gap = None if shows(lesson.shown, said) else Gap((said,), turn)
            behind = [p for p in self.pivots if set(self.evidence[p.id]) & set(excerpts)]
            lesson.good.append(_target(reply, behind, *notes, gap=gap))
            yield lesson

    def recalls(self) -> Iterator[Lesson]:
        for pivot in self.pivots:
            turn = turn_of(pivot)
            for excerpt in self.evidence[pivot.id]:
                if page := self._page_with(excerpt, turn):
                    intent = f"What was said about {excerpt.topic}?"
                    tokens = self.memory.replay.settings.recall_tokens
                    request = RecallRequest(intent, page, "", 1, 1, tokens)
                    lesson = Lesson.of(self.run, turn, self.memory.engine, request)
                    reply = write_recall(f"{excerpt.text} [turn {excerpt.turn}]")
                    lesson.good.append(_target(reply, [pivot], GENERATED_INTENT))
                    yield lesson

    def reminders(self) -> Iterator[Lesson]:
        by_turn: dict[int, dict[str, list[LabelSnapshot]]] = defaultdict(dict)
        for pivot in filter(written_text, self.pivots):
            by_turn[turn_of(pivot)].setdefault(written_text(pivot), []).append(pivot)
        for turn, by_text in sorted(by_turn.items()):
            request = self.memory.intervention_request(turn)
            # The prompt forbids repeating earlier reminders, so it must not list the target.
            said = tuple(earlier for earlier in request.said if earlier.text not in by_text)
            lesson = Lesson.of(self.run, turn, self.memory.engine, with_fields(request, said=said))
            for text, pivots in by_text.items():
                self._add_reminder(lesson, text, pivots)
            best = min(lesson.good, key=lambda target: bool(target.gap))
            lesson.bad.append(_target(SILENCE, best.reviews, gap=best.gap))
            yield lesson

    def _add_reminder(self, lesson: Lesson, text: str, pivots: list[LabelSnapshot]) -> None:
        saves, category = self.memory.saves, getattr(pivots[0].body, "category", "")
        entries = tuple(saves[e].entry_id for e in self.evidence[pivots[0].id] if e in saves)
        reply = written_reminder(lesson, text, category, entries)
        turns, evidence = self.run.turns, getattr(pivots[0].body, "evidence_turn", None)
        gap = gap_in(text, lesson.shown, turns, None if evidence is None else turns[evidence])
        if later := [number for number in sorted(cited(text)) if number >= lesson.turn]:
            gap = Gap((f"turn {later[0]}",), later[0])
        lesson.good.append(_target(reply, pivots, gap=gap))
        for draft in sorted({pivot.draft for pivot in pivots} - {"", text}):
            worse = written_reminder(lesson, draft, category, entries)
            lesson.bettered.append(Target(worse, "model"))

    def _page_with(self, excerpt: Excerpt, turn: int) -> RawPage | None:
        for page in self.memory.history(turn).pages:
            if page.first_turn <= excerpt.turn <= page.last_turn:
                raw = RawPage.of(page, self.run.turns)
                if shows(raw.text, excerpt.words):
                    return raw
        return None


def _excerpts(run: ReviewedRun, label: LabelSnapshot) -> Iterator[Excerpt]:
    """From the evidence turn, and from any other earlier turn that the reminder names."""
    pivot = label.body
    assert isinstance(pivot, Pivot)
    named = dict.fromkeys((pivot.evidence_turn, *sorted(cited(pivot.reminder))))
    earlier = [number for number in named if number is not None and number < turn_of(label)]
    if not earlier:
        return
    window = run.turns[max(turn_of(label) - WINDOW_TURNS, 1) : turn_of(label)]
    in_view = vocabulary(turns_text(run.turns[:1], TASK_TOKENS) + turns_text(window, RECENT_TOKENS))
    for number in earlier[:MAX_EVIDENCE_TURNS]:
        quote = pivot.quote if number == pivot.evidence_turn else None
        if excerpt := excerpt_of(run.whole_turns[number], pivot.reminder, quote, in_view):
            yield excerpt


def _target(
    reply: str, pivots: Sequence[LabelSnapshot], *notes: str, gap: Gap | None = None
) -> Target:
    author = pivots[0].origin
    return Target(reply, author, pivots, (*notes, DRAFT) if author == "model" else notes, gap)
