import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from memory.llm.client import CapReached, ChatClient, ModelError, TokenCap
from tests.support.model_server import Answer, ModelServer, call, error, tool_call

HELLO = [{"role": "user", "content": "Hello"}]
LONG = [{"role": "user", "content": "The quick brown fox jumps over the dog. " * 1500}]


def ask(*answers, messages=HELLO, **spec):
    """The reply or the error, and how many requests it took."""
    with ModelServer(*answers) as server:
        try:
            return ChatClient(server.spec(**spec)).complete(messages), len(server.requests)
        except ModelError as failure:
            return failure, len(server.requests)


def test_reply_carries_tokens_and_latency():
    reply, _ = ask(Answer("Hi", usage={"prompt_tokens": 9, "completion_tokens": 2}, delay=0.02))
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens) == ("Hi", 9, 2)
    assert reply.latency_ms >= 20


def test_tokens_are_estimated_when_the_server_reports_none():
    reply, _ = ask(Answer("Hi", usage={}))
    assert reply.prompt_tokens > 0
    assert reply.completion_tokens > 0


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503])
def test_passing_errors_are_retried(status):
    reply, requests = ask(error(status), "Hi")
    assert (reply.text, requests) == ("Hi", 2)


def test_dropped_connection_is_retried():
    assert ask(Answer(hang_up=True), "Hi")[0].text == "Hi"


@pytest.fixture
def waits(monkeypatch):
    """The pauses between tries, which take no time."""
    pauses, sleep, caller = [], time.sleep, threading.get_ident()

    def pause(seconds):
        (pauses.append if threading.get_ident() == caller else sleep)(seconds)

    monkeypatch.setattr(time, "sleep", pause)
    return pauses


def test_retry_waits_as_long_as_the_server_asks(waits):
    asked = (
        {"Retry-After": "7"},
        {"Retry-After": "7", "retry-after-ms": "1500"},
        {"Retry-After": formatdate(time.time() + 110, usegmt=True)},
    )
    assert ask(*(error(429, headers=headers) for headers in asked), "Hi")[0].text == "Hi"
    assert waits[:2] == [7, 1.5]
    assert 20 < waits[2] <= 110


def test_retries_otherwise_back_off_to_eight_seconds(waits):
    ask(*[error(503, headers={})] * 6, "Hi", retries=6)
    for wait, longest in zip(waits, (0.5, 1, 2, 4, 8, 8), strict=True):
        assert longest / 2 < wait <= longest


def test_retries_run_out():
    failure, requests = ask(*[error(500)] * 5, retries=2)
    assert (failure.fault, requests) == ("server", 3)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (error(429, headers={"Retry-After": "600"}), "server"),
        (error(429, code="insufficient_quota"), "denied"),
        (error(401), "denied"),
        (error(400, "unknown parameter"), "rejected"),
        (error(400, code="context_length_exceeded"), "overflow"),
        (error(400, "This model's maximum context length is 4096 tokens"), "overflow"),
        (error(400, type="exceed_context_size_error", n_ctx=4096), "overflow"),
        (error(500, type="exceed_context_size_error", n_ctx=4096), "overflow"),
        (Answer("Half a sen", finish_reason="length"), "cut_off"),
        (Answer(None, finish_reason="length"), "cut_off"),
        (Answer(None), "empty"),
        (Answer(" \n"), "empty"),
        (Answer("<think>Let me see"), "empty"),
        (Answer("<think>Let me see</think>"), "empty"),
        (Answer(body={"choices": []}), "empty"),
        (Answer(None, extra={"refusal": "No."}), "refusal"),
        (Answer("Well", finish_reason="content_filter"), "refusal"),
        (Answer(body=b"<html>Sign in</html>"), "malformed"),
        (Answer(body=b""), "malformed"),
    ],
)
def test_hopeless_call_fails_at_once(answer, fault):
    failure, requests = ask(answer, "unused")
    assert (failure.fault, requests) == (fault, 1)


@pytest.mark.parametrize(
    "thought",
    [
        {"extra": {"reasoning": "Hmm"}},
        {"content": "<think>Hmm"},
        {"usage": {"completion_tokens_details": {"reasoning_tokens": 100}}},
    ],
)
def test_model_that_thinks_gets_room_for_it_once(thought):
    thinking = Answer(finish_reason="length", **thought)
    with ModelServer(thinking, "Hi", thinking) as server:
        client = ChatClient(server.spec())
        assert client.complete(HELLO, max_tokens=100).text == "Hi"
        with pytest.raises(ModelError, match="cut off"):
            client.complete(HELLO, max_tokens=100)
    assert [request["max_tokens"] for request in server.requests] == [100, 8292, 8292]


