"""Drafting the reminder for a pivot. Hindsight chooses among reminders, and writes none."""

from pathlib import Path

from msgspec import Struct

from annotation.diagnoses.drafts import Diagnosis
from annotation.reading.prompts import prompt_from
from annotation.reading.room import Room
from annotation.reading.shown_run import ShownRun
from annotation.reading.turn_text import RunPart, split_into_parts
from memory.engines.model.citing import cited
from memory.llm.client import ChatClient
from memory.llm.faults import ModelError
from memory.text.relevance import bm25

TEMPLATE = Path(__file__).with_name("templates") / "reminder.txt"
MOST_REMINDERS = 4
CITES_THE_EVIDENCE = 1.5
"""How much more a reminder counts if it rests on the diagnosis's evidence turn."""


class _Reminder(Struct):
    turns: list[int]
    text: str


class _Reminders(Struct):
    reasoning: str
    reminders: list[_Reminder]


def draft_reminder(client: ChatClient, shown: ShownRun, turn: int, diagnosis: Diagnosis) -> str:
    """Of those that the model writes from the turns before `turn`, the nearest to the diagnosis.

    Empty if none has anything in common with it.
    """
    reminders = _reminders_before(client, shown, turn)
    likeness = bm25(f"{diagnosis.cause} {diagnosis.quote}", [one.text for one in reminders])
    scored = [
        (score * (CITES_THE_EVIDENCE if diagnosis.evidence_turn in one.turns else 1), one.text)
        for one, score in zip(reminders, likeness, strict=True)
        if score > 0
    ]
    return max(scored, key=lambda pair: pair[0], default=(0, ""))[1]


def _reminders_before(client: ChatClient, shown: ShownRun, turn: int) -> list[_Reminder]:
    room = Room.of(client.spec)
    opening, latest = shown.text([0], room.aside), shown.text([turn - 2, turn - 1], room.grade)

    def is_sound(reminder: _Reminder) -> bool:
        return all(0 <= number < turn for number in {*reminder.turns, *cited(reminder.text)})

    def check(answer: _Reminders) -> None:
        # Only one is kept, so a bad one among good ones should not cost the whole diagnosis.
        if answer.reminders and not any(map(is_sound, answer.reminders)):
            raise ModelError("malformed", "A reminder cites a turn that it was not shown.")

    def write(part: RunPart) -> list[_Reminder]:
        prompt = prompt_from(
            TEMPLATE,
            part=part,
            opening=opening,
            latest=latest if part.last < turn - 1 else "",
            turn=turn,
            most=MOST_REMINDERS,
        )
        return client.structured(prompt, _Reminders, check=check, max_tokens=room.reply).reminders

    written = client.map(write, split_into_parts(shown.turns[:turn], room.turns))
    return [
        reminder for part in written for reminder in part[:MOST_REMINDERS] if is_sound(reminder)
    ]
