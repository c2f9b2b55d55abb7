"""What is particular to coding agents' logs. Their plain runs are in `test_every_format.py`."""

import json

import pytest

from memory.transcript import Usage
from tests.support import logs
from tests.support.logs import ANSWER, FOUND, MISSING, TASK, json_lines, message

ASIDE = "Also look at the host."


def messages(run):
    return [one for turn in run.turns for one in turn.messages]


def seen(run):
    return [one.content for one in messages(run) if one.content and not one.unseen]


@pytest.mark.parametrize("name", logs.STREAMS)
def test_a_stream_without_its_prompt_is_whole_and_says_so(name, read_run):
    run = read_run(json_lines(logs.STREAMS[name]))
    assert (run.format, seen(run), run.incomplete) == (name, [MISSING, FOUND, ANSWER], "")
    assert [(len(t.tool_calls), t.has_error) for t in run.turns[1:]] == [
        (1, True),
        (1, False),
        (0, False),
    ]
    assert "does not hold the prompt" in run.repairs[0]


def test_codex_exec_reads_every_kind_of_call_and_a_failure_once(read_run):
    items = [
        {"type": "file_change", "changes": [{"path": "a.conf", "kind": "add"}]},
        {"type": "mcp_tool_call", "server": "ops", "tool": "ping", "arguments": {"port": 81}}
        | {"status": "failed", "error": {"message": "The port is closed."}},
        {"type": "web_search", "query": "what uses port 81"},
        {"type": "todo_list", "items": [{"text": "Find the port first.", "completed": False}]},
    ]
    events = [
        {"type": "item.completed", "item": one | {"id": str(n)}} for n, one in enumerate(items)
    ]
    failure = {"message": "You are out of quota."}
    ending = [{"type": "error", **failure}, {"type": "turn.failed", "error": failure}]
    run = read_run(json_lines([*events, *ending]))
    calls = [call.name for turn in run.turns for call in turn.tool_calls]
    assert (calls, run.incomplete) == (
        ["apply_patch", "ops__ping", "web_search", "update_plan"],
        "",
    )
    assert [m.content for m in messages(run) if m.is_error] == [
        "The port is closed.",
        failure["message"],
    ]


def test_a_codex_fork_keeps_its_parents_turns_and_not_their_tokens(read_run):
    def turn(time, tokens):
        used = {"type": "token_count", "info": {"last_token_usage": {"input_tokens": tokens}}}
        context = {"type": "turn_context", "payload": {"turn_id": f"0190000{time}-0000-7000"}}
        return [context, *logs.codex()[1:], {"type": "event_msg", "payload": used}]

    session = {"id": "01900002-0000-7000", "forked_from_id": "parent"}
    run = read_run([{"type": "session_meta", "payload": session}, *turn(1, 900), *turn(3, 100)])
    assert (seen(run).count(ANSWER), run.usage) == (2, Usage(100, 0))


def queue(operation, **more):
    return {"type": "queue-operation", "sessionId": "s", "operation": operation, **more}


QUEUED_COMMAND = {"type": "queued_command", "prompt": ASIDE}
ATTACHED = {"type": "attachment", "sessionId": "s", "attachment": QUEUED_COMMAND}


@pytest.mark.parametrize(
    ("leaving", "later", "times"),
    [
        ([queue("remove")], [], 1),
        ([queue("remove", content=ASIDE)], [ATTACHED], 1),
        ([], [ATTACHED, queue("remove")], 1),
        ([queue("popAll", content=ASIDE)], [], 0),
        ([queue("remove", reason="pulled_back")], [], 0),
        ([], [], 0),
    ],
)
def test_a_prompt_typed_meanwhile_stands_where_the_model_saw_it(leaving, later, times, read_run):
    asked, call, result, *rest = logs.claude_code()
    rows = [asked, call, queue("enqueue", content=ASIDE), *leaving, result, *later, *rest]
    run = read_run(json_lines(rows))
    assert (seen(run), run.incomplete) == ([TASK, MISSING, *[ASIDE] * times, FOUND, ANSWER], "")


