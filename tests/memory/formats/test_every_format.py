"""What must hold for each format alike."""

import gzip
import json

import pytest

from memory.formats.atif_export import to_atif
from memory.formats.readers import cuebook
from tests.support.logs import ANSWER, FOUND, LOGS, MISSING, TASK, json_lines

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
        gzip.compress(lines.encode()),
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
