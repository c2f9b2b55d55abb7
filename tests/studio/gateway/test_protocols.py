"""The official clients, in each protocol, against a server that enforces the providers' rules."""

import asyncio
import json
from itertools import pairwise

import pytest
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.settings import BEFORE_CHANGES
from memory.state.requests import InterventionAnswer
from studio.accounts.credentials import issue_token
from studio.gateway.models import GatewaySettings, LiveRun, ResponseHistory
from tests.support.agents import Agent, AnthropicAgent, ChainingAgent, ResponsesAgent
from tests.support.memory_model import service_report
from tests.support.model_server import Answer, call, error, tool_call
from tests.support.strict_server import StrictServer, unmarked

pytestmark = [pytest.mark.usefixtures("small_budget"), pytest.mark.once]
PORT = {"pages": [1], "goal": "Which port does svc-01x listen on?"}
KINDS = [Agent, AnthropicAgent, ResponsesAgent]


@pytest.fixture
def server():
    return StrictServer()


@pytest.fixture
def connect(live_server, transactional_db, reviewer, upstream):
    token = issue_token(reviewer)
    return lambda kind, name="run-1": kind(live_server.url, token, upstream, name)


def history(request):
    return request.get("messages") or request["input"]


def thinking(request):
    blocks = (block for message in history(request) for block in message["content"])
    return sum(block["type"] == "thinking" for block in blocks)


def remind_before(turn, monkeypatch):
    def intervention(engine, request):
        return InterventionAnswer("Mind port 81." if request.turn == turn else None)

    monkeypatch.setattr(ExtractiveEngine, "intervention", intervention)


@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", [*KINDS, ChainingAgent])
def test_agent_gets_pages_recalls_and_a_reminder(connect, upstream, monkeypatch, kind, streams):
    agent = connect(kind)
    agent.streams = streams
    remind_before(2, monkeypatch)
    agent.read_services(6)
    looking = Answer("Let me look. ", [tool_call("memory", PORT)])
    assert agent.called(agent.step(looking, call("read", number=7))) == ["read"]
    assert "8101" in json.dumps(history(upstream.requests[-1])[-1])
    reads = [tool_call("read", {"number": number}) for number in (8, 9)]
    mixed = Answer(None, [tool_call("memory", PORT), *reads])
    assert agent.called(agent.step(mixed)) == ["read", "read"]
    agent.step("Done.")

    assert upstream.broken_rules == []
    assert "Mind port 81." in json.dumps(history(upstream.requests[1])[-1])
    last = json.dumps(upstream.requests[-1])
    assert "## Exploration Memory" in last
    assert json.dumps(service_report(2)) not in last
    assert [[made.name for made in turn.tool_calls] for turn in agent.turns[6:]] == [
        *(["read"], ["memory"], ["read"], ["memory", "read", "read"], [])
    ]
    assert [message.role for message in agent.turns[0].messages] == ["system", "user"]
    assert agent.turns[1].messages[1].content == service_report(1)
    assert [recall.turn for recall in agent.events("recall")] == [7, 9]
    assert agent.events("compaction") == agent.events("failure") == []
    assert LiveRun.objects.count() == 1


