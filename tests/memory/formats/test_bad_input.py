import gzip
import io
import json
import time
import tracemalloc
import zipfile
from datetime import UTC, datetime

import msgspec
import pytest

from memory.files import cursor, limits, records
from memory.files.sources import zipfile as zstd_zipfile
from memory.formats import Found, read_path
from memory.formats.readers import cuebook
from tests.support import logs
from tests.support.logs import json_lines, message


def run_saying(content, **more):
    return {"messages": [message("user", "Go."), message("assistant", content)], **more}


def zipped(files, module=zipfile, method=zipfile.ZIP_DEFLATED):
    with module.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return packed.getvalue()


@pytest.mark.parametrize(("bad", "shown"), [("\0", "␀"), ("\ud83d", "\ufffd")])
def test_unstorable_characters_are_replaced_everywhere_and_reported(bad, shown, read_run):
    call = {"id": bad, "function": {"name": "f", "arguments": json.dumps({bad: [bad]})}}
    messages = [
        message("assistant", bad, tool_calls=[call]),
        message("tool", bad, tool_call_id=bad),
    ]
    run = read_run({"messages": messages, "task_id": bad, "metadata": {bad: bad}})
    assert run.turns[1].tool_calls[0].arguments == {shown: [shown]}
    assert (run.turns[1].messages[1].content, run.task_id, run.metadata) == (
        shown,
        shown,
        {shown: shown},
    )
    assert shown in run.repairs[0]


def test_a_byte_that_is_not_utf8_costs_one_character(read_run):
    run = read_run(json.dumps(run_saying("café"), ensure_ascii=False).encode("latin-1"))
    assert run.turns[1].text == "caf\ufffd"
    assert "not UTF-8" in run.repairs[0]


@pytest.mark.parametrize("cut", range(3))
def test_only_lf_ends_a_line_and_a_bad_line_is_named(cut, read_files):
    said = ["one", "t\u2028w\x85o\u2029", "three"]
    lines = [json.dumps(run_saying(words), ensure_ascii=False) for words in said]
    lines[cut] = lines[cut][:-9]
    runs, rejected, _ = read_files({"a.jsonl": "\n".join(lines)})
    assert [run.turns[1].text for run in runs] == said[:cut] + said[cut + 1 :]
    assert list(map(str, rejected)) == [f"a.jsonl, line {cut + 1}: the JSON ends early."]


@pytest.mark.parametrize(
    "bad", [{"messages": 3}, {"messages": [message("user", "a"), {}]}, {"a": 1}, 7, None, []]
)
def test_a_record_that_is_no_run_is_named_among_those_that_are(bad, read_files):
    runs, [rejected], _ = read_files(
        {"a.jsonl": json_lines([run_saying("a"), bad, run_saying("b")])}
    )
    assert (len(runs), rejected.line) == (2, 2)


def test_an_array_cut_short_keeps_the_runs_before_the_cut(read_files):
    text = json.dumps([run_saying("a"), run_saying("b")], indent=1)[:-30]
    [run], [rejected], _ = read_files({"a.json": text})
    assert run.turns[1].text == "a"
    assert (rejected.line, rejected.reason) == (text.count("\n") + 1, "the JSON ends early.")


def test_a_session_with_a_broken_line_is_kept_and_marked_incomplete(read_files):
    [run], [rejected], _ = read_files(
        {"s.txt": "npm warn old\n" + json_lines(logs.claude_code())[:-20]}
    )
    assert (len(run.turns), rejected.line) == (3, 7)
    assert "Line 7" in run.incomplete


def test_records_are_the_same_wherever_the_buffer_ends(read_files, monkeypatch):
    values = [run_saying('é\\"😀' * n, reward=-1.5e-7, resolved=False) for n in range(9)]
    files = {"a.json": json.dumps(values, indent=1), "b.jsonl": json_lines(values)}
    whole = read_files(files)
    for size in (41, 64, 97):
        monkeypatch.setattr(cursor, "CHUNK", size)
        assert read_files(files) == whole
    assert len(whole.runs) == 18


