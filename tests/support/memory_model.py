"""Well-formed answers to each of the model engine's prompts, for a `ModelServer`'s `then`."""

import re

from tests.support.turns import calls, says, turns_of, user

CLOSINGS = {
    "Write the cue": "cue",
    "That was page": "recall",
    "Update the bank": "bank",
    "Remind or stay": "intervention",
    "Write the reminder": "intervention",
    "Write the new summary": "summary",
    "Score the candidate": "assessor",
}


def stage_of(request):
    """Which memory call this is, or None for any other request."""
    closing = str(request["messages"][-1]["content"]).rpartition("\n")[2]
    return next((stage for start, stage in CLOSINGS.items() if closing.startswith(start)), None)


def memory_model(**overrides):
    """`overrides` gives another answer for a stage, as in `memory_model(cue=error(500))`."""

    def answer(request):
        stage, prompt = stage_of(request), request["messages"][-1]["content"]
        if stage in overrides:
            return overrides[stage]
        turn = (re.findall(r"\[turn (\d+)", prompt) or ["0"])[-1]
        return {
            "cue": f"Confirmed: the services were read [turn {turn}].",
            "recall": f'"listens on port" [turn {turn}].\n<caveat kind="thin">Once.</caveat>',
            "bank": f'<knowledge turns="{turn}">Turn {turn} was read.</knowledge>',
            "intervention": "<no_intervention/>",
            "summary": f"The services were read, up to turn {turn}.",
            "assessor": '{"reason": "Fine.", "relevance": 8, "coverage": 6, "consistency": 10}',
        }[stage]

    return answer


def service_report(number):
    lines = (f"check {line} of this service passed without a warning" for line in range(8))
    return f"svc-{number:02}x listens on port {8100 + number}\n" + "\n".join(lines)


def service_steps(count=10, task="List the port of every service."):
    """A run that outgrows a trigger of 400 tokens, and later returns to its first service."""
    reads = (calls("read", service_report(n), name=f"svc-{n:02}x") for n in range(1, count + 1))
    again = calls("restart", "svc-01x needs its port", name="svc-01x")
    return [user(task), *reads, again, says("Done.")]


def service_turns(count=10):
    return turns_of(*service_steps(count))


def asking_steps(count=10, task="List the port of every service."):
    """The user then asks after a service that has left the context, which brings a recall."""
    *work, _, end = service_steps(count, task)
    return [*work, says("I have read them."), user("Which port does svc-01x listen on?"), end]