@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", KINDS)
def test_change_and_final_answer_are_held_back_for_a_reminder(
    connect, upstream, project, monkeypatch, kind, streams
):
    project.memory_settings = replace(project.memory_settings, reminders=BEFORE_CHANGES)
    project.grading_settings = replace(project.grading, tools={"ping": True, "reset": False})
    project.save()

    def intervention(engine, request):
        return InterventionAnswer(None if request.turn == 3 else f"Mind port 8{request.turn}.")

    monkeypatch.setattr(ExtractiveEngine, "intervention", intervention)
    agent = connect(kind)
    agent.streams = streams
    agent.step(call("reset", number=1))
    rash = Answer("Rash words.", [tool_call("ping", {"number": 2})])
    assert agent.called(agent.step(rash, call("ping", number=3))) == ["ping"]
    assert agent.called(agent.step(Answer("Next.", [tool_call("ping", {"number": 4})]))) == ["ping"]
    agent.step("Rash answer.", "Done.")

    assert upstream.broken_rules == []
    reminded = ["Mind port" in json.dumps(history(sent)[-1]) for sent in upstream.requests]
    assert reminded == [False, False, True, False, False, True]
    assert "Rash" not in json.dumps([agent.messages, upstream.requests])
    assert [turn.messages[0].content for turn in agent.turns[1:]] == ["", "", "Next.", "Done."]
    first, silence, last = agent.events("intervention")
    assert first.held_back.endswith('Rash words.\nping({"number":2})')
    assert (silence.turn, silence.held_back) == (3, "")
    assert last.held_back.endswith("Rash answer.")
    assert agent.events("compaction") == agent.events("failure") == []


@pytest.mark.parametrize("kind", KINDS)
def test_prefix_changes_only_at_a_page(connect, upstream, monkeypatch, kind):
    agent = connect(kind)
    remind_before(2 if kind is AnthropicAgent else None, monkeypatch)
    agent.read_services(10)
    sent = [unmarked(history(request)) for request in upstream.requests]
    changed = [turn for turn, (a, b) in enumerate(pairwise(sent), 2) if b[: len(a)] != a]
    assert changed == sorted({page.turn for page in agent.events("page")}) != []


def test_only_thinking_that_a_page_voids_is_dropped(connect, upstream, monkeypatch):
    agent = connect(AnthropicAgent)
    agent.read_services(7)
    page = agent.events("page")[0].turn
    assert [thinking(sent) for sent in upstream.requests[: page + 1]] == [*range(page - 1), 0, 1]
    assert "cache_control" in upstream.requests[-1]["messages"][-1]["content"][-1]
    with monkeypatch.context() as patch:
        patch.setattr(ExtractiveEngine, "intervention", lambda *_: 1 / 0)
        agent.step(call("read", number=8))
    agent.step("Done.")
    assert (upstream.broken_rules, len(agent.events("failure"))) == ([], 1)