def test_dropped_span_attributes_mark_the_run_incomplete(read_run):
    spans = logs.gen_ai_spans()
    spans[-1]["droppedAttributesCount"] = 5
    assert "dropped 5" in read_run(logs.export_of(spans)).incomplete


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-01T23:30:00",
        "2026-03-02 08:30:00+09:00",
        "March 1, 2026 11:30 PM",
        1772407800,
        "1772407800000",
    ],
)
def test_a_time_is_one_instant_in_any_spelling_and_any_local_zone(written, read_run, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "Asia/Tokyo")
            time.tzset()
            run = read_run([message("user", "Go.", timestamp=written)])
    finally:
        time.tzset()
    assert run.started_at == datetime(2026, 3, 1, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize("digits", ["9007199254740995", "1" + "0" * 40 + "7"])
def test_large_integers_keep_their_digits(digits, read_run):
    call = {"id": "c", "function": {"name": "f", "arguments": f'{{"id": {digits}}}'}}
    run = read_run([message("assistant", "", tool_calls=[call])])
    assert digits in read_run(cuebook.write(run)).turns[1].text


def test_a_reward_that_is_not_a_number_is_no_grade_and_zero_is_one(read_files):
    rewards = [{"reward": float("nan")}, {}, {"reward": "inf"}, {"reward": 0}]
    runs = read_files({"a.jsonl": json_lines(run_saying("a", **reward) for reward in rewards)}).runs
    assert [(run.reward, run.outcome) for run in runs] == [(None, "unknown")] * 3 + [(0, "failure")]
    assert "NaN" in runs[0].repairs[0]
    assert "reward" not in msgspec.json.decode(cuebook.write(runs[0]))


def test_other_files_are_skipped_and_broken_ones_rejected_by_name(read_files):
    sound = {
        "notes.md": "# Notes",
        "run.log": "[INFO] up\n[INFO] down",
        "a.png": b"\x89PNG\0\1",
        "config.json": {"a": 1},
    }
    broken = {
        "a.json": "{oops",
        "b.jsonl": "",
        "c.zip": b"PK\x03\x04..",
        "d.json.gz": gzip.compress(b"[" * 99)[:-12],
        "e.parquet": "PAR1",
    }
    runs, rejected, skipped = read_files(sound | broken)
    assert (runs, {r.file for r in rejected}, {s.file for s in skipped}) == (
        [],
        set(broken),
        set(sound),
    )


def test_archives_are_folders_with_grades_and_archives_of_their_own(read_files):
    log = logs.inspect()
    members = {
        "_journal/start.json": {"eval": log["eval"]},
        "samples/1_epoch_2.json": log["samples"][0],
        "summaries.json": [{"input": logs.chat()}],
    }
    evaluation = zipped(members, zstd_zipfile, zstd_zipfile.ZIP_ZSTANDARD)
    swe_run = gzip.compress(json.dumps(logs.swe_agent()).encode())
    outer = zipped(
        {"a.eval": evaluation, "T/T.traj.gz": swe_run, "T/report.json": {"resolved": False}}
    )
    runs, rejected, _ = read_files({"runs.zip": outer})
    assert [(r.benchmark, r.task_id, r.outcome) for r in runs] == [
        ("ports", "1", "success"),
        ("", "T", "failure"),
    ]
    assert rejected == []


@pytest.mark.parametrize("as_text", [False, True])
def test_parquet_gives_what_json_lines_would(as_text, read_run):
    import pyarrow
    from pyarrow import parquet

    row = {"task_id": "7", "messages": json.dumps(logs.chat()) if as_text else logs.chat()}
    parquet.write_table(pyarrow.Table.from_pylist([row]), packed := io.BytesIO())
    assert read_run(packed.getvalue()) == read_run({"task_id": "7", "messages": logs.chat()})


def test_references_links_and_archive_names_stay_inside_what_was_given(tmp_path):
    outside = tmp_path / "outside.json"
    private = logs.atif() | {"steps": [{"source": "agent", "message": "private"}]}
    references = ["../outside.json", str(outside), "link.json", "0.json"]
    files = {
        f"given/{n}.json": logs.atif() | {"continued_trajectory_ref": ref}
        for n, ref in enumerate(references[::-1])
    }
    files |= {
        "outside.json": private,
        "given/a.zip": zipped({"../../escaped.json": run_saying("a")}),
    }
    logs.write_files(tmp_path, files)
    (tmp_path / "given/link.json").symlink_to(outside)
    before = set(tmp_path.rglob("*"))

    found = [result for result in read_path(tmp_path / "given") if isinstance(result, Found)]
    assert [f.file for f in found] == ["0.json", "1.json", "2.json", "3.json", "a.zip/escaped.json"]
    assert "private" not in repr(found)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 700, 100_000])
def test_deep_nesting_is_refused_for_that_record_alone(depth, read_files):
    call = {"name": "f", "arguments": {"a": "DEEP"}}
    deep = json.dumps({"messages": [message("assistant", "", tool_calls=[call])]})
    deep = deep.replace('"DEEP"', "[" * depth + "]" * depth)
    runs, [rejected], _ = read_files({"a.jsonl": f"{deep}\n{json.dumps(run_saying('a'))}"})
    assert (len(runs), rejected.line, rejected.reason) == (1, 1, records.TOO_DEEP)


def test_a_line_past_the_limit_is_refused_and_the_next_is_read(read_files, monkeypatch):
    monkeypatch.setattr(cursor, "CHUNK", 1000)
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 5000)
    lines = json_lines(run_saying(words) for words in ("a", "b" * 50_000, "c"))
    runs, [rejected], _ = read_files({"a.jsonl": lines})
    assert ([run.turns[1].text for run in runs], rejected.line) == (["a", "c"], 2)
    assert rejected.reason == cursor.TOO_LONG


def test_archives_past_their_limits_are_refused(read_files, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1000)
    blank = b" " * 5_000_000
    nested = json.dumps(run_saying("a")).encode()
    for _ in range(limits.ARCHIVE_DEPTH + 1):
        nested = zipped({"in.zip": nested})
    files = {"a.json.gz": gzip.compress(blank), "b.zip": zipped({"b.json": blank}), "c.zip": nested}
    reasons = [rejected.reason for rejected in read_files(files).rejected]
    assert ["times its size" in reason for reason in reasons] == [True, True, False]
    assert "nested" in reasons[2]


def test_a_file_of_nothing_but_bad_lines_is_given_up(read_files):
    rejected = read_files({"a.jsonl": '{"a":\n' * 50_000}).rejected
    assert len(rejected) == limits.USELESS_RECORDS + 1


@pytest.mark.parametrize("write", [json.dumps, json_lines])
def test_memory_does_not_grow_with_the_file(write, tmp_path, monkeypatch):
    monkeypatch.setattr(cursor, "CHUNK", 20_000)
    (path := tmp_path / "big").write_text(write([run_saying("word " * 2000)] * 500))
    tracemalloc.start()
    runs = sum(isinstance(result, Found) for result in read_path(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert runs == 500
    assert peak < path.stat().st_size / 3
