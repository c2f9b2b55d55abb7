import json

import pytest

from annotation.datasets.build import Empty
from annotation.datasets.examples import INFERRED_TOOLS, UNGROUNDED
from annotation.kinds import Action
from memory.transcript import Message, ToolCall
from tests.support.datasets import export, label, reviewed, run_of
from tests.support.turns import calls, says, system, turns_of, user

RECALL = {
    "type": "function",
    "function": {
        "name": "recall",
        "description": "Read a page",
        "parameters": {"type": "object", "properties": {"page": {"type": "integer"}}},
    },
}
PARALLEL = [
    Message(
        "assistant",
        "Checking both.",
        "Two pages matter.",
        (ToolCall("a", "recall", {"page": 2}), ToolCall("b", "recall", {"page": 9007199254740995})),
    ),
    Message("tool", "second result", call_id="b"),
    Message("tool", "first result", call_id="a"),
    Message("system", "Reminder: /etc is read-only."),
]


def success(*steps, tools=(RECALL,)):
    turns = turns_of(system("Be brief."), user("Find it."), *steps, says("Found."), user("Thanks."))
    return run_of(turns, outcome="success", tools=tools)


def whole_run(run, format, **recipe):
    [row], _ = export(run, rows="successful-runs", format=format, **recipe)
    return row


def test_arguments_are_an_object_for_trl_and_a_string_for_openai_with_schemas_in_both():
    run = success(calls("recall", page=2))
    trl, openai = whole_run(run, "trl"), whole_run(run, "openai")

    assert trl["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"page": 2}
    [call] = openai["messages"][2]["tool_calls"]
    assert call["function"]["arguments"] == '{"page":2}'
    assert openai["messages"][3]["tool_call_id"] == call["id"]
    assert json.loads(trl["tools"]) == openai["tools"] == [RECALL]
    assert set(openai) == {"messages", "tools"}


def test_two_results_and_an_injected_reminder_still_alternate_for_llamafactory():
    row = whole_run(success(PARALLEL), "llamafactory")

    sides = row["conversations"]
    assert [side["from"] for side in sides] == ["human", "function_call", "observation", "gpt"]
    assert sides[2]["value"] == "first result\n\nsecond result\n\nReminder: /etc is read-only."
    assert row["system"] == "Be brief."


@pytest.mark.parametrize("format", ["trl", "verl", "llamafactory", "openai"])
@pytest.mark.parametrize("tool_calls", ["native", "text"])
def test_reasoning_words_calls_and_long_numbers_all_reach_the_row(format, tool_calls):
    text = json.dumps(whole_run(success(PARALLEL), format, tool_calls=tool_calls))

    for part in ("Two pages matter.", "Checking both.", "9007199254740995", "Read a page"):
        assert part in text
    assert "null" not in text
    assert text.count('"system"') == 1


@pytest.mark.parametrize(
    ("format", "turn", "reason"),
    [
        ("trl", [Message("assistant", tool_calls=(ToolCall("a", "sh", "{ls"),))], "not a JSON"),
        ("openai", [Message("assistant", tool_calls=(ToolCall("a", "sh", {}),))], "no result"),
        ("llamafactory", calls("sh", saying="<tool_call>"), "would take a <tool_call>"),
    ],
)
def test_a_row_that_a_trainer_would_mangle_is_counted_and_can_be_had_as_text(format, turn, reason):
    with pytest.raises(Empty, match=reason):
        whole_run(success(turn), format)
    assert whole_run(success(turn), format, tool_calls="text")


def test_schemas_are_outlined_from_the_calls_where_the_log_has_none():
    row = whole_run(success(calls("recall", page=2), tools=()), "trl")

    [tool] = json.loads(row["tools"])
    assert tool["function"]["parameters"] == RECALL["function"]["parameters"]
    assert row["flags"] == INFERRED_TOOLS


def test_only_successful_runs_are_taken_whole():
    rows, manifest = export(success(), run_of(outcome="failure"), run_of(), rows="successful-runs")
    assert (len(rows), manifest.dropped) == (1, {"the run did not succeed": 2})


def test_a_corrected_action_is_the_only_thing_trained_and_beats_the_original():
    run = success(calls("recall", "see page 41", page=2), calls("recall", "LATER", page=3))
    fix = label(Action(tool="recall", arguments='{"page": 41}'), turn=2)
    guess = label(Action(tool="recall", arguments='{"page": "p_77"}'), turn=1)

    def rows(*labels, **recipe):
        return export(reviewed(run, *labels), rows="corrected-actions", **recipe)[0]

    [pair] = rows(fix, kind="dpo")
    replies = pair["chosen"] + pair["rejected"]
    assert [m["tool_calls"][0]["function"]["arguments"]["page"] for m in replies] == [41, 3]
    assert "LATER" not in json.dumps(pair)
    assert [row["label"] for row in rows(fix, kind="kto")] == [True, False]
    assert [row["flags"] for row in rows(fix, guess, grounded_only=False)] == [UNGROUNDED, ""]
    [hosted] = rows(fix, format="openai")
    assert [m.get("weight") for m in hosted["messages"] if m["role"] == "assistant"] == [0, None]
