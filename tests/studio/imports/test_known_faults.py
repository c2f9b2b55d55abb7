"""Faults that other tools shipped, followed from the file to the page, the API and an export."""

import json
import time

import pytest

from memory.store.models import Run
from tests.support import logs
from tests.support.commands import command
from tests.support.datasets import rows_in
from tests.support.logs import chat_call, json_lines, message
from tests.support.studio import signed_in

REMINDER = "The port is in b.conf."


def mark_pivot(api, run_id, **more):
    pivot = {"turn": 1, "reminder": REMINDER, **more}
    answer = api.post(f"/api/v1/runs/{run_id}/pivots/", pivot, format="json")
    assert answer.status_code == 201, answer.content


@pytest.fixture
def export(tmp_path):
    def run(*flags):
        out = tmp_path / "-".join(("out", *flags))
        arguments = "--project", "Airline", "--kind", "sft", "--format", "trl", "--out", out
        return command("export", *arguments, "--keep-ungrounded", *flags)[1], out

    return run


@pytest.mark.parametrize(("bad", "shown"), [("a\0b", "a␀b"), ("x\ud83d", "x�")])
def test_unstorable_text_is_shown_alike_everywhere(
    bad, shown, ingest, api, owner, export, messages_of
):
    call = {"id": "c", "function": {"name": "read", "arguments": json.dumps({bad: bad})}}
    messages = [
        message("user", f"Find {bad}."),
        message("assistant", bad, tool_calls=[call]),
        message("tool", bad, tool_call_id="c"),
    ]
    status, report = ingest({"a.json": {"task_id": bad, "messages": messages}}, replay=True)
    [run_id], [repair] = report["runs"], report["repaired"]
    assert (status, shown[1] in repair["reason"]) == (0, True)

    _, asking, result = messages_of(run_id)
    assert (asking["tool_calls"][0]["arguments"], result["content"]) == ({shown: shown}, shown)
    pages = signed_in(owner)
    assert f"Find {shown}." in pages.get(f"/runs/{run_id}/").text
    assert json.dumps(bad).encode() in pages.get(f"/runs/{run_id}/original/").getvalue()
    mark_pivot(api, run_id)
    assert f"Find {shown}." in json.dumps(rows_in(export()[1]), ensure_ascii=False)


def test_only_lf_ends_a_line_and_a_cut_line_costs_one_run(ingest, messages_of):
    said = ["one", "two\u2028still\u2029two\x85", "three"]
    lines = [json.dumps({"messages": [message("user", s)]}, ensure_ascii=False) for s in said]
    status, report = ingest({"a.jsonl": "\n".join(lines)[:-8]})
    assert status == 1
    assert report["rejected"] == [{"file": "a.jsonl", "line": 3, "reason": "the JSON ends early."}]
    assert [messages_of(run_id)[0]["content"] for run_id in report["runs"]] == said[:2]


def test_another_copy_of_a_file_leaves_one_run_with_its_label(ingest, api):
    [run_id] = ingest({"a.json": logs.chat()})[1]["runs"]
    mark_pivot(api, run_id)
    _, report = ingest({"other/b.jsonl": json_lines(logs.chat()).replace("\n", "\r\n")})
    assert (report["runs"], report["duplicates"], Run.objects.count()) == ([run_id], 1, 1)
    [pivot] = api.get(f"/api/v1/runs/{run_id}/pivots/").json()["results"]
    assert pivot["reminder"] == REMINDER


def row(role, content, **more):
    return {"type": role, "sessionId": "s", "message": message(role, content, **more)}


def test_a_reply_in_two_rows_is_one_turn_with_its_usage_once(ingest, messages_of):
    reply = {"id": "m1", "usage": {"input_tokens": 50}}
    rows = [row("user", "Go."), row("assistant", "A.", **reply), row("assistant", "B.", **reply)]
    [run_id] = ingest({"s.jsonl": json_lines(rows)})[1]["runs"]
    _, said = messages_of(run_id)
    assert (said["content"], said["usage"]["prompt_tokens"]) == ("A.\n\nB.", 50)
    assert Run.objects.get().details.values.usage.prompt_tokens == 50


def test_turns_before_a_compaction_stay_readable(ingest, messages_of, owner):
    rows = [
        *(row("user", "Go."), row("assistant", "First."), row("assistant", "Second.")),
        {"type": "system", "sessionId": "s", "subtype": "compact_boundary", "parentUuid": None},
        row("user", "So far: two steps.") | {"isCompactSummary": True},
        row("assistant", "Third."),
    ]
    [run_id] = ingest({"s.jsonl": json_lines(rows)}, replay=True)[1]["runs"]
    by_people = [m["content"] for m in messages_of(run_id) if not m["from_harness"]]
    assert by_people == ["Go.", "First.", "Second.", "Third."]
    [compaction] = Run.objects.get().replays.get(origin="recorded").events.all()
    assert (compaction.event.first_turn, compaction.event.last_turn) == (1, 2)
    page = signed_in(owner).get(f"/runs/{run_id}/").text
    assert "First." in page
    assert "ompaction" in page


def test_results_answer_the_latest_open_call_with_their_id(ingest, messages_of):
    def asks(**tools):
        calls = [chat_call(i, "x") | {"function": {"name": name}} for i, name in tools.items()]
        return message("assistant", None, tool_calls=calls)

    def answers(*ids):
        return [message("tool", "ok", tool_call_id=call_id) for call_id in ids]

    log = [asks(a="one", b="two"), *answers("b", "a"), asks(a="three"), *answers("a", "z")]
    _, report = ingest({"a.json": log})
    results = [m["tool_name"] for m in messages_of(report["runs"][0]) if m["role"] == "tool"]
    assert results == ["two", "one", "three", ""]
    assert "answers no call" in report["repaired"][0]["reason"]


def test_a_trace_with_dropped_attributes_stays_out_of_training(ingest, api, export):
    *whole, last = logs.gen_ai_spans()
    trace = logs.export_of([*whole, last | {"droppedAttributesCount": 5}])
    _, report = ingest({"t.json": trace}, replay=True)
    assert "dropped 5" in report["repaired"][0]["reason"]
    mark_pivot(api, report["runs"][0])
    assert not export()[0].get("rows")
    assert export("--include-incomplete")[0]["rows"]


def test_a_time_without_a_zone_is_one_instant_in_any_zone(ingest, messages_of, monkeypatch):
    log = [message("user", "Go.", timestamp="2026-03-01T23:30:00")]
    for zone in ("Asia/Tokyo", "UTC"):
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        ingest({"a.json": log})
    [said] = messages_of(Run.objects.get().pk)
    assert said["timestamp"] == "2026-03-01T23:30:00Z"


def test_nan_is_no_grade_and_zero_is_one(ingest, api):
    grades = [{"reward": float("nan")}, {}, {"reward": 0}]
    lines = [{"task_id": n, "messages": logs.chat(), **grade} for n, grade in enumerate(grades)]
    ingest({"a.jsonl": json_lines(lines)})
    graded = [("unknown", None), ("unknown", None), ("failure", 0)]
    listed = api.get("/api/v1/runs/").json()["results"]
    assert [(run["outcome"], run["reward"]) for run in listed] == graded
    lines = api.get("/api/v1/projects/airline/download/").getvalue().splitlines()
    written = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert [run.get("reward") for run in written] == [None, None, 0]
