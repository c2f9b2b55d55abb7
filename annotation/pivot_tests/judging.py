"""A model's verdict on a sampled action. It is not told whether there was a reminder."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from annotation.kinds import Action
from annotation.models.pivot_test import RightAction
from annotation.reading.prompts import prompt_from
from annotation.reading.room import Room
from annotation.reading.shown_run import ShownRun
from memory.llm.client import ChatClient
from memory.store.models import Run
from memory.text.tokens import clip

TEMPLATE = Path(__file__).with_name("templates") / "judge.txt"
REPLY_TOKENS = 500


class ActionVerdict(Struct):
    reasoning: str
    verdict: Literal["right", "wrong", "undecided"]


class ActionJudge:
    def __init__(self, client: ChatClient, run: Run, turn: int, right: RightAction) -> None:
        self._client, self._room = client, Room.of(client.spec)
        shown, room = ShownRun(run, client.spec.scrub), self._room
        self._known = {
            "turn": turn,
            "turns": shown.text(range(turn), room.turns - 2 * room.aside),
            "taken": clip(shown.turns[turn].messages[0].text, room.aside),
            "grade": shown.grade(room.grade),
            "note": clip(right.note, room.aside),
            "corrections": [clip(_in_words(one), room.aside) for one in right.corrections],
        }

    def verdict_on(self, action: str) -> ActionVerdict:
        prompt = prompt_from(TEMPLATE, action=clip(action, self._room.aside), **self._known)
        return self._client.structured(prompt, ActionVerdict, max_tokens=REPLY_TOKENS)


def _in_words(action: Action) -> str:
    call = f"{action.tool}({action.arguments})" if action.tool else ""
    return f"{action.content}\n{call}".strip()
