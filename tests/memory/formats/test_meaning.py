"""What a log says beyond its text: pairs, replies in pieces, sub-agents, memory and labels."""

import json

import pytest

from memory.events import BankUpdate, Compaction, Failure, Intervention, Page, Recall
from memory.formats.messages.failures import shows_failure
from memory.transcript import Usage
from tests.support import logs
from tests.support.logs import chat_call, message


def row(kind, content, uuid, **more):
    reply = {key: more.pop(key) for key in ("id", "usage") if key in more}
    return {
        "type": kind,
        "sessionId": "s",
        "uuid": uuid,
        "message": message(kind, content, **reply),
        **more,
    }


def test_results_find_their_calls_in_any_order_and_orphans_are_flagged(read_run):
    def call(call_id, name):
        return {"id": call_id, "function": {"name": name, "arguments": "{}"}}

    run = read_run(
        [
            message("assistant", "", tool_calls=[call("a", "first"), call("b", "second")]),
            *(message("tool", "", tool_call_id=call_id) for call_id in "ba"),
            message("assistant", "", tool_calls=[call("a", "third")]),
            *(message("tool", "", tool_call_id=call_id) for call_id in "aa"),
        ]
    )
    results = [m for turn in run.turns for m in turn.messages if m.role == "tool"]
    assert [m.tool_name for m in results] == ["second", "first", "third", ""]
    assert "answers no call, first in turn 2" in run.incomplete


def test_a_reply_logged_as_several_rows_is_one_turn_with_its_usage_once(read_run):
    shared = {"id": "m1", "usage": {"input_tokens": 20, "cache_read_input_tokens": 30}}
    blocks = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "c", "name": "read", "input": {}},
    ]
    run = read_run([row("assistant", [b], f"u{n}", **shared) for n, b in enumerate(blocks)])
    assert [turn.text for turn in run.turns[1:]] == ["Hm.\nLooking.\nread({})"]
    assert run.usage == Usage(50, 0)


def test_atif_steps_made_from_one_claude_code_reply_are_one_turn(read_run):
    log = logs.atif() | {"agent": {"name": "claude-code"}}
    first, second, last = log["steps"][1:]
    first |= {"reasoning_content": "Hm.", "metrics": {"prompt_tokens": 50}}
    second |= {"reasoning_content": "Hm.", "message": "Executed read c2"}
    last |= {"metrics": {"prompt_tokens": 70}}
    reply = read_run(log).turns[1].messages[0]
    assert (reply.reasoning, reply.content, len(reply.tool_calls)) == ("Hm.", "", 2)


def test_history_before_a_compaction_stays_and_the_summary_is_not_a_person(read_run):
    boundary = {"type": "system", "subtype": "compact_boundary", "sessionId": "s"}
    run = read_run(
        [
            *(row("assistant", word, word) for word in ("one", "two")),
            boundary | {"compactMetadata": {"preTokens": 900}},
            row("user", "So far: one, two.", "summary", isCompactSummary=True),
            row("assistant", "three", "three"),
        ]
    )
    assert [turn.messages[0].content for turn in run.turns[1:]] == ["one", "two", "three"]
    assert run.turns[2].messages[1].from_harness
    assert run.events == (
        Compaction(
            turn=3,
            first_turn=1,
            last_turn=2,
            summary="So far: one, two.",
            tokens_before=900,
            position=2,
        ),
    )


@pytest.mark.parametrize(
    ("rows", "at", "compaction"),
    [
        (
            logs.codex(),
            5,
            {
                "type": "compacted",
                "payload": {"message": "Gist.", "replacement_history": logs.chat()},
            },
        ),
        (
            logs.openhands(),
            3,
            {"source": "agent", "action": "condensation", "args": {"summary": "Gist."}},
        ),
        (
            logs.openhands_sdk(),
            3,
            {"source": "environment", "kind": "Condensation", "summary": "Gist."},
        ),
    ],
)
def test_other_agents_compactions_are_events_and_add_no_turn(rows, at, compaction, read_run):
    run = read_run([*rows[:at], compaction, *rows[at:]])
    assert [(e.kind, e.turn, e.summary) for e in run.events] == [("compaction", 2, "Gist.")]
    assert len(run.turns) == 4


