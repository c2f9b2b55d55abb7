"""Any dialect is read in any wrapper, and actions written as text become calls."""

import pytest

from tests.support import dialects, logs
from tests.support.dialects import DIALECTS, OTHER_LOGS, WRAPPERS
from tests.support.logs import ANSWER, FOUND, MISSING, TASK, THOUGHT, message

ASKED = message("user", TASK)


def assert_whole(run):
    opening, failed, read, answer = run.turns
    assert (opening.text, answer.text) == (TASK, ANSWER)
    for turn, path, output in ((failed, "a.conf", MISSING), (read, "b.conf", FOUND)):
        [call], (reply, result) = turn.tool_calls, turn.messages
        assert path in call.arguments_text
        assert "<" not in reply.content
        assert reply.text.count(path) == 1
        assert (result.role, result.call_id, output in result.content) == ("tool", call.id, True)
    assert (run.repairs, run.incomplete) == ((), "")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_is_read_in_each_wrapper(dialect, read_run):
    for wrap in WRAPPERS.values():
        run = read_run(wrap(DIALECTS[dialect]))
        assert_whole(run)
        assert [turn.messages[0].reasoning for turn in run.turns[1:3]] == [THOUGHT] * 2
        assert [turn.has_error for turn in run.turns] == [False, True, False, False]


@pytest.mark.parametrize("name", OTHER_LOGS)
def test_each_producers_layout_and_way_of_acting_is_read(name, read_run):
    assert_whole(read_run(OTHER_LOGS[name]))


@pytest.mark.parametrize(
    "beside",
    [
        {"reasoning_details": [{"type": "reasoning.text", "text": THOUGHT}, {"data": "c2"}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": THOUGHT, "signature": "c2"}]},
        {"provider_specific_fields": {"reasoning_content": THOUGHT}},
        {"additional_kwargs": {"reasoning": {"summary": [{"text": THOUGHT}]}}},
        {"tool_plan": THOUGHT},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}, "81"]},
    ],
)
def test_reasoning_is_found_wherever_it_was_put(beside, read_run):
    [reply] = read_run([ASKED, message("assistant", "81") | beside]).turns[1].messages
    assert (reply.reasoning, reply.content) == (THOUGHT, "81")


@pytest.mark.parametrize(
    "said",
    [
        "Try this:\n```bash\nls\n```",
        "Minutes.\nAction: call the vendor\nThen wait for a reply.",
        "<poem><line>Roses</line></poem>",
        "Action: Answer\nFinal Answer: 81",
        "<solution>81</solution>",
    ],
)
def test_an_ordinary_reply_is_no_call(said, read_run):
    run = read_run([ASKED, message("assistant", said), message("user", "Thanks.")])
    assert [(m.role, m.content) for m in run.turns[1].messages] == [
        ("assistant", said),
        ("user", "Thanks."),
    ]


def test_a_written_call_that_nothing_ran_stays_text_among_native_ones(read_run):
    run = read_run([*logs.chat()[:3], message("assistant", logs.TOOL_CALL), ASKED])
    assert (run.turns[2].tool_calls, run.turns[2].messages[1].role) == ((), "user")


def test_a_result_that_the_model_invented_is_not_taken_for_the_real_one(read_run):
    said = "Action: read\nAction Input: a\nObservation: port = 80"
    run = read_run([ASKED, message("assistant", said), message("user", f"Observation: {FOUND}")])
    assert [m.content for m in run.turns[1].messages[1:]] == [f"Observation: {FOUND}"]


def test_a_written_call_is_answered_whatever_id_its_result_has(read_run):
    result = message("tool", FOUND, tool_call_id="7f")
    run = read_run([ASKED, message("assistant", logs.TOOL_CALL), result])
    assert (run.turns[1].messages[1].tool_name, run.incomplete) == ("read", "")


def test_mini_swe_agents_last_message_is_known_in_a_bare_row(read_run):
    run = read_run({"messages": [*logs.chat(), message("exit", "Submitted")]})
    assert (len(run.turns), run.turns[3].messages[1].from_harness, run.incomplete) == (4, True, "")