def test_slow_server_times_out():
    assert ask(Answer("Hi", delay=1), timeout_seconds=0.05, retries=0)[0].fault == "timeout"


def test_server_that_hangs_up_is_a_lasting_fault():
    assert ask(Answer(hang_up=True), retries=0)[0].lasting


def test_content_may_come_as_a_list_of_parts():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}
    parts = [thought, {"type": "text", "text": "H"}, {"type": "text", "text": "i"}]
    assert ask(Answer(extra={"content": parts}))[0].text == "Hi"


def test_half_an_emoji_does_not_cost_the_reply():
    assert ask("Hi \ud83d")[0].text == "Hi \ufffd"


def test_silently_truncated_prompt_is_noticed():
    answer = Answer("Hi", usage={"prompt_tokens": 4096, "completion_tokens": 1})
    assert ask(answer, messages=LONG)[0].fault == "truncated"
    assert ask(answer, messages=LONG, detect_truncation=False)[0].text == "Hi"


def test_prompt_that_cannot_fit_is_not_sent():
    failure, requests = ask("Hi", messages=LONG, context_tokens=4096)
    assert (failure.fault, requests) == ("overflow", 0)


@pytest.mark.parametrize(
    "answer",
    [
        Answer("<think>Hmm</think>\nHi"),
        Answer("Hmm</think>Hi"),
        Answer("Hi", extra={"reasoning": "Hmm"}),
        Answer("Hi", extra={"reasoning_content": "Hmm"}),
    ],
)
def test_reasoning_is_set_apart(answer):
    reply, _ = ask(answer)
    assert (reply.reasoning, reply.text) == ("Hmm", "Hi")


def test_tool_arguments_are_an_object_or_the_text_as_written():
    assert ask(call("find", query="x"))[0].tool_calls[0].arguments == {"query": "x"}
    broken = Answer(tool_calls=[tool_call("find", '{"query": ')])
    assert ask(broken)[0].tool_calls[0].arguments == '{"query": '


def test_output_limit_goes_under_the_name_that_the_server_reads():
    with ModelServer("Hi") as server:
        spec = server.spec(max_tokens_field="max_completion_tokens", parameters={"temperature": 1})
        ChatClient(spec).complete(HELLO, max_tokens=50)
    [request] = server.requests
    assert (request["max_completion_tokens"], request["temperature"]) == (50, 1)
    assert "max_tokens" not in request


def test_keys_stay_where_they_belong(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    with ModelServer("Hi") as server:
        ChatClient(server.spec()).complete(HELLO)
        assert "for-another-server" not in str(server.request_headers[0])
        assert "s3cret" not in repr(server.spec(key="s3cret"))
    assert "s3cret" not in str(ask(error(401, "Wrong key: s3cret"), key="s3cret")[0])


def test_cached_reply_costs_nothing():
    with ModelServer("Hi") as server:
        client = ChatClient(server.spec(), cache={})
        first = client.complete(HELLO)
        spent = client.cap.spent
        second = client.complete(HELLO)
    assert (first.cached, second.cached, second.text) == (False, True, "Hi")
    assert client.cap.spent == spent == first.prompt_tokens + first.completion_tokens


def test_cap_stops_a_call_that_could_pass_it():
    with ModelServer(
        then=Answer("Hi", usage={"prompt_tokens": 10, "completion_tokens": 40})
    ) as server:
        client = ChatClient(server.spec(), cap=TokenCap(120))
        client.complete(HELLO, max_tokens=40)
        client.complete(HELLO, max_tokens=40)
        with pytest.raises(CapReached):
            client.complete(HELLO, max_tokens=40)
    assert (len(server.requests), client.cap.spent) == (2, 100)


def test_concurrency_is_bounded_across_clients():
    pair = threading.Barrier(2, timeout=60)

    def in_pairs(request):
        pair.wait()
        return Answer("Hi", delay=0.05)

    with ModelServer(then=in_pairs) as server, ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: ChatClient(server.spec(concurrency=2)).complete(HELLO), range(6)))
    assert server.most_in_flight == 2


def test_servers_error_is_fit_to_store():
    answer = Answer(status=400, body=b"Bad\0request")
    with ModelServer(answer) as server, pytest.raises(ModelError, match="Bad␀request"):
        ChatClient(server.spec()).complete(HELLO)


def test_arguments_nested_past_any_limit_stay_text():
    nested = '{"a":' * 100_000
    with ModelServer(Answer(tool_calls=[tool_call("read", nested)])) as server:
        assert ChatClient(server.spec()).complete(HELLO).tool_calls[0].arguments == nested
