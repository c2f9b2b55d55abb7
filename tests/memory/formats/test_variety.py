"""What other versions and settings of each producer write, and other ways of saving it."""

import json

import pytest

from memory.formats import Found, read_paths
from memory.grades import reports
from tests.support import logs
from tests.support.logs import message

ASKED = message("user", logs.TASK)
PICTURE = "iVBORw0KGgo" * 20


def text_of(run):
    return "\n".join(turn.text for turn in run.turns)


def calls_of(run):
    return [(call.name, call.arguments) for turn in run.turns for call in turn.tool_calls]


def inspect_sample(**fields):
    log = logs.inspect()
    return log | {"samples": [log["samples"][0] | fields]}


def trajectory(task):
    return {"trajectory_format": "mini-swe-agent-1", "instance_id": task, "messages": logs.chat()}


@pytest.mark.parametrize(
    "layout", ['{{"messages": [\n{0},\n{1}\n]}}', "[{0}\n,{1}]", '{{"messages": [{0},\n{1}]}}\n']
)
def test_a_document_with_a_message_on_each_line_is_not_json_lines(read_run, layout):
    run = read_run(layout.format(json.dumps(ASKED), json.dumps(message("assistant", "81"))))
    assert [turn.text for turn in run.turns] == [logs.TASK, "81"]
    assert not run.incomplete


def test_the_attribute_files_of_macos_are_no_broken_logs(read_files):
    read = read_files({"a.json": logs.chat(), "._a.json": b"\0\5\x16\7Mac OS X"})
    assert (len(read.runs), read.rejected) == (1, [])


@pytest.mark.parametrize("field", ["response", "output", "completion"])
def test_a_last_reply_that_is_plain_text_is_kept_once(read_run, field):
    assert read_run({"messages": [ASKED], field: "81"}).turns[1].text == "81"
    assert text_of(read_run({"messages": logs.chat(), field: logs.ANSWER})).count(logs.ANSWER) == 1


@pytest.mark.parametrize(
    "item",
    [
        {"type": "mcp_list_tools", "server_label": "wiki", "tools": []},
        {"type": "item_reference", "id": "rs_1"},
        {"type": "reasoning", "encrypted_content": PICTURE},
        {"type": "compaction", "encrypted_content": PICTURE},
    ],
)
def test_a_responses_item_that_says_nothing_does_not_cost_the_run(read_run, item):
    run = read_run({"input": [ASKED, item, message("assistant", "81")]})
    assert [turn.text for turn in run.turns[1:]] == ["81"]
    assert PICTURE not in text_of(run)


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ([{"type": "document", "source": {"type": "text", "data": "port = 81"}}], "port = 81"),
        ([{"type": "image", "title": "Harbour"}], '[{"type": "image", "title": "Harbour"}]'),
        ([{"type": "image", "data": PICTURE}, {"type": "link"}], '[image]\n{"type": "link"}'),
        (
            {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{PICTURE}"},
            "[computer_screenshot: image/png]",
        ),
    ],
)
def test_a_result_keeps_its_words_and_not_its_pictures(read_run, content, shown):
    assert read_run([ASKED, message("tool", content)]).turns[0].messages[1].content == shown


@pytest.mark.parametrize(
    "said",
    [
        'Thought:\nLook.\nAction:\n{"name": "read", "arguments": {"path": "a"}}',
        'Action 1: read\nAction Input 1: {"path": "a"}\n',
        "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
    ],
)
def test_calls_are_found_in_each_way_of_writing_them(read_run, said):
    run = read_run([ASKED, message("assistant", said), message("user", logs.FOUND)])
    assert calls_of(run) == [("read", {"path": "a"})]
    assert run.turns[1].messages[1].tool_name == "read"


def test_an_action_that_addresses_the_user_is_no_call(read_run):
    said = 'Action:\n{"name": "respond", "arguments": {"content": "Which?"}}'
    run = read_run([ASKED, message("assistant", said), message("user", "This one.")])
    assert (calls_of(run), run.turns[1].messages[1].role) == ([], "user")


