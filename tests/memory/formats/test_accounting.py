"""Conversation is never lost in silence."""

import io
import json
import random
import tracemalloc
from pathlib import PurePosixPath

import pytest

from memory.files import cursor
from memory.files.sources import Source
from memory.formats import Found, Rejected, dispatch, read_path, read_sources
from memory.formats.accounting import LARGE_RECORD
from tests.support import logs
from tests.support.dialects import DIALECTS, OTHER_LOGS, WRAPPERS
from tests.support.logs import ANSWER, FOUND, MISSING, TASK, THOUGHT, json_lines, message

SAMPLES = {name: content for name, (_, content, _) in logs.LOGS.items()}
SAMPLES |= {
    "who-and-when": logs.who_and_when(),
    "magentic": logs.team(),
    **OTHER_LOGS,
    **logs.STREAMS,
}
SAMPLES |= {f"{name} messages": {"messages": said} for name, said in DIALECTS.items()}
SAMPLES |= {f"in {name}": wrap(logs.chat()) for name, wrap in WRAPPERS.items()}
RENAMINGS_TRIED = 60
SAID = (TASK, THOUGHT, MISSING, FOUND, ANSWER)


def results_of(value):
    content = json.dumps(value).encode()
    source = Source(PurePosixPath("a.json"), len(content), lambda: io.BytesIO(content))
    return list(read_sources([source]))


def kept(results):
    runs = [result.transcript for result in results if isinstance(result, Found)]
    text = "\n".join(turn.text for run in runs for turn in run.turns)
    # A lone field beside the messages, such as the question, is shown among the run's details.
    text += repr(
        [value for run in runs for value in run.metadata.values() if isinstance(value, str)]
    )
    return {said for said in SAID if said in text}


def with_one_key_renamed(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}", {"other" if k == key else k: v for k, v in value.items()}
            for where, changed in with_one_key_renamed(inner, f"{path}.{key}"):
                yield where, value | {key: changed}
    elif isinstance(value, list):
        for n, inner in enumerate(value):
            for where, changed in with_one_key_renamed(inner, f"{path}[{n}]"):
                yield where, [*value[:n], changed, *value[n + 1 :]]


def some(changes):
    changes = list(changes)
    return random.Random(0).sample(changes, min(len(changes), RENAMINGS_TRIED))


def renamed_everywhere(value):
    keys = {where.rpartition(".")[2] for where, _ in with_one_key_renamed(value)}
    return ((key, json.loads(json.dumps(value).replace(f'"{key}":', '"other":'))) for key in keys)


@pytest.mark.parametrize("name", SAMPLES)
def test_with_any_key_renamed_the_text_is_kept_or_the_loss_is_told(name):
    sample = SAMPLES[name]
    whole = kept(results_of(sample))
    silent = []
    for where, changed in (*some(with_one_key_renamed(sample)), *renamed_everywhere(sample)):
        results = results_of(changed)
        is_told = any(not isinstance(r, Found) or r.transcript.incomplete for r in results)
        if not is_told and (lost := whole - kept(results)):
            silent.append((where, lost))
    assert len(whole) >= 4
    assert silent == []


def test_the_gap_names_the_line_and_the_field(read_run):
    aside = {"type": "interjection", "sessionId": "s", "content": "Try the other file."}
    run = read_run(json_lines([*logs.claude_code()[:2], aside, *logs.claude_code()[2:]]))
    assert run.incomplete.endswith("not read, at `content` in the record at line 3.")


def test_only_the_run_that_lost_text_is_incomplete(read_files):
    log = logs.tau2()
    sound = log["simulations"][0]
    odd = {"role": "user", "words": "And which host is it on?"}
    log["simulations"] = [sound, sound | {"task_id": "1", "messages": [*sound["messages"], odd]}]
    first, second = read_files({"results.json": log}).runs
    assert (first.incomplete, "`simulations[1].messages[6].words`" in second.incomplete) == (
        "",
        True,
    )


def test_a_second_conversation_beside_the_first_is_a_gap(read_run):
    other = [message("assistant", "It uses some other port.")]
    assert (
        "`rejected[0].content`" in read_run({"messages": logs.chat(), "rejected": other}).incomplete
    )


def test_what_is_kept_beside_a_conversation_is_no_gap(read_run):
    prose = "Nobody said this to the agent. " * 100
    said = [m | {"metadata": {"note": prose}, "cwd": "/My Own Folder"} for m in logs.chat()]
    beside = {"patch": prose, "source": "human", "documents": [{"text": prose}], "output": prose}
    assert read_run({"messages": said, **beside}).incomplete == ""


def test_a_traces_inner_steps_and_a_commands_progress_are_no_gap(read_run):
    prose = "Nobody said this to the agent."
    inner = logs.span(7, {"openinference.span.kind": "RETRIEVER", "input.value": prose})
    assert read_run(logs.export_of([*logs.open_inference_spans(), inner])).incomplete == ""
    data = {"type": "bash_progress", "output": prose}
    progress = {"type": "progress", "sessionId": "s", "data": data}
    assert read_run([*logs.claude_code(), progress]).incomplete == ""


def test_an_unknown_role_is_never_the_agents(read_run):
    run = read_run([*logs.chat(), message("critic", "That is wrong.")])
    last = run.turns[-1].messages[-1]
    assert (len(run.turns), last.role, last.speaker) == (4, "user", "critic")
    assert "unknown role (`critic`)" in run.incomplete


def test_a_written_result_of_a_call_that_was_not_read_is_a_gap(read_run):
    said = logs.as_text("!!read PATH", "<tool_response>{output}</tool_response>")
    assert "2 tool results answer no call" in read_run(said).incomplete


@pytest.mark.parametrize("wrap", [list, lambda said: {"messages": said}])
def test_a_large_log_without_a_reply_is_incomplete(wrap, read_run):
    assert "no reply" in read_run(wrap([message("user", "word " * LARGE_RECORD)])).incomplete
    assert read_run(wrap([message("user", TASK)])).incomplete == ""


@pytest.mark.parametrize(
    ("written", "month"),
    [
        *(("03.05.2024", None), ("3/5/24 10:00", None), ("13.05.2024", 5), ("05.05.2024", 5)),
        *(("2024/05/03", 5), ("2024-05-03 10:04:05", 5)),
    ],
)
def test_a_date_that_could_be_either_way_round_is_left_out_and_named(written, month, read_run):
    run = read_run([message("user", TASK, timestamp=written)])
    assert (run.started_at and run.started_at.month) == month
    assert (written in " ".join(run.repairs)) == (month is None)


def test_a_conversation_in_an_unknown_layout_is_refused_with_a_way_in():
    [result] = results_of({"log": {"turns": [{"by": "user", "text": TASK}]}})
    assert isinstance(result, Rejected)
    assert "seems to be there (first at `log.turns[0].text`)" in result.reason
    assert "mapping" in result.reason


def test_a_file_in_an_unknown_layout_is_not_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(cursor, "CHUNK", 20_000)
    monkeypatch.setattr(dispatch, "MOST_STRAY_TALK", 50_000)
    (path := tmp_path / "big").write_text(json_lines([{"log": [{"text": "word " * 2000}]}] * 500))
    tracemalloc.start()
    [result] = read_path(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "seems to be there" in result.reason
    assert peak < path.stat().st_size / 3


def test_a_conversation_in_plain_text_is_named_as_one(read_files):
    [rejected] = read_files({"chat.md": f"**User:** {TASK}\n**Assistant:** {ANSWER}"}).rejected
    assert "conversation in plain text" in rejected.reason
