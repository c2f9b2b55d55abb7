import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.engines.model import answers
from memory.events import BankOperation, Caveat
from memory.llm.client import ModelError
from memory.transcript import ToolCall

PIECES = ["a", " ", "\n", '"', "<", "\\", "港", "</knowledge>", r"<\/knowledge>", "<delete>"]
PIECES += ["</context_for_action>", "</caveat>", "<no_intervention/>", "<no_change/>"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda parts: f"x{''.join(parts)}x")


@given(texts)
def test_any_text_survives_writing_and_reading(text):
    operations = (
        BankOperation("update_status", text),
        BankOperation("save_knowledge", text, cites=(3, 4)),
        BankOperation("delete", entry_id="ab12cd34"),
        BankOperation("save_procedural", text),
    )
    assert answers.read_bank(answers.write_bank(operations)).operations == operations

    reminder = answers.read_intervention(answers.write_intervention(text, "fact", ["a1", "b2"]))
    assert (reminder.text, reminder.forgetting, reminder.entries) == (text, "fact", ("a1", "b2"))

    recall = answers.read_recall(answers.write_recall(text, [Caveat("conflict", text)]))
    assert (recall.text, recall.caveats) == (text, (Caveat("conflict", text),))


def test_operation_that_changed_nothing_is_not_taught():
    failed = BankOperation("delete", entry_id="nope", error="There is no entry with this id.")
    assert answers.write_bank([failed]) == "<no_change/>"


@pytest.mark.parametrize("reply", ["<no_intervention/>", "Fine.\n```\n<NO_INTERVENTION />\n```"])
def test_silence_is_read_through_chatter(reply):
    assert answers.read_intervention(reply).text is None


@pytest.mark.parametrize(
    "reply",
    [
        "Nothing to add.",
        "<context_for_action>Port 81",
        "<context_for_action> </context_for_action>",
        "<context_for_action>Port 81</context_for_action> or <no_intervention/>",
    ],
)
def test_unclear_decision_is_not_silence(reply):
    with pytest.raises(ModelError):
        answers.read_intervention(reply)


def test_native_tool_calls_are_bank_operations_too():
    calls = [
        ToolCall("1", "memory_save_knowledge", {"content": "Port 81"}),
        ToolCall("2", "memory_delete", {"memory_id": "ab12cd34"}),
    ]
    assert answers.read_bank("", calls).operations == (
        BankOperation("save_knowledge", "Port 81"),
        BankOperation("delete", entry_id="ab12cd34"),
    )


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ("I saved it.", []),
        ("<status>Going well</status><knowledge>Port", []),
        ("", [ToolCall("1", "memory_save_knowledge", '{"content": ')]),
        ("", [ToolCall("1", "search", {"content": "x"})]),
    ],
)
def test_unreadable_bank_update_is_refused(reply, calls):
    with pytest.raises(ModelError):
        answers.read_bank(reply, calls)


def test_tags_around_a_whole_answer_are_dropped_and_are_no_answer():
    assert answers.read_cue("<summary>\nUse <page>.\n</summary>\n").text == "Use <page>."
    recall = answers.read_recall('<draft>Port 81.</draft>\n<caveat kind="thin">Once.</caveat>')
    assert (recall.text, len(recall.caveats)) == ("Port 81.", 1)
    with pytest.raises(ModelError, match="no text"):
        answers.read_cue("<page>")