def test_a_bash_block_may_have_windows_line_ends(read_run):
    log = trajectory("a") | {"messages": [ASKED, message("assistant", "```bash\r\nls\r\n```")]}
    assert calls_of(read_run(log)) == [("bash", {"command": "ls"})]


def test_a_reply_that_each_row_repeats_so_far_has_its_calls_once(read_run):
    blocks = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in "ab"]
    rows = [
        {"type": "assistant", "message": message("assistant", blocks[:n], id="m")} for n in (1, 2)
    ]
    assert calls_of(read_run(rows)) == [("a", {}), ("b", {})]


@pytest.mark.parametrize(
    "notice", ["<system-reminder>Hi.</system-reminder>", "<ide_opened_file>a</ide_opened_file>"]
)
@pytest.mark.parametrize("words", ["", logs.TASK])
def test_a_persons_words_among_claude_codes_notices_are_the_persons(read_run, notice, words):
    row = {"type": "user", "message": message("user", f"{notice}\n{words}\n{notice}")}
    assert read_run([row]).turns[0].messages[0].from_harness == (not words)


def test_a_claude_code_sub_agent_finds_its_call_whatever_its_parent_is_called(read_files):
    result = {"type": "tool_result", "tool_use_id": "c", "content": "Done."}
    row = {"type": "user", "sessionId": "f0"}
    parent = row | {"message": message("user", [result]), "toolUseResult": {"agentId": "1"}}
    child = row | {"message": ASKED, "isSidechain": True, "agentId": "1"}
    runs = read_files({"f0.jsonl": [parent], "agent-1.jsonl": [child]}).runs
    assert [run.parent_call_id for run in runs if run.parent_source_id] == ["c"]


def test_an_atif_continuation_is_read_once_whatever_it_is_called(read_files):
    first = logs.atif() | {"continued_trajectory_ref": "part2.json"}
    assert len(read_files({"trajectory.json": first, "part2.json": logs.atif()}).runs) == 1


@pytest.mark.parametrize(
    ("value", "outcome"),
    [(1.0, "success"), (0.0, "failure"), ("yes", "success"), (0.4, "failure"), (7, "unknown")],
)
def test_an_inspect_score_settles_the_outcome_if_it_lies_from_0_to_1(read_run, value, outcome):
    assert read_run(inspect_sample(scores={"tests": {"value": value}})).outcome == outcome


def test_inspect_keeps_the_providers_own_results_and_the_reason_for_an_error(read_run):
    search = {"type": "tool_use", "id": "s", "name": "search", "arguments": "{}", "result": "81"}
    failed = message("tool", "half", error={"type": "timeout", "message": "Timed out."})
    run = read_run(inspect_sample(messages=[ASKED, message("assistant", [search]), failed]))
    assert [m.content for m in run.turns[1].messages[1:]] == ["81", "half\n\nTimed out."]


def test_the_index_of_an_unpacked_inspect_log_is_not_more_runs(read_files):
    [sample] = logs.inspect()["samples"]
    index = [{"id": 1, "epoch": 2, "target": "81", "input": [ASKED]}]
    read = read_files({"samples/1_epoch_2.json": sample, "summaries.json": index})
    assert (len(read.runs), read.rejected) == (1, [])


def test_openhands_rows_of_other_versions(read_files):
    row = {"instance_id": "a", "test_result": {"result": {"resolved": 1}}}
    only_state = [{"kind": "ConversationStateUpdateEvent", "source": "environment"}]
    rows = [row | {"history": history} for history in (logs.openhands(), logs.chat(), only_state)]
    runs, [rejected], _ = read_files({"output.jsonl": logs.json_lines(rows)})
    assert [run.format for run in runs] == ["openhands", "openai-chat"]
    assert (runs[0].outcome, rejected.line) == ("success", 3)


