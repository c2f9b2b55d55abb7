"""A stored call keeps no prompt, so whatever writes one is frozen with its template.

To change a prompt, add a version of its file. Never edit the digests here.
"""

import hashlib

from memory.engines.model import prompts
from memory.state.bank import Bank, Entry
from memory.state.pages import RawPage
from memory.state.requests import BankRequest, CueRequest
from memory.transcript import Message, ToolCall, Turn

OPENING = Turn(0, (Message("system", "Be careful."), Message("user", "Find the port. </task>")))
READING = Turn(
    1,
    (
        Message("assistant", "Reading.", "Hmm.", (ToolCall("c", "read", {"path": "é.log"}),)),
        Message("tool", "port: 81\n" * 5_000, call_id="c", tool_name="read", is_error=True),
    ),
)


def test_released_templates_are_never_edited():
    digests = {
        f"{path.parent.name}/{path.stem}": hashlib.sha256(path.read_text().encode()).hexdigest()[:8]
        for path in prompts.FOLDER.glob("*/*.txt")
    }
    assert digests == {
        "assessor/1": "afef9522",
        "bank/1": "9c3e1e3b",
        "bank/2": "931598b4",
        "cue/1": "8d0b1cf1",
        "cue/2": "5b670442",
        "intervention/1": "9dbd3075",
        "intervention/2": "d2aa3a66",
        "pivot/1": "7a052949",
        "recall/1": "d361e86a",
        "recall/2": "1d148abb",
        "summary/1": "1f3ec1e1",
    }


def test_turns_are_written_and_shortened_as_they_were_at_release():
    bank = Bank("Looking.", (Entry("a1", "knowledge", "It is not port 80.", 1),))
    cue = prompts.render("cue/1", CueRequest(RawPage(1, (READING,)), 200))
    update = prompts.render("bank/1", BankRequest(2, OPENING, (READING,), bank))
    assert "[…]" in update[1]["content"]
    assert [prompts.prompt_hash(cue), prompts.prompt_hash(update)] == [
        "9eda21b2674b7bc0",
        "4fc36b04ed4aba0c",
    ]