@pytest.mark.parametrize("has_own_log", [False, True])
def test_a_sub_agent_is_read_from_its_progress_unless_its_log_is_given(has_own_log, read_files):
    child = [row | {"uuid": f"child {n}"} for n, row in enumerate(logs.claude_code())]
    child[0] = child[0] | {"message": message("user", ASIDE)}
    shared = {"type": "progress", "sessionId": "s", "parentToolUseID": "c1"}
    data = {"type": "agent_progress", "agentId": "a7"}
    progress = [shared | {"data": data | {"message": row}} for row in child[:-1]]
    files = {"s.jsonl": json_lines([*logs.claude_code()[:2], *progress, *logs.claude_code()[2:]])}
    if has_own_log:
        own = (row | {"isSidechain": True, "agentId": "a7"} for row in child)
        files["s/subagents/agent-a7.jsonl"] = json_lines(own)
    parent, helper = read_files(files).runs
    assert seen(parent) == [TASK, MISSING, FOUND, ANSWER]
    assert seen(helper) == [ASIDE, MISSING, FOUND, *[ANSWER] * has_own_log]
    assert (helper.parent_source_id, parent.incomplete, helper.incomplete) == ("s", "", "")
    assert has_own_log or helper.parent_call_id == "c1"


def test_a_call_that_is_written_again_under_another_message_id_counts_once(read_run):
    asked, call, *rest = logs.claude_code()
    again = call | {"uuid": "again", "message": call["message"] | {"id": "other"}}
    run = read_run([asked, call, again, *rest])
    assert [len(turn.tool_calls) for turn in run.turns] == [0, 1, 1, 0]


def pi_row(name, parent, role, content):
    return {"type": "message", "id": name, "parentId": parent, "message": message(role, content)}


def test_a_branch_that_pi_left_is_unseen_until_it_is_taken_up_again(read_run):
    other = [pi_row("x", "e2", "user", ASIDE), pi_row("y", "x", "assistant", "It is local.")]
    run = read_run([*logs.pi(), *other])
    assert (seen(run), run.incomplete) == ([TASK, MISSING, ASIDE, "It is local."], "")
    run = read_run([*logs.pi(), *other, pi_row("z", "e5", "user", "Thanks.")])
    assert seen(run) == [TASK, MISSING, FOUND, ANSWER, "Thanks."]


def test_pis_compaction_keeps_the_rows_from_the_one_that_it_names(read_run):
    compaction = {"type": "compaction", "id": "k", "parentId": "e5", "firstKeptEntryId": "e3"}
    ran = {"role": "bashExecution", "command": "cat b.conf", "output": "The file has moved."}
    rows = [compaction | {"summary": "There is no a.conf."}, {"type": "message", "message": ran}]
    run = read_run([*logs.pi(), *rows])
    [event] = run.events
    assert (event.kept, event.summary, run.incomplete) == ((3, 4, 5), "There is no a.conf.", "")
    assert messages(run)[-1].from_harness


def test_gemini_clis_rewinds_notices_and_repeated_results(read_run):
    asked, first, second, answer = logs.gemini_cli()
    repeat = {"id": "r", "type": "user", "content": first["toolCalls"][0]["result"]}
    notice = {"id": "n", "type": "info", "content": "A newer version is out."}
    undone = [{"id": "u", "type": "user", "content": ASIDE}, {"$rewindTo": "u"}]
    late = [answer | {"content": ""}, {"$patch": {"id": answer["id"], "content": ANSWER}}]
    run = read_run([logs.GEMINI_HEADER, asked, first, repeat, notice, *undone, second, *late])
    assert (seen(run), run.incomplete) == ([TASK, MISSING, FOUND, ANSWER], "")
    assert [one.content for one in messages(run) if one.unseen] == [ASIDE]


def test_opencodes_summary_is_a_compaction_and_no_reply(read_run):
    *work, answer = logs.opencode()
    request = {"info": {"role": "user"}, "parts": [{"type": "compaction", "tail_start_id": "c2"}]}
    summary = {
        "info": {"role": "assistant", "summary": True},
        "parts": [{"type": "text", "text": "There is no a.conf."}],
    }
    run = read_run({"messages": [*work, request, summary, answer]})
    [event] = run.events
    assert (len(run.turns), event.kept, run.incomplete) == (4, (3, 4), "")
    assert run.usage == Usage(100, 4)


def test_openhands_events_need_no_source_and_a_result_only_its_actions_id(read_run):
    events = [{k: v for k, v in event.items() if k != "source"} for event in logs.openhands_sdk()]
    for n in (1, 3):
        events[n]["id"] = events[n + 1]["action_id"] = f"action {n}"
        del events[n + 1]["tool_call_id"]
    assert read_run(events) == read_run(logs.openhands_sdk())


def test_mini_swe_agents_json_results_tell_of_failure_by_their_code(read_run):
    said = logs.chat()
    for n, code in ((2, 1), (4, 0)):
        said[n]["content"] = json.dumps({"returncode": code, "output": "Done."}, indent=2)
    run = read_run({"trajectory_format": "mini-swe-agent-1.1", "messages": said})
    assert [turn.has_error for turn in run.turns] == [False, True, False, False]