def test_a_recording_that_ends_in_a_streamed_reply_is_incomplete(read_run):
    request = {"body": {"stream": True, "messages": logs.chat()[:-1]}}
    assert read_run([{"request": request, "response": {"body": "event: ping\n"}}]).incomplete


def test_a_verdict_counts_though_another_field_only_says_that_the_run_ended(read_run):
    run = read_run({"messages": logs.chat(), "outcome": "completed", "resolved": False})
    assert run.outcome == "failure"


def test_who_and_whens_verdict_may_be_a_word(read_run):
    log = logs.who_and_when() | {"mistake_step": None, "is_correct": "false"}
    assert read_run(log).outcome == "failure"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_grade_files_may_be_in_any_encoding_that_logs_may(read_files, encoding):
    files = {
        "swe/a.traj.json": trajectory("a"),
        "swe/report.json": '{"a": {"resolved": true}}'.encode(encoding),
        "trial/agent/trajectory.json": logs.atif(),
        "trial/verifier/reward.txt": "1\r\n".encode(encoding),
    }
    assert [run.outcome for run in read_files(files).runs] == ["success", "success"]


def test_an_old_swe_bench_report_lists_what_was_graded_before_what_was_resolved(read_files):
    applied = ["a", "b", *(f"django__django-{n}" for n in range(2000))]
    files = {f"{task}.traj.json": trajectory(task) for task in "abc"}
    files["results.json"] = {"no_generation": [], "applied": applied, "resolved": ["a"]}
    assert [run.outcome for run in read_files(files).runs] == ["success", "failure", "unknown"]


def test_one_attempts_own_verdict_is_not_lent_to_another(read_files):
    log = {"instance_id": "a", "messages": logs.chat()}
    runs = read_files({"1.json": log | {"resolved": True}, "2.json": log}).runs
    assert [run.outcome for run in runs] == ["success", "unknown"]


def test_a_session_deep_in_a_harbor_trial_has_its_reward(read_files):
    files = {"t/agent/sessions/projects/app/s.jsonl": logs.claude_code()}
    [run] = read_files(files | {"t/verifier/reward.txt": "0"}).runs
    assert run.outcome == "failure"


def test_files_named_one_by_one_share_one_search_for_grades(tmp_path, monkeypatch):
    files = {f"{task}.json": trajectory(task) for task in "abcd"}
    logs.write_files(tmp_path, {f"runs/{name}": log for name, log in files.items()})
    logs.write_files(tmp_path, {"report.json": {"resolved_ids": ["a"]}})
    looked_at, load_text = [], reports.load_text
    monkeypatch.setattr(reports, "load_text", lambda s, n: looked_at.append(s) or load_text(s, n))

    found = list(read_paths([tmp_path / "runs" / name for name in files]))

    assert [type(result) for result in found] == [Found] * 4
    assert [result.transcript.outcome for result in found] == ["success", *["unknown"] * 3]
    assert len(looked_at) == 5


def test_a_result_without_an_id_is_kept_once_though_an_earlier_one_had_no_span(read_run):
    def model(number, history, reply):
        sides = {"gen_ai.input.messages": history, "gen_ai.output.messages": [reply]}
        return logs.span(number, {key: json.dumps(side) for key, side in sides.items()})

    call = message("assistant", "", tool_calls=[{"name": "read", "arguments": {}}])
    one, two = (message("tool", said, name="read") for said in ("one", "two"))
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "read"}
    spans = [
        model(1, [ASKED], call),
        model(2, [ASKED, call, one], call),
        logs.span(3, tool | {"gen_ai.tool.call.result": "two"}),
        model(4, [ASKED, call, one, call, two], message("assistant", "81")),
    ]
    run = read_run(logs.export_of(spans))
    assert [turn.text for turn in run.turns[1:]] == ["read({})\none", "read({})\ntwo", "81"]
