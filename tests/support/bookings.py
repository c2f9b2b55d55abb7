"""A small synthetic run in which the agent forgets something, for tests of review and export."""

import json

from tests.support.turns import calls, says, system, transcript_of, user

FORGETFUL_TURN = 12


def booking_steps(guest="Ada", rooms=8):
    """The guest's card is read at turn 1, and declined at turns 11 and 12."""
    profile = {"guest_id": f"{guest.lower()}_4417", "card_id": "card_90210", "balance": 35}
    steps = [
        system("You book hotel rooms. Never charge a card whose balance is too low."),
        user(f"I am {guest}. Please book me a quiet room in Porto."),
        calls("get_guest", json.dumps(profile), name=guest),
    ]
    for number in range(rooms):
        room = {"room_id": f"RM{7100 + number}", "price": 90 + number}
        room["view"] = f"Floor {number} looks over the river and the old market halls. " * 6
        steps.append(calls("get_room", json.dumps(room), floor=number))
    declined = calls(
        "book_room", "Error: balance too low", error=True, room_id="RM7100", card_id="card_90210"
    )
    question = [*says("Which room would you like?"), *user("RM7100, please, with card_90210.")]
    return [*steps, question, declined, declined, says("Your room is booked.")]


def booking(guest="Ada", outcome="failure", **fields):
    return transcript_of(*booking_steps(guest), task_id=guest, outcome=outcome, **fields)


def chat_record(steps, **fields):
    """Steps as one line of an OpenAI chat log."""
    return {"messages": [_chat_message(message) for step in steps for message in step], **fields}


def write_chat_log(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def _chat_message(message):
    written = {"role": message.role, "content": message.content}
    if message.reasoning:
        written["reasoning_content"] = message.reasoning
    if message.call_id:
        written["tool_call_id"] = message.call_id
    if message.tool_calls:
        written["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments_text}}
            for call in message.tool_calls
        ]
    return written