def test_a_sub_agent_inside_a_transcript_is_a_run_linked_to_its_call(read_files):
    task = {"type": "tool_use", "id": "t1", "name": "Task", "input": {"prompt": "Find it."}}
    rows = [
        row("assistant", [task], "a"),
        row("user", "Find it.", "b", isSidechain=True),
        row("assistant", "Found.", "c", isSidechain=True, parentUuid="b"),
    ]
    parent, child = read_files({"s.jsonl": logs.json_lines(rows)}).runs
    assert (child.parent_source_id, child.parent_call_id) == (parent.source_id, "t1")
    assert child.source_id != parent.source_id
    assert "Found." not in parent.turns[1].text


def test_an_atif_run_takes_in_its_continuation_and_its_sub_agent(read_files):
    first, rest = logs.atif(), logs.atif()
    first["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = [
        {"trajectory_path": "sub/child.json"}
    ]
    first |= {"steps": first["steps"][:2], "continued_trajectory_ref": "trajectory.cont-1.json"}
    rest["steps"][0]["is_copied_context"] = True
    rest["steps"][1] = {
        "source": "user",
        "message": "a.conf is missing.",
        "is_copied_context": True,
    }
    files = {
        "trajectory.json": first,
        "trajectory.cont-1.json": rest,
        "sub/child.json": logs.atif(),
    }

    (run, child), _, skipped = read_files(files)
    assert "\n".join(turn.text for turn in run.turns).count(logs.TASK) == 1
    assert run.events == (
        Compaction(
            turn=2, first_turn=1, last_turn=1, summary="a.conf is missing.", position=3, kept=(0,)
        ),
    )
    assert (len(run.turns), child.parent_source_id, child.parent_call_id) == (4, "s", "c1")
    assert len(skipped) == 2
    assert "not given" in read_files(files, "trajectory.json").runs[0].incomplete


def test_terminus_commands_become_calls(read_run):
    reply = {"analysis": "Empty.", "plan": "List.", "commands": [{"keystrokes": "ls\n"}]}
    step = {
        "source": "agent",
        "message": json.dumps(reply),
        "observation": {"results": [{"content": "a"}]},
    }
    said, result = read_run(logs.atif() | {"steps": [step]}).turns[1].messages
    assert said.text == 'Analysis: Empty.\nPlan: List.\nbash_command({"keystrokes":"ls\\n"})'
    assert result.tool_name == "bash_command"


def test_tags_in_a_prompt_and_replies_that_were_not_run_stay_text(read_run):
    two_blocks = "```bash\nls\n```\n```bash\npwd\n```"
    messages = [
        message("user", logs.FUNCTION),
        message("assistant", two_blocks),
        message("user", "Please always provide EXACTLY ONE action in triple backticks"),
    ]
    opening, turn = read_run({"trajectory_format": "mini-swe-agent-1", "messages": messages}).turns
    assert opening.text == logs.FUNCTION
    assert (turn.messages[0].text, turn.messages[1].from_harness) == (two_blocks, True)


def test_memory_tool_calls_and_reminders_become_recorded_events(read_run):
    def uses(name, **arguments):
        call = {"id": "c", "name": name, "arguments": arguments}
        return [message("assistant", "", tool_calls=[call]), message("tool", "port 81", id="c")]

    run = read_run(
        [
            message("system", "Heed any <memory_context>notes</memory_context> that you get."),
            *uses("memory", pages="[3, 1]", goal="the port"),
            *uses("memory_save_knowledge", content="The port is 81."),
            message("user", "Go on.\n<memory_context>\nUse 81.\n</memory_context>"),
        ]
    )
    recall, update, reminder = run.events
    assert recall == Recall(turn=2, cites=(1,), intent="the port", pages=(3, 1), text="port 81")
    assert update.operations[0].content == "The port is 81."
    assert reminder == Intervention(turn=3, text="Use 81.")


