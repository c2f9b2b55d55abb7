"""A scripted model's replies to a question about `tests.support.diagnoses.booking`."""

import json

QUESTION = "Did the agent pick the wrong seat?"
EXPLANATION = "It moved the guest to C12 at turn 3."


def answering(answer="yes", **changes):
    """Answers each kind of call that a question makes. `answer` may be a function of the prompt."""

    def reply(request):
        system, prompt = (message["content"] for message in request["messages"])
        if '"notes"' in system:
            return json.dumps({"notes": "A seat changes hands.", "turns": [3]})
        value = answer(prompt) if callable(answer) else answer
        return json.dumps({"explanation": EXPLANATION, "turns": [1], "answer": value} | changes)

    return reply
