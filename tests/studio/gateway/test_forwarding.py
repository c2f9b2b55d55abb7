import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from studio.accounts.credentials import issue_token
from studio.gateway import api
from studio.gateway.models import GatewaySettings, LiveRun
from tests.support.installation import wait_for
from tests.support.model_server import Answer, call, error
from tests.support.studio import signed_in


def test_run_is_recorded_as_it_goes(either_agent, upstream):
    agent = either_agent
    message = agent.step(call("read", number=1))
    assert json.loads(message.tool_calls[0].function.arguments) == {"number": 1}
    assert agent.run.turn_count == 1
    assert agent.step(Answer("Port 8101.\u2028Done.", extra={"reasoning": "Easy."})).content == (
        "Port 8101.\u2028Done."
    )
    opening, first, last = agent.turns
    assert [each.role for each in opening.messages] == ["system", "user"]
    assert (first.tool_calls[0].name, first.messages[1].tool_name) == ("read", "read")
    assert last.messages[0].reasoning == "Easy."
    assert (agent.run.task_id, agent.events("compaction")) == ("run-1", [])
    assert [each.turn for each in agent.events("intervention")] == [1, 2]


def test_recording_changes_only_the_model_and_the_key(agent, upstream, project):
    GatewaySettings.objects.create(project=project, mode="record")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    sent = {
        "model": "whatever",
        "messages": [{"role": "user", "name": "ana", "content": [image]}],
        "seed": 9007199254740995,
        "unheard_of": {"x": None},
    }
    upstream.script(Answer("A cat.", headers={"x-request-id": "r1", "set-cookie": "a=b"}))
    response = agent.post("chat/completions", json=sent)
    assert upstream.requests == [sent | {"model": "scripted"}]
    assert upstream.request_headers[0]["Authorization"] == "Bearer operators-key"
    assert (response.headers["x-request-id"], response.cookies) == ("r1", {})
    assert agent.turns[0].text == "[image: image/png]"
    assert not agent.run.replays.exists()


def test_tokens_are_streamed_before_the_reply_is_over(agent, upstream):
    release = threading.Event()
    upstream.script(Answer("The first words, and the rest.", hold=release))
    usage = {"include_usage": True}
    stream = agent.client.chat.completions.create(
        messages=agent.messages, stream=True, stream_options=usage, **agent.options
    )
    first_words = next(chunk for chunk in stream if chunk.choices[0].delta.content)
    assert (first_words.choices[0].delta.content, agent.run.turn_count) == ("The fir", 0)
    release.set()
    *_, last = stream
    assert last.usage.completion_tokens == agent.turns[1].messages[0].usage.completion_tokens


def test_upstream_error_passes_through_and_is_no_turn(either_agent):
    agent = either_agent
    with pytest.raises(openai.RateLimitError) as raised:
        agent.ask(error(429, "Slow down, operators-key", {"retry-after": "7"}, code="rate"))
    assert (raised.value.code, raised.value.response.headers["retry-after"]) == ("rate", "7")
    assert "operators-key" not in raised.value.response.text
    with pytest.raises(openai.APIError):
        agent.ask(Answer("Half of a longer reply", hang_up=True))
    assert not agent.ask(Answer("")).content
    assert agent.run.turn_count == 0
    agent.step("Done.")
    assert (agent.run.turn_count, len(agent.events("intervention"))) == (1, 1)


def events(*chunks):
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return Answer(body=body.encode(), headers={"content-type": "text/event-stream"})


def test_error_that_comes_with_http_200_hides_the_key_too(agent, upstream):
    failure = {"error": {"message": "No credit for operators-key"}}
    for answer in (Answer(body=failure), events(failure)):
        upstream.script(answer)
        response = agent.post("chat/completions", json={"messages": agent.messages})
        assert "No credit for [key]" in response.text


def test_streamed_call_with_an_object_for_arguments_is_recorded(agent, upstream):
    made = {"index": 0, "id": "c1", "function": {"name": "read", "arguments": {"number": 1}}}
    choice = {"delta": {"tool_calls": [made]}, "finish_reason": "tool_calls"}
    upstream.script(events({"choices": [{"delta": "odd"}]}, {"choices": [choice]}))
    response = agent.post("chat/completions", json={"messages": agent.messages, "stream": True})
    assert response.text.endswith("data: [DONE]\n\n")
    assert agent.turns[1].tool_calls[0].arguments == {"number": 1}


def test_reply_that_a_later_request_overtook_is_delivered_and_flagged(agent, upstream):
    release = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(agent.ask, Answer("Slow.", hold=release))
        wait_for(lambda: upstream.requests)
        agent.messages.append({"role": "user", "content": "Hurry."})
        agent.step("Quick.")
        release.set()
        assert slow.result().content == "Slow."
    assert agent.run.turn_count == 1
    assert "not recorded" in agent.events("failure")[0].reason


def test_awkward_text_is_passed_on_and_stored(agent, upstream):
    upstream.script("b\0 \ud83d")
    body = b'{"messages": [{"role": "user", "content": "a\\u0000 \\ud83d"}]}'
    assert agent.post("chat/completions", content=body).status_code == 200
    assert [turn.text for turn in agent.turns] == ["a␀ �", "b␀ �"]