def test_a_call_in_an_unknown_kind_of_block_is_not_shown_as_words(read_run):
    block = {"type": "toolRequest", "name": "read", "args": {"path": "a"}}
    [reply] = read_run([ASKED, message("assistant", [block])]).turns[1].messages
    assert (reply.content, reply.tool_calls[0].arguments) == ("", {"path": "a"})


def test_a_fenced_command_may_hold_fences(read_run):
    command = "edit 1:1\n```python\nx = 1\n```\nend_of_edit"
    run = read_run([ASKED, message("assistant", f"```\n{command}\n```"), message("user", "bash-$")])
    assert run.turns[1].tool_calls[0].arguments == {"command": command}


def test_a_line_of_output_that_names_a_role_does_not_start_a_message(read_run):
    row = dialects.verl()
    run = read_run(row | {"output": row["output"].replace(FOUND, "root\nassistant\nuser\nadmin")})
    assert run.turns[2].messages[1].content == "root\nassistant\nuser\nadmin"


def test_calls_in_messages_of_their_own_are_one_reply_answered_in_order(read_run):
    calls = [message("tool_call", f'{{"name": "{name}", "arguments": {{}}}}') for name in "ab"]
    run = read_run([ASKED, *calls, message("tool_response", "1"), message("tool_response", "2")])
    assert [(m.tool_name, m.content) for m in run.turns[1].messages[1:]] == [("a", "1"), ("b", "2")]


def test_langchains_malformed_call_is_kept_as_it_was_written(read_run):
    malformed = {"id": "c", "name": "read", "args": '{"path": a', "error": "Not valid JSON here."}
    run = read_run([ASKED, {"type": "ai", "content": "", "invalid_tool_calls": [malformed]}])
    assert (run.turns[1].tool_calls[0].arguments, run.incomplete) == ('{"path": a', "")


def test_instructions_that_each_request_repeats_are_told_once(read_run):
    run = read_run([said | {"instructions": "Be exact."} for said in dialects.pydantic_ai()])
    assert [m.content for t in run.turns for m in t.messages if m.role == "system"] == ["Be exact."]


@pytest.mark.parametrize(
    "around",
    [
        {
            "systemInstruction": {"parts": [{"text": "Be exact."}]},
            "tools": [{"functionDeclarations": [{"name": "read", "parameters": {"a": 1}}]}],
        },
        {
            "system": [{"text": "Be exact."}],
            "toolConfig": {
                "tools": [{"toolSpec": {"name": "read", "inputSchema": {"json": {"a": 1}}}}]
            },
        },
    ],
)
def test_a_requests_system_prompt_and_tools_are_kept(around, read_run):
    run = read_run({"messages": logs.chat(), **around})
    assert run.turns[0].messages[0].content == "Be exact."
    assert [tool["function"] for tool in run.tools] == [{"name": "read", "parameters": {"a": 1}}]


def test_a_chain_of_responses_that_lacks_its_start_is_incomplete(read_run):
    assert "not in the recording" in read_run(dialects.responses_chain()[1:]).incomplete


def test_two_attempts_in_one_recording_are_two_runs(read_files):
    runs = read_files({"log.json": logs.exchanges() * 2}).runs
    assert [len(run.turns) for run in runs] == [4, 4]


def test_messages_of_several_conversations_in_one_file_are_several_runs(read_files):
    rows = [said | {"conversation_id": name} for said in logs.chat() for name in "ab"]
    runs = read_files({"log.json": rows}).runs
    assert [(run.source_id, len(run.turns)) for run in runs] == [("a", 4), ("b", 4)]


def test_strands_file_for_each_message_is_one_run(read_files):
    rows = enumerate(OTHER_LOGS["strands"], 7)
    [run] = read_files({f"messages/message_{n}.json": row for n, row in rows}).runs
    assert_whole(run)
