"""A failed booking, and a scripted model's replies about it."""

import json

from tests.support.turns import calls, transcript_of, user

CAUSE = "It took the aisle seat C12, though the guest had asked for a window."
REMINDER = "The guest asked for a window seat, and A12 is one."


def booking(task="1", padding=0, **fields):
    steps = [calls("get_seats", "A12 window, C12 aisle"), calls("add_bag")]
    steps += [calls("change_seat", "MOVED", seat="C12")]
    steps += [calls("get_status", f"status{number} " * 50) for number in range(padding)]
    opening = user(f"Task {task}. I would like a window seat.")
    return transcript_of(opening, *steps, **{"task_id": task, "outcome": "failure", **fields})


def prompt_of(request):
    return "\n".join(message["content"] for message in request["messages"])


def is_for_reminder(request):
    return '"reminders"' in request["messages"][0]["content"]


def diagnosing(**changes):
    """Answers each kind of call that a diagnosis makes."""
    diagnosis = {
        "reasoning": "It wanted a window.",
        "turn": 3,
        "category": "requirement",
        "evidence_turn": 0,
        "quote": "like a window seat",
        "cause": CAUSE,
        "memory_could_help": True,
    }
    reminders = [
        {"turns": [2], "text": "One bag was added."},
        {"turns": [0, 99], "text": f"{CAUSE} The guest would like a window seat."},
        {"turns": [0, 1], "text": REMINDER},
    ]

    def answer(request):
        if is_for_reminder(request):
            return json.dumps({"reasoning": "A seat is next.", "reminders": reminders})
        if '"suspects"' in request["messages"][0]["content"]:
            suspects = [{"turn": 3, "mistake": "The aisle.", "evidence_turn": 1}]
            return json.dumps({"summary": "It books.", "suspects": suspects})
        return json.dumps(diagnosis | changes)

    return answer