def test_one_request_sets_the_outcome(agent):
    assert agent.post("outcome", json={"outcome": "success"}).status_code == 404
    agent.step("Done.")
    assert agent.post("outcome", json={"outcome": "great"}).status_code == 400
    assert agent.post("outcome", json={"outcome": "failure", "reward": 0.25}).status_code == 200
    assert (agent.run.outcome, agent.run.reward) == ("failure", 0.25)


def test_reward_does_not_outlive_its_outcome(agent):
    agent.step("Done.")
    agent.post("outcome", json={"outcome": "success", "reward": 1})
    agent.post("outcome", json={"outcome": "success"})
    assert agent.run.reward == 1
    agent.post("outcome", json={"outcome": "failure"})
    assert (agent.run.outcome, agent.run.reward) == ("failure", None)


def test_agents_own_model_passes_only_where_the_operator_allows(agent, upstream, settings):
    settings.OPERATOR = {"models": {"default": {"agent_models": ["small-*", "large"]}}}
    for model in ("small-2", "huge"):
        agent.ask("Done.", model=model)
    assert [request["model"] for request in upstream.requests] == ["small-2", "scripted"]
    assert agent.run.model == "small-2"
    assert [model.id for model in agent.client.models.list()] == ["scripted", "large"]


def test_custom_tool_call_is_stored_with_its_name_and_text(either_agent, upstream):
    agent = either_agent
    made = {"id": "c1", "type": "custom", "custom": {"name": "patch", "input": "*** Begin"}}
    rest = {"index": 0, "custom": {"input": " Patch"}}
    deltas = [{"role": "assistant", "tool_calls": [made | {"index": 0}]}, {"tool_calls": [rest]}]
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    made = made | {"custom": {"name": "patch", "input": "*** Begin Patch"}}
    whole = Answer(body={"choices": [{"message": {"role": "assistant", "tool_calls": [made]}}]})
    ending = {"choices": [{"finish_reason": "tool_calls"}]}
    upstream.script(events(*chunks, ending) if agent.streams else whole)
    agent.post("chat/completions", json={"messages": agent.messages, "stream": agent.streams})
    assert agent.turns[1].text == "patch(*** Begin Patch)"


def test_attempts_at_one_task_share_a_task_key(agent):
    other = agent.named("team/run 2")
    agent.step("Done.")
    other.step("Done.")
    assert agent.run != other.run
    assert agent.run.task_key == other.run.task_key


def test_refusals_reach_no_model_and_leave_no_run(agent, upstream, member):
    bodies = [b"{", b"[]", b"{}", b'{"messages": "Hi"}', b'{"messages": [1]}', b"[" * 100_000]
    for odd in (b"9" * 5_000, b'{"a":' * 1_100 + b"1" + b"}" * 1_100):
        bodies.append(b'{"messages": [{"role": "user", "content": %s}]}' % odd)
        bodies.append(b'{"messages": [{"role": "user", "content": "Hi"}], "tools": %s}' % odd)
    for body in bodies:
        response = agent.post("chat/completions", content=body)
        assert response.status_code == 400
        assert response.json()["error"]["type"] == "invalid_request_error"
    assert agent.post("embeddings", json={}).status_code == 404
    assert [model.id for model in agent.client.models.list()] == ["scripted"]
    viewer, outsider = (issue_token(member(*who)) for who in (("v", "viewer"), ("o", None)))
    for agent.token, status in (("wrong", 401), (viewer, 403), (outsider, 404)):
        assert (
            agent.post("chat/completions", json={"messages": agent.messages}).status_code == status
        )
    assert (upstream.requests, LiveRun.objects.count()) == ([], 0)


def test_agents_cannot_take_the_threads_that_pages_need(agent, upstream, monkeypatch):
    monkeypatch.setattr(api, "slots", threading.Semaphore(1))
    release, agent.streams = threading.Event(), True
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(agent.ask, Answer("A slow reply", hold=release))
        wait_for(lambda: upstream.requests)
        with pytest.raises(openai.RateLimitError):
            agent.named("run-2").ask()
        release.set()
        slow.result()
    wait_for(lambda: api.slots._value)
    assert agent.named("run-2").ask("Now.").content == "Now."


def test_page_lists_runs_and_only_an_owner_changes_settings(agent, reviewer, owner, project):
    agent.step("Done.")
    url, change = "/projects/airline/gateway/", {"mode": "record", "agent_model": "default"}
    page = signed_in(reviewer).get(url).text
    assert "run-1" in page
    assert "/gateway/airline/my-run/v1" in page
    assert agent.upstream.url not in page
    assert signed_in(reviewer).post(url, change).status_code == 403
    signed_in(owner).post(url, change | {"agent_model": "http://elsewhere/v1"})
    assert GatewaySettings.of(project).mode == "paper"
    signed_in(owner).post(url, change)
    assert GatewaySettings.of(project).mode == "record"
