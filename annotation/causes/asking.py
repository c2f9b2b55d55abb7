"""The two things that a model is asked: to name causes from a sample, and to sort failures."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from annotation.causes.editing import DESCRIPTION_LENGTH, one_line
from annotation.causes.failures import FailedRun
from annotation.causes.grouping import NAME_LENGTH
from annotation.reading.prompts import prompt_from
from memory.llm.client import ChatClient, ModelSpec
from memory.llm.cost import CostEstimate
from memory.llm.faults import ModelError
from memory.scrubbing.scrubber import Scrubber
from memory.store.grades import reasons_of
from memory.store.models import Run
from memory.store.turns import load_turns
from memory.text.prose import excerpt, heard, said
from memory.text.tokens import clip
from memory.transcript import Turn, seen_turns

TEMPLATES = Path(__file__).with_name("templates")
BRIEF_TOKENS = 350
NAMING_TOKENS = 42_000
SORTING_TOKENS = 7_000
CLOSING_TURNS = 5
MOST_NEW = 12
"""Causes from one sample."""
Thing = TypeVar("Thing")


class NamedCause(Struct, frozen=True):
    name: str
    description: str


class Naming(Struct):
    reasoning: str
    causes: list[NamedCause]


class Choice(Struct):
    failure: int
    mistake: str
    cause: int


class Sorting(Struct):
    choices: list[Choice]


def brief_of(run: Run, notes: Iterable[tuple[str, str]], scrub: bool) -> str:
    """A failure in a few lines. `notes` are origins and texts."""
    turns, reasons, notes = load_turns(run), reasons_of(run), list(notes)
    lines = [(f"Note ({origin})", text, 450) for origin, text in notes]
    for reason in reasons[:3]:
        lines += [("Grader", reason.summary, 220), ("Grader's message", reason.detail, 160)]
    if not notes and turns:
        # Without a diagnosis, the words around the mistake are all that can tell why.
        at = next((reason.turn for reason in reasons if reason.turn is not None), None)
        before = seen_turns(turns if at is None else turns[: at + 1])
        lines.append(("Request", next(filter(None, map(heard, before)), ""), 200))
        spoken = closing_turns(before) if at is None else list(filter(said, before))[-2:]
        lines += [("Agent said", said(turn), 260) for turn in spoken]
        lines.append(("Last call", " ".join(call.name for call in turns[-1].seen.tool_calls), 80))
    # The whole run is searched, since a line may repeat a password without the words around it.
    scrubber = Scrubber(credentials=scrub, emails=False)
    scrubber.search(chain((turn.text for turn in turns), (text for _, text, _ in lines)))
    shown = (f"{who}: {excerpt(scrubber.clean(text), most)}" for who, text, most in lines if text)
    return clip("\n".join(shown), BRIEF_TOKENS)


def closing_turns(turns: Sequence[Turn]) -> list[Turn]:
    """The two of the last few in which the agent says most. The very last are often farewells."""
    longest = sorted(turns[-CLOSING_TURNS:], key=lambda turn: (len(said(turn)), turn.number))[-2:]
    return sorted(longest, key=lambda turn: turn.number)


def sample_size(spec: ModelSpec) -> int:
    return max(spec.room_for(NAMING_TOKENS) // BRIEF_TOKENS, 2)


def sorted_at_once(spec: ModelSpec) -> int:
    return max(spec.room_for(2 * SORTING_TOKENS) // 2 // BRIEF_TOKENS, 1)


def varied(failures: Iterable[FailedRun]) -> list[int]:
    """Run ids, in an order of which any start covers as many reasons and tasks as it can."""
    groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for failure in failures:
        groups[failure.title][failure.task].append(failure.run)
    return _interleaved(_interleaved(tasks.values()) for tasks in groups.values())


def name_causes(
    client: ChatClient, briefs: Sequence[str], known: Sequence[NamedCause]
) -> list[NamedCause]:
    """Causes besides the known ones."""

    def check(answer: Naming) -> None:
        if not all(cause.name.strip() for cause in answer.causes):
            raise ModelError("malformed", "A cause has no name.")
        if not (answer.causes or known):
            raise ModelError("malformed", "The reply names no cause.")

    prompt = prompt_from(TEMPLATES / "naming.txt", briefs=briefs, known=known, most=MOST_NEW)
    answer = client.structured(prompt, Naming, check=check, max_tokens=3_000)
    new = {cause.name.casefold(): cause for cause in map(_tidied, answer.causes)}
    taken = {cause.name.casefold() for cause in known}
    return [cause for name, cause in new.items() if name not in taken][:MOST_NEW]


def sort_failures(
    client: ChatClient, briefs: Mapping[int, str], causes: Sequence[NamedCause]
) -> dict[int, int | None]:
    """For each run, the position of its cause, or None if none fits."""
    runs = list(briefs)

    def check(answer: Sorting) -> None:
        if sorted(choice.failure for choice in answer.choices) != list(range(1, len(runs) + 1)):
            raise ModelError("malformed", "The reply does not sort each failure exactly once.")
        if not all(0 <= choice.cause <= len(causes) for choice in answer.choices):
            raise ModelError("malformed", "The reply uses a cause that is not on the list.")

    prompt = prompt_from(TEMPLATES / "sorting.txt", briefs=list(briefs.values()), known=causes)
    answer = client.structured(prompt, Sorting, check=check, max_tokens=200 + 70 * len(runs))
    return {runs[one.failure - 1]: one.cause - 1 if one.cause else None for one in answer.choices}


def estimate_grouping(spec: ModelSpec, failures: int) -> CostEstimate:
    """For one naming and one sorting. Failures that fit no cause are read once or twice more."""
    estimate, size = CostEstimate(), sorted_at_once(spec)
    if failures:
        estimate.add(500 + min(failures, sample_size(spec)) * BRIEF_TOKENS, 1_500)
    for start in range(0, failures, size):
        count = min(size, failures - start)
        estimate.add(1_200 + count * BRIEF_TOKENS, count * 40)
    return estimate


def _tidied(cause: NamedCause) -> NamedCause:
    return NamedCause(
        excerpt(one_line(cause.name), NAME_LENGTH),
        excerpt(one_line(cause.description), DESCRIPTION_LENGTH),
    )


def _interleaved(lists: Iterable[list[Thing]]) -> list[Thing]:
    return [thing for row in zip_longest(*lists) for thing in row if thing is not None]
