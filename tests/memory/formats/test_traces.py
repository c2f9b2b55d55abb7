"""Where tracers put a message somewhere unusual, or nowhere."""

import json

import pytest

from tests.support import logs
from tests.support.logs import ANSWER, FOUND, MISSING, TASK, chat_call, export_of, message, span


def shape(run):
    return [[call.name for call in turn.tool_calls] for turn in run.turns[1:]]


def model_span(number, history, *replies):
    sides = {"gen_ai.input.messages": history, "gen_ai.output.messages": replies}
    return span(number, {key: json.dumps(value) for key, value in sides.items()})


@pytest.mark.parametrize("reply", ["together", "apart", "not traced"])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3)])
def test_parallel_calls_that_a_history_lists_apart_are_one_turn(reply, order, read_run):
    calls = [chat_call(i, path) for i, path, _ in logs.STEPS]
    apart = [message("assistant", None, tool_calls=[call]) for call in calls]
    listed = [*apart, *(message("tool", result, tool_call_id=i) for i, _, result in logs.STEPS)]
    asked = [message("user", TASK)]
    first = {"together": [message("assistant", None, tool_calls=calls)], "apart": apart}
    spans = [model_span(1, asked, *first[reply])] if reply in first else []
    history = asked + [listed[n] for n in (order if spans else range(4))]
    run = read_run(export_of([*spans, model_span(2, history, message("assistant", ANSWER))]))
    assert (shape(run), run.incomplete) == ([["read", "read"], []], "")


def test_calls_that_are_only_in_the_raw_request_are_read(read_run):
    flat = {"0.message.role": "user", "0.message.content": TASK, "1.message.role": "assistant"}
    attributes = {f"llm.input_messages.{key}": value for key, value in flat.items()}
    raw = {"input.value": json.dumps({"messages": logs.chat()[:-1]}), "output.value": ANSWER}
    run = read_run(export_of([span(1, attributes | raw | {"openinference.span.kind": "LLM"})]))
    assert (shape(run), run.incomplete) == ([["read"], ["read"], []], "")


def test_a_span_named_only_as_vercels_answers_the_call_that_waits(read_run):
    tool = {"openinference.span.kind": "TOOL", "tool.name": "ai.toolCall", "output.value": MISSING}
    answer = span(3, {"ai.response.object": json.dumps({"port": 81})})
    run = read_run(export_of([logs.gen_ai_spans()[0], span(2, tool, name="ai.toolCall"), answer]))
    assert (shape(run), run.turns[2].text) == ([["read"], []], '{"port": 81}')


def test_spans_without_messages_are_reported_with_the_likely_cause(read_files, read_run):
    silent = span(4, {"gen_ai.operation.name": "chat"})
    runs, [rejected], _ = read_files({"spans.json": export_of([silent])})
    assert (runs, "CAPTURE_MESSAGE_CONTENT=span_only" in rejected.reason) == ([], True)
    assert "no messages" in read_run(export_of([logs.gen_ai_spans()[0], silent])).incomplete


def observation(n, kind, **more):
    return {"id": str(n), "type": kind, "startTime": logs.time_of(n), **more}


@pytest.mark.parametrize("outer", ["GENERATION", "SPAN"])
def test_langfuses_answer_may_be_only_on_the_outer_observation(outer, read_run):
    inner = {"parentObservationId": "0"}
    tool = {"name": "ai.toolCall", "metadata": {"attributes": {"ai.toolCall.name": "read"}}}
    observations = [
        observation(0, outer, input=TASK, output=ANSWER),
        observation(1, "GENERATION", input=TASK, **inner),
        observation(2, "TOOL", input={"path": "b.conf"}, output=FOUND, **tool, **inner),
    ]
    run = read_run({"id": "t", "observations": observations})
    assert (shape(run), run.turns[2].text, run.incomplete) == ([["read"], []], ANSWER, "")


def test_a_langfuse_download_without_inputs_and_outputs_is_incomplete(read_run):
    trace = {"input": TASK, "output": ANSWER}
    run = read_run({"trace": trace, "observations": [observation(1, "GENERATION", input=None)]})
    assert (run.turns[1].text, "neither input nor output" in run.incomplete) == (ANSWER, True)


def test_flat_observations_give_a_run_for_each_trace(read_files):
    rows = [one | {"trace_id": t} for one in logs.langfuse()["observations"] for t in "ab"]
    runs = read_files({"export.jsonl": logs.json_lines(rows)}).runs
    assert [(run.source_id, len(run.turns)) for run in runs] == [("a", 4), ("b", 4)]
