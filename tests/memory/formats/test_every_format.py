"""What must hold for each format alike."""

import gzip
import json
import re
from itertools import product

import pytest

from memory.files.sources import zstd
from memory.formats.atif_export import to_atif
from memory.formats.messages.message import read_message
from memory.formats.readers import cuebook
from tests.support.logs import ANSWER, FOUND, LOGS, MISSING, TASK, chat_call, json_lines

each_log = pytest.mark.parametrize("name", LOGS)


@each_log
def test_the_run_is_whole_in_order_and_told_once(name, read_run):
    format_name, content, steps = LOGS[name]
    run = read_run(content)

    opening, failed, read, answer = run.turns
    assert run.format == format_name
    assert [m.content for m in opening.messages if m.role == "user"] == [TASK]
    for turn, path, output in ((failed, "a.conf", MISSING), (read, "b.conf", FOUND)):
        [call], result = turn.tool_calls, turn.messages[1]
        assert [m.role for m in turn.messages] == ["assistant", "tool"]
        assert path in call.arguments_text
        assert turn.messages[0].text.count(path) == 1
        assert output in result.content
        assert (result.call_id, result.tool_name) == (call.id, call.name)
    assert [turn.has_error for turn in run.turns] == [False, True, False, False]
    assert answer.text == ANSWER
    assert [turn.source_step for turn in run.turns[1:]] == steps
    assert (run.repairs, run.incomplete) == ((), "")


@each_log
def test_the_way_a_file_was_saved_changes_nothing(name, read_run):
    content = LOGS[name][1]
    lines = json_lines(content if isinstance(content, list) else [content])
    indented = json.dumps(content, indent=2)
    for saved in (
        json.dumps(content),
        lines,
        "\ufeff\n" + lines.replace("\n", "\r\n\r\n"),
        "\ufeff" + indented.replace("\n", "\r\n"),
        json.dumps(content, indent=0),
        indented.encode("utf-16"),
        lines.replace("\n", ""),
        lines.replace("\n", ",\n"),
        gzip.compress(lines.encode()),
        zstd.compress(lines.encode()),
    ):
        assert read_run(saved) == read_run(content)


@each_log
def test_cuebooks_own_format_loses_nothing(name, read_run):
    run = read_run(LOGS[name][1])
    assert read_run(cuebook.write(run)) == run


@each_log
def test_the_atif_export_reads_back_as_the_same_conversation(name, read_run):
    def story(run):
        messages = (m for turn in run.turns for m in turn.messages)
        said = [(m.role, m.content, m.reasoning, m.call_id, m.is_error) for m in messages]
        return said, run.task_id, run.attempt, run.outcome

    run = read_run(LOGS[name][1])
    assert story(read_run(to_atif(run))) == story(run)


@each_log
def test_the_way_runs_were_gathered_into_a_file_changes_nothing(name, read_files, read_run):
    content = LOGS[name][1]
    one = json.dumps(content)
    for saved in (
        f"[{one}, {one}]",
        f'{{"data": [{one}, {one}], "meta": {{"page": 1}}}}',
        f'{{"rows": [{{"row": {one}}}, {{"row": {one}}}]}}',
    ):
        runs, rejected, _ = read_files({"log.json": saved})
        assert [turn.text for turn in runs[0].turns] == [t.text for t in read_run(content).turns]
        assert (runs[-1], rejected) == (runs[0], [])


def test_plain_messages_are_read_as_any_other_would_be():
    values = {
        "role": ["system", "user", "assistant", "tool", "Tool", "critic"],
        "content": [None, "", "Error: no", ["a"]],
        "name": [None, "read", 0],
        "reasoning": [None, "Hm."],
        "tool_call_id": [None, "c1", 0],
        "tool_calls": [None, [], [chat_call("c1", "a")]],
        "function_call": [None, {"name": "read", "arguments": "{}"}],
    }
    for choice in product(*values.values()):
        raw = {key: value for key, value in zip(values, choice, strict=True) if value is not None}
        assert read_message(raw, 3) == read_message(raw | {"unusual": True}, 3)


@pytest.mark.parametrize(
    ("name", "file"), [("openhands", "{}.json"), ("openhands sdk", "event-{:05}-9f-a.json")]
)
def test_a_folder_with_a_file_for_each_event_is_one_run(name, file, read_files, read_run):
    events = LOGS[name][1]
    files = {f"s/events/{file.format(n)}": event for n, event in enumerate(events, 7)}
    runs, rejected, _ = read_files(files | {"s/base_state.json": {"id": "s"}})
    assert (runs, rejected) == ([read_run(events)], [])


def test_a_bad_first_line_is_rejected_among_runs_and_noted_before_a_session(read_files):
    runs, [rejected], _ = read_files({"a.jsonl": "oops\n" + json_lines([LOGS["chat"][1]] * 2)})
    assert (len(runs), rejected.line) == (2, 1)
    [run], rejected, _ = read_files({"a.jsonl": "oops\n" + json_lines(LOGS["codex"][1])})
    assert (rejected, run.incomplete) == ([], "")
    assert run.repairs == ("The text before the first record was left out.",)


@pytest.mark.parametrize("name", ["chat", "tau-bench", "atif", "claude-code"])
def test_letter_case_in_roles_and_a_point_in_ids_change_nothing(name, read_run):
    clean = json.dumps(LOGS[name][1])
    typed = re.sub('"(user|assistant|agent)"(?!:)', lambda role: role[0].title(), clean)
    assert read_run(typed.replace(": 0,", ": 0.0,")) == read_run(clean)
