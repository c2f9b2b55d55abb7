"""A graded booking that went wrong at turn 3, and a scripted agent that takes that turn again."""

import json
from collections import Counter
from threading import Lock

from annotation.kinds import Pivot
from annotation.labels.checks import Place
from annotation.labels.saving import save_label
from tests.support.model_server import call
from tests.support.turns import calls, says, system, transcript_of, user

REMINDER = "The guest asked for a window."
RIGHT, WRONG = call("change_seat", seat="KEY12"), call("change_seat", seat="C12")
LOOKS_UP = call("get_seats")


def wrong_seat(task="1", expected=({"name": "change_seat", "kwargs": {"seat": "KEY12"}},), **more):
    return transcript_of(
        system("You change seats."),
        user(f"Task {task}. A window, please."),
        says("Shall I look?") + user("Yes."),
        calls("get_seats", "Two are free."),
        calls("change_seat", "MOVED", seat="C12"),
        says("It is done."),
        **{"task_id": task, "outcome": "failure", **more},
        answer_key={"task": {"actions": list(expected)}},
    )


def mark(user, run, turn=3, reminder=REMINDER, **fields):
    return save_label(user, Pivot(reminder=reminder, **fields), Place(run, turn))


def is_reminded(request):
    return "<memory_context>" in request["messages"][-1]["content"]


def is_for_judge(request):
    return "<new_action>" in request["messages"][-1]["content"]


def acting(without, with_reminder):
    """Each prompt gets its list of answers in turn. The judge finds a window right."""
    asked, lock = Counter(), Lock()

    def answer(request):
        if is_for_judge(request):
            action = request["messages"][-1]["content"].partition("<new_action>")[2]
            verdict = (
                "right" if "window" in action else "wrong" if "aisle" in action else "undecided"
            )
            return json.dumps({"reasoning": "So it reads.", "verdict": verdict})
        answers, key = with_reminder if is_reminded(request) else without, str(request["messages"])
        with lock:
            asked[key] += 1
            return answers[(asked[key] - 1) % len(answers)]

    return answer
