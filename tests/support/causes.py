"""Failures with reasons, and a scripted model's replies about their causes."""

import json
import re

from tests.support.turns import calls, transcript_of, user

CANCELS = "Called cancel_booking when it should not have"
REFUNDS = "Called send_refund when it should not have"
NAMES = {"cancel_booking": "Gives in to pressure", "send_refund": "Pays without checking"}


def unwanted(tool, task, attempt="0", request="Please help.", **arguments):
    """A failure whose one call was not expected."""
    return transcript_of(
        user(f"Task {task}, try {attempt}. {request}"),
        calls("get_booking", "basic economy"),
        calls(tool, "done", **(arguments or {"booking": f"B{task}"})),
        task_id=str(task),
        attempt=attempt,
        outcome="failure",
        answer_key={"task": {"actions": []}},
    )


def grouping(request):
    """Names a cause for each tool in `NAMES` that it is shown, and sorts by tool."""
    system, material = (message["content"] for message in request["messages"])
    if '"choices"' not in system:
        names = [name for tool, name in NAMES.items() if tool in material]
        causes = [{"name": name, "description": f"It {name.lower()}."} for name in names]
        return json.dumps({"reasoning": "By tool.", "causes": causes})
    known = re.findall(r"^\d+\. ([^:\n]+)", material.partition("</causes>")[0], re.MULTILINE)
    choices = []
    for number, brief in enumerate(material.split("<failure ")[1:], 1):
        fits = (known.index(n) + 1 for tool, n in NAMES.items() if tool in brief and n in known)
        choices.append({"failure": number, "mistake": "A call.", "cause": next(fits, 0)})
    return json.dumps({"choices": choices})