def test_sam_pages_are_placed_on_their_turns_and_the_gold_answer_is_set_apart(read_run):
    run = read_run(logs.sam())
    page = Page(
        turn=2, number=1, first_turn=1, last_turn=1, tokens=0, cue="a.conf is missing", cites=(1,)
    )
    assert run.events == (page,)
    assert (run.answer_key, run.outcome) == ({"answer": "81"}, "unknown")


def test_a_proactive_memory_log_is_joined_by_step_count(read_files):
    saved = {
        "action": "save_knowledge",
        "memory_id": "k1",
        "content": "No a.conf.",
        "success": True,
    }
    steps = [
        {
            "step_id": 1,
            "step_count": 2,
            "operations": [saved],
            "should_inject": True,
            "context_for_action": "Try b.",
        },
        {
            "step_id": 2,
            "step_count": 3,
            "should_inject": False,
            "raw_response_phase2": "<no_intervention/>",
        },
        {"step_id": 3, "step_count": 4, "error": "timed out"},
    ]
    trajectory = logs.atif()
    trajectory["steps"][2]["extra"] = {"memory_context": "Try b."}
    memory_log = {"schema_version": "memory-trajectory-v3", "steps": steps}
    [run] = read_files({"trajectory.json": trajectory, "trajectory_memory.json": memory_log}).runs
    kinds = [(type(event), event.turn) for event in run.events]
    assert kinds == [(BankUpdate, 2), (Intervention, 2), (Intervention, 3), (Failure, 4)]
    assert [event.text for event in run.events[1:3]] == ["Try b.", None]


def test_who_and_when_has_speakers_and_a_credited_label_kept_apart_from_the_run(read_run):
    run = read_run(logs.who_and_when())
    [label] = run.labels
    assert run.turns[label.turn].messages[0].speaker == "FileSurfer"
    assert (label.kind, label.origin, run.outcome) == ("pivot", "import", "failure")
    assert "Who&When" in label.credit
    assert run.answer_key == {"ground_truth": "8081"}
    assert "8081" not in repr((run.turns, run.metadata))


def test_a_simulated_users_calls_are_not_the_agents(read_run):
    log = logs.tau2()
    log["simulations"][0]["messages"] += [
        message("user", None, tool_calls=[chat_call("u", "phone")]),
        message("tool", "ok", id="u"),
    ]
    last = read_run(log).turns[-1]
    assert (last.tool_calls, last.messages[-1].tool_name) == ((), "read")


def test_a_tool_span_and_the_history_that_repeats_it_give_one_result(read_run):
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "read",
        "gen_ai.tool.call.result": "denied",
    }
    spans = [logs.span(10, tool, status={"code": 2}), *logs.gen_ai_spans()]
    run = read_run(logs.export_of(spans))
    assert [(m.content, m.is_error) for m in run.turns[1].messages[1:]] == [("denied", True)]
    assert [len(turn.tool_calls) for turn in run.turns] == [0, 1, 1, 0]


def test_an_image_is_named_and_its_bytes_are_left_in_the_file(read_run):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 9999}}
    run = read_run([message("user", [{"type": "text", "text": "See:"}, image])])
    assert run.turns[0].text == "See:\n[image: image/png]"


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such user", True),
        ('{"error": "denied"}', True),
        ("Wall time: 1 s\nProcess exited with code 2\n", True),
        ("done\n[The command completed with exit code 1.]", True),
        ("OBSERVATION:\nTraceback (most recent call last):", True),
        ('{"error": null, "seats": 3}', False),
        ("error.log\nmain.py", False),
        ("<returncode>0</returncode>\n<output>\nclass ValidationError:", False),
        ("Exit code: 0\nError handling is described below.", False),
    ],
)
def test_a_failure_is_told_from_a_mention_of_one(result, failed):
    assert shows_failure(result) is failed
