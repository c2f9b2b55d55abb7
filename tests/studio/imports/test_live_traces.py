import gzip
import json
from itertools import permutations

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from rest_framework.test import APIClient

from annotation.kinds import Pivot
from annotation.labels.checks import Place
from annotation.labels.saving import save_label
from memory.store.models import Run
from memory.store.search import search
from memory.store.turns import load_turns
from studio.imports import live
from tests.support import logs
from tests.support.installation import wait_for
from tests.support.logs import ANSWER, FOUND, MISSING, TASK
from tests.support.studio import api_as, finish_jobs

TRACES = "/api/v1/projects/airline/otlp/v1/traces"
ROOT = logs.span(9, {"gen_ai.operation.name": "invoke_agent"}, parent=None)
WHOLE = [TASK, "", MISSING, "", FOUND, ANSWER]


def send(client, *spans):
    return client.post(TRACES, logs.export_of(spans), format="json")


def contents(run):
    run.refresh_from_db()
    return [message.content for turn in load_turns(run) for message in turn.messages]


def traced_by_the_sdk(**limits):
    """The spans of the usual run in the order that they ended: models and tools, then the root."""
    provider, ended = TracerProvider(span_limits=SpanLimits(**limits)), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(ended))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("agent", attributes={"gen_ai.agent.name": "porter"}):
        for (history, reply), step in zip(logs.model_calls(), [*logs.STEPS, None], strict=True):
            chat = {
                "gen_ai.operation.name": "chat",
                "gen_ai.usage.input_tokens": 50,
                "gen_ai.input.messages": json.dumps(history),
                "gen_ai.output.messages": json.dumps([reply]),
            }
            tracer.start_span("chat", attributes=chat).end()
            if step:
                tool = {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.call.id": step[0],
                    "gen_ai.tool.call.result": step[2],
                }
                tracer.start_span("execute_tool read", attributes=tool).end()
    return ended.get_finished_spans()


def test_the_sdk_sends_late_and_out_of_order_to_a_server_that_then_crashes(cuebook):
    api = cuebook.serve().api("agent", "live")
    exporter = OTLPSpanExporter(
        f"{api.base_url}projects/live/otlp/v1/traces",
        headers={"Authorization": api.headers["Authorization"]},
        compression=Compression.Gzip,
        timeout=90,
    )
    first, *middle, last, root = traced_by_the_sdk()
    for spans in ([root], [middle[2]], middle[::-1], [first, root], [last]):
        assert exporter.export(spans) == SpanExportResult.SUCCESS
    [run] = api.get("runs/").json()["results"]
    assert (run["agent"], run["turn_count"], run["incomplete"]) == ("porter", 3, "")
    memory = f"runs/{run['id']}/memory/"
    wait_for(lambda: len(api.get(memory).json()["interventions"]) >= 3)

    assert exporter.export(traced_by_the_sdk(max_span_attributes=3)) == SpanExportResult.SUCCESS
    cuebook.kill(cuebook.server)
    cuebook.json("download", "--project", "live", "--out", "runs.jsonl")
    whole, cut = map(json.loads, (cuebook.folder / "runs.jsonl").read_text().splitlines())
    assert [message.get("content", "") for message in whole["messages"]] == WHOLE
    assert whole["usage"] == {"prompt_tokens": 150}
    assert "dropped" in cut["incomplete"]


def test_spans_in_any_order_make_one_searchable_run(api):
    for number, order in enumerate(permutations(logs.gen_ai_spans()), 1):
        for span in (order[0], ROOT, *order):
            assert send(api, span | {"traceId": f"{number:032x}"}).status_code == 200
    assert [contents(run) for run in Run.objects.all()] == [WHOLE] * 6
    assert {(run.turn_count, run.tool_call_count) for run in Run.objects.all()} == {(3, 2)}
    assert search(Run.objects.all(), ANSWER)[0].count() == 6


def test_a_run_is_replayed_once_its_root_span_has_come(api):
    send(api, *logs.gen_ai_spans())
    assert finish_jobs() == []
    send(api, ROOT)
    finish_jobs()
    assert Run.objects.get().replays.count() == 1


def test_a_late_span_never_moves_a_label(api, reviewer):
    first, second, third = logs.gen_ai_spans()
    send(api, first)
    run = Run.objects.get()
    label = save_label(reviewer, Pivot(), Place(run, 1))
    send(api, second, third)
    assert contents(Run.objects.get()) == WHOLE

    asked, said = [logs.message("user", "Plan first.")], [logs.message("assistant", "A plan.")]
    planning = {"gen_ai.input.messages": json.dumps(asked), "gen_ai.completion": json.dumps(said)}
    send(api, logs.span(18, planning))
    whole = Run.objects.exclude(pk=run.pk).get()
    assert (contents(label.run), contents(whole)) == (WHOLE, ["Plan first.", "A plan.", *WHOLE])
    assert f"run {whole.pk}" in label.run.incomplete


def test_a_large_trace_is_left_to_a_worker(api, monkeypatch):
    monkeypatch.setattr(live, "REBUILT_AT_ONCE", 0)
    for span in logs.gen_ai_spans():
        send(api, span)
    assert (Run.objects.count(), len(finish_jobs())) == (0, 1)
    assert contents(Run.objects.get()) == WHOLE


def test_spans_with_bad_ids_are_counted_and_the_others_kept(api):
    *good, last = logs.gen_ai_spans()
    answer = send(api, *good, last | {"spanId": "?"})
    assert answer.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert Run.objects.get().turn_count == 2


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        (b"\x0a\xff\x01cut", "application/x-protobuf", 400),
        (gzip.compress(b"{}", mtime=0)[:-6], "application/json", 400),
        (b'{"resourceSpans": [', "application/json", 400),
        (b"[]", "application/json", 400),
        (b"{}", "text/plain", 415),
    ],
)
def test_a_body_that_is_no_export_is_refused(body, kind, status, api):
    assert api.generic("POST", TRACES, body, kind).status_code == status


def test_sending_needs_a_reviewers_token(member):
    clients = APIClient(), api_as(member("v", "viewer")), api_as(member("o", None))
    assert [send(client, ROOT).status_code for client in clients] == [401, 403, 404]


def test_text_that_a_live_trace_lost_makes_its_run_incomplete(api):
    aside = json.dumps([logs.message("user", "Also look at the host.")])
    send(api, *logs.gen_ai_spans(), logs.span(4, {"our.own.history": aside}), ROOT)
    assert "our.own.history" in Run.objects.get().incomplete


def test_spans_without_messages_are_reported_until_a_trace_gives_a_run(api, project):
    silent = logs.span(1, {"gen_ai.operation.name": "chat"}, parent=None, trace="cd")
    warning = send(api, silent).json()["partialSuccess"]["errorMessage"]
    assert "CAPTURE_MESSAGE_CONTENT=span_only" in warning
    assert live.why_no_runs(project) == warning
    assert send(api, *logs.gen_ai_spans(), ROOT).json() == {}
    assert live.why_no_runs(project) == ""