def test_thinking_from_elsewhere_that_is_refused_is_dropped_once(connect, upstream):
    agent = connect(AnthropicAgent)
    del agent.options["tools"]
    agent.read_services(2)
    agent.messages[1]["content"][0]["signature"] = "from another history"
    agent.read_services(2)
    assert len(upstream.broken_rules) == 1
    assert [thinking(sent) for sent in upstream.requests] == [0, 1, 0, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_result_too_long_for_the_window_is_shortened_in_place(connect, upstream, monkeypatch, kind):
    monkeypatch.setattr("tests.support.agents.service_report", lambda number: "A line.\n" * 2_000)
    agent = connect(kind)
    agent.read_services(2)
    assert 10 < json.dumps(history(upstream.requests[-1])[-1]).count("A line.") < 1_000


@pytest.mark.parametrize("kind", KINDS)
def test_retry_gets_its_reply_again_whole_or_streamed(connect, upstream, kind):
    agent = connect(kind)
    agent.ask(Answer("Reading.", [tool_call("read", {"number": 1})]))
    for agent.streams in (False, True):
        again = agent.ask(extra_headers={"x-stainless-retry-count": "1"})
    agent.go_on(again)
    agent.step("Done.")
    assert [turn.messages[0].content for turn in agent.turns[1:]] == ["Reading.", "Done."]
    assert (len(upstream.requests), agent.events("compaction")) == (2, [])


@pytest.mark.parametrize("kind", KINDS)
def test_errors_reach_the_client_as_its_own_and_add_no_turn(connect, upstream, kind):
    agent = connect(kind)
    agent.streams = True
    with pytest.raises(Exception, match="ended early"):
        agent.ask(Answer("Half of it", hang_up=True))
    with pytest.raises(Exception, match=r"Busy, \[key\]"):
        agent.ask(call("memory", **PORT), error(529, "Busy, operators-key"))
    assert agent.run.turn_count == 0


@pytest.mark.parametrize(("route", "field"), [("messages", "messages"), ("responses", "input")])
def test_malformed_request_gets_its_protocols_error(connect, upstream, route, field):
    agent = connect(Agent)
    odd = [None, 5, [], [5], [{}], [{"role": 5}], [{"content": "Hi"}]]
    for body in [b"{", b"[]", *(json.dumps({field: value}) for value in odd)]:
        response = agent.post(route, content=body)
        assert response.status_code == 400, body
        assert response.json()["error"]["type"] == "invalid_request_error"
        assert response.json().get("type") == ("error" if route == "messages" else None)
    agent.token = "wrong"
    refused = agent.post("messages", json={})
    assert (refused.status_code, refused.json()["error"]["type"]) == (401, "authentication_error")
    assert (upstream.requests, LiveRun.objects.count()) == ([], 0)


def test_headers_and_token_counts_pass_through_without_the_agents_key(connect, upstream):
    agent = connect(AnthropicAgent)
    agent.ask("Done.", extra_headers={"anthropic-beta": "new-thing", "cookie": "a=b"})
    [headers] = upstream.request_headers
    assert (headers["anthropic-beta"], headers["x-api-key"]) == ("new-thing", "operators-key")
    assert "cookie" not in headers
    assert agent.token not in str(headers)
    count = agent.client.messages.count_tokens(
        model="any", messages=agent.messages, extra_query={"beta": "true"}
    )
    assert (count.input_tokens, upstream.requests[-1]["model"]) == (42, "scripted")
    assert upstream.paths[-1] == "/v1/messages/count_tokens?beta=true"
    assert [model.id for model in agent.client.models.list()] == ["scripted"]
    assert (LiveRun.objects.count(), agent.run.turn_count) == (1, 1)


def test_any_stored_response_can_be_gone_on_from_and_is_stored_once(connect, upstream):
    import openai

    GatewaySettings.objects.update(mode="record")
    agent = connect(ResponsesAgent)
    replies = [agent.step(call("read", number=number)) for number in (1, 2, 3)]
    assert [len(row.items) for row in ResponseHistory.objects.order_by("pk")] == [3, 3, 3]
    create = agent.client.responses.create
    for reply in (replies[2], replies[0]):
        upstream.script("Done.")
        create(model="any", previous_response_id=reply.id, input=agent.results(reply))
    assert [len(sent["input"]) for sent in upstream.requests[-2:]] == [10, 4]
    assert [live.run.turn_count for live in LiveRun.objects.order_by("pk")] == [4, 2]
    assert agent.events("compaction") == []
    with pytest.raises(openai.BadRequestError, match="resp_other"):
        create(model="any", previous_response_id="resp_other", input="Hi")


def test_agents_sdk_at_its_defaults(connect, upstream, monkeypatch):
    import agents

    monkeypatch.setenv("OPENAI_BASE_URL", (ours := connect(Agent)).base_url)
    monkeypatch.setenv("OPENAI_API_KEY", ours.token)
    agents.set_tracing_disabled(True)

    @agents.function_tool
    def read(number: int) -> str:
        return service_report(number)

    async def run_whole_and_streamed():
        agent = agents.Agent(name="Ports", instructions="You run services.", tools=[read])
        whole = await agents.Runner.run(agent, "List the ports.")
        streamed = agents.Runner.run_streamed(agent, "List the ports.")
        async for _ in streamed.stream_events():
            pass
        return whole.final_output, streamed.final_output

    reads = [call("read", number=number) for number in range(1, 7)]
    upstream.script(*[*reads, call("memory", **PORT), "8101"] * 2)
    assert asyncio.run(run_whole_and_streamed()) == ("8101", "8101")
    assert set(upstream.paths) == {"/v1/responses"}
    lives = LiveRun.objects.all()
    assert [(live.run.turn_count, live.replay.recall_count) for live in lives] == [(8, 1)] * 2
    assert ours.events("compaction") == []
